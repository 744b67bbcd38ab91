#include <brg/convert.hpp>
#include <functional>
#include <random>

#include "codes.hpp"

namespace {

using brg::index;
using kind = brg::activation_kind;
using real = long double;

/// A unary step, and its documented bound in units of epsilon: `relative * |y| + absolute(x, y)`.
struct unary_case {
  const char* name;
  kind which;
  double alpha, beta;
  real (*exact)(real x, real alpha, real beta);
  double relative = 0;
  real (*absolute)(real x, real y) = [](real, real) { return 0.0L; };
};

real logistic(real x) { return 1 / (1 + std::exp(-x)); }
real soft(real x) { return std::max(x, 0.0L) + std::log1p(std::exp(-std::abs(x))); }
real gate(real x, real factor) { return factor == 0 ? 0 : x * factor; }
real ramp(real x, real a, real b) { return std::clamp(a * x + b, 0.0L, 1.0L); }
real size_of_x(real x, real /*y*/) { return std::abs(x); }

std::vector<unary_case> unary_cases() {
  const auto swish = [](real x, real a, real) { return gate(x, logistic(gate(x, a))); };
  const auto softplus = [](real x, real a, real) { return soft(a * x) / a; };
  const auto leaky = [](real x, real a, real) { return x < 0 ? gate(x, a) : x; };
  const auto steep = [](real x, real y) { return std::abs(1.75L * x * y) / 2; };
  std::vector<unary_case> cases{
      {"abs", kind::abs, 0, 0, [](real x, real, real) { return std::abs(x); }},
      {"relu", kind::relu, 0, 0, [](real x, real, real) { return std::max(x, 0.0L); }},
      {"round", kind::round, 0, 0, [](real x, real, real) { return std::nearbyint(x); }},
      {"clip", kind::clip, -1.5, 6, [](real x, real a, real b) { return std::clamp(x, a, b); }},
      {"square", kind::square, 0, 0, [](real x, real, real) { return x * x; }, 0.5},
      {"sqrt", kind::sqrt, 0, 0, [](real x, real, real) { return std::sqrt(x); }, 0.5},
      {"leaky_relu", kind::leaky_relu, 0.375, 0, leaky, 0.5},
      {"leaky_relu", kind::leaky_relu, 0, 0, leaky},
      {"linear", kind::linear, 0.75, -2, [](real x, real a, real b) { return a * x + b; }, 0.5,
       [](real x, real) { return std::abs(0.75L * x) / 2; }},
      {"hardsigmoid", kind::hardsigmoid, 0.1875, 0.5, ramp, 0, [](real, real) { return 1.0L; }},
      {"hardswish", kind::hardswish, 0.1875, 0.5, [](real x, real a, real b) { return gate(x, ramp(x, a, b)); }, 0,
       size_of_x},
      {"exp", kind::exp, 0, 0, [](real x, real, real) { return std::exp(x); }, 1.5},
      {"log", kind::log, 0, 0, [](real x, real, real) { return std::log(x); }, 1.5},
      {"tanh", kind::tanh, 0, 0, [](real x, real, real) { return std::tanh(x); }, 2},
      {"sigmoid", kind::sigmoid, 0, 0, [](real x, real, real) { return logistic(x); }, 2},
      {"elu", kind::elu, 1.25, 0, [](real x, real a, real) { return x < 0 ? a * std::expm1(x) : x; }, 2},
      {"swish", kind::swish, 1, 0, swish, 2.5},
      {"swish", kind::swish, 0, 0, swish},
      {"swish", kind::swish, 1.75, 0, swish, 2.5, steep},
      {"softplus", kind::softplus, 1, 0, softplus, 3},
      {"softplus", kind::softplus, -1.75, 0, softplus, 3, steep},
      {"mish", kind::mish, 0, 0, [](real x, real, real) { return gate(x, std::tanh(soft(x))); }, 3},
      {"gelu", kind::gelu, 0, 0, [](real x, real, real) { return gate(x, std::erfc(-x / std::sqrt(2.0L)) / 2); }, 0,
       [](real x, real) { return 2 * std::abs(x); }},
      {"gelu_tanh", kind::gelu_tanh, 0, 0,
       [](real x, real, real) {
         return gate(x, logistic(std::sqrt(8 / std::acos(-1.0L)) * (x + 0.044715L * x * x * x)));
       },
       0, [](real x, real) { return 2 * std::abs(x); }}};
  for (const double beta : {0.0, 1.0, 2.0, 7.0, 9.0, 40.0, -1.0, -2.0, 0.5, -0.5, double{0.3F}, double{-2.7F}})
    cases.push_back(
        {"pow", kind::pow, 2, beta, [](real x, real a, real b) { return a * std::pow(x, b); }, 2 + std::abs(beta) / 2});
  return cases;
}

/// The special values, then random ones: of any bits, near 0 and 1, and up to where `exp` overflows.
template <class T> std::vector<T> arguments(int count) {
  using limits = std::numeric_limits<T>;
  std::vector<T> values;
  for (const T x : {T{0}, T{0.5}, T{1}, T{1.5}, T{2.5}, T{6}, T{9}, T{20}, T(1e30), T(1e-30),
                    1 / limits::epsilon() - T{0.5}, std::log(limits::max()) * T(0.9999), std::log(limits::denorm_min()),
                    limits::denorm_min(), limits::min(), limits::max(), limits::infinity(), limits::quiet_NaN()})
    values.insert(values.end(), {x, -x});
  std::mt19937_64 random(1);
  for (int i = 0; i < count; ++i) {
    const std::uint64_t bits = random();
    T any;
    std::memcpy(&any, &bits, sizeof any);
    const auto unit = static_cast<T>(static_cast<double>(bits) * 0x1p-63 - 1);
    values.insert(values.end(), {any, unit, 1 + unit / 2, 4 * unit, 20 * unit, limits::max_exponent * unit});
  }
  return values;
}

template <class T> void check_unary_steps(int count) {
  using limits = std::numeric_limits<T>;
  const std::vector<T> x = arguments<T>(count);
  const test::guarded<T> y(std::ssize(x));
  for (const unary_case& c : unary_cases()) {
    std::vector<real> exact;
    exact.reserve(x.size());
    for (const T v : x) exact.push_back(std::isnan(v) ? v : c.exact(v, c.alpha, c.beta));
    for (const brg::isa_level cap : test::vector_caps()) {
      brg::convert(brg::view(x.data(), {x.size()}), brg::view(y.data(), {x.size()}),
                   brg::activation(c.which, c.alpha, c.beta), {.max_isa = cap});
      real worst = 0;
      T worst_at = 0;
      for (index i = 0; i < y.size(); ++i) {
        if (y[i] == static_cast<T>(exact[i]) || (std::isnan(y[i]) && std::isnan(exact[i]))) continue;
        real bound = limits::epsilon() * (c.relative * std::abs(exact[i]) + c.absolute(x[i], exact[i]));
        if (bound > 0) bound += limits::min();
        real share = std::abs(y[i] - exact[i]) / bound;
        if (!std::isfinite(x[i]) || std::isnan(share)) share = INFINITY;
        if (share > worst) worst = share, worst_at = x[i];
      }
      INFO(c.name << "(" << c.alpha << ", " << c.beta << ") on " << brg::name_of(cap) << " at " << worst_at);
      CHECK(worst <= 1);
    }
  }
}

/// `steps` on a matrix of 3 x 21 small whole numbers around 0, except for a NaN at (2, 20).
template <class... Steps> std::vector<float> applied(const brg::epilogue<Steps...>& steps) {
  std::vector<float> x(63, NAN);
  for (int i = 0; i < 62; ++i) x[i] = static_cast<float>(i % 11 - 5);
  brg::convert(brg::view(x.data(), {3, 21}), brg::view(x.data(), {3, 21}), steps);
  return x;
}

void expect(const char* name, const std::vector<float>& result, const std::function<float(float, int, int)>& exact) {
  for (int i = 0; i < 63; ++i) {
    const float y = exact(i == 62 ? NAN : static_cast<float>(i % 11 - 5), i / 21, i % 21);
    if (y != result[i] && !(std::isnan(y) && std::isnan(result[i])))
      FAIL(name << " gives " << result[i] << " at " << i << ", not " << y);
  }
  SUCCEED();
}

template <class... Numbers> void is(const std::vector<float>& result, kind which, Numbers... arguments) {
  INFO("kind " << static_cast<int>(which));
  CHECK(std::ranges::equal(result, applied(brg::activation(which, arguments...)), test::same_value));
}

/// SwiGLU, as docs/epilogues.md has it.
struct swiglu {
  brg::view<const float, 2> gate;
  auto operands() const { return std::tuple(gate); }
  template <class V> BRG_INLINE V operator()(const V& x, const V& g) const { return x * g * sigmoid(g); }
};

TEMPLATE_TEST_CASE("each unary step keeps its error bound and its limits", "", float, double) {
  check_unary_steps<TestType>(200);
}

TEMPLATE_TEST_CASE("each unary step keeps its error bound on many values", "[slow]", float, double) {
  check_unary_steps<TestType>(20000);
}

TEST_CASE("exp and sigmoid do not flush subnormal results") {
  for (const brg::isa_level cap : test::vector_caps()) {
    float x[] = {-100, -100};
    brg::convert(brg::view(x, {1}), brg::view(x, {1}), brg::exp(), {.max_isa = cap});
    brg::convert(brg::view(x + 1, {1}), brg::view(x + 1, {1}), brg::sigmoid(), {.max_isa = cap});
    CHECK(x[0] == 27 * 0x1p-149F);
    CHECK(x[1] == 27 * 0x1p-149F);
  }
}

TEST_CASE("each named step is the activation of its kind") {
  is(applied(brg::abs()), kind::abs);
  is(applied(brg::clip(-1, 2)), kind::clip, -1.0, 2.0);
  is(applied(brg::elu()), kind::elu);
  is(applied(brg::exp()), kind::exp);
  is(applied(brg::gelu()), kind::gelu);
  is(applied(brg::gelu_tanh()), kind::gelu_tanh);
  is(applied(brg::hardsigmoid()), kind::hardsigmoid, 1.0 / 6, 0.5);
  is(applied(brg::hardswish()), kind::hardswish);
  is(applied(brg::leaky_relu()), kind::leaky_relu);
  is(applied(brg::linear(2, 3)), kind::linear, 2.0, 3.0);
  is(applied(brg::log()), kind::log);
  is(applied(brg::mish()), kind::mish);
  is(applied(brg::pow(3)), kind::pow, 1.0, 3.0);
  is(applied(brg::pow(2, -1)), kind::pow, 2.0, -1.0);
  is(applied(brg::relu()), kind::relu);
  is(applied(brg::round()), kind::round);
  is(applied(brg::sigmoid()), kind::sigmoid);
  is(applied(brg::softplus()), kind::softplus);
  is(applied(brg::sqrt()), kind::sqrt);
  is(applied(brg::square()), kind::square);
  is(applied(brg::swish()), kind::swish);
  is(applied(brg::tanh()), kind::tanh);
  is(applied(brg::epilogue<>()), kind::identity);
  is(applied(brg::epilogue<>()), kind::clip);
}

TEST_CASE("steps refuse arguments that have no meaning") {
  CHECK_THROWS_AS(brg::clip(2, 1), brg::error);
  CHECK_THROWS_AS(brg::softplus(0), brg::error);
  CHECK_THROWS_AS(brg::activation(static_cast<kind>(99)), brg::error);
  const float two[2] = {};
  CHECK_THROWS_WITH(applied(brg::mul(brg::view(two, {2}))), Catch::Matchers::ContainsSubstring("do not broadcast"));
}

TEST_CASE("binary steps take a number, or a view of any type that broadcasts") {
  const test::guarded<std::int8_t> by_column(21);
  const test::guarded<brg::bf16> by_row(3);
  const test::guarded<float> all(63);
  for (int c = 0; c < 21; ++c) by_column[c] = static_cast<std::int8_t>(c % 5 - 2);
  for (int r = 0; r < 3; ++r) by_row[r] = brg::bf16(static_cast<float>(r) - 0.5F);
  for (int i = 0; i < 63; ++i) all[i] = i == 7 ? NAN : static_cast<float>(i % 7 - 3);
  const brg::view columns(by_column.data(), {21});
  const brg::view rows(by_row.data(), {3, 1});
  const brg::view<float, 2> each = brg::view(all.data(), {21, 3}).transposed();
  const auto or_nan = [](float x, float y, float result) { return std::isunordered(x, y) ? NAN : result; };

  for (const brg::isa_level cap : test::vector_caps()) {
    const brg::scoped_options scope({.max_isa = cap});
    INFO(brg::name_of(cap));
    expect("add", applied(brg::add(columns)), [&](float x, int, int c) { return x + by_column[c]; });
    expect("add", applied(brg::add(each, 0.5)), [&](float x, int r, int c) { return x + each(r, c) / 2; });
    expect("sub", applied(brg::sub(rows)), [&](float x, int r, int) { return x - float(by_row[r]); });
    expect("mul", applied(brg::mul(each)), [&](float x, int r, int c) { return x * each(r, c); });
    expect("div", applied(brg::div(each)), [&](float x, int r, int c) { return x / each(r, c); });
    expect("min", applied(brg::min(each)),
           [&](float x, int r, int c) { return or_nan(x, each(r, c), std::min(x, each(r, c))); });
    expect("max", applied(brg::max(each)),
           [&](float x, int r, int c) { return or_nan(x, each(r, c), std::max(x, each(r, c))); });
    expect("prelu", applied(brg::prelu(columns)), [&](float x, int, int c) { return x < 0 ? x * by_column[c] : x; });
    expect("equal", applied(brg::equal(each)), [&](float x, int r, int c) { return x == each(r, c); });
    expect("not_equal", applied(brg::not_equal(each)), [&](float x, int r, int c) { return x != each(r, c); });
    expect("less", applied(brg::less(1)), [](float x, int, int) { return x < 1; });
    expect("less_equal", applied(brg::less_equal(1)), [](float x, int, int) { return x <= 1; });
    expect("greater", applied(brg::greater(1.0F)), [](float x, int, int) { return x > 1; });
    expect("greater_equal", applied(brg::greater_equal(1.0)), [](float x, int, int) { return x >= 1; });
    expect("select", applied(brg::select(columns, each)),
           [&](float x, int r, int c) { return by_column[c] != 0 ? x : each(r, c); });
    expect("select", applied(brg::select(columns, -INFINITY)),
           [&](float x, int, int c) { return by_column[c] != 0 ? x : -INFINITY; });
    expect("add", applied(brg::add(1) | brg::square() | brg::bias(rows) | brg::accumulate(2)),
           [&](float x, int r, int) { return (x + 1) * (x + 1) + float(by_row[r]) + 2 * x; });
    expect("accumulate", applied(brg::accumulate(columns)), [&](float x, int, int c) { return x + x * by_column[c]; });
  }
}

TEST_CASE("a map sees its coordinates, and a step of the caller's own its operands") {
  const std::vector<float> gates(21, 30);
  for (const brg::isa_level cap : test::vector_caps()) {
    const brg::scoped_options scope({.max_isa = cap});
    expect("map", applied(brg::map([](float x) { return x * 3; })), [](float x, int, int) { return x * 3; });
    const auto placed = [](float x, index r, index c) { return x + static_cast<float>(100 * r + c); };
    expect("map", applied(brg::map(placed)), placed);
    expect("epilogue", applied(brg::epilogue(swiglu{brg::view(gates.data(), {1, 21})})),
           [](float x, int, int) { return x * 30; });
  }
}

}  // namespace
