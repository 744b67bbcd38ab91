#include <brg/convert.hpp>
#include <numeric>
#include <random>

#include "codes.hpp"

namespace {

using brg::bf16, brg::index, brg::s4, brg::view;
using Catch::Matchers::ContainsSubstring;
using test::coded, test::same_value;
using list = std::vector<double>;
using triple = std::array<index, 3>;

/// Where the elements of a tensor of rank 3 lie in a buffer.
struct layout {
  triple extents, strides{};
  index first = 0, size = 1;

  /// The extents in a random order. Unless `dense`, some run backwards or leave gaps.
  layout(const triple& shape, bool dense, std::mt19937& random) : extents(shape) {
    std::array order{0, 1, 2};
    std::rotate(order.begin(), order.begin() + random() % 3, order.end());
    if (random() % 2 == 0) std::swap(order[0], order[1]);
    for (const int d : order) {
      strides[d] = size + (dense ? 0 : random() % 3 / 2);
      size += strides[d] * (extents[d] - 1);
      if (dense || random() % 6 != 0) continue;
      first += strides[d] * (extents[d] - 1);
      strides[d] = -strides[d];
    }
  }

  index count() const { return extents[0] * extents[1] * extents[2]; }
  /// The place of element `i` in row-major order.
  index at(index i) const {
    return first + i / extents[2] / extents[1] * strides[0] + i / extents[2] % extents[1] * strides[1] +
           i % extents[2] * strides[2];
  }
  template <class T> view<T, 3> over(const coded<T>& buffer) const {
    const view<T, 1> start = view(buffer.data(), {size}).slice(0, first, size);
    return {start.data(), extents, strides, start.first_nibble()};
  }
};

/// Converts random values between buffers whose gaps hold the code 5, and returns all that both then hold.
template <class From, class To>
std::array<list, 2> convert_random(const layout& in, const layout& out, test::guard side, brg::isa_level cap) {
  const coded<From> from(in.size, side);
  const coded<To> to(out.size, side);
  std::minstd_rand random(in.size);
  for (index i = 0; i < in.size; ++i) {
    const auto bits = static_cast<std::int32_t>(random() * 0x9e3779b1U);
    if constexpr (std::is_floating_point_v<From>) from.data()[i] = static_cast<From>(std::ldexp(bits, -(bits & 31)));
    else from.set_code(i, bits);
  }
  for (index i = 0; i < out.size; ++i) to.set_code(i, 5);
  brg::convert(in.over(from), out.over(to), {}, {.threads = 3, .max_isa = cap});
  return {from.values(in.size), to.values(out.size)};
}

template <class T> double value_of_gap() {
  const coded<T> one(1);
  one.set_code(0, 5);
  return one[0];
}

struct pair_of_types {
  decltype(&convert_random<float, float>) convert;
  double (*narrowed)(double);
  double gap;
};

template <class From, class To> pair_of_types pair_of() {
  const auto expected = [](double x) { return std::is_same_v<From, To> ? x : test::narrowed<To>(x); };
  return {convert_random<From, To>, expected, value_of_gap<To>()};
}

void check_layouts(const pair_of_types& types, const triple& extents, int round, std::mt19937& random) {
  const layout in(extents, round % 2 == 0, random), out(extents, round % 4 < 2, random);
  for (const brg::isa_level cap : test::vector_caps()) {
    const auto [from, to] = types.convert(in, out, round % 3 == 0 ? test::guard::before : test::guard::after, cap);
    list expected(out.size, types.gap);
    for (index i = 0; i < in.count(); ++i) expected[out.at(i)] = types.narrowed(from[in.at(i)]);
    INFO(brg::name_of(cap) << ", round " << round);
    REQUIRE(std::ranges::mismatch(to, expected, same_value).in1 - to.begin() == out.size);
  }
}

template <class To, class From> std::vector<double> converted(const std::vector<From>& values, brg::isa_level cap) {
  const coded<To> to(std::ssize(values));
  brg::convert(view(values.data(), {values.size()}), view(to.data(), {values.size()}), {}, {.max_isa = cap});
  return to.values(std::ssize(values));
}

TEST_CASE("convert changes type and layout, and touches nothing else") {
  using brg::f16, std::int32_t, std::int8_t, std::uint8_t;
  const pair_of_types pairs[] = {pair_of<float, float>(),    pair_of<bf16, bf16>(),       pair_of<uint8_t, uint8_t>(),
                                 pair_of<s4, s4>(),          pair_of<double, double>(),   pair_of<float, bf16>(),
                                 pair_of<f16, float>(),      pair_of<float, s4>(),        pair_of<s4, brg::f8_e4m3>(),
                                 pair_of<int32_t, int8_t>(), pair_of<uint8_t, int32_t>(), pair_of<int32_t, double>(),
                                 pair_of<double, f16>(),     pair_of<bf16, double>()};
  const triple shapes[] = {{1, 1, 1}, {1, 1, 67}, {3, 5, 7}, {2, 17, 33}, {1, 70, 67}, {3, 9, 40}, {2, 2, 2}};
  std::mt19937 random(2);
  for (const pair_of_types& types : pairs) {
    INFO("pair " << &types - pairs);
    for (int round = 0; round < 28; ++round) check_layouts(types, shapes[round % 7], round, random);
  }
}

TEST_CASE("threads share a large conversion, also within a byte", "[slow]") {
  std::mt19937 random(3);
  for (int round = 0; round < 8; ++round) {
    check_layouts(pair_of<float, s4>(), {3, 211, 333}, round, random);
    check_layouts(pair_of<float, float>(), {5, 4099, 11}, round, random);
  }
}

TEST_CASE("convert saturates, keeps integers exact and rounds f64 once") {
  for (const brg::isa_level cap : test::vector_caps()) {
    INFO(brg::name_of(cap));
    const std::vector<float> wild{1e10F, -1e10F, INFINITY, NAN, 2.5F, -3.5F};
    CHECK(converted<std::int8_t>(wild, cap) == list{127, -128, 127, 0, 2, -4});
    CHECK(converted<std::uint8_t>(wild, cap) == list{255, 0, 255, 0, 2, 0});
    CHECK(converted<std::int32_t>(wild, cap) == list{INT32_MAX, INT32_MIN, INT32_MAX, 0, 2, -4});
    CHECK(converted<std::int32_t>(list{16777217.4, 2147483646.5, 1e300, -1e300, NAN}, cap) ==
          list{16777217, 2147483646, INT32_MAX, INT32_MIN, 0});
    CHECK(converted<std::int8_t>(list{2.5 + 0x1p-40, 3.5 - 0x1p-40, 2.5, 1e300}, cap) == list{3, 3, 2, 127});
    CHECK(converted<bf16>(list{1 + 0x1p-8 + 0x1p-50, 1 + 0x1p-8, -1e300}, cap) == list{1 + 0x1p-7, 1, -INFINITY});
    CHECK(converted<float>(list{1 + 0x1p-24 + 0x1p-50, 1 + 0x1p-50}, cap) == list{1 + 0x1p-23, 1});

    const double above_tie = 5 + 0x1p-40;
    std::int8_t code = 0;
    brg::convert(view(&above_tie, {1}), brg::quantized(view(&code, {1}), 2), {}, {.max_isa = cap});
    CHECK(code == 3);

    std::int32_t sums[] = {16777217, -16777217, 5};
    const std::int8_t two = 2;
    brg::convert(view(sums, {3}), view(sums, {3}), brg::relu() | brg::add(view(&two, {1})), {.max_isa = cap});
    CHECK(list(sums, sums + 3) == list{16777219, 2, 7});
  }
}

TEST_CASE("a copy keeps every bit") {
  // A subnormal and a signalling NaN, which would not survive a trip through f32.
  const bf16 from[] = {bf16::from_bits(1), bf16::from_bits(0x7f81)};
  bf16 to[2] = {};
  brg::convert(view(from + 1, {2}, {-1}), view(to, {2}));
  CHECK(to[0].bits == 0x7f81);
  CHECK(to[1].bits == 1);
}

TEST_CASE("either side may be quantised, each part in groups of its own") {
  std::mt19937 random(4);
  const triple extents{2, 37, 150};
  const triple groups[] = {{2, 37, 150}, {1, 1, 150}, {2, 37, 1}, {1, 1, 32},
                           {1, 8, 1},    {2, 16, 48}, {1, 1, 1},  {1, 5, 3}};
  for (int round = 0; round < 8; ++round) {
    const triple g = groups[round];
    const triple counts{2 / g[0], (36 + g[1]) / g[1], (149 + g[2]) / g[2]};
    const layout in(extents, round % 2 == 0, random), out(extents, true, random), grid(counts, true, random);
    const coded<s4> codes(in.size);
    const coded<bf16> scales(grid.size);
    const coded<std::int8_t> zeros(150), result(out.size);
    for (index i = 0; i < in.size; ++i) codes.set_code(i, random());
    for (index i = 0; i < grid.size; ++i) scales.set_code(i, 0x3f00 + random() % 256);
    for (index i = 0; i < 150; ++i) zeros.set_code(i, random() % 8);
    const brg::quantized from(in.over(codes), grid.over(scales), view(zeros.data(), {1, 1, 150}),
                              brg::group{g[0], g[1], g[2]});
    const brg::quantized to(out.over(result), grid.over(scales), -3, brg::group{g[0], g[1], g[2]});
    for (const brg::isa_level cap : test::vector_caps()) {
      brg::convert(from, to, brg::scale(4), {.max_isa = cap});
      const coded<double> real(out.size);
      brg::convert(brg::quantized(from.values, from.scales, brg::offset(2.0F), from.groups), out.over(real), {},
                   {.max_isa = cap});
      index wrong = 0;
      for (index i = 0; i < in.count(); ++i) {
        const double scale =
            scales[grid.at((i / 150 / 37 / g[0] * counts[1] + i / 150 % 37 / g[1]) * counts[2] + i % 150 / g[2])];
        wrong += result[out.at(i)] != 4 * (codes[in.at(i)] - zeros[i % 150]) - 3;
        wrong += real[out.at(i)] != codes[in.at(i)] * scale + 2;
      }
      INFO(brg::name_of(cap) << ", round " << round);
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("steps see the old real value and the caller's coordinates") {
  std::vector<std::int8_t> codes(5000, 10);
  const float one = 1;
  const brg::quantized to(view(codes.data(), {50, 100}), 0.5F, 4);
  brg::convert(view(&one, {50, 100}, {0, 0}), to, brg::accumulate(2));
  CHECK(std::ranges::count(codes, 18) == 5000);

  std::vector<float> x(720), places(720);
  std::iota(places.begin(), places.end(), 0.0F);
  const view<float, 4> all = view(x.data(), {2, 3, 4, 30}).permuted(0, 3, 1, 2);
  brg::convert(all, all, brg::map([](float, std::span<const index> at) {
                 return at[0] * 360 + at[2] * 120 + at[3] * 30 + at[1];
               }));
  CHECK(x == places);
  brg::convert(view(x.data(), {720}), view(x.data(), {720}),
               brg::map([](float v, index r, index c) { return v + r - c; }));
  CHECK(std::ranges::count(x, 0.0F) == 720);
}

TEST_CASE("convert refuses a bad call before it writes") {
  std::vector<float> x(32, 1);
  const view a(x.data(), {4, 4}), b(x.data() + 16, {4, 4});
  const auto twice = brg::scale(2);
  CHECK_THROWS_WITH(brg::convert(a, b.slice(1, 0, 3), twice),
                    ContainsSubstring("{4, 4}") && ContainsSubstring("{4, 3}"));
  CHECK_THROWS_WITH(brg::convert(a, a.transposed(), twice), ContainsSubstring("overlaps the source"));
  CHECK_THROWS_WITH(brg::convert(a, view(b.data(), {4, 4}, {0, 1}), twice), ContainsSubstring("overlaps itself"));
  CHECK_THROWS_WITH(brg::convert(brg::quantized(a, b.slice(0, 0, 1)), b, twice),
                    ContainsSubstring("the source's scales"));
  CHECK_THROWS_WITH(brg::convert(brg::quantized(a, a.slice(0, 0, 3)), b, twice), ContainsSubstring("no granularity"));
  CHECK(std::ranges::count(x, 1.0F) == 32);
  float* none = nullptr;
  CHECK_NOTHROW(brg::convert(view(none, {3, 0}), view(none, {3, 0}), twice));
}

}  // namespace
