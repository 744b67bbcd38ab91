#include "gemm.hpp"

namespace bench {
namespace {

std::optional<side> fresh_side(problem& p) {
  const operands<float> data(p);
  const gemm_shape g = p.gemm();
  const auto b = b_view(data.b, g);
  const brg::options options{.threads = p.threads};
  return side{"brg", p.type, "", repeat([=] {
                for (index m = 1; m <= g.m; ++m)
                  brg::gemm(brg::view(data.a, {m, g.k}), b, brg::view(data.c, {m, g.n}), {}, options);
              })};
}

const registration sides[] = {
    {operation::gemm, precision::f32, gemm_side<operands<float>>},
    {operation::fresh, precision::f32, fresh_side},
};

}  // namespace
}  // namespace bench
