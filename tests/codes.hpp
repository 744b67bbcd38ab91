// The element types as their specifications define them, in plain arithmetic that shares nothing with the library.
#pragma once

#include <algorithm>
#include <bit>
#include <brg/dtypes.hpp>
#include <cmath>
#include <cstring>

#include "support.hpp"

namespace test {

/// How the bits of a type of at most 16 bits, or of an s32, are read.
struct code_format {
  enum class kind { ieee, nan_only, finite, power, signed_integer, unsigned_integer };
  kind is;
  int width;
  int exponent_bits = 0;

  bool is_integer() const { return is == kind::signed_integer || is == kind::unsigned_integer; }

  [[gnu::noinline]] double decode(std::uint32_t code) const {
    const bool negative = (code >> (width - 1) & 1) != 0;
    if (is_integer()) return code - (negative && is == kind::signed_integer ? std::ldexp(1, width) : 0);
    if (is == kind::power) return code == 255 ? NAN : std::ldexp(1, static_cast<int>(code) - 127);
    const int bits = width - 1 - exponent_bits, top = (1 << exponent_bits) - 1, bias = top / 2;
    const int exponent = static_cast<int>(code >> bits) & top, fraction = static_cast<int>(code) & ((1 << bits) - 1);
    double size = std::ldexp(exponent == 0 ? fraction : fraction + (1 << bits), std::max(exponent, 1) - bias - bits);
    if (exponent == top && is == kind::ieee) size = fraction == 0 ? INFINITY : NAN;
    if (exponent == top && is == kind::nan_only && fraction == (1 << bits) - 1) size = NAN;
    return negative ? -size : size;
  }

  double largest() const {
    if (is_integer()) return std::ldexp(1, is == kind::signed_integer ? width - 1 : width) - 1;
    std::uint32_t code = is == kind::power ? 255 : (1U << (width - 1)) - 1;
    if (is == kind::ieee) code = code >> (width - 1 - exponent_bits) << (width - 1 - exponent_bits);
    return decode(is == kind::finite ? code : code - 1);
  }
  double lowest() const { return is == kind::unsigned_integer ? 0 : -largest() - (is_integer() ? 1 : 0); }

  /// The value that `x` narrows to, by the documented rules.
  double narrowed(double x) const {
    if (std::isnan(x)) return is_integer() || is == kind::finite ? 0 : x;
    if (is_integer()) return std::clamp(std::nearbyint(x), lowest(), largest()) + 0.0;
    if (is == kind::power) return std::ldexp(1, std::ilogb(std::clamp(std::abs(x), 0x1p-127, 0x1p127) / 0.75));
    if (exponent_bits == 8 && std::abs(x) < 0x1p-126) return std::copysign(0.0, x);
    const int lowest_exponent = 2 - (1 << (exponent_bits - 1));
    const int exponent = std::clamp(std::ilogb(x), lowest_exponent, 1000);
    const double unit = std::ldexp(1, exponent - (width - 1 - exponent_bits));
    const double y = std::nearbyint(x / unit) * unit;
    return std::abs(y) <= largest() ? y : std::copysign(width == 16 ? INFINITY : largest(), x);
  }
};

template <class T> constexpr code_format format() {
  using enum code_format::kind;
  if (std::is_same_v<T, brg::bf16>) return {ieee, 16, 8};
  if (std::is_same_v<T, brg::f16>) return {ieee, 16, 5};
  if (std::is_same_v<T, brg::f8_e5m2>) return {ieee, 8, 5};
  if (std::is_same_v<T, brg::f8_e4m3>) return {nan_only, 8, 4};
  if (std::is_same_v<T, brg::f4_e2m1>) return {finite, 4, 2};
  if (std::is_same_v<T, brg::e8m0>) return {power, 8};
  if (std::is_same_v<T, brg::s4>) return {signed_integer, 4};
  if (std::is_same_v<T, brg::u4>) return {unsigned_integer, 4};
  return {std::is_signed_v<T> ? signed_integer : unsigned_integer, 8 * sizeof(T)};
}

/// Equal with the sign of zero, or both NaN.
inline bool same_value(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

/// Guarded elements, read and written by their codes.
template <class T> class coded {
 public:
  static constexpr int width = format<T>().width;

  explicit coded(index count, guard side = guard::after) : bytes_((count * width + 7) / 8, side) {}
  T* data() const { return reinterpret_cast<T*>(bytes_.data()); }

  std::uint64_t code(index i) const {
    if (width == 4) return bytes_[i / 2] >> i % 2 * 4 & 15U;
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes_[i * width / 8], width / 8);
    return bits;
  }
  void set_code(index i, std::uint64_t bits) const {
    if (width == 4) bytes_[i / 2] ^= static_cast<std::uint8_t>(((code(i) ^ bits) & 15) << i % 2 * 4);
    else std::memcpy(&bytes_[i * width / 8], &bits, width / 8);
  }
  double operator[](index i) const {
    if constexpr (std::is_floating_point_v<T>) return data()[i];
    else return format<T>().decode(static_cast<std::uint32_t>(code(i)));
  }
  std::vector<double> values(index count) const {
    std::vector<double> all(count);
    for (index i = 0; i < count; ++i) all[i] = (*this)[i];
    return all;
  }

 private:
  guarded<std::uint8_t> bytes_;
};

template <class T> double narrowed(double x) {
  if constexpr (std::is_floating_point_v<T>) return static_cast<T>(x);
  else return format<T>().narrowed(x);
}

/// One cap for each set of element-wise code that this CPU can run.
inline std::vector<brg::isa_level> vector_caps() {
  std::vector<brg::isa_level> levels = caps();
  const auto same = [](auto a, auto b) { return brg::detail::best_family(a) == brg::detail::best_family(b); };
  levels.erase(std::unique(levels.begin(), levels.end(), same), levels.end());
  return levels;
}

}  // namespace test
