// The channel-wise loop: each lane is an output channel with inputs and weights of its own. Pixels lie one after
// another, `channel_block` values each, so every address in the loop is a pointer plus a constant.
#pragma once

#include <brg/kernel/call.hpp>

namespace brg::detail::inline BRG_ABI {

inline constexpr index channel_block = 16;

/// `out[p][c] = sum over i of inputs[i][offset + p][c] * weights[i][c]`. Inputs are padded to whole tiles.
template <std::floating_point T> struct channel_call {
  const T* const* inputs;
  index offset;
  const T* weights;
  index terms, pixels, channels;
  std::byte* out;
  index out_stride;
  /// The sums are whole numbers, to be stored as s32, or added to those already there.
  bool to_integers, accumulate;
  /// The input that is wanted next: a cache line for each pixel.
  const std::byte* ahead;
  index ahead_stride;
};

/// The tile for a line of `pixels`: few sizes, to compile quickly, of which each fits sixteen registers.
constexpr index channel_tile(index pixels) {
  const index even = even_part(pixels, 14, 1);
  return even <= 4 ? 4 : even <= 8 ? 8 : even <= 12 ? 12 : 14;
}

template <std::floating_point T> struct channel_loop {
  template <simd_tag S> BRG_INLINE static void run(const channel_call<T>& given) {
    const channel_call<T> call = given;
    switch (channel_tile(call.pixels)) {
      case 4: return line<S, 4>(call);
      case 8: return line<S, 8>(call);
      case 12: return line<S, 12>(call);
      default: return line<S, 14>(call);
    }
  }

  template <simd_tag S, int Pixels> BRG_INLINE static void line(const channel_call<T>& call) {
    using V = vec<S, T>;
    for (index first = 0; first < call.pixels; first += Pixels) {
      for (index p = 0; call.ahead != nullptr && p < Pixels; ++p)
        __builtin_prefetch(call.ahead + (first + p) * call.ahead_stride, 0, 2);
      for (index lane = 0; lane < call.channels; lane += V::size) {
        V sums[Pixels];
        BRG_UNROLL
        for (int p = 0; p < Pixels; ++p) sums[p] = T{0};
        for (index i = 0; i < call.terms; ++i) {
          const V weight = V::load(call.weights + i * channel_block + lane);
          const T* x = call.inputs[i] + (call.offset + first) * channel_block + lane;
          BRG_UNROLL
          for (int p = 0; p < Pixels; ++p) sums[p] = fma(V::load(x + p * channel_block), weight, sums[p]);
        }
        store<S>(call, sums, call.out + first * call.out_stride + lane * size_of<T>, call.pixels - first,
                 call.channels - lane);
      }
    }
  }

  template <simd_tag S, int Pixels>
  BRG_INLINE static void store(const channel_call<T>& call, vec<S, T> (&sums)[Pixels], std::byte* out, index pixels,
                               index lanes) {
    using V = vec<S, T>;
    if constexpr (one_of<T, float>) {
      if (call.to_integers) {
        BRG_UNROLL
        for (int p = 0; p < Pixels; ++p) sums[p] = sums[p].template to<s32>().template as<float>();
      }
    }
    if (pixels >= Pixels && lanes >= V::size && !call.accumulate) {
      BRG_UNROLL
      for (int p = 0; p < Pixels; ++p, out += call.out_stride) sums[p].store(out);
      return;
    }
    T held[Pixels * V::size];
    BRG_UNROLL
    for (int p = 0; p < Pixels; ++p) sums[p].store(held + p * V::size);
    for (index p = 0; p < least(pixels, Pixels); ++p, out += call.out_stride) {
      V sum = V::load(held + p * V::size);
      if (call.accumulate) sum = (sum.template as<u32>() + V::load(out, lanes).template as<u32>()).template as<T>();
      sum.store(out, lanes);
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
        float* out = reinterpret_cast<float*>(call.out) + first * channel_block + lane;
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
