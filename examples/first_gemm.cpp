// A first GEMM: y = relu(x * w + bias).
#include <brg/gemm.hpp>
#include <cstdio>

int main() {
  const float x[2 * 3] = {1, 2, 3, 4, 5, 6};
  const float w[3 * 2] = {1, -1, 0, 2, 1, -3};
  const float bias[2] = {0.5F, 7};
  float y[2 * 2] = {};
  brg::gemm(brg::view(x, {2, 3}), brg::view(w, {3, 2}), brg::view(y, {2, 2}), brg::bias(bias) | brg::relu());
  std::printf("%g %g\n%g %g\n", y[0], y[1], y[2], y[3]);
}
