// The element types, and which of them may be multiplied.
#pragma once

#include <brg/dtypes/e8m0.hpp>
#include <brg/dtypes/int4.hpp>
#include <brg/dtypes/minifloat.hpp>
#include <concepts>
#include <cstdint>

namespace brg {

/// An element type as a run-time value. s16 is no element type: int8 is multiplied in it where nothing better exists.
enum class dtype : char { f64, f32, bf16, f16, f8_e4m3, f8_e5m2, f4_e2m1, e8m0, s32, s16, s8, u8, s4, u4 };

namespace detail {

inline constexpr const char* dtype_names[] = {"f64",  "f32", "bf16", "f16", "f8_e4m3", "f8_e5m2", "f4_e2m1",
                                              "e8m0", "s32", "s16",  "s8",  "u8",      "s4",      "u4"};

using s8 = std::int8_t;
using u8 = std::uint8_t;
using s16 = std::int16_t;
using u16 = std::uint16_t;
using s32 = std::int32_t;
using u32 = std::uint32_t;

template <class T, class... Choices>
concept one_of = (std::same_as<std::remove_cv_t<T>, Choices> || ...);

template <class T, class... Choices> consteval int position_in() {
  int position = 0;
  (void)((std::same_as<T, Choices> || (++position, false)) || ...);
  return position;
}

template <class T>
inline constexpr dtype dtype_of = static_cast<dtype>(position_in<std::remove_cv_t<T>, double, float, bf16, f16, f8_e4m3,
                                                                 f8_e5m2, f4_e2m1, e8m0, s32, s16, s8, u8, s4, u4>());

/// An element has 4 bits doubled so many times. The table is a digit for each type, from the right.
BRG_INLINE constexpr int doublings_in(dtype type) { return 0x00112310112234 >> 4 * static_cast<int>(type) & 7; }
BRG_INLINE constexpr int bits_in(dtype type) { return 4 << doublings_in(type); }
/// Bytes of one element, counting a whole byte for a 4-bit one.
BRG_INLINE constexpr index bytes_in(dtype type) { return (bits_in(type) + 7) >> 3; }
BRG_INLINE constexpr bool is_integer(dtype type) { return type >= dtype::s32; }

template <class T> inline constexpr int bits_of = bits_in(dtype_of<T>);

template <class T>
concept fp8 = one_of<T, f8_e4m3, f8_e5m2>;
template <class T>
concept int8 = one_of<T, s8, u8>;
template <class T>
concept small_integer = int8<T> || one_of<T, s4, u4>;
template <class T>
concept integer = small_integer<T> || one_of<T, s32>;
template <class T>
concept real = one_of<T, float, bf16, f16> || fp8<T>;
template <class T>
concept nibble = one_of<T, s4, u4, f4_e2m1>;

/// The type in which products with an A of this type are summed.
template <class A>
using accumulator_of = std::conditional_t<one_of<A, double>, double, std::conditional_t<real<A>, float, s32>>;

}  // namespace detail

BRG_INLINE constexpr const char* name_of(dtype type) { return detail::dtype_names[static_cast<int>(type)]; }

/// A type that a view may hold.
template <class T>
concept element = detail::real<T> || detail::integer<T> || detail::one_of<T, double, f4_e2m1, e8m0>;

/// An A and a B that can be multiplied.
template <class A, class B>
concept pairing = (detail::one_of<A, double> && detail::one_of<B, double>) || (detail::real<A> && detail::real<B>) ||
                  (detail::one_of<A, float, bf16, f16> && (detail::small_integer<B> || detail::one_of<B, f4_e2m1>)) ||
                  (detail::int8<A> && detail::small_integer<B>);

/// A type in which products with an A of this type can be stored.
template <class C, class A>
concept output_for = (detail::one_of<A, double> && detail::one_of<C, double>) ||
                     (!detail::one_of<A, double> && (detail::real<C> || detail::int8<C>)) ||
                     (detail::int8<A> && detail::one_of<C, std::int32_t>);

}  // namespace brg
