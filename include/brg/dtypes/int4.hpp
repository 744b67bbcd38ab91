// 4-bit integers.
#pragma once

#include <bit>
#include <brg/base.hpp>
#include <cstdint>
#include <iosfwd>
#include <limits>
#include <type_traits>

namespace brg {

/// A single value sits in the low nibble of a byte; in a view, two share a byte. Narrowing rounds to nearest even and
/// saturates, and NaN becomes 0.
template <bool Signed> struct int4 {
  static constexpr int width = 4;
  static constexpr int low = Signed ? -8 : 0;
  static constexpr int high = low + 15;

  std::uint8_t bits;

  int4() = default;
  BRG_INLINE constexpr explicit int4(float value) : bits(static_cast<std::uint8_t>(nearest(value) & 15)) {}
  BRG_INLINE static constexpr int4 from_bits(std::uint32_t code) {
    return std::bit_cast<int4>(static_cast<std::uint8_t>(code & 15));
  }

  BRG_INLINE constexpr explicit operator int() const { return ((bits - low) & 15) + low; }
  BRG_INLINE constexpr explicit operator float() const { return static_cast<float>(int(*this)); }

  BRG_INLINE friend constexpr bool operator==(int4 a, int4 b) { return int(a) == int(b); }

  template <class Char, class Traits>
  friend std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out, int4 x) {
    return out << int(x);
  }

 private:
  BRG_INLINE static constexpr int nearest(float value) {
    if ((std::bit_cast<std::uint32_t>(value) & 0x7fffffffU) > 0x7f800000U) return 0;
    if (value <= low) return low;
    if (value >= high) return high;
    const int whole = static_cast<int>(value);
    const float rest = value < 0 ? static_cast<float>(whole) - value : value - static_cast<float>(whole);
    const bool away = rest > 0.5F || (rest == 0.5F && whole % 2 != 0);
    return away ? whole + (value < 0 ? -1 : 1) : whole;
  }
};

using s4 = int4<true>;
using u4 = int4<false>;

}  // namespace brg

template <bool Signed>
class std::numeric_limits<brg::int4<Signed>>
    : public std::numeric_limits<std::conditional_t<Signed, std::int8_t, std::uint8_t>> {
  using type = brg::int4<Signed>;

 public:
  static constexpr int digits = Signed ? 3 : 4;
  static constexpr int digits10 = Signed ? 0 : 1;
  static constexpr bool is_modulo = false;

  static constexpr type min() noexcept { return type(type::low); }
  static constexpr type max() noexcept { return type(type::high); }
  static constexpr type lowest() noexcept { return min(); }
};
