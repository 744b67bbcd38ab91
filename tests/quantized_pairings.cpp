#include "pairings.hpp"

QUANTIZED_KERNELS();

std::vector<test::pairing> test::quantized_pairings() {
  using brg::detail::type_list;
  std::vector<pairing> all;
  add_pairings(all, type_list<float, brg::bf16, brg::f16, std::int8_t, std::uint8_t>{},
               type_list<std::int8_t, std::uint8_t, brg::s4, brg::u4, brg::f4_e2m1>{});
  return all;
}
