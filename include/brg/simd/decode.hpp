// Between the codes of narrow types and f32, in vectors. Every tag gives the bits of the scalar conversions.
#pragma once

#include <brg/simd/bits.hpp>
#include <brg/simd/shuffle.hpp>

namespace brg::detail::inline BRG_ABI {

template <simd_tag S> using ints = vec<S, s32>;
template <simd_tag S> using floats = vec<S, float>;

template <class S>
concept converts_f16 = requires(const void* p) { S::load_f16(p); };

template <class S>
concept permutes = requires(words<S> i) { S::permute(nullptr, i); };

/// The minifloat `T` in the low bits of each word. With its fields moved into those of an f32, one product corrects the
/// exponent, also of a subnormal.
template <element T, simd_tag S>
  requires(S::never_flushes)
BRG_INLINE floats<S> decode_minifloat(const words<S>& x) {
  const ints<S> top = (x << (32 - T::width)).template as<s32>();
  const words<S> code = (top >> (32 - T::width - T::dropped)).template as<u32>() & (T::sign_code - 1) << T::dropped;
  const ints<S> size = code.template as<s32>();
  ints<S> wide = (code.template as<float>() * std::bit_cast<float>(T::rebias + 0x3f800000U)).template as<s32>();
  constexpr s32 largest = T::max_code << T::dropped;
  if constexpr (T::special == specials::ieee) {
    wide = select(size > largest, wide | 0x7f800000, wide);
    wide = select(size > s32{T::infinity_code << T::dropped}, wide | 0x400000, wide);
  }
  if constexpr (T::special == specials::nan_only) wide = select(size > largest, wide | 0x7fc00000, wide);
  return times_sign_of(wide.template as<float>(), top.template as<float>());
}

/// The same by integer arithmetic alone, where the other bits of each word are zero.
template <element T, simd_tag S> BRG_INLINE floats<S> decode_minifloat(const words<S>& x) {
  const ints<S> code = (x & (T::sign_code - 1)).template as<s32>();
  ints<S> wide = (code << T::dropped) + s32{T::rebias};
  if constexpr (T::special == specials::ieee)
    wide = wide | ((code > s32{T::max_code}) & 0x7f800000) | ((code > s32{T::infinity_code}) & 0x400000);
  if constexpr (T::special == specials::nan_only) wide = wide | ((code > s32{T::max_code}) & 0x7fc00000);
  const floats<S> subnormal = code.template to<float>() * T::subnormal_unit();
  wide = select(code < (1 << T::mantissa), subnormal.template as<s32>(), wide);
  return (wide.template as<u32>() | x >> (T::width - 1) << 31).template as<float>();
}

/// The f16 in the low (0) or high (1) half of each word.
template <simd_tag S> BRG_INLINE floats<S> f16_half(const words<S>& x, int half) {
  if constexpr (converts_f16<S>) return S::f16_half(x, half);
  else return decode_minifloat<f16>(half == 0 ? x & 0xffffU : x >> 16);
}

/// Integer `j` of those of type `T` that fill each word, counted from the low bits.
template <small_integer T, simd_tag S> BRG_INLINE ints<S> integer_at(const words<S>& x, int j) {
  constexpr int bits = bits_of<T>;
  if constexpr (std::numeric_limits<T>::is_signed)
    return (x << (32 - bits - bits * j)).template as<s32>() >> (32 - bits);
  else return (x >> bits * j & ((1U << bits) - 1)).template as<s32>();
}

template <nibble T>
inline constexpr std::array<float, 16> nibble_values = [] {
  std::array<float, 16> values{};
  for (u32 code = 0; code < 16; ++code) values[code] = float(T::from_bits(code));
  return values;
}();

/// Integer `j` of each word, less the whole number `zero`. A mask leaves it in the mantissa of a power of two whose
/// last place is worth 1 there, which is then subtracted: shifts and conversions have fewer units, and on AMD's cores
/// conversions also hold up the multiplications. Flipping the sign bits makes signed integers unsigned.
template <small_integer T, simd_tag S>
BRG_INLINE floats<S> value_less(const words<S>& x, int j, const floats<S>& zero) {
  constexpr int bits = bits_of<T>;
  constexpr u32 mask = (1U << bits) - 1, sign = std::numeric_limits<T>::is_signed ? 1U << (bits - 1) : 0;
  constexpr u32 signs = 0xffffU / mask * sign, exponent = 0x7f800000;
  const int at = bits * j % 16;
  const words<S> half = bits * j < 16 ? (x | exponent) ^ signs : x >> 16 ^ (exponent | signs);
  const floats<S> raised = (half & (static_cast<u32>(150 - at) << 23 | mask << at)).template as<float>();
  return raised - (zero + static_cast<float>((0x800000U >> at) + sign));
}

/// e4m3 to bf16 by tables. A normal code gives its high byte by its high nibble and its low byte by its low one. The
/// NaN and the eight codes of exponent 0 lie together once 1 is added, and get a correction.
struct e4m3_tables {
  static constexpr u32 as_normal(u32 code) { return (code & 0x80) << 8 | (0x3c00 + ((code & 0x7f) << 4)); }
  static constexpr u32 correction(u32 i) {
    const u32 code = (i - 1) & 0x7f;
    return as_normal(code) ^ std::bit_cast<u32>(float(f8_e4m3::from_bits(code))) >> 16;
  }
};
inline constexpr byte_table e4m3_low([](u32 i) { return e4m3_tables::as_normal((i - 1) & 15); });
inline constexpr byte_table e4m3_high([](u32 i) { return e4m3_tables::as_normal(i << 4) >> 8; });
inline constexpr byte_table e4m3_low_correction(e4m3_tables::correction);
inline constexpr byte_table e4m3_high_correction([](u32 i) { return e4m3_tables::correction(i) >> 8; });
/// The low halves of four words, then their high halves.
inline constexpr byte_table halves_apart([](u32 i) { return i % 8 / 2 * 4 + i / 8 * 2 + i % 2; });

/// The two e4m3 in the low (0) or high (1) half of each word, as bf16.
template <shuffles_bytes S> BRG_INLINE words<S> e4m3_pair(const words<S>& given, int half) {
  const words<S> x = halves_apart.reorder(given);
  const auto next = (x.template as<u8>() + u8{1}) & u8{0x7f};
  const words<S> special = (next + u8{0x70}).template as<u32>();
  const auto low = (e4m3_low.look_up(next.template as<u32>()) ^ e4m3_low_correction.look_up(special)).template as<u8>();
  const auto high = (e4m3_high.look_up(x >> 4 & 0x0f0f0f0fU) ^ e4m3_high_correction.look_up(special)).template as<u8>();
  return (half == 0 ? zip<0>(low, high) : zip<1>(low, high)).template as<u32>();
}

template <nibble T, int Byte>
inline constexpr byte_table nibble_bytes([](u32 i) { return std::bit_cast<u32>(nibble_values<T>[i]) >> 8 * Byte; });

/// Nibble `j` of each word, by looking up the two bytes of its bf16.
template <nibble T, shuffles_bytes S> BRG_INLINE floats<S> nibble_by_tables(const words<S>& x, int j) {
  const words<S> codes = halves_apart.reorder(x) >> j % 2 * 4 & 0x0f0f0f0fU;
  const auto low = nibble_bytes<T, 2>.look_up(codes).template as<u8>();
  const auto high = nibble_bytes<T, 3>.look_up(codes).template as<u8>();
  const words<S> pair = (j < 4 ? zip<0>(low, high) : zip<1>(low, high)).template as<u32>();
  return (j / 2 % 2 == 0 ? pair << 16 : pair & 0xffff0000U).template as<float>();
}

/// Four values of `T` are decoded in little more time than one.
template <class T, class S>
concept decodes_in_fours = one_of<T, f8_e4m3> && shuffles_bytes<S>;

/// Value `j` of those of type `T` that fill each word, counted from the low bits.
template <element T, simd_tag S> BRG_INLINE floats<S> value_at(const words<S>& x, int j) {
  if constexpr (one_of<T, float>) {
    return x.template as<float>();
  } else if constexpr (one_of<T, bf16>) {
    return (j == 0 ? x << 16 : x & 0xffff0000U).template as<float>();
  } else if constexpr (one_of<T, f16>) {
    return f16_half(x, j);
  } else if constexpr (one_of<T, f8_e5m2>) {
    // It is the high byte of an f16.
    return f16_half((j % 2 == 0 ? x << 8 : x) & 0xff00ff00U, j / 2);
  } else if constexpr (decodes_in_fours<T, S>) {
    return value_at<bf16>(e4m3_pair(x, j / 2), j % 2);
  } else if constexpr (one_of<T, f8_e4m3>) {
    return decode_minifloat<T>(x >> 8 * j & 0xffU);
  } else if constexpr (one_of<T, e8m0>) {
    const ints<S> code = integer_at<u8>(x, j);
    return (code << 23 | (((code == 0) | (code == 255)) & 0x400000)).template as<float>();
  } else if constexpr (nibble<T> && permutes<S> && words<S>::size == 16) {
    return S::permute(nibble_values<T>.data(), x >> 4 * j);
  } else if constexpr (one_of<T, f4_e2m1> && shuffles_bytes<S>) {
    return nibble_by_tables<T>(x, j);
  } else if constexpr (one_of<T, f4_e2m1>) {
    return decode_minifloat<T>(x >> 4 * j & 15U);
  } else {
    return opaque(value_less<T, S>(x, j, 0.0F));
  }
}

/// The same for the words at `p`.
template <element T, simd_tag S> BRG_INLINE floats<S> value_from(const std::byte* p, int j) {
  if constexpr (one_of<T, f16> && requires { S::load_f16_half(p, j); }) return S::load_f16_half(p, j);
  else return value_at<T>(words<S>::load(p), j);
}

/// Bytes 0 and 2 (`half` 0) or 1 and 3 (`half` 1) of each word, each extended to 16 bits.
template <int8 T, simd_tag S> BRG_INLINE words<S> byte_pair(const words<S>& x, int half) {
  if constexpr (std::is_signed_v<T>)
    return ((half == 0 ? x.template as<u16>() << 8 : x.template as<u16>()).template as<s16>() >> 8).template as<u32>();
  else return half == 0 ? x & 0x00ff00ffU : (x.template as<u16>() >> 8).template as<u32>();
}

/// The order 0, 2, 1, 3 of each four lanes, in which `byte_pair` and `nibble_pair` deliver them.
constexpr int swap_middles(int i, int /*lanes*/) { return i % 4 == 1 ? i + 1 : i % 4 == 2 ? i - 1 : i; }
inline constexpr byte_table middles_swapped([](u32 i) { return swap_middles(static_cast<int>(i), 16); });

/// Nibbles 0 and 2 (`part` 0), 1 and 3, 4 and 6, or 5 and 7 of each word, each extended to 16 bits.
template <small_integer T, simd_tag S> BRG_INLINE words<S> nibble_pair(const words<S>& x, int part) {
  words<S> halves;
  if constexpr (shuffles_bytes<S>) halves = middles_swapped.reorder(x);
  else halves = (x & 0xff0000ffU) | (x >> 8 & 0xff00U) | (x << 8 & 0xff0000U);
  if constexpr (one_of<T, u4>) return halves >> 4 * part & 0x000f000fU;
  else return ((halves << (12 - 4 * part)).template as<s16>() >> 12).template as<u32>();
}

/// The nearest `T`, saturated, with NaN as 0.
template <integer T, simd_tag S> BRG_INLINE ints<S> encode_integer(const floats<S>& value) {
  const floats<S> x = (value.template as<s32>() & ~is_nan(value)).template as<float>();
  if constexpr (one_of<T, s32>) {
    const ints<S> inside = nearest(min(max(x, -0x1p31F), 0x1.fffffep30F)).template to<s32>();
    return inside | ((x >= 0x1p31F) & 0x7fffffff);
  } else {
    const auto low = static_cast<float>(std::numeric_limits<T>::min());
    const auto high = static_cast<float>(std::numeric_limits<T>::max());
    return nearest(min(max(x, low), high)).template to<s32>();
  }
}

/// The code of the nearest `T`, in the low bits of each word.
template <element T, simd_tag S> BRG_INLINE words<S> encode(const floats<S>& x) {
  const ints<S> wide = x.template as<s32>() & 0x7fffffff;
  if constexpr (integer<T>) {
    return encode_integer<T>(x).template as<u32>();
  } else if constexpr (one_of<T, e8m0>) {
    const ints<S> code = min((min(wide, 0x7f800000) + 0x400000) >> 23, 254) & (wide >= 0x600000);
    return select(is_nan(x), ints<S>(255), code).template as<u32>();
  } else if constexpr (one_of<T, bf16>) {
    // The exponent is that of f32, so the sign can stay where it is. A subnormal keeps nothing else.
    const words<S> bits = x.template as<u32>(), high = bits >> 16;
    const ints<S> rounded = ((bits + 0x7fffU + (high & 1U)) >> 16).template as<s32>() & ((wide > 0x7fffff) | 0x8000);
    return select(is_nan(x), high.template as<s32>() | s32{T::nan_code}, rounded).template as<u32>();
  } else {
    const words<S> exact = wide.template as<u32>() - T::rebias;
    const words<S> rounded = (exact + ((1U << (T::dropped - 1)) - 1) + (exact >> T::dropped & 1U)) >> T::dropped;
    // The last place of `big` is the subnormal unit, so the addition rounds to it.
    const floats<S> big = T::subnormal_unit() * 0x1p23F;
    const ints<S> subnormal = (wide.template as<float>() + big).template as<s32>() - big.template as<s32>();
    const ints<S> code =
        select(wide < s32{T::rebias + 0x800000}, subnormal, min(rounded.template as<s32>(), s32{T::overflow_code}));
    const ints<S> sign = (x.template as<u32>() >> 31 << (T::width - 1)).template as<s32>();
    const ints<S> nan =
        T::special == specials::none ? ints<S>(0) : sign | s32{T::nan_code} | (wide & 0x7fffff) >> T::dropped;
    return select(is_nan(x), nan, sign | code).template as<u32>();
  }
}

}  // namespace brg::detail::inline BRG_ABI
