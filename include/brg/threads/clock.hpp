// The time, without the tenth of a second that <chrono> takes to compile.
#pragma once

#include <brg/isa/target.hpp>
#include <ctime>

namespace brg::detail::inline BRG_ABI {

/// Since some moment in the past.
inline double microseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) * 1e6 + static_cast<double>(now.tv_nsec) * 1e-3;
}

}  // namespace brg::detail::inline BRG_ABI
