#include <brg/quantize.hpp>
#include <random>

#include "codes.hpp"

namespace {

using brg::bf16, brg::f16, brg::group, brg::index, brg::s4, brg::u4, brg::view;
using Catch::Matchers::ContainsSubstring;
using test::coded;
using list = std::vector<double>;
using triple = std::array<index, 3>;

template <class T, std::size_t Rank> list values_of(const view<T, Rank>& dense) {
  index count = 1;
  for (const index extent : dense.extents()) count *= extent;
  const coded<std::remove_const_t<T>> copy(count);
  std::copy_n(reinterpret_cast<const char*>(dense.data()), (count * copy.width + 7) / 8,
              reinterpret_cast<char*>(copy.data()));
  return copy.values(count);
}

/// What a call made, in row-major order. `zeros` is empty if the scheme is symmetric.
struct outcome {
  list values, scales, zeros;
  test::code_format format;
  double (*as_scale)(double);
  double scale_epsilon;
};

void check_groups(const std::vector<float>& x, const triple& extents, const triple& g, const outcome& q) {
  const triple counts{(extents[0] - 1) / g[0] + 1, (extents[1] - 1) / g[1] + 1, (extents[2] - 1) / g[2] + 1};
  REQUIRE(std::ssize(q.scales) == counts[0] * counts[1] * counts[2]);
  list low(q.scales.size()), high(q.scales.size());
  index wrong_values = 0, wrong_scales = 0, wrong_zeros = 0;
  for (index i = 0; i < std::ssize(x); ++i) {
    const index row = i / extents[2];
    const index at =
        (row / extents[1] / g[0] * counts[1] + row % extents[1] / g[1]) * counts[2] + i % extents[2] / g[2];
    low[at] = std::min<double>(low[at], x[i]);
    high[at] = std::max<double>(high[at], x[i]);
    const float code = x[i] / static_cast<float>(q.scales[at]) + static_cast<float>(q.zeros.empty() ? 0 : q.zeros[at]);
    wrong_values += q.values[i] != q.format.narrowed(code);
  }
  const double top = q.format.largest(), bottom = q.format.lowest();
  for (std::size_t at = 0; at < q.scales.size(); ++at) {
    const double scale = q.scales[at];
    const double wanted = q.zeros.empty() ? std::max(high[at], -low[at]) / top : (high[at] - low[at]) / (top - bottom);
    // The smallest that fits: the code below it does not. The quotient itself is computed in f32.
    const double below = q.as_scale(scale * (1 - 0.51 * q.scale_epsilon));
    const double slack = wanted * 0x1p-23;
    wrong_scales += !(scale >= wanted - slack && below < wanted + slack);
    if (!q.zeros.empty()) wrong_zeros += !(std::abs(q.zeros[at] - (bottom - low[at] / scale)) <= 0.5 + top * 0x1p-22);
  }
  CHECK(wrong_values == 0);
  CHECK(wrong_scales == 0);
  CHECK(wrong_zeros == 0);
}

template <class Value, class Scale, class Zero>
void check_scheme(const triple& extents, const triple& g, bool transposed) {
  std::mt19937 random(5);
  std::vector<float> x(extents[0] * extents[1] * extents[2]);
  const test::guarded<float> stored(std::ssize(x));
  const view<float, 3> from = transposed ? view(stored.data(), {extents[0], extents[2], extents[1]}).transposed()
                                         : view(stored.data(), extents);
  for (index i = 0; i < std::ssize(x); ++i) {
    const auto size = static_cast<float>((1 + random() % 1000) * (1 + i % 7)) / 64 + 1;
    x[i] = from(i / extents[2] / extents[1], i / extents[2] % extents[1], i % extents[2]) =
        random() % 3 == 0 ? -size : size;
  }
  for (const brg::isa_level cap : test::vector_caps()) {
    INFO(brg::name_of(cap) << ", group " << g[0] << " " << g[1] << " " << g[2] << ", transposed " << transposed);
    const auto owner = brg::quantize<Value, Scale, Zero>(from, group{g[0], g[1], g[2]}, {.threads = 3, .max_isa = cap});
    const auto q = owner.view();
    outcome made{values_of(q.values),   values_of(q.scales),   {},
                 test::format<Value>(), test::narrowed<Scale>, float(std::numeric_limits<Scale>::epsilon())};
    if constexpr (!std::is_void_v<Zero>) made.zeros = values_of(q.zeros);
    check_groups(x, extents, g, made);
  }
}

template <class Value, class Scale, class Zero> struct scheme {
  static constexpr auto check = check_scheme<Value, Scale, Zero>;
};

TEMPLATE_TEST_CASE("each group gets the smallest scale that fits, and values from the stored scale", "",
                   (scheme<std::int8_t, float, void>), (scheme<std::uint8_t, bf16, std::uint8_t>),
                   (scheme<s4, f16, void>), (scheme<u4, f16, u4>), (scheme<s4, brg::f8_e4m3, std::int8_t>),
                   (scheme<brg::f8_e4m3, float, void>), (scheme<brg::f4_e2m1, brg::e8m0, void>)) {
  const triple groups[] = {{3, 19, 75}, {1, 19, 75}, {1, 1, 75}, {3, 19, 1},
                           {1, 1, 32},  {1, 8, 1},   {2, 5, 20}, {1, 1, 1}};
  for (const triple& g : groups)
    for (const bool transposed : {false, true}) TestType::check({3, 19, 75}, g, transposed);
}

TEST_CASE("groups may be larger or more numerous than a thread's block", "[slow]") {
  const triple groups[] = {{2, 33, 5000}, {1, 33, 5000}, {2, 33, 1}, {1, 1, 5000}, {1, 1, 4}, {1, 16, 128}};
  for (const triple& g : groups)
    for (const bool transposed : {false, true}) check_scheme<u4, f16, u4>({2, 33, 5000}, g, transposed);
}

TEST_CASE("zeros, NaN, Inf and extreme values stay within their own element or group") {
  const float huge = std::numeric_limits<float>::max();
  const float x[] = {0, 0, 0, 0, NAN, INFINITY, -INFINITY, 254, NAN, NAN, NAN, NAN, huge, -huge, 0, 1, 1e-40F, 0, 0, 0};
  for (const brg::isa_level cap : test::vector_caps()) {
    const brg::scoped_options scope({.max_isa = cap});
    const auto q = brg::quantize<std::int8_t>(view(x, {5, 4}), group{4});
    CHECK(values_of(q.view().scales) == list{1, 2, 1, huge / 127, 0x1p-126});
    CHECK(values_of(q.view().values) == list{0, 0, 0, 0, 0, 127, -128, 127, 0, 0, 0, 0, 127, -127, 0, 0, 0, 0, 0, 0});
    CHECK(values_of(brg::quantize<u4>(view(x + 12, {4})).view().scales) == list{huge / 7.5F});
    CHECK(values_of(brg::quantize<s4, f16>(view(x + 12, {2, 4}), group{4}).view().scales) == list{65504, 0x1p-24});
    const float small = 7 * 2.25F * 0x1p-24F;
    CHECK(values_of(brg::quantize<s4, f16>(view(&small, {1})).view().scales) == list{3 * 0x1p-24});
  }
}

TEST_CASE("quantize writes the caller's views, with any kind of zero point") {
  const bf16 x[] = {bf16(10.0F), bf16(12.0F), bf16(40.0F), bf16(-7.0F), bf16(0.0F), bf16(-2.0F)};
  const view from(x, {2, 3});
  const coded<u4> codes(6);
  const view values(codes.data(), {2, 3});
  float s[2], z[2];
  const view scales(s, {2, 1}), zeros(z, {2, 1});
  const auto made = [&] { return std::vector{values_of(values), values_of(scales)}; };

  brg::quantize(from, brg::quantized(values, scales, 7));
  CHECK(made() == std::vector<list>{{9, 9, 15, 0, 7, 5}, {5, 1}});

  brg::quantize(from, brg::quantized(values, scales, brg::offset(zeros)));
  CHECK(made() == std::vector<list>{{0, 1, 15, 0, 15, 11}, {2, 7.0F / 15}});
  CHECK(values_of(zeros) == list{10, -7});

  // One zero point under two scales.
  brg::quantize(from, brg::quantized(values, scales, view(z, {1, 1})));
  CHECK(made() == std::vector<list>{{10, 10, 15, 1, 8, 6}, {40.0F / 7, 1}});
  CHECK(z[0] == 8);

  brg::quantize(from.slice(1, 0, 0), brg::quantized(values.slice(1, 0, 0), scales));
  CHECK(values_of(scales) == list{1, 1});
}

TEST_CASE("the owning form gives an operand, by default MXFP4 for f4_e2m1") {
  const std::vector<float> x{0.5, -1, 3, 6, 16, 24, -96, 0};
  std::vector<float> back(8);
  const auto q = brg::quantize<brg::f4_e2m1>(view(x.data(), {2, 4}), group{1, 4});
  STATIC_REQUIRE(std::is_same_v<decltype(q.view().scales), view<const brg::e8m0, 2>>);
  brg::convert(q.view(), view(back.data(), {2, 4}));
  CHECK(back == x);
}

TEST_CASE("quantize refuses a bad call before it writes") {
  std::vector<float> x(16, 3), s(4, 9);
  std::vector<std::int8_t> codes(16, 9);
  const view from(x.data(), {4, 4}), scales(s.data(), {4, 1});
  const view values(codes.data(), {4, 4});
  using brg::quantized;
  CHECK_THROWS_WITH(brg::quantize(from.slice(0, 0, 3), quantized(values, scales)), ContainsSubstring("{3, 4}"));
  CHECK_THROWS_WITH(brg::quantize(from, quantized(values, from.slice(1, 0, 1))),
                    ContainsSubstring("overlaps the source"));
  CHECK_THROWS_WITH(brg::quantize(from, quantized(values, view(s.data(), {4, 1}, {0, 0}))),
                    ContainsSubstring("itself"));
  CHECK_THROWS_WITH(brg::quantize(from, quantized(values, scales, 200)), ContainsSubstring("200"));
  CHECK_THROWS_WITH(brg::quantize(from, quantized(values, scales.slice(0, 0, 2), brg::offset(scales.slice(0, 2, 3)))),
                    ContainsSubstring("offsets"));
  CHECK_THROWS_WITH(brg::quantize<std::int8_t>(from, group{0, 1}), ContainsSubstring("group"));
  CHECK_THROWS_WITH(brg::quantize<std::int8_t>(view(x.data(), {1LL << 40, 1LL << 40})), ContainsSubstring("too large"));
  CHECK(std::ranges::count(s, 9.0F) + std::ranges::count(codes, 9) == 20);
}

}  // namespace
