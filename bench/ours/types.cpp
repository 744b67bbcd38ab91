// GEMM in f64, f16 and fp8, and with int4 weights.
#include "gemm.hpp"

namespace bench {
namespace {

std::optional<side> int4_side(problem& p) {
  using int4_operands = operands<brg::bf16, brg::s4>;
  const gemm_shape& g = p.gemm();
  const brg::view scales(std::as_const(p.scales).data(), {std::ssize(p.scales) / g.n, g.n});
  return product_side<int4_operands>(p,
                                     brg::quantized(b_view(int4_operands(p).b, g), scales, brg::group{int4_group, 1}));
}

const registration sides[] = {
    {operation::gemm, precision::f64, gemm_side<operands<double, double, double>>},
    {operation::gemm, precision::f16, gemm_side<operands<brg::f16>>},
    {operation::gemm, precision::fp8, gemm_side<operands<brg::f8_e4m3>>},
    {operation::gemm, precision::int4, int4_side},
};

}  // namespace
}  // namespace bench
