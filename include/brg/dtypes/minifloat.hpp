// Floating-point types narrower than float: one template, and the formats that instantiate it.
#pragma once

#include <bit>
#include <brg/base.hpp>
#include <cstdint>
#include <iosfwd>
#include <limits>
#include <type_traits>

namespace brg {

/// What the largest exponent of a format encodes.
enum class specials : char {
  ieee,      ///< infinities and NaNs
  nan_only,  ///< numbers, except that all ones is NaN
  none,      ///< numbers
};

/// A sign, `Exponent` bits and `Mantissa` bits. Narrowing rounds to nearest even. Formats of up to 8 bits saturate and
/// the others overflow to infinity; bf16 turns subnormals into signed zero; without a NaN code, NaN becomes zero.
template <int Exponent, int Mantissa, specials Specials> struct minifloat {
  static constexpr int width = 1 + Exponent + Mantissa;
  static constexpr int mantissa = Mantissa;
  static constexpr int bias = (1 << (Exponent - 1)) - 1;
  static constexpr specials special = Specials;
  static constexpr std::uint32_t sign_code = 1U << (width - 1);
  static constexpr std::uint32_t infinity_code = ((1U << Exponent) - 1) << Mantissa;
  static constexpr std::uint32_t max_code = Specials == specials::ieee       ? infinity_code - 1
                                            : Specials == specials::nan_only ? sign_code - 2
                                                                             : sign_code - 1;
  static constexpr std::uint32_t nan_code = Specials == specials::ieee       ? infinity_code | 1U << (Mantissa - 1)
                                            : Specials == specials::nan_only ? sign_code - 1
                                                                             : 0;
  static constexpr std::uint32_t overflow_code = width <= 8 ? max_code : infinity_code;
  /// Mantissa bits that float has and this format lacks.
  static constexpr int dropped = 23 - Mantissa;
  /// The difference of the two exponent biases, in float's exponent field.
  static constexpr std::uint32_t rebias = std::uint32_t{127 - bias} << 23;
  using storage = std::conditional_t<(width > 8), std::uint16_t, std::uint8_t>;

  storage bits;

  minifloat() = default;
  BRG_INLINE constexpr explicit minifloat(float value) : bits(static_cast<storage>(encode(value))) {}
  BRG_INLINE static constexpr minifloat from_bits(std::uint32_t code) {
    return std::bit_cast<minifloat>(static_cast<storage>(code));
  }

  BRG_INLINE constexpr explicit operator float() const {
    const std::uint32_t sign = (bits & sign_code) << (32 - width);
    const std::uint32_t code = bits & (sign_code - 1);
    if constexpr (rebias == 0) {
      return std::bit_cast<float>(sign | code << dropped);
    } else {
      std::uint32_t wide = (code << dropped) + rebias;
      if (code > max_code) wide |= 0x7f800000U | (Specials == specials::ieee && code == infinity_code ? 0 : 0x400000U);
      if (code < 1U << Mantissa) wide = std::bit_cast<std::uint32_t>(static_cast<float>(code) * subnormal_unit());
      return std::bit_cast<float>(sign | wide);
    }
  }

  /// The value of the smallest subnormal, for formats whose range is less than float's.
  BRG_INLINE static constexpr float subnormal_unit() {
    return std::bit_cast<float>(rebias - (std::uint32_t{Mantissa - 1} << 23));
  }

  BRG_INLINE friend constexpr bool operator==(minifloat a, minifloat b) { return float(a) == float(b); }

  template <class Char, class Traits>
  friend std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out, minifloat x) {
    return out << float(x);
  }

 private:
  BRG_INLINE static constexpr std::uint32_t encode(float value) {
    const std::uint32_t wide = std::bit_cast<std::uint32_t>(value) & 0x7fffffffU;
    const std::uint32_t sign = std::bit_cast<std::uint32_t>(value) >> 31 << (width - 1);
    if (wide > 0x7f800000U) return Specials == specials::none ? 0 : sign | nan_code | (wide & 0x7fffffU) >> dropped;
    const int below_normal = 128 - bias - static_cast<int>(wide >> 23);
    if (wide < 0x800000U || below_normal > Mantissa + 1) return sign;
    const std::uint32_t exact = below_normal > 0 ? (wide & 0x7fffffU) | 0x800000U : wide - rebias;
    const int shift = dropped + (below_normal > 0 ? below_normal : 0);
    const std::uint32_t code = (exact + (1U << (shift - 1)) - 1 + (exact >> shift & 1)) >> shift;
    return sign | (code > max_code ? overflow_code : code);
  }
};

using bf16 = minifloat<8, 7, specials::ieee>;
using f16 = minifloat<5, 10, specials::ieee>;
using f8_e5m2 = minifloat<5, 2, specials::ieee>;
using f8_e4m3 = minifloat<4, 3, specials::nan_only>;
/// A single value sits in the low nibble of a byte; in a view, two share a byte.
using f4_e2m1 = minifloat<2, 1, specials::none>;

}  // namespace brg

template <int Exponent, int Mantissa, brg::specials Specials>
class std::numeric_limits<brg::minifloat<Exponent, Mantissa, Specials>> : public std::numeric_limits<float> {
  using type = brg::minifloat<Exponent, Mantissa, Specials>;
  static constexpr type power_of_two(int e) {
    return type(std::bit_cast<float>(static_cast<std::uint32_t>(127 + e) << 23));
  }

 public:
  static constexpr bool has_infinity = Specials == brg::specials::ieee;
  static constexpr bool has_quiet_NaN = Specials != brg::specials::none;
  static constexpr bool has_signaling_NaN = has_infinity;
  static constexpr bool is_iec559 = std::is_same_v<type, brg::f16>;
  static constexpr int digits = Mantissa + 1;
  static constexpr int min_exponent = 2 - type::bias;
  static constexpr int max_exponent = static_cast<int>(type::max_code >> Mantissa) - type::bias + 1;
  // 301 / 1000 stands for log10(2).
  static constexpr int digits10 = Mantissa * 301 / 1000;
  static constexpr int max_digits10 = digits * 301 / 1000 + 2;
  static constexpr int min_exponent10 = (min_exponent - 1) * 301 / 1000;
  static constexpr int max_exponent10 = max_exponent * 301 / 1000;

  static constexpr type min() noexcept { return type::from_bits(1U << Mantissa); }
  static constexpr type max() noexcept { return type::from_bits(type::max_code); }
  static constexpr type lowest() noexcept { return type::from_bits(type::sign_code | type::max_code); }
  static constexpr type epsilon() noexcept { return power_of_two(-Mantissa); }
  static constexpr type round_error() noexcept { return power_of_two(-1); }
  static constexpr type denorm_min() noexcept { return type::from_bits(1); }
  static constexpr type infinity() noexcept { return type::from_bits(has_infinity ? type::infinity_code : 0); }
  static constexpr type quiet_NaN() noexcept { return type::from_bits(type::nan_code); }
  static constexpr type signaling_NaN() noexcept { return type::from_bits(has_infinity ? type::infinity_code + 1 : 0); }
};
