#include "gemm.hpp"

namespace bench {
namespace {

std::optional<side> gelu_side(problem& p) {
  const float* bias = p.bias.data();
  return product_side<operands<float>>(p, b_view(operands<float>(p).b, p.gemm()), brg::bias(bias) | brg::gelu());
}

const registration f32_gelu{operation::gelu, precision::f32, gelu_side};

}  // namespace
}  // namespace bench
