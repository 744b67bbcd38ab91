#include "suites.hpp"

#include <cmath>
#include <fstream>

namespace bench {
namespace {

struct dice {
  std::mt19937_64& random;

  index one_of(std::initializer_list<index> choices) const { return choices.begin()[random() % choices.size()]; }

  // Uniform in the logarithm. Half the draws are rounded to a multiple of 16, as most real layers are.
  index extent(index low, index high) const {
    const double share = static_cast<double>(random() >> 11) * 0x1p-53;
    const auto value = static_cast<index>(low * std::pow((high + 1.0) / low, share));
    return value >= 32 && random() % 2 ? value / 16 * 16 : value;
  }

  layout any_layout() const { return static_cast<layout>(random() % names(layout{}).size()); }
};

gemm_shape random_thin(dice d) {
  gemm_shape g{d.extent(256, 4096), d.extent(256, 4096), d.extent(256, 4096), d.any_layout()};
  const std::array extents{&g.m, &g.m, &g.n, &g.k};  // Few rows are the commonest kind.
  *extents[d.random() % extents.size()] = d.extent(1, 32);
  return g;
}

conv_shape random_conv(const std::string& suite, dice d) {
  const index side = d.extent(7, 112);
  const index most_channels = 8192 / side;  // Networks trade pixels for channels.
  conv_shape c{
      d.one_of({1, 1, 1, 4}), d.extent(16, most_channels), d.extent(16, most_channels), side, side, 3, 1, 1, 1};
  if (suite == "conv3x3") return c;
  if (suite == "grouped") {
    const index width = d.one_of({1, 1, 1, 2, 4, 8});
    c.groups = c.ic / width;
    c.ic = c.oc = c.groups * width;
  }
  c.kernel = suite == "grouped" ? d.one_of({3, 3, 5, 7}) : d.one_of({1, 1, 1, 3, 5, 7});
  c.stride = suite == "conv" && c.kernel == 3 ? 2 : d.one_of({1, 1, 2});
  c.pad = c.kernel / 2;
  return c;
}

}  // namespace

std::vector<shape> read_suite(const std::string& suite) {
  const std::string path = BENCH_SUITES "/" + suite + ".txt";
  std::ifstream file(path);
  if (!file) throw std::invalid_argument("cannot read " + path);
  std::vector<shape> shapes;
  for (std::string line; std::getline(file, line);) {
    line = line.substr(0, line.find('#'));
    if (line.find_first_not_of(" \t\r") != std::string::npos) shapes.push_back(parse_shape(line));
  }
  return shapes;
}

shape random_shape(const std::string& suite, std::mt19937_64& random) {
  const dice d{random};
  if (suite == "large" || suite == "fused")
    return gemm_shape{d.extent(128, 2048), d.extent(256, 4096), d.extent(256, 4096), d.any_layout()};
  if (suite == "thin") return random_thin(d);
  if (suite == "small") return gemm_shape{d.extent(2, 64), d.extent(2, 64), d.extent(2, 64), d.any_layout()};
  if (suite == "decode")
    return gemm_shape{d.extent(1, 16), d.extent(1024, 8192), 128 * d.extent(8, 64), layout::packed};
  if (suite == "fresh") return gemm_shape{d.extent(16, 128), d.extent(32, 256), d.extent(32, 256), layout::plain, true};
  return random_conv(suite, d);
}

}  // namespace bench
