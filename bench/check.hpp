// Checks the result of every side that is timed.
#pragma once

#include <utility>
#include <vector>

#include "side.hpp"

namespace bench {

/// Compares a sample of the output with a plain f64 reference, and all of it with the first side that passed.
class checker {
 public:
  explicit checker(problem& p);

  /// Overwrites the side's output with values that no correct call leaves there.
  void poison(const side& s) const;

  /// What is wrong with the side's output, or an empty string.
  std::string verify(const side& s);

 private:
  problem& problem_;
  std::vector<std::pair<index, double>> sample_;
  std::vector<double> first_output_;
  double first_tolerance_ = 0;
};

}  // namespace bench
