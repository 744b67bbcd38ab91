// What needs a process of its own: start-up and unloading, limits, the environment, and very large memory. Each test
// runs this program again, on itself alone.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <brg/brg.hpp>
#include <filesystem>
#include <fstream>
#include <thread>

#include "calls.hpp"
#include "conv_trial.hpp"

namespace test {
namespace {

using brg::view;

bool is_child() { return std::getenv("BRG_TEST_CHILD") != nullptr; }

/// In the test program, runs the current test in a new process with `variable` set, and returns false. There it returns
/// true. A child that hangs is ended by an alarm.
bool in_new_process(const char* variable = "BRG_TEST_CHILD=1") {
  if (is_child()) return alarm(300), true;
  // A comma would split the name in two.
  std::string name = Catch::getResultCapture().getCurrentTestName();
  name = name.substr(0, name.find(',')) + "*";
  std::vector<const char*> variables{variable, "BRG_TEST_CHILD=1"};
  for (char** entry = environ; *entry != nullptr; ++entry)
    if (!std::string_view(*entry).starts_with("BRG_")) variables.push_back(*entry);
  variables.push_back(nullptr);
  const pid_t child = fork();
  if (child == 0)
    _exit(execle("/proc/self/exe", "brg_tests", "--warn", "NoAssertions", name.c_str(), nullptr, variables.data()));
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  return false;
}

/// Whether `body` returns true in the child of a fork, which then exits as a program does.
bool succeeds_in_fork(const std::function<bool()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) alarm(60), std::exit(body() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

/// A product of ones that is large enough for several threads, and for leased scratch.
struct ones_product {
  static constexpr index side = 256;
  std::vector<float> ones = std::vector<float>(side * side, 1), sums = ones;
  view<float, 2> a{ones.data(), {side, side}}, c{sums.data(), {side, side}};

  bool is_right(int threads = 4) {
    std::ranges::fill(sums, 0);
    brg::gemm(a, a, c, {}, {.threads = threads});
    return std::ranges::count(sums, side) == side * side;
  }
};

/// A letter for each thread of this process: R if it runs, and S if it sleeps.
std::string thread_states() {
  std::string states;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string line;
    if (std::getline(std::ifstream(task.path() / "stat"), line)) states += line[line.rfind(')') + 2];
  }
  return states;
}

/// The kernel lists a thread for a moment after it has been joined.
bool soon(const std::function<bool()>& condition) {
  for (int i = 0; i < 3000 && !condition(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return condition();
}

/// Lets the address space grow by only so many bytes, for as long as it lives.
class memory_cap {
 public:
  explicit memory_cap(rlim_t more) {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit lower{pages * sysconf(_SC_PAGESIZE) + more, before_.rlim_max};
    setrlimit(RLIMIT_AS, &lower);
  }
  ~memory_cap() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

/// Made before the library's own statics, and so destroyed after them.
struct static_caller {
  bool wanted = std::getenv("BRG_TEST_STATIC") != nullptr;
  ~static_caller() {
    if (wanted && !ones_product().is_right()) _exit(9);
  }
} outermost;
const bool right_before_main = outermost.wanted && ones_product().is_right();

}  // namespace

TEST_CASE("static constructors and destructors may call", "[slow]") {
  if (in_new_process("BRG_TEST_STATIC=1")) CHECK(right_before_main);
}

TEST_CASE("a plug-in that used threads can be unloaded, and its host keeps the use of threads", "[slow]") {
  if (!in_new_process()) return;
  const std::string path = std::filesystem::read_symlink("/proc/self/exe").replace_filename("brg_plugin.so");
  // The host has started some workers, and the plug-in wants more.
  REQUIRE(ones_product().is_right(2));
  for (std::size_t own = 2; own <= 4; ++own) {
    void* plugin = dlopen(path.c_str(), RTLD_NOW);
    REQUIRE(plugin != nullptr);
    CHECK(reinterpret_cast<bool (*)()>(dlsym(plugin, "plugin_multiplies"))());
    CHECK(thread_states().size() > own);
    dlclose(plugin);
    REQUIRE(dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD) == nullptr);
    CHECK(ones_product().is_right(static_cast<int>(own + 1)));
    CHECK(soon([&] { return thread_states().size() == own + 1; }));
  }
}

TEST_CASE("after a fork both sides use threads and exit, even if another thread was calling", "[slow]") {
  if (!in_new_process()) return;
  ones_product own;
  REQUIRE(own.is_right());
  const std::jthread other([](const std::stop_token& stop) {
    for (ones_product p; !stop.stop_requested();) p.is_right();
  });
  const brg::packed<float> w = brg::pack<float>(own.a);
  for (int round = 0; round < 10; ++round) {
    CHECK(succeeds_in_fork([&] {
      const bool right = own.is_right() && thread_states().size() == 4;
      brg::gemm(own.a, w, own.c, brg::accumulate());
      return right && own.sums.back() == 2 * ones_product::side;
    }));
    CHECK(own.is_right());
  }
}

TEST_CASE("a fork may find another thread in the process's first call", "[slow]") {
  if (!in_new_process()) return;
  const auto first_call = [] {
    float x = 2, y = 3, z = 0;
    brg::gemm(view(&x, {1, 1}), view(&y, {1, 1}), view(&z, {1, 1}));
    return z == 6;
  };
  const auto fork_during_it = [&] {
    std::atomic<bool> started = false;
    const std::jthread other([&] { started = true, first_call(); });
    while (!started) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return succeeds_in_fork(first_call);
  };
  // Blanks that take many milliseconds to skip hold the first call in its reading of the environment.
  // NOLINTNEXTLINE(bugprone-string-constructor): it is meant to be long
  setenv("BRG_VERBOSE", std::string(8000000, ' ').c_str(), 1);
  // This process never calls, so each of its children starts afresh.
  for (int round = 0; round < 4; ++round) REQUIRE(succeeds_in_fork(fork_during_it));
}

TEST_CASE("with no thread to be had a call uses its own, and more when it can", "[slow]") {
  if (!in_new_process()) return;
  ones_product p;
  // The limit does not bind root.
  if (geteuid() == 0) REQUIRE(setuid(65534) == 0);
  rlimit limit{};
  getrlimit(RLIMIT_NPROC, &limit);
  const rlimit none{1, limit.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NPROC, &none) == 0);
  CHECK(p.is_right());
  CHECK(thread_states().size() == 1);
  setrlimit(RLIMIT_NPROC, &limit);
  CHECK(p.is_right());
  CHECK(thread_states().size() == 4);
}

TEST_CASE("with no memory to be had a call throws bad_alloc, and the next one works", "[slow]") {
  if (!in_new_process()) return;
  ones_product p;
  for (const int threads : {1, 4}) {
    const memory_cap cap(1 << 20);
    CHECK_THROWS_AS(p.is_right(threads), std::bad_alloc);
    CHECK_THROWS_AS(brg::pack<float>(view(p.ones.data(), {4096, 4096}, {0, 0})), std::bad_alloc);
  }
  CHECK(p.is_right());
}

TEST_CASE("beyond a limit a call is refused before it takes any memory", "[slow]") {
  if (!in_new_process()) return;
  float one = 1, other = 1, third = 1;
  std::int8_t code = 1;
  const index huge = index{1} << 40, large = index{1} << 25;
  const view<float, 2> unit(&other, {1, 1}), out(&third, {1, 1}), endless(&one, {huge, huge}, {0, 0}),
      wide(&one, {large, large}, {0, 0});
  const image pixel(&one, {1, 1, 1, 1}), tap(&other, {1, 1, 1, 1}), result(&third, {1, 1, 1, 1});
  const memory_cap cap(1 << 20);
  CHECK_REFUSED(brg::gemm(endless, endless, out), "A is too large");
  CHECK_REFUSED(brg::gemm(unit, unit, view(&third, {huge, huge})), "C is too large");
  CHECK_REFUSED(brg::gemm(unit, view(&one, {1, 2}, {0, index{1} << 57}), out), "B is too large");
  CHECK_REFUSED(brg::gemm(unit, unit, out, {}, {.threads = brg::max_threads + 1}), "must be from 0 to 1024");
  CHECK_REFUSED(brg::pack<float>(endless), "B is too large");
  CHECK_REFUSED(brg::pack<float>(view(&one, {huge << 15, 1}, {0, 0})), "too large to pack");
  CHECK_REFUSED(brg::gemm(brg::quantizing<std::int8_t>(wide), view(&code, {1, 1}), out), "but B {1, 1} has 1 rows");
  CHECK_REFUSED(brg::conv(pixel, image(&other, {1, 1 << 12, 1 << 13, 1}, {0, 0, 0, 0}), result),
                "from 1 to 16777216 taps");
  CHECK_REFUSED(brg::conv(pixel, tap, result, {.pad_end = {0, huge}}), "pad_end is");
  CHECK_REFUSED(brg::conv(image(&one, {huge, huge, 1, 1}, {0, 0, 0, 0}), tap, result), "x is too large");
  CHECK(third == 1);
}

TEST_CASE("the most threads and the largest rank work", "[slow]") {
  if (!in_new_process()) return;
  dice random(1);
  quantized_array a{array(dtype::f32, {2, 1, 3, 4, 4, 4, 5, 6}, random)},
      b{array(dtype::f32, {3, 1, 4, 4, 4, 6, 1}, random)};
  const quantized_array c{array(dtype::f32, {2, 3, 3, 4, 4, 4, 5, 1}, random)};
  a.values.fill(random, -9, 9), b.values.fill(random, 1, 1);
  multiply(a.operand(), b.operand(), into(dtype::f32, c.operand()), {false, {.threads = brg::max_threads}});
  CHECK(thread_states().size() == brg::max_threads);
  for_each_index(c.values.extents, [&](const indices& at) {
    double sum = 0;
    for (index p = 0; p < 6; ++p) sum += a.values.get({at[0], 0, at[2], at[3], at[4], at[5], at[6], p});
    REQUIRE(c.values.get(at) == sum);
  });
}

TEST_CASE("under an affinity mask of one core no thread is started", "[slow]") {
  if (!in_new_process()) return;
  const auto on_one_core = [] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    return sched_setaffinity(0, sizeof mask, &mask) == 0 && ones_product().is_right(0) && thread_states().size() == 1;
  };
  // A forked worker often narrows its mask after the parent has counted its own.
  REQUIRE(ones_product().is_right(0));
  CHECK(succeeds_in_fork(on_one_core));
}

#if defined(__x86_64__)
TEST_CASE("small f32 calls never ask Linux for AMX, and after a small signal stack any call does without", "[slow]") {
  if (!in_new_process()) return;
  ones_product p;
  for (const index side : {4, 16, 64}) {
    const view a = p.a.slice({0, 0}, {side, side});
    brg::gemm(a, a, p.c.slice({0, 0}, {side, side}), brg::accumulate(2));
  }
  CHECK(p.sums[0] == ((2 + 4) * 2 + 16) * 2 + 64);
  constexpr int get_permitted = 0x1022, tile_data = 18;
  std::uint64_t permitted = 0;
  syscall(SYS_arch_prctl, get_permitted, &permitted);
  CHECK((permitted >> tile_data & 1) == 0);
  static char room[8192];
  const stack_t small{room, 0, sizeof room};
  REQUIRE(sigaltstack(&small, nullptr) == 0);
  CHECK(p.is_right());
  dice random(3);
  for (const dtype type : {dtype::bf16, dtype::s8}) {
    quantized_array a{array(type, {64, 64}, random)};
    const quantized_array c{array(dtype::f32, {64, 64}, random)};
    a.values.fill(random, 2, 2);
    multiply(a.operand(), a.operand(), into(type, c.operand()), {});
    CHECK(c.values.values() == std::vector(4096, 256.0));
  }
}
#endif

TEST_CASE("idle workers sleep", "[slow]") {
  if (!in_new_process()) return;
  STATIC_REQUIRE(brg::detail::spin_microseconds < 1000);
  REQUIRE(ones_product().is_right());
  REQUIRE(soon([] { return thread_states() == "RSSS"; }));
  // Nor do they wake to poll: over a long sleep, the only switch is this thread's own.
  rusage before{}, after{};
  getrusage(RUSAGE_SELF, &before);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  getrusage(RUSAGE_SELF, &after);
  CHECK(after.ru_nvcsw - before.ru_nvcsw <= 1);
}

TEST_CASE("memory does not grow with the number of shapes", "[slow]") {
  if (!in_new_process()) return;
  ones_product p;
  const auto taken = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const auto run = [&](index m, index n, index k) {
    brg::gemm(p.a.slice({0, 0}, {m, k}), p.a.slice({0, 0}, {n, k}).transposed(), p.c.slice({0, 0}, {m, n}), {},
              {.threads = 1});
    brg::conv(image(p.ones.data(), {1, 2, m + 1, k}), image(p.ones.data(), {n, 2, 2, k}),
              image(p.sums.data(), {1, 1, m, n}), {}, {}, {.threads = 1});
    return p.sums[m * n - 1] == static_cast<float>(4 * k);
  };
  REQUIRE((p.is_right(1) && run(100, 100, 100)));
  const std::size_t warm = taken();
  bool right = true;
  for (index i = 0; i < 100000; ++i) right = run(1 + i % 40, 1 + i / 40 % 50, 1 + i / 2000) && right;
  const std::size_t after = taken();
  CHECK(right);
  CHECK(after == warm);
}

TEST_CASE("BRG_MAX_ISA=portable caps every type, and they stay right", "[slow]") {
  if (!in_new_process("BRG_MAX_ISA=Portable")) return;
  ones_product p;
  CHECK(brg::plan_gemm(p.a, p.a, p.c).isa == "portable");
  dice random(2);
  for (const pairing& types : all_pairings()) {
    quantized_array a{array(types.a, {5, 40}, random)}, b{array(types.b, {40, 19}, random)};
    a.values.fill(random, 2, 2), b.values.fill(random, 3, 3);
    const quantized_array c{array(types.a == dtype::f64 ? types.a : dtype::f32, {5, 19}, random)};
    multiply(a.operand(), b.operand(), into(types.a, c.operand()), {});
    CHECK(c.values.values() == std::vector(95, 240.0));
  }
}

TEST_CASE("an unknown BRG_MAX_ISA is refused on every call", "[slow]") {
  if (!in_new_process("BRG_MAX_ISA=avx3")) return;
  for (int i = 0; i < 2; ++i) CHECK_REFUSED(ones_product().is_right(), "is not one of portable avx2");
}

TEST_CASE("tensors of over 2^31 elements work as outputs and as inputs", "[slow]") {
  if (!in_new_process()) return;
  // An outer product fills the tensor with zeros, but for a few elements at each corner.
  const index m = (1 << 16) + 3, n = 1 << 15;
  const guarded<std::int8_t> memory(m * n);
  madvise(memory.data(), m * n, MADV_HUGEPAGE);
  std::vector<std::int8_t> down(m), across(n);
  down[0] = 1, down[m - 1] = 2, across[0] = 3, across[n - 1] = 5;
  const auto operand = [](auto v) { return brg::detail::operand_of<true>(brg::detail::c_names, v); };
  const view big(memory.data(), {m, n});
  multiply(operand(view(down.data(), {m, 1})), operand(view(across.data(), {1, n})), into(dtype::s8, operand(big)), {});
  REQUIRE(std::array{big(0, 0), big(0, n - 1), big(m - 1, 0), big(m - 1, n - 1)} ==
          std::array<std::int8_t, 4>{3, 5, 6, 10});
  std::vector<std::int32_t> sums(m), expected(m);
  multiply(operand(big), operand(view(across.data(), {n, 1})), into(dtype::s8, operand(view(sums.data(), {m, 1}))), {});
  expected[0] = 34, expected[m - 1] = 68;
  CHECK((sums == expected));
  // As B, with K above 2^31.
  std::int32_t squares = 0;
  const view flat(memory.data(), {1, m * n});
  multiply(operand(flat), operand(flat.transposed()), into(dtype::s8, operand(view(&squares, {1, 1}))), {});
  CHECK(squares == 9 + 25 + 36 + 100);
  // As an image, dense and depthwise, under a filter whose dilation reaches from corner to corner.
  for (const index groups : {1, 16}) {
    std::vector<std::int8_t> taps(4 * 16, 1);
    std::vector<std::int32_t> y(groups), corners(groups);
    corners.front() += 3 + 6, corners.back() += 5 + 10;
    conv_trial t{1, groups, 16 / groups, 1, {m, n / 16}, {2, 2}, {1, 1}, {.dilation = {m - 1, n / 16 - 1, 1}}};
    convolve(t, false, operand(view(memory.data(), {1, m, n / 16, 16})),
             operand(view(taps.data(), {groups, 2, 2, t.inputs})),
             into(dtype::s8, operand(view(y.data(), {1, 1, 1, groups}))), false);
    CHECK(y == corners);
  }
  brg::convert(flat, flat, brg::scale(-1));
  CHECK(std::array{big(0, 0), big(m - 1, 1), big(m - 1, n - 1)} == std::array<std::int8_t, 3>{-3, 0, -10});
}

}  // namespace test
