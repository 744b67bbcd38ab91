// A kernel variant of one's own, raced against the library's choice on a shape that is 48 columns wide.
#include <brg/gemm.hpp>
#include <cstdio>

#include "common.hpp"

using portable = brg::kernel<brg::isa::portable, float, float, brg::block<3, 12>>;
#if defined(BRG_X64)
using wide = brg::kernel<brg::isa::avx512, float, float, brg::block<8, 48>, brg::prefetch_c>;
using narrow = brg::kernel<brg::isa::avx2, float, float, brg::block<4, 24>, brg::unroll<8>, brg::prefetch_b<8>>;
using mine = brg::kernels<wide, narrow, portable>;
#else
using mine = brg::kernels<portable>;
#endif

namespace example {

template <class List>
std::vector<float> race(const char* name, brg::view<const float, 2> a, const brg::packed<float>& b) {
  const index m = a.extent(0), k = a.extent(1), n = b.extents()[1];
  std::vector<float> results(m * n);
  const brg::view c(results.data(), {m, n});
  const double seconds = seconds_for([&] { brg::gemm<List>(a, b, c); });
  std::printf("%-8s %-30s %7.1f GFLOP/s\n", name, brg::plan_gemm<List>(a, b, c).kernel.c_str(),
              2e-9 * m * n * k / seconds);
  return results;
}

}  // namespace example

int main() {
  const brg::index m = 1024, n = 48, k = 256;
  const std::vector<float> a = example::uniform(m * k), b = example::uniform(k * n);
  const brg::packed<float> packed = brg::pack<float>(brg::view(b.data(), {k, n}));
  const auto usual = example::race<brg::default_kernels>("default", {a.data(), {m, k}}, packed);
  const auto own = example::race<mine>("mine", {a.data(), {m, k}}, packed);
  return example::relative_error(own, usual) < 1e-6 ? 0 : 1;
}
