// Where shapes come from: a suite's file, or a random draw of the same kind.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "shape.hpp"

namespace bench {

std::vector<shape> read_suite(const std::string& suite);

/// A shape of the kind that the suite samples. A seed gives the same shapes with any standard library.
shape random_shape(const std::string& suite, std::mt19937_64& random);

}  // namespace bench
