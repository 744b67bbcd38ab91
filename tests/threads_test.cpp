// Threads, executors, memory, and the process around a call.
#include <pthread.h>

#include <brg/brgemm.hpp>
#include <brg/gemm.hpp>
#include <cfenv>
#include <filesystem>
#include <fstream>
#include <thread>

#include "calls.hpp"

namespace {
thread_local long aligned_allocations = 0;
}

// All of the library's own memory is aligned.
void* operator new(std::size_t size, std::align_val_t alignment) {
  ++aligned_allocations;
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(static_cast<std::size_t>(alignment), sizeof memory), size + 1) != 0)
    throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

namespace test {
namespace {

using brg::view;

/// A product whose sums are inexact, so that their order shows.
struct inexact {
  index m, n, k;
  std::vector<float> a = std::vector<float>(m * k), b = std::vector<float>(k * n);

  inexact(index rows, index columns, index depth) : m(rows), n(columns), k(depth) {
    dice random(static_cast<unsigned>(m + n + k));
    for (auto* values : {&a, &b}) std::ranges::generate(*values, [&] { return static_cast<float>(random.uniform()); });
  }
  template <class... Steps>
  std::vector<float> run(const brg::options& options, const brg::epilogue<Steps...>& steps = {}) const {
    std::vector<float> c(m * n);
    brg::gemm(view(a.data(), {m, k}), view(b.data(), {k, n}), view(c.data(), {m, n}), steps, options);
    return c;
  }
};

/// The tasks in reverse, on the calling thread.
struct backwards {
  int tasks = 0;
  static int threads() { return 5; }
  void parallel_for(int count, brg::task_ref task) {
    for (tasks += count; count > 0;) task(--count);
  }
};

}  // namespace

TEST_CASE("results have the same bits on any number of threads, and an error like a plain loop's") {
  for (const inexact& p : {inexact(3, 20, 30000), inexact(61, 150, 300), inexact(300, 7, 400)}) {
    const std::vector<float> alone = p.run({.threads = 1});
    for (const int threads : {2, 3, 7}) CHECK(p.run({.threads = threads}) == alone);
    const auto exact = plain_product<double>(p.m, p.n, p.k, view(p.a.data(), {p.m, p.k}), view(p.b.data(), {p.k, p.n}));
    double ours = 0, plain = 0;
    for (index i = 0; i < p.m * p.n; ++i) {
      float sum = 0;
      for (index j = 0; j < p.k; ++j) sum += p.a[i / p.n * p.k + j] * p.b[j * p.n + i % p.n];
      ours += (alone[i] - exact[i]) * (alone[i] - exact[i]);
      plain += (sum - exact[i]) * (sum - exact[i]);
    }
    CHECK(ours <= 2.5 * 2.5 * plain);
  }
}

TEST_CASE("the caller's executor runs the tasks, in any order") {
  const inexact p(120, 160, 200);
  backwards executor;
  CHECK(p.run({.executor = executor}) == p.run({.threads = 1}));
  CHECK(executor.tasks > 1);
  const brg::scoped_options scoped({.executor = executor});
  const int before = executor.tasks;
  p.run({});
  CHECK(executor.tasks > before);
}

TEST_CASE("many threads call at once") {
  std::vector<std::thread> callers;
  std::atomic<int> wrong = 0;
  callers.reserve(8);
  for (index i = 0; i < 8; ++i)
    callers.emplace_back([&wrong, i] {
      const inexact p(40 + 3 * i, 140 - i, 150);
      const std::vector<float> alone = p.run({.threads = 1});
      for (int round = 0; round < 2; ++round) wrong += p.run({.threads = 3}) != alone ? 1 : 0;
    });
  for (std::thread& caller : callers) caller.join();
  CHECK(wrong == 0);
}

TEST_CASE("a step that throws reaches the caller, and the pool goes on") {
  const inexact p(120, 160, 100);
  const auto last =
      brg::map([](float v, index r, index c) { return r == 119 && c == 159 ? throw std::range_error("step") : v; });
  CHECK_THROWS_AS(p.run({.threads = 4}, last), std::range_error);
  CHECK(p.run({.threads = 4}) == p.run({.threads = 1}));
}

TEST_CASE("the caller's own threads adopt its rounding for a task, and get theirs back") {
  struct rounding_down {
    int changed = 0;
    static int threads() { return 3; }
    void parallel_for(int count, brg::task_ref task) {
      std::thread([&] {
        std::fesetround(FE_DOWNWARD);
        for (int i = 0; i < count; ++i) task(i), changed += std::fegetround() == FE_DOWNWARD ? 0 : 1;
      }).join();
    }
  } executor;
  const inexact p(120, 160, 100);
  CHECK(p.run({.executor = executor}) == p.run({.threads = 1}));
  CHECK(executor.changed == 0);
}

TEST_CASE("workers adopt the caller's rounding") {
  const inexact p(120, 160, 100);
  const std::vector<float> nearest = p.run({.threads = 4});
  std::fesetround(FE_UPWARD);
  const std::vector<float> alone = p.run({.threads = 1}), shared = p.run({.threads = 4});
  const int after = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(after == FE_UPWARD);
  CHECK(alone != nearest);
  CHECK(shared == alone);
}

#if defined(__x86_64__)
TEST_CASE("workers adopt the caller's flush modes, and give them up again") {
  inexact p(120, 160, 100);
  for (float& value : p.a) value *= 0x1p-135F;
  const std::vector<float> kept = p.run({.threads = 4});
  constexpr unsigned flush_both = 0x8040;
  const unsigned before = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(before | flush_both);
  const std::vector<float> flushed = p.run({.threads = 4});
  const unsigned after = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(before);
  CHECK((after & flush_both) == flush_both);
  CHECK(kept != flushed);
  CHECK(flushed == std::vector<float>(flushed.size()));
  CHECK(p.run({.threads = 4}) == kept);
}
#endif

TEST_CASE("a caller with a stack of 128 KiB has room for the scratch and the epilogue", "[slow]") {
  static std::vector<float> found;
  const auto call = [](void* /*none*/) -> void* {
    found = inexact(20, 30, 40).run({.threads = 1}, brg::bias(numbers<brg::bf16>(30, 1, 0, 0).data()) | brg::scale(2));
    return nullptr;
  };
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, std::size_t{128} << 10);
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &small, call, nullptr) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&small);
  CHECK(found == inexact(20, 30, 40).run({.threads = 1}, brg::scale(2)));
}

