#include <brg/convert.hpp>
#include <sstream>

#include "codes.hpp"

namespace {

using brg::bf16, brg::e8m0, brg::f16, brg::f4_e2m1, brg::f8_e4m3, brg::f8_e5m2, brg::s4, brg::u4;
using test::code_format, test::same_value;

/// A type's conversions, so that the checks are compiled once.
struct conversions {
  code_format format;
  float (*widen)(std::uint32_t code);
  std::uint32_t (*narrow)(float value);
  std::vector<float> (*widen_all)();
  std::vector<std::uint32_t> (*narrow_all)(const std::vector<float>& values);
};

template <class T> conversions conversions_of() {
  return {test::format<T>(), [](std::uint32_t code) { return float(T::from_bits(code)); },
          [](float value) { return std::uint32_t{T(value).bits}; },
          [] {
            const int count = 1 << test::coded<T>::width;
            const test::coded<T> codes(count);
            for (int i = 0; i < count; ++i) codes.set_code(i, i);
            std::vector<float> values(count);
            brg::convert(brg::view(codes.data(), {count}), brg::view(values.data(), {count}));
            return values;
          },
          [](const std::vector<float>& values) {
            const test::coded<T> narrow(std::ssize(values));
            brg::convert(brg::view(values.data(), {values.size()}), brg::view(narrow.data(), {values.size()}));
            std::vector<std::uint32_t> codes(values.size());
            for (brg::index i = 0; i < std::ssize(values); ++i) codes[i] = narrow.code(i);
            return codes;
          }};
}

void check_widening(const conversions& type) {
  std::vector<float> scalar(std::size_t{1} << type.format.width);
  for (std::uint32_t code = 0; code < scalar.size(); ++code) {
    scalar[code] = type.widen(code);
    if (!same_value(scalar[code], type.format.decode(code))) FAIL("code " << code << " gives " << scalar[code]);
  }
  for (const brg::isa_level cap : test::vector_caps()) {
    const brg::scoped_options scope({.max_isa = cap});
    INFO(brg::name_of(cap));
    CHECK(std::memcmp(type.widen_all().data(), scalar.data(), 4 * scalar.size()) == 0);
  }
}

/// Every value, every midpoint of two codes with its f32 neighbours, and what lies beyond both ends.
std::vector<float> hard_values(const code_format& format) {
  std::vector<float> values;
  const auto around = [&](double exact) {
    const auto x = static_cast<float>(exact);
    values.insert(values.end(), {std::nextafter(x, -INFINITY), x, std::nextafter(x, INFINITY)});
  };
  for (std::uint32_t code = 0; code < 1U << format.width; ++code) {
    const double x = format.decode(code), next = format.decode((code + 1) % (1U << format.width));
    if (!std::isfinite(x)) continue;
    values.push_back(static_cast<float>(x));
    around(std::isfinite(next) ? (x + next) / 2 : x + (x - format.decode(code - 1)) / 2);
  }
  for (const double x : {0.0, 0x1p-149, 0x1p-127, 0x1p-126, 1000.0, 1e10, 0x1.fffffep127, format.largest() + 0.5}) {
    around(x);
    around(-x);
  }
  for (const std::uint32_t nan : {0x7f800001U, 0x7fa00000U, 0x7fc00000U, 0xffc12345U, 0xffffffffU})
    values.push_back(std::bit_cast<float>(nan));
  return values;
}

void check_narrowing(const conversions& type) {
  const std::vector<float> values = hard_values(type.format);
  std::vector<std::uint32_t> scalar;
  for (const float x : values) {
    scalar.push_back(type.narrow(x));
    if (!same_value(type.format.decode(scalar.back()), type.format.narrowed(x)))
      FAIL(std::hexfloat << x << " gives code " << scalar.back());
  }
  for (const brg::isa_level cap : test::vector_caps()) {
    const brg::scoped_options scope({.max_isa = cap});
    INFO(brg::name_of(cap));
    CHECK(std::ranges::mismatch(scalar, type.narrow_all(values)).in1 - scalar.begin() == std::ssize(scalar));
  }
}

template <class T> std::string printed(T x) { return (std::ostringstream() << x).str(); }

template <class T> std::vector<double> limits_of() {
  using limits = std::numeric_limits<T>;
  return {float(limits::lowest()),  float(limits::max()), float(limits::min()), float(limits::denorm_min()),
          float(limits::epsilon()), limits::digits,       limits::min_exponent, limits::max_exponent};
}

}  // namespace

TEMPLATE_TEST_CASE("every code widens as its specification says, to the same bits on every tag", "", bf16, f16, f8_e4m3,
                   f8_e5m2, f4_e2m1, e8m0, s4, u4) {
  check_widening(conversions_of<TestType>());
}

TEMPLATE_TEST_CASE("narrowing rounds to nearest, to the same bits on every tag", "", bf16, f16, f8_e4m3, f8_e5m2,
                   f4_e2m1, e8m0, s4, u4) {
  check_narrowing(conversions_of<TestType>());
}

TEST_CASE("8-bit types saturate and 16-bit types overflow") {
  STATIC_REQUIRE(float(f8_e4m3(1000.0F)) == 448);
  STATIC_REQUIRE(float(f8_e5m2(-INFINITY)) == -57344);
  STATIC_REQUIRE(float(f4_e2m1(7.0F)) == 6);
  STATIC_REQUIRE(int(s4(-9.0F)) == -8);
  STATIC_REQUIRE(f16(65520.0F).bits == 0x7c00);
  STATIC_REQUIRE(bf16(0x1.ffp127F).bits == 0x7f80);
}

TEST_CASE("numeric_limits gives the published figures") {
  using row = std::vector<double>;
  CHECK(limits_of<bf16>() == row{-0x1.fep127, 0x1.fep127, 0x1p-126, 0x1p-133, 0x1p-7, 8, -125, 128});
  CHECK(limits_of<f16>() == row{-65504, 65504, 0x1p-14, 0x1p-24, 0x1p-10, 11, -13, 16});
  CHECK(limits_of<f8_e5m2>() == row{-57344, 57344, 0x1p-14, 0x1p-16, 0.25, 3, -13, 16});
  CHECK(limits_of<f8_e4m3>() == row{-448, 448, 0x1p-6, 0x1p-9, 0.125, 4, -5, 9});
  CHECK(limits_of<f4_e2m1>() == row{-6, 6, 1, 0.5, 0.5, 2, 1, 3});
  CHECK(limits_of<e8m0>() == row{0x1p-127, 0x1p127, 0x1p-127, 0x1p-127, 1, 1, -126, 128});
  CHECK(limits_of<s4>() == row{-8, 7, -8, 0, 0, 3, 0, 0});
  CHECK(limits_of<u4>() == row{0, 15, 0, 0, 0, 4, 0, 0});
  CHECK(std::isinf(float(std::numeric_limits<f8_e5m2>::infinity())));
  CHECK(std::isnan(float(std::numeric_limits<f8_e4m3>::quiet_NaN())));
  STATIC_REQUIRE(!std::numeric_limits<f8_e4m3>::has_infinity);
  STATIC_REQUIRE(!std::numeric_limits<f4_e2m1>::has_quiet_NaN);
}

TEST_CASE("the types print as numbers") {
  CHECK(printed(bf16(-1.5F)) == "-1.5");
  CHECK(printed(f16(INFINITY)) == "inf");
  CHECK(printed(f8_e4m3(0.3F)) == "0.3125");
  CHECK(printed(e8m0(8.0F)) == "8");
  CHECK(printed(s4(-3.0F)) == "-3");
  CHECK(printed(u4(12.0F)) == "12");
}
