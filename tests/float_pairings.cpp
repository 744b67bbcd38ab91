#include "pairings.hpp"

FLOAT_KERNELS();

std::vector<test::pairing> test::float_pairings() {
  using types = brg::detail::type_list<float, brg::bf16, brg::f16, brg::f8_e4m3, brg::f8_e5m2, double>;
  std::vector<pairing> all;
  add_pairings(all, types{}, types{});
  return all;
}