TEST_CASE("a brgemm never allocates, nor does a warm gemm") {
  const index m = 70, n = 300, k = 500;
  const auto a = numbers<brg::bf16>(m * k, 1), b = numbers<brg::bf16>(k * n, 2);
  std::vector<brg::bf16> c(m * n);
  const view x(a.data(), {m, k}), y(b.data(), {k, n});
  const long before_pack = aligned_allocations;
  const auto w = brg::pack<brg::bf16>(y, {.threads = 1});
  CHECK(aligned_allocations > before_pack);
  brg::gemm(x, y, view(c.data(), {m, n}), {}, {.threads = 1});
  const long warm = aligned_allocations;
  brg::gemm(x.slice(0, 0, 33), y, view(c.data(), {33, n}), {}, {.threads = 1});
  // With every lease taken, any scratch from the heap would be new.
  std::array<std::optional<brg::detail::scratch_lease>, 40> leases;
  CHECK(aligned_allocations == warm);
  for (auto& lease : leases) lease.emplace(0);
  const long drained = aligned_allocations;
  brg::brgemm(x, w, view(c.data(), {m, n}), brg::relu());
  CHECK(aligned_allocations == drained);
}

TEST_CASE("the tightest quota of a control group limits the cores") {
  const std::filesystem::path root =
      std::filesystem::temp_directory_path() / ("brg-cgroup-" + std::to_string(getpid()));
  for (const char* folder : {"outer/inner", "cpu/old"}) std::filesystem::create_directories(root / folder);
  std::ofstream(root / "outer/cpu.max") << "250000 100000\n";
  std::ofstream(root / "outer/inner/cpu.max") << "max 100000\n";
  std::ofstream(root / "cpu/old/cpu.cfs_quota_us") << "100000\n";
  std::ofstream(root / "cpu/old/cpu.cfs_period_us") << "100000\n";
  CHECK(brg::detail::cgroup_cores(root.native(), "0::/outer/inner\n") == 3);
  CHECK(brg::detail::cgroup_cores(root.native(), "5:memory:/\n4:cpu,cpuacct:/old\n") == 1);
  CHECK(brg::detail::cgroup_cores(root.native(), "4:cpuacct,cpu:/old\n") == 1);
  CHECK(brg::detail::cgroup_cores(root.native(), "0::/\n") == brg::max_threads);
  std::filesystem::remove_all(root);
}

}  // namespace test
