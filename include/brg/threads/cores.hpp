// How many cores this process may use.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>

#include <brg/options.hpp>
#include <cstdio>

namespace brg::detail::inline BRG_ABI {

/// The text of a small file, or nothing.
struct file_text {
  char text[4096] = {};

  [[gnu::cold, gnu::noinline]] explicit file_text(std::initializer_list<phrase> path) {
    const int file = open(join(path).c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    [[maybe_unused]] const ssize_t size = ::read(file, text, sizeof text - 1);
    close(file);
  }
};

/// The cores' worth of time that one control group may use, rounded up. A quota of "max" or -1 is no limit.
[[gnu::cold]] inline index cores_in_quota(std::string_view root, std::string_view path, bool unified) {
  const char* controller = unified ? "" : "/cpu";
  const file_text limit{root, controller, path, unified ? "/cpu.max" : "/cpu.cfs_quota_us"};
  char* rest = nullptr;
  const index quota = std::strtol(limit.text, &rest, 10);
  if (quota <= 0) return max_threads;
  const index period =
      std::strtol(unified ? rest : file_text{root, controller, path, "/cpu.cfs_period_us"}.text, nullptr, 10);
  return period > 0 ? ceil_div(quota, period) : max_threads;
}

/// The tightest CPU quota of a control group and its ancestors, in either version of the interface. `membership` is
/// the text of /proc/self/cgroup.
[[gnu::cold]] inline index cgroup_cores(std::string_view root, const char* membership) {
  index cores = max_threads;
  for (const char* marker : {"0::", ":cpu,cpuacct:", ":cpuacct,cpu:", ":cpu:"}) {
    const char* path = std::strstr(membership, marker);
    if (path == nullptr) continue;
    path += std::strlen(marker);
    const std::size_t size = std::strcspn(path, "\n");
    for (std::size_t end = 0; end <= size; ++end)
      if (end == size ? size > 1 : path[end] == '/')
        cores = least(cores, cores_in_quota(root, {path, end}, marker[0] == '0'));
  }
  return cores;
}

/// The cores in the process's affinity mask, within its quota.
[[gnu::cold]] inline int count_cores() {
  cpu_set_t masks[8] = {};
  sched_getaffinity(getpid(), sizeof masks, masks);
  const index allowed = most(CPU_COUNT_S(sizeof masks, masks), 1);
  if (allowed == 1) return 1;
  return static_cast<int>(least(allowed, cgroup_cores("/sys/fs/cgroup", file_text{"/proc/self/cgroup"}.text)));
}

/// They are counted once in each process: the child of a fork often takes a narrower mask than its parent's.
inline int usable_cores() {
  constexpr int never = -1, in_parent = 0;
  static constinit std::atomic<int> counted{never};
  const int cores = counted.load(std::memory_order_relaxed);
  if (cores > 0) return cores;
  if (cores == never) pthread_atfork(nullptr, nullptr, [] { counted = in_parent; });
  return counted = count_cores();
}

}  // namespace brg::detail::inline BRG_ABI
