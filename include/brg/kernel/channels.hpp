// The channel-wise loop: each lane is an output channel with inputs and weights of its own. Pixels lie one after
// another, `channel_block` values each, so every address in the loop is a pointer plus a constant.
#pragma once

#include <brg/kernel/call.hpp>
#include <brg/tensor/access.hpp>

namespace brg::detail::inline BRG_ABI {

inline constexpr index channel_block = 16;

/// Where a line's sums go. Pixels are `stride` bytes apart.
struct channel_results {
  std::byte* first;
  index stride;
  /// The sums are whole numbers, to be stored as s32, or added to those already there.
  bool integers, accumulate;
};

/// `out[p][c] = sum over i of inputs[i][offset + p][c] * weights[i][c]`. Inputs are padded to whole tiles.
template <std::floating_point T> struct channel_call {
  const T* const* inputs;
  index offset;
  const T* weights;
  index terms, pixels, channels;
  channel_results out;
  /// The input that is wanted next: a cache line for each pixel.
  const std::byte* ahead;
  index ahead_stride;
};

/// Stores `sums[p * Vectors + v]` as vector `v` of pixel `p`, as far as there are `pixels` and `lanes`.
template <int Vectors, simd_tag S, std::floating_point T, int Count>
BRG_INLINE void store_pixels(const channel_results& to, vec<S, T> (&sums)[Count], std::byte* out, index pixels,
                             index lanes) {
  using V = vec<S, T>;
  if constexpr (one_of<T, float>) {
    if (to.integers) {
      BRG_UNROLL
      for (int i = 0; i < Count; ++i) {
        ints<S> whole;
        convert_whole(whole.v, sums[i].v);
        sums[i] = whole.template as<float>();
      }
    }
  }
  if (lanes >= Vectors * V::size && !to.accumulate) {
    BRG_UNROLL
    for (int i = 0; i < Count; ++i) {
      if (i > 0 && i % Vectors == 0) {
        if (i / Vectors == pixels) return;
        out = as_base(out + to.stride);
      }
      sums[i].store(out + i % Vectors * S::vector_bytes);
    }
    return;
  }
  T held[Count * V::size];
  BRG_UNROLL
  for (int i = 0; i < Count; ++i) sums[i].store(held + i * V::size);
  for (index p = 0; p < least(pixels, Count / Vectors); ++p, out += to.stride)
    for (index lane = 0; lane < least(lanes, Vectors * V::size); lane += V::size) {
      V sum = V::load(held + p * Vectors * V::size + lane);
      if (to.accumulate)
        sum = (sum.template as<u32>() + V::load(out + lane * size_of<T>, lanes - lane).template as<u32>())
                  .template as<T>();
      sum.store(out + lane * size_of<T>, lanes - lane);
    }
}

/// The most pixels that a tile reads past the end of its line.
inline constexpr index channel_overhang = 13;

template <std::floating_point T> struct channel_loop {
  template <simd_tag S> BRG_INLINE static void run(const channel_call<T>& given) {
    // Neighbouring loads go to neighbouring addresses, which a cache can serve in the same cycle.
    constexpr int vectors = static_cast<int>(least(channel_block / vec<S, T>::size, 2));
    constexpr int pixels = (takes_small_tiles<S> ? 8 : 14) / vectors;
    const channel_call<T> call = given;
    if (even_part(call.pixels, pixels, 1) <= 8 / vectors) line<S, 8 / vectors, vectors>(call);
    else line<S, pixels, vectors>(call);
  }

  template <simd_tag S, int Pixels, int Vectors> BRG_INLINE static void line(const channel_call<T>& call) {
    using V = vec<S, T>;
    for (index first = 0; first < call.pixels; first += Pixels) {
      for (index p = 0; call.ahead != nullptr && p < Pixels; ++p)
        __builtin_prefetch(call.ahead + (first + p) * call.ahead_stride, 0, 2);
      for (index lane = 0; lane < call.channels; lane += Vectors * V::size) {
        V sums[Pixels * Vectors];
        BRG_UNROLL
        for (V& sum : sums) sum = T{0};
        const T* weights = call.weights + lane;
        for (index i = 0; i < call.terms; ++i, weights += channel_block) {
          const T* x = as_base(call.inputs[i] + (call.offset + first) * channel_block + lane);
          BRG_UNROLL
          for (int j = 0; j < Pixels * Vectors; ++j)
            sums[j] = fma(V::load(x + j / Vectors * channel_block + j % Vectors * V::size),
                          V::load(weights + j % Vectors * V::size), sums[j]);
        }
        store_pixels<Vectors>(call.out, sums, call.out.first + first * call.out.stride + lane * size_of<T>,
                              call.pixels - first, call.channels - lane);
      }
    }
  }
};

/// The same loop with the roles turned, for a filter's gradient: `sums[i][c] += inputs[i][offset + p][c] *
/// weights[p][c]` over all pixels `p`. `call.out` has the sums, a block of channels for each term.
struct channel_gradient_loop {
  /// The taps of a 3 x 3 filter, and enough sums to hide the latency of each.
  static constexpr int tile = 9;

