// From the types in which operands are stored to those in which a kernel multiplies them.
#pragma once

#include <brg/kernel/info.hpp>
#include <brg/pack/panels.hpp>

namespace brg::detail {

/// `k` x `n` values in panels, to be converted. With `scales` they become `(value - zero) * scale`, or
/// `value * scale + zero` if `offsets`. Groups are whole words, and the first has lost `phase` values.
struct widening {
  panels from, to;
  index k, n;
  group_values scales{}, zeros{};
  index group = 0;
  index phase = 0;
  bool offsets = false;
};

inline namespace BRG_ABI {

/// As s16, each four values along K are in the order 0, 2, 1, 3, which is how they come out of a word without a
/// shuffle.
template <element From, class To> struct widen_panels {
  static constexpr int depth = static_cast<int>(word_depth(dtype_of<From>));
  /// Words that one word becomes.
  static constexpr int growth = depth / static_cast<int>(word_depth(dtype_of<To>));

  template <simd_tag S> BRG_INLINE static void run(const widening& given) {
    const widening job = given;
    const index width = panel_width(), row = width * 4, rows = ceil_div(job.k, depth);
    for (index column = 0; column < job.n; column += width) {
      const std::byte* from = job.from.data + column / width * job.from.stride;
      std::byte* to = job.to.data + column / width * job.to.stride;
      const auto convert = [&](index begin, index end, index lane, const auto& adjust) BRG_LAMBDA {
        for (index r = begin; r < end; ++r)
          expand<S>(from + r * row + lane * 4, to + r * growth * row + lane * 4, row, adjust);
      };
      if (!real<To> || job.scales.first == nullptr) {
        for (index r = 0; r < rows; ++r)
          for (index lane = 0; lane < width; lane += words<S>::size) convert(r, r + 1, lane, nullptr);
      } else if constexpr (real<To>) {
        for (index g = 0, r = 0; r < rows; ++g) {
          const index end = least(rows, ((g + 1) * job.group - job.phase) / depth);
          for (index lane = 0; lane < width; lane += words<S>::size) {
            const floats<S> scale = parameter<S>(job.scales, g, column + lane),
                            zero = parameter<S>(job.zeros, g, column + lane);
            const floats<S> before = job.offsets ? 0.0F : zero, after = job.offsets ? zero : 0.0F;
            convert(r, end, lane, [&](const floats<S>& x) BRG_LAMBDA { return fma(x - before, scale, after); });
          }
          r = end;
        }
      }
    }
  }

  /// A NaN loses its payload, which rounding by addition could carry into the sign.
  template <simd_tag S> BRG_INLINE static floats<S> parameter(const group_values& values, index group, index column) {
    const floats<S> x = floats<S>::load(values.first + group * values.stride + column);
    return select(is_nan(x), words<S>(0x7fc00000U).template as<float>(), x);
  }

  template <simd_tag S, class Adjust>
  BRG_INLINE static void expand(const std::byte* from, std::byte* to, index row, const Adjust& adjust) {
    const words<S> x = words<S>::load(from);
    words<S> values[depth];
    if constexpr (real<To>) {
      BRG_UNROLL
      for (int j = 0; j < depth; ++j) {
        if constexpr (std::is_null_pointer_v<Adjust>) values[j] = value_from<From, S>(from, j).template as<u32>();
        else values[j] = adjust(value_from<From, S>(from, j)).template as<u32>() + (one_of<To, bf16> ? 0x8000U : 0U);
      }
    }
    BRG_UNROLL
    for (int i = 0; i < growth; ++i) {
      if constexpr (one_of<To, float>) values[i].store(to + i * row);
      else if constexpr (one_of<To, bf16>)
        (values[2 * i] >> 16 | (values[2 * i + 1] & 0xffff0000U)).store(to + i * row);
      else if constexpr (one_of<To, f16>)
        (f16_codes(values[2 * i]) | f16_codes(values[2 * i + 1]) << 16).store(to + i * row);
      else if constexpr (int8<To>) bytes(x, i).store(to + i * row);
      else if constexpr (int8<From>) byte_pair<From>(x, i).store(to + i * row);
      else nibble_pair<From>(x, i).store(to + i * row);
    }
  }

  template <simd_tag S> BRG_INLINE static words<S> f16_codes(const words<S>& f32_bits) {
    alignas(S::vector_bytes) std::byte held[S::vector_bytes / 2];
    store_floats<f16>(held, f32_bits.template as<float>());
    return load_lanes<S, u32, u16>(held);
  }

  /// The four nibbles of the low (0) or high (1) half of each word, as bytes.
  template <simd_tag S> BRG_INLINE static words<S> bytes(const words<S>& x, int half) {
    const words<S> four = half == 0 ? x & 0xffffU : x >> 16;
    const words<S> two = (four | four << 8) & 0x00ff00ffU;
    const words<S> one = (two | two << 4) & 0x0f0f0f0fU;
    if constexpr (one_of<From, u4>) return one;
    else return ((one.template as<u8>() ^ u8{8}) - u8{8}).template as<u32>();
  }
};

/// Converts dense rows of int8 to s16, or to the other int8 by adding or subtracting 128. `Paired` gives s16 the order
/// of `widen_panels`, and pads it to a multiple of four with zeros.
template <int8 From, class To, bool Paired> struct widen_bytes {
  template <simd_tag S> BRG_INLINE static void run(const row_pair& block) {
    const row_pair p = block;
    for (index r = 0; r < p.rows; ++r)
      for_each_vector<vec<S, To>::size>(p.columns, [&]<lane_count Count>(index i, Count count) BRG_LAMBDA {
        vec<S, To> x = load_lanes<S, To, From>(p.from + r * p.from_stride + i, count);
        if constexpr (int8<To>) x = x ^ static_cast<To>(0x80);
        if constexpr (Paired) x = rearranged<swap_middles>(x, x);
        if constexpr (Paired && std::same_as<Count, index>) count = round_up(count, 4);
        store_lanes<To>(p.to + r * p.to_stride + i * size_of<To>, x, count);
      });
  }
};

template <element From, class To, bool Paired>
void stage_rows(family f, const matrix& a, range rows, range k, std::byte* to, index stride) {
  if constexpr (std::same_as<From, To>) {
    a.type->gather(f, a.from(rows.begin, k.begin), {to, 0, stride / size_of<To>, 1}, rows.size, k.size);
  } else if constexpr (one_of<To, float>) {
    read(f, a, rows, k, reinterpret_cast<float*>(to), stride / 4);
  } else if constexpr (real<To>) {
    alignas(cache_line) float held[staged_elements];
    for_each_stage(a, rows.size, k.size, [&](index r, index c, index height, index width) {
      read(f, a, {rows.begin + r, height}, {k.begin + c, width}, held, width);
      vectorised<convert_rows<float, To>>(
          f, {bytes_of(held), width * 4, to + r * stride + c * size_of<To>, stride, height, width});
    });
  } else if (constexpr auto widen = vectorised<widen_bytes<From, To, Paired>>; a.column == 1) {
    widen(f, {a.address(rows.begin, k.begin), a.row, to, stride, rows.size, k.size});
  } else {
    constexpr index side = 64;
    alignas(cache_line) std::byte held[side * side];
    for (index r = 0; r < rows.size; r += side)
      for (index c = 0; c < k.size; c += side) {
        const index height = least(side, rows.size - r), width = least(side, k.size - c);
        a.type->gather(f, a.from(rows.begin + r, k.begin + c), {held, 0, side, 1}, height, width);
        widen(f, {held, side, to + r * stride + c * size_of<To>, stride, height, width});
      }
  }
}

}  // namespace BRG_ABI
}  // namespace brg::detail
