// GEMM with compile-time extents. The build takes the list of shapes from suites/small.txt.
#include "config.hpp"
#include "gemm.hpp"

namespace bench {
namespace {

template <index M, index N, index K> struct extents {
  template <std::floating_point T> static void match(problem& p, std::optional<side>& found) {
    const gemm_shape& g = p.gemm();
    if (g.m != M || g.n != N || g.k != K || g.b != layout::plain) return;
    const operands<T, T, T> data(p);
    const brg::options options{.threads = p.threads};
    found = side{"brg", p.type, "", repeat([=] {
                   brg::gemm(brg::view(data.a, brg::fixed<M, K>), brg::view(data.b, brg::fixed<K, N>),
                             brg::view(data.c, brg::fixed<M, N>), {}, options);
                 })};
  }
};

template <std::floating_point T, std::default_initializable... Shapes> std::optional<side> fixed_side(problem& p) {
  std::optional<side> found;
  (Shapes::template match<T>(p, found), ...);
  return found;
}

const registration sides[] = {
    {operation::fixed, precision::f32, fixed_side<float, BENCH_FIXED_SHAPES>},
    {operation::fixed, precision::f64, fixed_side<double, BENCH_FIXED_SHAPES>},
};

}  // namespace
}  // namespace bench
