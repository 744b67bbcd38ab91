#include <libxsmm.h>

#include <concepts>

#include "peers.hpp"

namespace bench {
namespace {

// LIBXSMM is column-major, so it computes the transpose of C as the product of the transposes of B and A.
template <std::floating_point T> void add_kernel(std::vector<side>& sides, problem& p, precision as, auto dispatch) {
  const gemm_shape& g = p.gemm();
  const T one = 1, zero = 0;
  const int flags = LIBXSMM_GEMM_FLAG_NONE, prefetch = LIBXSMM_GEMM_PREFETCH_NONE;
  const auto kernel = dispatch(g.n, g.m, g.k, nullptr, nullptr, nullptr, &one, &zero, &flags, &prefetch);
  if (!kernel) return;
  const auto *a = static_cast<const T*>(p.a(as)), *b = static_cast<const T*>(p.b(as));
  auto* c = static_cast<T*>(p.c(as));
  sides.push_back({"libxsmm", as, libxsmm_get_target_arch(), repeat([=] { kernel(b, a, c); })});
}

}  // namespace

void add_libxsmm(std::vector<side>& sides, problem& p, precision as) {
  if ((p.op != operation::gemm && p.op != operation::fixed) || p.gemm().b == layout::nt) return;
  if (as == precision::f32) add_kernel<float>(sides, p, as, libxsmm_smmdispatch);
  if (as == precision::f64) add_kernel<double>(sides, p, as, libxsmm_dmmdispatch);
}

std::string libxsmm_version() { return LIBXSMM_CONFIG_VERSION; }

}  // namespace bench
