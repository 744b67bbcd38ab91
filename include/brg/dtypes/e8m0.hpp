// The power-of-two scale of the OCP microscaling formats.
#pragma once

#include <bit>
#include <brg/base.hpp>
#include <cstdint>
#include <iosfwd>
#include <limits>

namespace brg {

/// 2^(bits - 127), and NaN for 255. Narrowing drops the sign, takes the nearest power (ties go up) and saturates.
struct e8m0 {
  static constexpr int width = 8;

  std::uint8_t bits;

  e8m0() = default;
  BRG_INLINE constexpr explicit e8m0(float value) : bits(encode(std::bit_cast<std::uint32_t>(value) & 0x7fffffffU)) {}
  BRG_INLINE static constexpr e8m0 from_bits(std::uint32_t code) {
    return std::bit_cast<e8m0>(static_cast<std::uint8_t>(code));
  }

  BRG_INLINE constexpr explicit operator float() const {
    // The top mantissa bit makes code 0 the subnormal 2^-127 and code 255 a NaN.
    return std::bit_cast<float>(std::uint32_t{bits} << 23 | (bits == 0 || bits == 255 ? 0x400000U : 0));
  }

  BRG_INLINE friend constexpr bool operator==(e8m0 a, e8m0 b) { return a.bits == b.bits && a.bits != 255; }

  template <class Char, class Traits>
  friend std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out, e8m0 x) {
    return out << float(x);
  }

 private:
  BRG_INLINE static constexpr std::uint8_t encode(std::uint32_t wide) {
    if (wide > 0x7f800000U) return 255;
    if (wide < 0x600000U) return 0;
    return static_cast<std::uint8_t>(detail::least((wide + 0x400000U) >> 23, 254));
  }
};

}  // namespace brg

template <> class std::numeric_limits<brg::e8m0> : public std::numeric_limits<float> {
 public:
  static constexpr bool is_signed = false;
  static constexpr bool has_infinity = false;
  static constexpr bool has_signaling_NaN = false;
  static constexpr bool is_iec559 = false;
  static constexpr int digits = 1;
  static constexpr int digits10 = 0;
  static constexpr int max_digits10 = 2;
  static constexpr int min_exponent = -126;
  static constexpr int min_exponent10 = -38;

  static constexpr brg::e8m0 min() noexcept { return brg::e8m0::from_bits(0); }
  static constexpr brg::e8m0 max() noexcept { return brg::e8m0::from_bits(254); }
  static constexpr brg::e8m0 lowest() noexcept { return min(); }
  static constexpr brg::e8m0 epsilon() noexcept { return brg::e8m0(1.0F); }
  static constexpr brg::e8m0 round_error() noexcept { return brg::e8m0(0.5F); }
  static constexpr brg::e8m0 denorm_min() noexcept { return min(); }
  static constexpr brg::e8m0 infinity() noexcept { return {}; }
  static constexpr brg::e8m0 quiet_NaN() noexcept { return brg::e8m0::from_bits(255); }
  static constexpr brg::e8m0 signaling_NaN() noexcept { return {}; }
};
