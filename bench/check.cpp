#include "check.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <random>

namespace bench {
namespace {

// The reference reads B down its columns, so a larger sample would take longer than the timing.
constexpr int sample_size = 256;

double gemm_element(const problem& p, index at) {
  const gemm_shape& g = p.gemm();
  const index m = at / g.n, n = at % g.n;
  double sum = 0;
  for (index k = 0; k < g.k; ++k)
    sum += double{p.a_values[m * g.k + k]} * p.b_values[k * g.b_stride_k() + n * g.b_stride_n()];
  if (p.op != operation::gelu) return sum;
  sum += p.bias[n];
  return sum * (1 + std::erf(sum / std::numbers::sqrt2)) / 2;
}

// One product of a convolution: an output pixel and channel, a tap, and an input channel within the group.
struct term {
  const conv_shape& c;
  index pixel, oc, tap, ic;

  index y() const { return pixel * c.oc + oc; }
  index f() const { return (oc * c.kernel * c.kernel + tap) * c.group_ic() + ic; }

  // Negative in the padding.
  index x() const {
    const index image = pixel / (c.oh() * c.ow());
    const index row = pixel / c.ow() % c.oh() * c.stride - c.pad + tap / c.kernel;
    const index column = pixel % c.ow() * c.stride - c.pad + tap % c.kernel;
    if (row < 0 || row >= c.h || column < 0 || column >= c.w) return -1;
    return ((image * c.h + row) * c.w + column) * c.ic + oc / c.group_oc() * c.group_ic() + ic;
  }
};

double product(const problem& p, index a, index b) { return a < 0 ? 0 : double{p.a_values[a]} * p.b_values[b]; }

double forward_element(const problem& p, index at) {
  const conv_shape& c = p.conv();
  double sum = 0;
  for (term t{c, at / c.oc, at % c.oc, 0, 0}; t.tap < c.kernel * c.kernel; ++t.tap)
    for (t.ic = 0; t.ic < c.group_ic(); ++t.ic) sum += product(p, t.x(), t.f());
  return sum;
}

double adjoint_element(const problem& p, index at) {
  const conv_shape& c = p.conv();
  const index first_oc = at % c.ic / c.group_ic() * c.group_oc();
  const index image = at / (c.h * c.w * c.ic), row = at / (c.w * c.ic) % c.h, column = at / c.ic % c.w;
  double sum = 0;
  for (index tap = 0; tap < c.kernel * c.kernel; ++tap) {
    // The only output pixel that can read this input through this tap.
    const index out_row = std::clamp<index>((row + c.pad - tap / c.kernel) / c.stride, 0, c.oh() - 1);
    const index out_column = std::clamp<index>((column + c.pad - tap % c.kernel) / c.stride, 0, c.ow() - 1);
    term t{c, (image * c.oh() + out_row) * c.ow() + out_column, first_oc, tap, at % c.group_ic()};
    if (t.x() != at) continue;
    for (; t.oc < first_oc + c.group_oc(); ++t.oc) sum += product(p, t.y(), t.f());
  }
  return sum;
}

double filter_element(const problem& p, index at) {
  const conv_shape& c = p.conv();
  const index taps = c.kernel * c.kernel, pixels = c.y_size() / c.oc;
  double sum = 0;
  for (term t{c, 0, at / c.group_ic() / taps, at / c.group_ic() % taps, at % c.group_ic()}; t.pixel < pixels; ++t.pixel)
    sum += product(p, t.x(), t.y());
  return sum;
}

double reference(const problem& p, index at) {
  if (!is_conv(p.op)) return gemm_element(p, at);
  if (p.op == operation::conv) return forward_element(p, at);
  return p.op == operation::backward_weights ? filter_element(p, at) : adjoint_element(p, at);
}

// Some 30 times the worst rounding error of a plain loop on this data, and well under a typical product.
double tolerance(const problem& p, element output) {
  if (output == element::s32) return 0;
  const double terms = is_conv(p.op) ? operation_count(p.extents) / 2 / p.c_size : p.gemm().k;
  const double largest_product = p.type == precision::int8 ? 128 * 128 : 1;
  return (output == element::f64 ? 1e-14 : 4e-6) * (terms + 1) * largest_product;
}

// Calls `use` with a typed pointer to the side's output.
auto with_output(problem& p, const side& s, std::invocable<float*> auto use) {
  void* c = p.c(s.type);
  if (elements(s.type).c == element::f64) return use(static_cast<double*>(c));
  if (elements(s.type).c == element::s32) return use(static_cast<std::int32_t*>(c));
  return use(static_cast<float*>(c));
}

template <class T>
  requires std::is_arithmetic_v<T>
constexpr T unwritten = std::numeric_limits<T>::lowest();

std::string complaint(index at, double got, const std::string& source, double wanted) {
  return "element " + std::to_string(at) + " is " + std::to_string(got) + source + std::to_string(wanted);
}

}  // namespace

checker::checker(problem& p) : problem_(p) {
  std::mt19937_64 random;
  std::vector<index> places{0, p.c_size - 1};
  while (std::ssize(places) < sample_size) places.push_back(static_cast<index>(random() % p.c_size));
  for (const index at : places) sample_.emplace_back(at, reference(p, at));
}

void checker::poison(const side& s) const {
  with_output(problem_, s, [&]<class T>(T* c) { std::fill_n(c, problem_.c_size, unwritten<T>); });
}

std::string checker::verify(const side& s) {
  if (s.finish) s.finish();
  const double allowed = tolerance(problem_, elements(s.type).c);
  return with_output(problem_, s, [&]<class T>(const T* c) -> std::string {
    for (index at = 0; at < problem_.c_size; ++at)
      if (c[at] == unwritten<T> || !std::isfinite(c[at]))
        return "element " + std::to_string(at) + " is unwritten or not finite";
    for (const auto& [at, wanted] : sample_)
      if (std::abs(c[at] - wanted) > allowed) return complaint(at, c[at], "; the reference gives ", wanted);
    for (index at = 0; at < std::ssize(first_output_); ++at)
      if (std::abs(c[at] - first_output_[at]) > allowed + first_tolerance_)
        return complaint(at, c[at], "; an earlier side gave ", first_output_[at]);
    if (first_output_.empty()) {
      first_output_.assign(c, c + problem_.c_size);
      first_tolerance_ = allowed;
    }
    return {};
  });
}

}  // namespace bench
