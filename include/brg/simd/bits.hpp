// The sign, exponent and class of f32 and f64 lanes, by their bits, so that -ffast-math changes nothing.
#pragma once

#include <brg/isa/vec.hpp>

namespace brg::detail::inline BRG_ABI {

template <class V>
concept real_vec = simd_tag<typename V::tag> && std::floating_point<typename V::value_type>;

/// The layout of the lanes of `V`.
template <real_vec V> struct format_of {
  using value = typename V::value_type;
  using word = std::conditional_t<sizeof(value) == 8, std::uint64_t, u32>;
  using signed_word = std::make_signed_t<word>;
  static constexpr int mantissa = std::numeric_limits<value>::digits - 1;
  static constexpr int bias = std::numeric_limits<value>::max_exponent - 1;
  static constexpr word sign = word{1} << (8 * sizeof(value) - 1);
  static constexpr word fraction = (word{1} << mantissa) - 1;
  static constexpr word infinity = ~sign & ~fraction;
  /// From here to twice this, the numbers are the whole ones.
  static constexpr auto whole = static_cast<value>(fraction + 1);
};

template <real_vec V> using bits_vec = vec<typename V::tag, typename format_of<V>::word>;

template <real_vec V> BRG_INLINE bits_vec<V> to_bits(const V& x) {
  return x.template as<typename format_of<V>::word>();
}
template <real_vec V> BRG_INLINE V from_bits(const bits_vec<V>& bits) {
  return bits.template as<typename V::value_type>();
}

/// A number in every lane of `V`.
template <class V> BRG_INLINE V lanes_of(double number) { return static_cast<typename V::value_type>(number); }
template <real_vec V> BRG_INLINE V infinite() { return from_bits<V>(opaque(bits_vec<V>(format_of<V>::infinity))); }

template <real_vec V> BRG_INLINE typename V::mask magnitude_bits(const V& x) {
  return (to_bits(x) & ~format_of<V>::sign).template as<typename format_of<V>::signed_word>();
}
template <real_vec V> BRG_INLINE typename V::mask is_nan(const V& x) {
  return magnitude_bits(x) > typename format_of<V>::signed_word{format_of<V>::infinity};
}
template <real_vec V> BRG_INLINE typename V::mask is_finite(const V& x) {
  return magnitude_bits(x) < typename format_of<V>::signed_word{format_of<V>::infinity};
}

/// `x` where `m` is set, else 0.
template <real_vec V> BRG_INLINE V only_where(const typename V::mask& m, const V& x) {
  return from_bits<V>(m.template as<typename format_of<V>::word>() & to_bits(x));
}
/// `x` where `m` is clear, else NaN.
template <real_vec V> BRG_INLINE V nan_where(const typename V::mask& m, const V& x) {
  return from_bits<V>(m.template as<typename format_of<V>::word>() | to_bits(x));
}
/// `x`, negated where `y` has its sign bit set.
template <real_vec V> BRG_INLINE V times_sign_of(const V& x, const V& y) {
  return from_bits<V>(to_bits(x) ^ (to_bits(y) & format_of<V>::sign));
}
/// NaN stays NaN.
template <real_vec V> BRG_INLINE V clamped(const V& x, const V& low, const V& high) { return min(high, max(low, x)); }

}  // namespace brg::detail::inline BRG_ABI
