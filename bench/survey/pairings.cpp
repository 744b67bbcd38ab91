// Every pairing of types against the type that it is multiplied in. The kernels come from the tests, which have all.
#include <brg/gemm/batched.hpp>
#include <map>

#include "../../tests/array.hpp"
#include "../../tests/pairings.hpp"
#include "survey.hpp"

namespace test {
namespace {

namespace detail = brg::detail;

struct shape {
  index m, n, k;
  bool packed;
  layout order;
};

/// The shapes of the large suite in which widening weighs most, one for each layout of B; then a single row.
constexpr std::array shapes{shape{128, 768, 768, true, layout::rows}, shape{512, 512, 512, false, layout::rows},
                            shape{256, 4096, 1024, false, layout::columns}, shape{1, 4096, 4096, true, layout::rows}};

array random_matrix(dtype type, index rows, index columns, layout order) {
  dice random(1);
  array values(type, {rows, columns}, random, order);
  std::vector<float> row = example::uniform(columns + rows, 0.5F, type == dtype::u8 ? 255 : 4);
  for (index r = 0; r < rows; ++r)
    detail::write(detail::family{}, values.tensor().plane({}), {r, 1}, {0, columns}, &row[r], 0);
  return values;
}

/// GOP/s, and in `compute` the type of A that the kernel multiplies. Integer weights under floats have scales by group.
template <detail::work_type Sum> double rate_of(const pairing& types, const shape& s, dtype& compute) {
  const detail::settings settings = detail::resolve({.threads = 1});
  const array a = random_matrix(types.a, s.m, s.k, layout::rows),
              c = random_matrix(detail::dtype_of<Sum>, s.m, s.n, layout::rows);
  quantized_array b{random_matrix(types.b, s.k, s.n, s.order)};
  const bool scaled = !detail::is_integer(types.a) && (detail::is_integer(types.b) || types.b == dtype::f4_e2m1);
  if (scaled) {
    b.scale = random_matrix(dtype::f16, s.k / 128, s.n, layout::rows);
    b.scale.groups[0] = 128;
  }
  const detail::weights plain{b.operand(), types.how};
  const detail::weight_packer packer(plain, {}, *types.how, types.summer);
  const detail::aligned_bytes memory = detail::allocate(packer.bytes());
  const detail::weights used = s.packed ? packer.pack(memory.get(), settings) : plain;
  detail::operand left = quantized_array{a}.operand();
  const detail::operand result = quantized_array{c}.operand();
  const detail::step_list<Sum, 0> none(brg::epilogue<>{}, result.values.shape());
  const detail::output out(detail::c_names, result, none, false);
  detail::gemm_job job(left, used, out, nullptr, settings);
  compute = job.scheduled(settings).how.kernel->a_type;
  const double seconds = example::seconds_for([&] { job.run(settings, detail::run_task<Sum>); }, 0.03);
  const auto wanted = [&](index i) {
    double sum = 0;
    for (index p = 0; p < s.k; ++p)
      sum += a.get({i / s.n, p}) * b.values.get({p, i % s.n}) * (scaled ? b.scale.covering({p, i % s.n}) : 1);
    return sum;
  };
  // All values are positive, so one sum gives the size of all. Dequantised weights may be rounded to bf16.
  survey::verify(
      std::string(name_of(types.a)) + " x " + name_of(types.b), s.m * s.n,
      [&](index i) { return c.get({i / s.n, i % s.n}); }, wanted, wanted(0) * (scaled ? 1e-3 : 1e-5), 8);
  return 2e-9 * static_cast<double>(s.m * s.n * s.k) / seconds;
}

void survey_pairings() {
  std::vector<pairing> listed = float_pairings(), all;
  std::ranges::copy(quantized_pairings(), std::back_inserter(listed));
  // The pairings that others are measured against come first.
  const auto is_reference = [](const pairing& p) {
    return detail::is_integer(p.a) ? p.a == dtype::u8 && p.b == dtype::s8 : p.a == p.b;
  };
  std::ranges::copy_if(listed, std::back_inserter(all), is_reference);
  std::ranges::remove_copy_if(listed, std::back_inserter(all), is_reference);
  std::map<dtype, double> native;
  std::printf("\nGOP/s               128x768x768  512^3 plain  256x4096x1024 nt  1x4096x4096   first three against\n");
  for (const pairing& types : all) {
    std::array<double, shapes.size()> rates{};
    dtype compute{};
    for (std::size_t i = shapes.size(); i-- > 0;)
      rates[i] = types.a == dtype::f64         ? rate_of<double>(types, shapes[i], compute)
                 : detail::is_integer(types.a) ? rate_of<std::int32_t>(types, shapes[i], compute)
                                               : rate_of<float>(types, shapes[i], compute);
    if (detail::is_integer(compute)) compute = dtype::s8;
    const double mean = std::cbrt(rates[0] * rates[1] * rates[2]);
    std::printf("%-8s x %-8s %11.1f %12.1f %17.1f %12.1f   %-4s %.2f\n", name_of(types.a), name_of(types.b), rates[0],
                rates[1], rates[2], rates[3], name_of(compute), mean / native.try_emplace(compute, mean).first->second);
  }
}

}  // namespace
}  // namespace test

void survey::pairings() { test::survey_pairings(); }
