// Sharing a call's items of work among threads.
#pragma once

#include <algorithm>
#include <brg/function_ref.hpp>
#include <brg/kernel/scope.hpp>
#include <brg/threads/cores.hpp>
#include <brg/threads/memory.hpp>
#include <brg/threads/pool.hpp>
#include <cfenv>
#include <exception>

namespace brg::detail {

inline thread_local bool in_parallel_region = false;

inline namespace BRG_ABI {

/// The threads worth using on work that would take one core about `cycles`.
inline int threads_for(const settings& s, double cycles) {
  if (s.threads == 1 || cycles < 2 * s.cycles_per_thread || in_parallel_region) return 1;
  int limit = s.threads;
  if (s.executor) limit = std::clamp(s.executor.threads(), 1, limit > 0 ? limit : max_threads);
  else if (limit == 0) limit = usable_cores();
  return static_cast<int>(std::min<double>(limit, cycles / s.cycles_per_thread));
}

/// Does item `i` with `scratch`, which no other thread is using.
using item_ref = function_ref<index, std::byte*>;

/// A frame of its own, so that only the calls that use this much stack take it.
[[gnu::noinline]] inline void with_stack_scratch(function_ref<std::byte*> body) {
  alignas(cache_line) std::byte scratch[stack_scratch_bytes];
  body(scratch);
}

/// Calls `body(scratch)` with at least `bytes`, which is at most `scratch_bytes`.
[[gnu::noinline]] inline void with_scratch(index bytes, int hint, function_ref<std::byte*> body) {
  const kernel_scope scope;
  if (bytes > stack_scratch_bytes) body(scratch_lease(hint).data(bytes));
  else if (bytes > 0) with_stack_scratch(body);
  else body(std::array<std::byte, 1>{}.data());
}

/// What the threads of one call have in common.
class team {
 public:
  team(int threads, index items, index scratch, item_ref item)
      : threads_(threads), items_(items), scratch_(scratch), item_(item) {
    std::fegetenv(&modes_);
  }

  /// Each task starts on the item of its own number, so that a thread meets the same data on every call, and then
  /// takes whichever is next.
  void operator()(int task) const {
    std::fenv_t own_modes;
    std::fegetenv(&own_modes);
    std::fesetenv(&modes_);
    const bool nested = std::exchange(in_parallel_region, true);
    const auto work = [&](std::byte* scratch) {
      for (index i = task; i < items_ && !failed_; i = threads_ + taken_++) item_(i, scratch);
    };
#ifdef __cpp_exceptions
    try {
      with_scratch(scratch_, task, work);
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
#else
    with_scratch(scratch_, task, work);
#endif
    in_parallel_region = nested;
    std::fesetenv(&own_modes);
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  int threads_;
  index items_;
  index scratch_;
  item_ref item_;
  std::fenv_t modes_{};
  mutable std::exception_ptr failure_;
  alignas(cache_line) mutable std::atomic<index> taken_{0};
  mutable std::atomic<bool> failed_{false};
};

/// Does items 0 to `items - 1` on up to `threads` threads, each with `scratch` bytes. If one throws, so does this.
inline void parallel(const settings& s, int threads, index items, index scratch, item_ref item) {
  threads = static_cast<int>(least(threads, items));
  if (threads <= 1) {
    with_scratch(scratch, 0, [&](std::byte* memory) {
      for (index i = 0; i < items; ++i) item(i, memory);
    });
    return;
  }
  const team work(threads, items, scratch, item);
  if (s.executor) s.executor.parallel_for(threads, task_ref(work));
  else pool_for(threads, task_ref(work));
  work.rethrow();
}

}  // namespace BRG_ABI
}  // namespace brg::detail
