// Calls that are small enough to skip the planner.
#include <brg/gemm.hpp>

#include "calls.hpp"

namespace test {
namespace {

using brg::view;

/// Runs `multiply(a, b, c, steps)` on random shapes and layouts, with steps whose operands broadcast in any way.
template <class T, class C> void check_steps(unsigned seed, int trials, const auto& multiply) {
  using brg::detail::dtype_of;
  dice random(seed);
  for (int i = 0; i < trials; ++i) {
    const index limit = random.pick({3, 20, 70});
    const index m = random.between(1, limit), n = random.between(1, limit), k = random.between(1, limit);
    const auto filled = [&](dtype type, const indices& extents) {
      array values(type, extents, random,
                   random.pick<layout>({layout::rows, layout::rows, layout::columns, layout::any}));
      values.fill(random, -4, 4);
      return values;
    };
    const array a = filled(dtype_of<T>, {m, k}), b = filled(dtype_of<T>, {k, n}), c = filled(dtype_of<C>, {m, n});
    const array bias = filled(dtype::bf16, {n}), gate = filled(dtype::f32, {random.pick({1, m}), random.pick({1, n})});
    const double beta = random.pick<double>({0, 1, 0.5});
    std::vector<double> expected = plain_product<double>(m, n, k, a.view<T, 2>(), b.view<T, 2>());
    for_each_index({m, n}, [&](const indices& at) {
      double& x = expected[at[0] * n + at[1]];
      x = (x + beta * c.get(at) + bias.get({at[1]})) * gate.get({at[0] % gate.extents[0], at[1] % gate.extents[1]});
      x = rounded(c.type, x + static_cast<double>(100 * at[0] - at[1]));
    });
    const brg::scoped_options capped({.max_isa = random.pick(caps())});
    multiply(a.view<T, 2>(), b.view<T, 2>(), c.view<C, 2>(),
             brg::accumulate(beta) | brg::bias(bias.view<brg::bf16, 1>()) | brg::mul(gate.view<float, 2>()) |
                 brg::map([](auto x, index row, index column) { return x + static_cast<float>(100 * row - column); }));
    INFO(text({m, n, k}) << " beta " << beta);
    REQUIRE(c.values() == expected);
    REQUIRE(c.gaps_untouched());
  }
}

}  // namespace

TEST_CASE("small calls are right in either order of storage, and leave gaps alone") {
  dice random(1);
  for (int i = 0; i < 200; ++i) {
    const index m = random.between(1, 20), n = random.between(1, 40), k = random.between(1, 20);
    const layout order = random.pick<layout>({layout::rows, layout::columns, layout::any});
    array a(dtype::f32, {m, k}, random, order), b(dtype::f32, {k, n}, random, order),
        c(dtype::f32, {m, n}, random, order);
    a.fill(random, -4, 4), b.fill(random, -4, 4);
    const brg::scoped_options capped({.max_isa = random.pick(caps())});
    std::vector<double> expected = plain_product<double>(m, n, k, a.view<float, 2>(), b.view<float, 2>());
    brg::gemm(a.view<float, 2>(), b.view<float, 2>(), c.view<float, 2>(), brg::accumulate(0));
    REQUIRE(c.values() == expected);
    brg::gemm(a.view<float, 2>(), brg::pack<float>(b.view<float, 2>()), c.view<float, 2>(), brg::accumulate());
    for (double& value : expected) value *= 2;
    REQUIRE(c.values() == expected);
    REQUIRE(c.gaps_untouched());
  }
}

TEST_CASE("small calls take steps in any layout and type") {
  const auto gemm = [](const auto&... arguments) { brg::gemm(arguments...); };
  check_steps<float, float>(2, 150, gemm);
  check_steps<double, double>(3, 50, gemm);
  check_steps<brg::bf16, brg::bf16>(4, 50, gemm);
  check_steps<float, float>(5, 50,
                            [](auto a, auto b, const auto&... rest) { brg::gemm(a, brg::pack<float>(b), rest...); });
  check_steps<float, float>(6, 50, [](const auto&... arguments) { brg::brgemm(arguments...); });
}

TEST_CASE("a small call with steps may read its output, and refuses what a large one does") {
  std::vector<float> memory(100, 1.0F);
  float* p = memory.data();
  const view a(p, {2, 3}), b(p + 10, {3, 4}, {1, 3}), c(p + 30, {2, 4});
  CHECK_REFUSED(brg::gemm(a, b, c, brg::mul(view(p + 50, {2, 3}))), "{2, 3}");
  CHECK_REFUSED(brg::gemm(a, b, c, brg::mul(view(p + 37, {4}))), "overlaps an operand of the epilogue");
  CHECK_REFUSED(brg::gemm(a, b, view(p + 21, {2, 4}), brg::relu()), "overlaps B");
  CHECK_REFUSED(brg::gemm(a, b, view(p + 30, {2, 4}, {1, 1}), brg::relu()), "C overlaps itself");
  CHECK(memory == std::vector(100, 1.0F));
  brg::gemm(a, b, c, brg::accumulate());
  brg::gemm(a, b, c, brg::mul(c));
  CHECK(std::vector(p + 30, p + 38) == std::vector(8, 12.0F));
}

}  // namespace test
