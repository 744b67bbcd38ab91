// Winograd's transforms for 3 x 3 filters, with tiles of 4 x 4 or 2 x 2 outputs.
//
// A polynomial product is evaluated at 0, at +-a (and +-b), and at infinity. For the larger tile a = 5/8 and b = 3/2,
// which give half the error of the usual 1 and 2; for the smaller, a = 1.
#pragma once

#include <brg/kernel/call.hpp>
#include <brg/tensor/access.hpp>

namespace brg::detail::inline BRG_ABI {

template <int Outputs> struct winograd {
  static constexpr int side = Outputs + 2;
  static constexpr int points = side * side;
  static constexpr float a = Outputs == 4 ? 0.625F : 1.0F, b = 1.5F, aa = a * a, bb = b * b;

  /// Point p takes the coefficients of the product of (x - q) over the other finite points q. Elements are `Step`
  /// apart.
  template <int Step, class V> BRG_INLINE static void input(V* d) {
    const V d0 = d[0], d1 = d[Step], d2 = d[2 * Step], d3 = d[3 * Step];
    if constexpr (Outputs == 2) {
      d[0] = d2 - d0, d[Step] = d2 + d1, d[2 * Step] = d2 - d1, d[3 * Step] = d3 - d1;
    } else {
      const V d4 = d[4 * Step], even_a = fma(d2, -bb, d4), odd_a = fma(d1, -bb, d3), even_b = fma(d2, -aa, d4),
              odd_b = fma(d1, -aa, d3);
      d[0] = fma(d0, aa * bb, fma(d2, -(aa + bb), d4));
      d[Step] = fma(odd_a, a, even_a), d[2 * Step] = fma(odd_a, -a, even_a);
      d[3 * Step] = fma(odd_b, b, even_b), d[4 * Step] = fma(odd_b, -b, even_b);
      d[5 * Step] = fma(d1, aa * bb, fma(d3, -(aa + bb), d[5 * Step]));
    }
  }

  /// Output i is the sum of p^i times the product at each point p. It takes the place of element i.
  template <int Step, class V> BRG_INLINE static void output(V* m) {
    const V sum_a = m[Step] + m[2 * Step], difference_a = m[Step] - m[2 * Step];
    if constexpr (Outputs == 2) {
      m[0] = m[0] + sum_a, m[Step] = difference_a + m[3 * Step];
    } else {
      const V sum_b = m[3 * Step] + m[4 * Step], difference_b = m[3 * Step] - m[4 * Step];
      m[0] = m[0] + sum_a + sum_b;
      m[Step] = fma(difference_a, a, difference_b * b);
      m[2 * Step] = fma(sum_a, aa, sum_b * bb);
      m[3 * Step] = fma(difference_a, aa * a, fma(difference_b, bb * b, m[5 * Step]));
    }
  }

  /// The weight of each tap at each point p: its power of p, over the product of (p - q) for the other points q.
  static constexpr std::array<std::array<double, 3>, side> filter = [] {
    constexpr std::array<double, 5> at{0, a, -a, b, -b};
    std::array<std::array<double, 3>, side> rows{};
    for (std::size_t p = 0; p < side - 1; ++p) {
      double product = 1;
      for (std::size_t q = 0; q < side - 1; ++q) product *= q == p ? 1 : at[p] - at[q];
      rows[p] = {1 / product, at[p] / product, at[p] * at[p] / product};
    }
    rows[side - 1] = {0, 0, 1};
    return rows;
  }();
};

/// The bits of the largest magnitude in a vector. As integers, NaN and infinity rank above every number.
template <simd_tag S> BRG_INLINE s32 largest_lane(const ints<S>& x) {
  s32 lanes[ints<S>::size];
  x.store(lanes);
  s32 largest = 0;
  for (const s32 lane : lanes) largest = lane > largest ? lane : largest;
  return largest;
}

/// Sets `largest[i]` to the bits of the largest magnitude among the channels of `pixels[i]`.
struct measure_pixels {
  template <simd_tag S>
  BRG_INLINE static void run(const float* const* pixels, index count, index channels, s32* largest) {
    for (index i = 0; i < count; ++i) {
      ints<S> top = 0;
      for_each_vector<ints<S>::size>(channels, [&](index c, auto lanes) BRG_LAMBDA {
        top = max(top, load_lanes<S, s32, s32>(pixels[i] + c, lanes) & 0x7fffffff);
      });
      largest[i] = largest_lane(top);
    }
  }
};

/// From the pixels of a tile to its points, `stride` elements apart. `largest` gets the bits of its largest magnitude.
template <int Outputs> struct transform_input {
  using w = winograd<Outputs>;

  template <simd_tag S>
  BRG_INLINE static void run(const float* const* pixels, index channels, float* to, index stride, s32* largest) {
    ints<S> top = 0;
    // The last vector starts early instead of being short: there are always channels for a whole one.
    for (index next = 0; next < channels; next += floats<S>::size) {
      const index c = least(next, channels - floats<S>::size);
      floats<S> d[w::points];
      BRG_UNROLL
      for (int j = 0; j < w::side; ++j) {
        BRG_UNROLL
        for (int i = j; i < w::points; i += w::side) {
          d[i] = floats<S>::load(pixels[i] + c);
          top = max(top, d[i].template as<s32>() & 0x7fffffff);
        }
        w::template input<w::side>(d + j);
      }
      float* point = to + c;
      BRG_UNROLL
      for (int i = 0; i < w::points; i += w::side) {
        w::template input<1>(d + i);
        BRG_UNROLL
        for (int j = 0; j < w::side; ++j, point += stride) d[i + j].store(point);
      }
    }
    *largest = largest_lane(top);
  }
};

/// The part of a tile's outputs that is wanted, and where it goes. Strides count elements.
struct tile_outputs {
  float* first;
  index line_stride, pixel_stride, lines, pixels, channels;
};

/// From the products at a tile's points, `stride` elements apart and padded to whole vectors, to its outputs.
template <int Outputs> struct transform_output {
  using w = winograd<Outputs>;

  template <simd_tag S> BRG_INLINE static void run(const float* from, index stride, const tile_outputs& given) {
    const tile_outputs to = given;
    constexpr index lanes = floats<S>::size;
    for (index c = 0; c < to.channels; c += lanes) {
      floats<S> m[w::points];
      const float* point = from + c;
      BRG_UNROLL
      for (int i = 0; i < w::points; i += w::side) {
        BRG_UNROLL
        for (int j = 0; j < w::side; ++j, point += stride) m[i + j] = floats<S>::load(point);
        w::template output<1>(m + i);
      }
      const bool whole = to.lines == Outputs && to.pixels == Outputs && c + lanes <= to.channels;
      float held[Outputs * Outputs * lanes];
      float* first = whole ? to.first + c : held;
      const index down = whole ? to.line_stride : Outputs * lanes, across = whole ? to.pixel_stride : lanes;
      BRG_UNROLL
      for (int j = 0; j < Outputs; ++j) {
        w::template output<w::side>(m + j);
        BRG_UNROLL
        for (int i = 0; i < Outputs; ++i) m[i * w::side + j].store(first + i * down + j * across);
      }
      for (index i = 0; !whole && i < to.lines; ++i)
        for (index j = 0; j < to.pixels; ++j)
          floats<S>::load(held + i * down + j * across)
              .store(to.first + i * to.line_stride + j * to.pixel_stride + c, to.channels - c);
    }
  }
};

/// From `count` values of each of nine taps, `tap_stride` apart, to as many at each point, `point_stride` apart. The
/// count is a multiple of 16. It works in f64, so each result is rounded once.
template <int Outputs> struct transform_filter {
  using w = winograd<Outputs>;

  template <simd_tag S>
  BRG_INLINE static void run(const float* taps, index tap_stride, index count, float* to, index point_stride) {
    constexpr int lanes = 16;
    for (index at = 0; at < count; at += lanes)
      for (int p = 0; p < w::side; ++p) {
        const auto [first, second, third] = w::filter[p];
        double half[3][lanes];
        for (int j = 0; j < 3; ++j) {
          const float* column = taps + j * tap_stride + at;
          for (int i = 0; i < lanes; ++i)
            half[j][i] = first * column[i] + second * column[3 * tap_stride + i] + third * column[6 * tap_stride + i];
        }
        for (int q = 0; q < w::side; ++q) {
          const auto [left, middle, right] = w::filter[q];
          float* point = to + (p * w::side + q) * point_stride + at;
          for (int i = 0; i < lanes; ++i)
            point[i] = static_cast<float>(left * half[0][i] + middle * half[1][i] + right * half[2][i]);
        }
      }
  }
};

}  // namespace brg::detail::inline BRG_ABI
