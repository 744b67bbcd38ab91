// The channel-wise loop for the usual filters, straight from the caller's input. A line of the filter stays in
// registers, and each input is loaded and converted once for all the taps of that line that meet it.
//
// A narrow group takes a turn for each of its channels. In each, every lane multiplies its own input channel, and
// between turns the sums move one lane down within their group, so that each meets all inputs and ends in its own lane.
// Integers in groups take half as many turns: the sums stay, and each lane picks two inputs of its group as s16.
#pragma once

#include <brg/kernel/channels.hpp>

namespace brg::detail::inline BRG_ABI {

/// One line of outputs, for at least a vector of channels. Strides are in bytes.
struct sliding_call {
  /// The input lines that are not padding, and for each the weights of its first tap. A tap has a `sliding_row` for
  /// each turn, and the next is `tap_step` elements on.
  const std::byte* const* lines;
  const float* const* weights;
  index count, tap_step;
  /// Input and output channels in a group: a power of two.
  index group;
  index pitch, inputs;
  /// The input that the first output starts on. It is negative in the padding, which is narrower than the taps.
  index first;
  index outputs, channels;
  /// For integer inputs: as f32, or for pairs in their own type.
  const float* zeros;
  channel_results out;
};

/// Rows of weights are whole cache lines, and one more where they would fall into only a few sets of a cache.
BRG_INLINE constexpr index sliding_row(index channels) {
  const index row = round_up(channels, channel_block);
  return row % 128 == 0 ? row + channel_block : row;
}

using sliding_function = simd_function<const sliding_call&>;
/// For 3, 5 and 7 taps and then for the same in pairs, with strides 1 and 2.
using sliding_functions = std::array<std::array<sliding_function, 2>, 6>;

/// For each lane, the lane of its group that lies `by` further round.
template <permutes S> BRG_INLINE words<S> lanes_round(index group, index by) {
  static constexpr u32 numbers[]{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const words<S> lane = words<S>::load(numbers), within = static_cast<u32>(group - 1);
  return (lane & ~within) | ((lane + static_cast<u32>(by)) & within);
}

/// Makes a row of pairs from each two turns of weights, with a lane for each output. `rows` counts those of pairs.
struct pair_turns {
  template <simd_tag S>
  BRG_INLINE static void run(const float* from, float* to, index rows, index channels, index group) {
    if constexpr (permutes<S>) {
      const index stride = sliding_row(channels);
      for (index r = 0; r < rows; ++r) {
        const words<S> low = lanes_round<S>(group, -1 - 2 * r), high = lanes_round<S>(group, -2 - 2 * r);
        for (index c = 0; c < channels; c += words<S>::size) {
          const auto turn = [&](index t, const words<S>& order) BRG_LAMBDA {
            return S::permute(from + (2 * r + t) * stride + c, order).template to<s32>().template as<u32>();
          };
          ((turn(0, low) & 0xffffU) | turn(1, high) << 16).store(to + r * stride + c);
        }
      }
    }
  }
};

/// If `Planar`, all lanes have the same weight, and the channels may be fewer than a vector if a whole one can be read.
template <element X, int Taps, int Stride, bool Planar, bool Pairs = false> struct sliding_loop {
  /// Ten sums hide their latency, if the taps and an input leave that many registers.
  template <simd_tag S>
  static constexpr int pixels_of = takes_small_tiles<S> ? 4
                                   : Pairs              ? std::min(S::vector_registers - Taps - 4, 8)
                                           : std::clamp(S::vector_registers - Taps - (integer<X> ? 3 : 1), 7, 10);
  template <simd_tag S> static constexpr int reach = (pixels_of<S> - 1) * Stride + Taps;

  template <simd_tag S> BRG_INLINE static void run(const sliding_call& given) {
    const sliding_call call = given;
    if constexpr (!Pairs || permutes<S>)
      for (index done = 0, width = 0; done < call.outputs; done += width) {
        // Two tiles of half the width keep more sums in flight than a full one and a sliver.
        const index left = call.outputs - done;
        width = 2 * left < 3 * pixels_of<S> ? even_part(left, pixels_of<S>, 1) : pixels_of<S>;
        if (width == pixels_of<S> && call.first + done * Stride + reach<S> - Taps / 2 <= call.inputs)
          tiles<S, false>(call, done, width);
        else tiles<S, true>(call, done, width);
      }
  }

  /// A tile leaves out the inputs that are padding. Only a `Short` one looks for the end of its line at each of them.
  template <simd_tag S, bool Short> BRG_INLINE static void tiles(const sliding_call& call, index done, index outputs) {
    constexpr index lanes = floats<S>::size, pixels = pixels_of<S>;
    const index first = call.first + done * Stride;
    const index end = least(call.inputs - first, (outputs - 1) * Stride + Taps);
    // The last vector starts early instead of being short.
    for (index next = 0; next < call.channels; next += lanes) {
      const index c = least(next, Planar ? most(call.channels - lanes, 0) : call.channels - lanes);

      floats<S> sums[pixels], zero = 0.0F;
      words<S> picks = 0U;
      if constexpr (Pairs) start_turn<S>(call, c, 0, picks, zero);
      else if constexpr (integer<X>) zero = floats<S>::load(call.zeros + c);
      BRG_UNROLL
      for (floats<S>& sum : sums) sum = 0.0F;
      for (index i = 0, turn = 0, at = c; call.count > 0; ++i) {
        if (i == call.count) {
          turn += Pairs ? 2 : 1;
          if (Planar || turn == call.group) break;
          if constexpr (Pairs) start_turn<S>(call, c, turn, picks, zero);
          else rotate<S>(sums, call.group);
          i = 0, at += sliding_row(call.channels);
        }
        floats<S> taps[Taps];
        BRG_UNROLL
        for (int t = 0; t < Taps; ++t)
          taps[t] = Planar ? floats<S>(call.weights[i][t * call.tap_step])
                           : floats<S>::load(call.weights[i] + t * call.tap_step + at);
        auto p = reinterpret_cast<std::uintptr_t>(call.lines[i]) +
                 static_cast<std::uintptr_t>(first * call.pitch + c * size_of<X>);
        const auto pitch = static_cast<std::uintptr_t>(call.pitch);
        BRG_UNROLL
        for (int j = 0; j < reach<S>; ++j) {
          // An address can add one pitch by itself.
          if (j > 0 && j % 2 == 0) p = as_base(p + 2 * pitch);
          if (j < Taps - 1 && j < -first) continue;
          if ((Short || j >= reach<S> - Taps / 2) && j >= end) break;
          const floats<S> x = load_input<S>(reinterpret_cast<const std::byte*>(p + j % 2 * pitch), picks, zero);
          BRG_UNROLL
          for (int t = 0; t < Taps; ++t)
            if (j >= t && (j - t) % Stride == 0 && (j - t) / Stride < pixels)
              multiply_add<S>(sums[(j - t) / Stride], x, taps[t]);
        }
      }
      store_pixels<1>(call.out, sums, call.out.first + done * call.out.stride + c * 4, outputs,
                      Planar ? call.channels : lanes);
    }
  }

  /// Pairs travel as the bits of floats.
  template <simd_tag S>
  BRG_INLINE static floats<S> load_input(const std::byte* p, const words<S>& picks, const floats<S>& zero) {
    if constexpr (Pairs) {
      const words<S> bytes = S::load_repeated(p) ^ (std::is_signed_v<X> ? 0x80808080U : 0U);
      return (S::shuffle_bytes(bytes, picks).template as<u16>() - zero.template as<u16>()).template as<float>();
    } else if constexpr (integer<X>) {
      return load_floats<S, X>(p) - zero;
    } else {
      return load_floats<S, X>(p);
    }
  }

  template <simd_tag S> BRG_INLINE static void multiply_add(floats<S>& sum, const floats<S>& x, const floats<S>& tap) {
    if constexpr (Pairs) {
      words<S> whole = sum.template as<u32>();
      S::multiply_add(whole, x.template as<u32>(), tap.template as<u32>());
      sum = whole.template as<float>();
    } else {
      S::multiply_add(sum, x, tap);
    }
  }

  template <simd_tag S>
  BRG_INLINE static void start_turn(const sliding_call& call, index channel, index turn, words<S>& picks,
                                    floats<S>& zero) {
    picks = lanes_round<S>(call.group, -1 - turn) | lanes_round<S>(call.group, -2 - turn) << 16 | 0x80008000U;
    zero = load_input<S>(bytes_of(call.zeros) + channel, picks, 0.0F);
  }

  template <simd_tag S> BRG_INLINE static void rotate(floats<S> (&sums)[pixels_of<S>], index group) {
    if constexpr (permutes<S>) {
      const words<S> next = lanes_round<S>(group, 1);
      if constexpr (shuffles_bytes<S>)
        if (group <= 4) {
          // A shuffle within 16 bytes takes a quarter of the time.
          const words<S> bytes = (next & 3U) * 0x04040404U + 0x03020100U;
          BRG_UNROLL
          for (floats<S>& sum : sums) sum = S::shuffle_bytes(sum.template as<u32>(), bytes).template as<float>();
          return;
        }
      BRG_UNROLL
      for (floats<S>& sum : sums) {
        float held[floats<S>::size];
        sum.store(held);
        sum = S::permute(held, next);
      }
    }
  }
};

/// The widest group that the loop takes.
inline index widest_sliding_group(family f) {
  return [f]<simd_tag... S>(type_list<S...>) {
    return std::array{(permutes<compiled_as<S>> ? floats<compiled_as<S>>::size : 1)...}[static_cast<std::size_t>(f)];
  }(families{});
}

template <element X, int Taps, bool Planar, bool Pairs>
inline constexpr std::array strides_of{vectorised<sliding_loop<X, Taps, 1, Planar, Pairs>>,
                                       vectorised<sliding_loop<X, Taps, 2, Planar, Pairs>>};

template <element X, bool Planar = false> consteval sliding_functions sliding_loops() {
  // RISC-V takes a dozen instructions to widen f16 or fp8, so it does that once, for the other loop.
  if constexpr (one_of<X, double> || (panels_scale && (one_of<X, f16> || fp8<X>))) {
    return {};
  } else {
    sliding_functions loops{strides_of<X, 3, Planar, false>, strides_of<X, 5, Planar, false>,
                            strides_of<X, 7, Planar, false>};
    if constexpr (int8<X>)
      loops[3] = strides_of<X, 3, false, true>, loops[4] = strides_of<X, 5, false, true>,
      loops[5] = strides_of<X, 7, false, true>;
    return loops;
  }
}

}  // namespace brg::detail::inline BRG_ABI
