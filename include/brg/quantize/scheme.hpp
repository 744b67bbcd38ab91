// From the range of a group's values to its scale and zero point.
#pragma once

#include <brg/quantize/extremes.hpp>
#include <brg/simd/math.hpp>

namespace brg::detail::inline BRG_ABI {

/// The positive values that a type of scale can hold, leaving out the subnormals of f32's range.
struct scale_format {
  float smallest, smallest_normal, largest;
  /// The bits of an f32 that the type lacks.
  u32 lost;

  template <element T> static constexpr scale_format of() {
    using limits = std::numeric_limits<T>;
    constexpr float floor = std::numeric_limits<float>::min();
    return {std::max(floor, float(limits::denorm_min())), std::max(floor, float(limits::min())), float(limits::max()),
            (1U << (24 - limits::digits)) - 1};
  }

  /// The next of these values from `x` up, or the largest.
  template <real_vec V> BRG_INLINE V round_up(const V& x) const {
    const V inside = clamped(x, V(smallest), V(largest));
    // Subnormals are spaced as the lowest normal numbers are.
    const V lift = only_where(inside < smallest_normal, V(smallest_normal));
    return from_bits<V>((to_bits(inside + lift) + lost) & ~lost) - lift;
  }
};

struct scheme {
  enum class origin : char {
    fixed,       ///< real zero has the code `zero`
    zero_point,  ///< the codes span the values and real zero
    offset,      ///< the codes span the values
  };

  origin kind;
  scale_format scales;
  /// The ends of the codes.
  float low, high;
  float zero;
};

/// Replaces `above` by the scales and `below` by the zero points or offsets, which are not yet rounded.
struct choose_parameters {
  template <simd_tag S> BRG_INLINE static void run(const scheme& given, extremes& ends) {
    using V = floats<S>;
    using enum scheme::origin;
    const scheme s = given;
    for (index i = 0, left = ends.rows * ends.columns; left > 0; i += V::size, left -= V::size) {
      V above = V::load(ends.above + i, left), below = V::load(ends.below + i, left);
      const ints<S> empty = (above == extremes::none) & (below == extremes::none);
      above = only_where(~empty, s.kind == offset ? above : max(above, V(0)));
      below = only_where(~empty, s.kind == offset ? below : max(below, V(0)));
      V wanted = 0;
      if (s.kind == fixed) {
        if (s.high > s.zero) wanted = above / (s.high - s.zero);
        if (s.low < s.zero) wanted = max(wanted, below / (s.zero - s.low));
      } else {
        // Halves, whose sum cannot overflow.
        wanted = opaque(opaque(above * 0.5F) + opaque(below * 0.5F)) / ((s.high - s.low) / 2);
      }
      const V scale = select(wanted > 0, s.scales.round_up(wanted), V(1));
      const V zero = s.kind == fixed    ? V(s.zero)
                     : s.kind == offset ? fma(scale, -s.low, -below)
                                        : min(below / scale + s.low, V(s.high));
      scale.store(ends.above + i, left);
      zero.store(ends.below + i, left);
    }
  }
};

}  // namespace brg::detail::inline BRG_ABI
