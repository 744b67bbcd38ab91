// Multiplies matrices in f32, bf16 and int8, checks them, and prints the kernels chosen and their speed.
#include <brg/gemm.hpp>
#include <cstdio>

#include "common.hpp"

namespace example {

template <brg::element A, brg::element B, brg::element C> bool multiply(const char* name, float a_low, float range) {
  const index m = 384, n = 3072, k = 768;
  const std::vector<A> activations = uniform<A>(m * k, a_low, a_low + 2 * range);
  const std::vector<B> weights = uniform<B>(k * n, -range, range);
  std::vector<C> results(m * n);
  const brg::view a(activations.data(), {m, k});
  const brg::view b(weights.data(), {k, n});
  const brg::view c(results.data(), {m, n});

  const brg::packed<A> packed = brg::pack<A>(b);
  const double seconds = seconds_for([&] { brg::gemm(a, packed, c); });

  // Integers must be exact, and floats within what a plain f32 loop could lose.
  bool right = true;
  for (index i = 0; i < m * n; i += 101) {
    double sum = 0, size = 0;
    for (index p = 0; p < k; ++p) {
      const double product = double{static_cast<float>(a(i / n, p))} * static_cast<float>(b(p, i % n));
      sum += product, size += std::abs(product);
    }
    right = right && std::abs(results[i] - sum) <= (std::integral<C> ? 0 : size * k * 0x1p-24);
  }
  const brg::gemm_plan plan = brg::plan_gemm(a, packed, c);
  std::printf("%-5s %td x %td x %td  %-32s %2d threads %8.2f ms %8.1f GOP/s  %s\n", name, m, n, k, plan.kernel.c_str(),
              plan.threads, seconds * 1e3, 2e-9 * m * n * k / seconds, right ? "checked" : "WRONG");
  return right;
}

}  // namespace example

int main() try {
  std::printf("CPU: %s\n", brg::to_string(brg::cpu()).c_str());
  bool right = example::multiply<float, float, float>("f32", -1, 1);
  right &= example::multiply<brg::bf16, brg::bf16, float>("bf16", -1, 1);
  right &= example::multiply<std::uint8_t, std::int8_t, std::int32_t>("int8", 0, 127.9F);
  return right ? 0 : 1;
} catch (const brg::error& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 2;
}
