// The built-in thread pool. It starts workers when a call first wants them and serves one call at a time.
#pragma once

#include <pthread.h>

#include <atomic>
#include <brg/options.hpp>
#include <brg/threads/clock.hpp>
#include <csignal>

// Each shared library has a pool of its own. In a common one, its workers would outlive its code when it is unloaded.
#pragma GCC visibility push(hidden)

namespace brg::detail {

/// It has no destructor, so that a call from any static destructor finds it.
struct pool_state {
  struct alignas(cache_line) worker {
    std::atomic<std::uint32_t> signals{0};
    pthread_t thread{};
  };

  /// Held by the one caller whose work the pool is doing. It guards `started` and `task`.
  std::atomic<bool> busy{false};
  std::atomic<bool> closing{false};
  int started = 0;
  const task_ref* task = nullptr;
  /// Whoever takes one from `unclaimed` runs that task, so the caller never waits for a worker to wake.
  alignas(cache_line) std::atomic<int> unclaimed{0};
  std::atomic<int> unfinished{0};
  worker workers[max_threads - 1];
};

inline constinit pool_state the_pool;

inline namespace BRG_ABI {

/// Long enough to bridge the gap between the calls of a network's layers.
inline constexpr double spin_microseconds = 200;

/// Waits for `ready()` without sleeping, for at most `spin_microseconds`.
template <std::predicate Ready> bool spin_until(const Ready& ready) {
  const double deadline = microseconds() + spin_microseconds;
  do {
    for (int i = 0; i < 32; ++i) {
      if (ready()) return true;
      spin_pause();
    }
  } while (microseconds() < deadline);
  return false;
}

inline void run_unclaimed_tasks() {
  for (int left = the_pool.unclaimed.load(); left > 0;) {
    if (!the_pool.unclaimed.compare_exchange_weak(left, left - 1)) continue;
    (*the_pool.task)(left - 1);
    if (the_pool.unfinished.fetch_sub(1) == 1) the_pool.unfinished.notify_one();
    left = the_pool.unclaimed.load();
  }
}

inline void* serve(void* self) {
  std::atomic<std::uint32_t>& signals = static_cast<pool_state::worker*>(self)->signals;
  for (std::uint32_t seen = signals.load(); !the_pool.closing.load(); seen = signals.load()) {
    run_unclaimed_tasks();
    if (!spin_until([&] { return signals.load() != seen; })) signals.wait(seen);
  }
  return nullptr;
}

inline void wake(pool_state::worker& worker) {
  worker.signals.fetch_add(1);
  worker.signals.notify_one();
}

/// Forgets the workers in the child of a fork, and stops them at exit or before their code is unloaded.
struct pool_keeper {
  pool_keeper() {
    pthread_atfork(nullptr, nullptr, [] {
      the_pool.started = 0;
      the_pool.unclaimed = 0;
      the_pool.busy = false;
    });
  }
  pool_keeper(const pool_keeper&) = delete;
  pool_keeper& operator=(const pool_keeper&) = delete;
  ~pool_keeper() {
    // The pool stays busy from here on, so later calls run on their own threads.
    if (the_pool.busy.exchange(true)) return;
    the_pool.closing = true;
    for (int i = 0; i < the_pool.started; ++i) wake(the_pool.workers[i]);
    for (int i = 0; i < the_pool.started; ++i) pthread_join(the_pool.workers[i].thread, nullptr);
  }
};

/// Starts workers until there are `wanted`, or the system has no more to give.
[[gnu::cold]] inline void start_workers(int wanted) {
  static const pool_keeper keeper;
  // Workers inherit this mask, so that the program's signals go to the program's threads. Faults must still arrive.
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  for (int& i = the_pool.started; i < wanted; ++i)
    if (pthread_create(&the_pool.workers[i].thread, nullptr, serve, &the_pool.workers[i]) != 0) break;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

/// Runs `task(0)` to `task(count - 1)`: on the pool and this thread, or on this thread alone if the pool is busy.
inline void pool_for(int count, task_ref task) {
  if (the_pool.busy.exchange(true)) {
    for (int i = 0; i < count; ++i) task(i);
    return;
  }
  if (the_pool.started < count - 1) start_workers(count - 1);
  the_pool.task = &task;
  the_pool.unfinished = count;
  the_pool.unclaimed = count;
  for (int i = 0; i < std::min(count - 1, the_pool.started); ++i) wake(the_pool.workers[i]);
  run_unclaimed_tasks();
  if (!spin_until([] { return the_pool.unfinished.load() == 0; }))
    for (int left = the_pool.unfinished; left != 0; left = the_pool.unfinished) the_pool.unfinished.wait(left);
  the_pool.busy = false;
}

}  // namespace BRG_ABI
}  // namespace brg::detail

#pragma GCC visibility pop
