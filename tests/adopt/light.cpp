// Links only if BRG_COMPILE supplies all that <brg/light.hpp> offers.
#include <brg/light.hpp>

namespace {

using brg::view;

float x[] = {1, 2, 3, 4}, y[4];

template <class Steps> void multiply(const Steps& steps) {
  brg::gemm(view(x, {2, 2}), view(x, {2, 2}), view(y, {2, 2}), steps);
}

void binary_steps(const auto& v) {
  multiply(brg::add(v) | brg::sub(v) | brg::mul(v) | brg::div(v) | brg::min(v) | brg::max(v) | brg::prelu(v));
  multiply(brg::equal(v) | brg::not_equal(v) | brg::less(v) | brg::less_equal(v) | brg::greater(v) |
           brg::greater_equal(v) | brg::select(view(x, {2}), v));
}

}  // namespace

int main() {
  multiply(brg::scale(2) | brg::accumulate() | brg::accumulate(view(x, {2})) | brg::add(view(x, {2}), 2));
  multiply(brg::abs() | brg::round() | brg::clip(0, 1) | brg::square() | brg::sqrt() | brg::leaky_relu() |
           brg::linear(1, 2) | brg::hardsigmoid() | brg::hardswish() | brg::exp() | brg::log());
  multiply(brg::pow(2) | brg::tanh() | brg::sigmoid() | brg::elu() | brg::swish() | brg::softplus() | brg::mish() |
           brg::gelu() | brg::gelu_tanh() | brg::activation(brg::activation_kind::relu));
  binary_steps(2.0);
  binary_steps(view(x, {2, 2}));

  const brg::f16 bias[] = {brg::f16(-8), brg::f16(1)};
  multiply(brg::bias(bias) | brg::relu());
  const bool floats = y[0] == 0 && y[1] == 11 && y[2] == 7 && y[3] == 23;

  const std::uint8_t a[] = {1, 2};
  const std::int8_t b[] = {3, -4};
  const std::int32_t offset = 10;
  std::int32_t sum = 1;
  brg::gemm(view(a, {1, 2}), view(b, {2, 1}), view(&sum, {1, 1}), brg::accumulate() | brg::accumulator_bias(&offset));
  brg::bf16 scaled{};
  brg::brgemm(brg::quantized(view(a, {1, 2}), 0.5F, 1), brg::pack<std::uint8_t>(view(b, {2, 1})),
              view(&scaled, {1, 1}));
  return floats && sum == 6 && float(scaled) == -2 ? 0 : 1;
}
