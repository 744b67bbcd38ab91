// Between f32 and the 8-bit types, on a tag with instructions for it. They are steered to the bits of every other tag.
#pragma once

#include <brg/simd/load.hpp>

namespace brg::detail::inline BRG_ABI {

/// e5m2 is not among the sources: it is the high byte of an f16, and needs no instruction.
template <class Isa, class From, class To>
concept converts_bytes = requires(const void* p) {
  Isa::load_e4m3(p);
} && ((one_of<From, float> && (int8<To> || fp8<To>)) || (one_of<From, f8_e4m3> && one_of<To, float>));

/// `x` within the range of `T`, rounded to odd with two bits more than `T` has. An f16 holds that exactly wherever it
/// matters, and rounding it to `T` gives what rounding `x` would.
template <fp8 T, simd_tag S> BRG_INLINE floats<S> rounded_to_odd(const floats<S>& x) {
  constexpr s32 lost = (1 << (T::dropped - 2)) - 1, largest = (T::max_code << T::dropped) + T::rebias;
  const ints<S> wide = magnitude_bits(x), inside = select(is_nan(x), wide, min(wide, largest));
  return times_sign_of(((inside | ((inside & lost) + lost)) & ~lost).template as<float>(), x);
}

template <simd_tag Isa, element From, element To, lane_count Count>
BRG_INLINE void convert_bytes(const void* from, void* to, Count count) {
  using S = typename Isa::self;
  if constexpr (one_of<To, float>) {
    const floats<S> x = load_within<S>(from, count, 1, [](const void* p) BRG_LAMBDA { return Isa::load_e4m3(p); });
    // Our NaN keeps the code's three mantissa bits, whatever the instruction gives.
    store_lanes<s32>(to, x.template as<s32>() | (is_nan(x) & 0x700000), count);
  } else {
    const floats<S> x = load_floats<S, float>(from, count);
    store_within<S>(to, count, 1, [&](void* p) BRG_LAMBDA {
      if constexpr (int8<To>) Isa::template store_saturated<To>(p, x);
      else Isa::template store_through_f16<To>(p, rounded_to_odd<To>(x));
    });
  }
}

}  // namespace brg::detail::inline BRG_ABI
