// What the examples share: generated data, a timer and a measure of error.
#pragma once

#include <algorithm>
#include <brg/dtypes.hpp>
#include <chrono>
#include <cmath>
#include <random>
#include <vector>

namespace example {

using brg::index;

/// Values spread evenly from `low` to `high`, the same on every run.
template <brg::element T = float> std::vector<T> uniform(index count, float low = -1, float high = 1) {
  static std::minstd_rand engine;
  std::uniform_real_distribution<float> draw(low, high);
  std::vector<T> values(static_cast<std::size_t>(count));
  for (T& value : values) value = static_cast<T>(draw(engine));
  return values;
}

/// Seconds for one call: the median of at least three, after one to warm up.
template <std::invocable Call> double seconds_for(const Call& call, double budget = 0.1) {
  using clock = std::chrono::steady_clock;
  call();
  std::vector<double> times;
  for (double total = 0; total < budget || times.size() < 3; total += times.back()) {
    const clock::time_point start = clock::now();
    call();
    times.push_back(std::chrono::duration<double>(clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// The norm of the difference over the norm of `exact`.
inline double relative_error(const std::vector<float>& found, const std::vector<float>& exact) {
  double error = 0, norm = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    error += std::pow(double{found[i]} - exact[i], 2);
    norm += std::pow(double{exact[i]}, 2);
  }
  return std::sqrt(error / norm);
}

}  // namespace example
