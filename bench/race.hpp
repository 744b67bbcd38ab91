// Times several sides of one problem against each other.
#pragma once

#include <chrono>
#include <concepts>
#include <string>
#include <vector>

#include "side.hpp"

namespace bench {

struct timing {
  std::string name, kernel;
  double seconds = 0;  ///< The median of one call.
  std::string fault;   ///< What was wrong with the result, if anything.
};

double seconds_of(std::invocable auto work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Checks each side, then lets them take turns for about `budget` seconds. The first side is brg, the rest are peers.
std::vector<timing> race(problem& p, const std::vector<side>& sides, double budget);

}  // namespace bench