  template <simd_tag S> BRG_INLINE static void run(const channel_call<float>& given) {
    const channel_call<float> call = given;
    for (index first = 0; first < call.terms; first += tile)
      for (index lane = 0; lane < call.channels; lane += floats<S>::size) {
        floats<S> sums[tile];
        const float* x[tile];
        BRG_UNROLL
        for (int i = 0; i < tile; ++i)
          sums[i] = 0.0F, x[i] = call.inputs[least(first + i, call.terms - 1)] + call.offset * channel_block + lane;
        for (index at = 0; at < call.pixels * channel_block; at += channel_block) {
          const floats<S> weight = floats<S>::load(call.weights + at + lane);
          BRG_UNROLL
          for (int i = 0; i < tile; ++i) sums[i] = fma(floats<S>::load(x[i] + at), weight, sums[i]);
        }
        float* out = reinterpret_cast<float*>(call.out.first) + first * channel_block + lane;
        BRG_UNROLL
        for (int i = 0; i < tile; ++i)
          if (first + i < call.terms)
            (floats<S>::load(out + i * channel_block) + sums[i]).store(out + i * channel_block);
      }
  }
};

/// Pixels on their way into that layout. `block.to` gets the first block of channels, and each further block lies
/// `block_stride` bytes on. With `zeros`, values become `(value - zero) * scale`, by channel.
struct pixel_loading {
  row_pair block;
  index block_stride;
  const float *zeros, *scales;
};

using pixel_loader = simd_function<const pixel_loading&>;

template <element From> struct load_pixels {
  using T = std::conditional_t<one_of<From, double>, double, float>;

  template <simd_tag S> BRG_INLINE static void run(const pixel_loading& given) {
    const auto [p, block_stride, zeros, scales] = given;
    const auto all = [&, p = p, step = block_stride](const auto& adjust) BRG_LAMBDA {
      const auto one = [&](index r, index c, auto count) BRG_LAMBDA {
        const std::byte* from = p.from + r * p.from_stride + c * size_of<From>;
        const auto at = static_cast<std::size_t>(c);
        std::byte* to =
            p.to + r * p.to_stride + static_cast<index>(at / channel_block) * step + at % channel_block * sizeof(T);
        if constexpr (one_of<From, double>) load_lanes<S, T, T>(from, count).store(to);
        else adjust(load_floats<S, From>(from, count), c).store(to);
      };
      // Channels are the outer loop within a few pixels, which keeps their addresses and terms in registers.
      for (index first = 0; first < p.rows; first += 16)
        for_each_vector<vec<S, T>::size>(p.columns, [&](index c, auto count) BRG_LAMBDA {
          const index end = least(first + 16, p.rows);
#pragma GCC unroll 2
          for (index r = first; r < end; ++r) one(r, c, count);
        });
    };
    if (one_of<From, double> || zeros == nullptr) all([](const floats<S>& x, index /*c*/) BRG_LAMBDA { return x; });
    else
      all([z = zeros, s = scales](const floats<S>& x, index c)
              BRG_LAMBDA { return (x - floats<S>::load(z + c)) * floats<S>::load(s + c); });
  }
};

/// Gives each lane of a block of channels the value in column `sources[lane]` of its row. Sources do not fall, and a
/// row can be read for a block past the last of them.
template <std::floating_point T> struct spread_pixels {
  template <simd_tag S> BRG_INLINE static void run(const row_pair& block, const s32* sources) {
    const row_pair p = block;
    constexpr index lanes = vec<S, T>::size;
    if constexpr (requires(T* row) { S::gather(row, row, sources); }) {
      for (index r = 0; r < p.rows; ++r)
        S::gather(reinterpret_cast<T*>(p.to + r * p.to_stride), reinterpret_cast<const T*>(p.from + r * p.from_stride),
                  sources);
      return;
    }
    for (index lane = 0; lane < channel_block; lane += lanes) {
      if constexpr (one_of<T, float> && permutes<S>) {
        if (const s32 first = sources[lane]; sources[lane + lanes - 1] - first < lanes) {
          const words<S> order = words<S>::load(sources + lane) - static_cast<u32>(first);
          for (index r = 0; r < p.rows; ++r)
            S::permute(reinterpret_cast<const float*>(p.from + r * p.from_stride) + first, order)
                .store(p.to + r * p.to_stride + lane * 4);
          continue;
        }
      }
      for (index r = 0; r < p.rows; ++r)
        for (index i = lane; i < lane + lanes; ++i)
          reinterpret_cast<T*>(p.to + r * p.to_stride)[i] =
              reinterpret_cast<const T*>(p.from + r * p.from_stride)[sources[i]];
    }
  }
};

}  // namespace brg::detail::inline BRG_ABI
