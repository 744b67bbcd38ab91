// What becomes of the sums of the channel-wise loops. All types are multiplied in f32 (or f64), without their zero
// points, which is exact for int8 as long as no more than `exact_terms` products are summed at a time.
#pragma once

#include <brg/conv/call.hpp>

namespace brg::detail::inline BRG_ABI {

/// Each product is at most 255 * 255, and f32 counts exactly up to 2^24.
inline constexpr index exact_terms = 258;

/// The most lines that the sliding loop sums at a time.
inline constexpr index sliding_lines = exact_terms / 3;

/// Its widest tile. Lines are shared among threads in whole ones.
inline constexpr index sliding_pixels = 10;

template <work_type Sum> struct channel_sums {
  using T = std::conditional_t<one_of<Sum, double>, double, float>;

  const conv_call& call;
  index terms;
  channel_input input;
  /// The input's scale, if it can wait for the sums: it must be the same within a group.
  matrix late_scale;
  /// The sums are stored as s32. They go through `fold`.
  bool integers, folds;

  channel_sums(const conv_call& of, const sweep& s)
      : call(of), terms(s.taps() * of.shape.inputs), input{by_image(of.in.values), by_image(of.in.zero), {}, of.load} {
    const matrix scale = by_image(call.in.scale);
    (scale && scale.column != 0 && scale.column_group % call.shape.inputs != 0 ? input.scale : late_scale) = scale;
    const bool has_terms =
        late_scale || call.filter.filter.channel_scales != nullptr || call.out.accumulator_bias() != nullptr;
    const bool exact_output = call.out.work() == dtype::s32;
    integers = one_of<Sum, s32> && !input.scale && !call.filter.filter.scaled_early &&
               (has_terms || exact_output || terms > exact_terms);
    folds = has_terms || (integers && !exact_output);
  }

  /// Whether the sums can go straight to an output whose extent `dim` is that of the lanes.
  bool in_place(int dim) const { return results_in_place(call, integers ? dtype::s32 : dtype_of<T>, dim); }

  /// About the cycles for so many outputs.
  double cycles(index outputs) const { return static_cast<double>(outputs) * static_cast<double>(terms + 8) / 16; }
  int threads(const sweep& s) const { return threads_for(call.s, cycles(s.pixels() * call.shape.output_channels())); }

  /// The terms for output `channels` of an image, in the room given.
  fold_terms read_terms(index image, range channels, float* scales, s32* biases) const {
    fold_terms t{};
    const float* own = call.filter.filter.channel_scales;
    if (own != nullptr) t.b_scales = own + channels.begin;
    if (late_scale) {
      matrix by_output = late_scale;
      by_output.column_group = most(by_output.column_group / call.shape.inputs, 1) * call.shape.outputs;
      read(call.s.simd, by_output, {image, 1}, channels, scales, 0);
      for (index c = 0; own != nullptr && c < channels.size; ++c) scales[c] *= own[channels.begin + c];
      t.b_scales = scales;
    }
    if (const tensor* bias = call.out.accumulator_bias()) {
      read(call.s.simd, by_image(*bias), {0, 1}, channels, biases, 0);
      t.bias = biases;
    }
    return t;
  }

  /// Folds a block of sums, runs the epilogue on it, and stores it unless it is there already.
  void finish(const channel_results& out, index rows, index columns, const fold_terms& t, const site& where,
              bool stored) const {
    if (folds) fold({{out.first, out.stride, out.first, out.stride, rows, columns}, t, false});
    if (!stored || call.out.has_steps(0))
      call.out.finish(call.s.simd, {out.first, out.stride / size_of<T>, rows, columns, &where, 0, {}, {}}, 0, stored);
  }

 private:
  void fold(const folding& job) const {
    if constexpr (one_of<Sum, s32>) {
      if (call.out.work() == dtype::s32) return vectorised<fold_sums<s32, s32>>(call.s.simd, job);
      if (integers) return vectorised<fold_sums<s32, float>>(call.s.simd, job);
    }
    vectorised<fold_sums<float, float>>(call.s.simd, job);
  }
};

/// The loop of `loops` that slides along `a`, if there is one.
inline sliding_function sliding_loop_for(const sliding_functions& loops, const axis& a, bool pairs = false) {
  if (a.dilation != 1 || a.stride > 2 || a.origin <= -a.taps || (a.taps != 3 && a.taps != 5 && a.taps != 7)) return {};
  return loops[static_cast<std::size_t>(a.taps / 2 + (pairs ? 2 : -1))][static_cast<std::size_t>(a.stride - 1)];
}

}  // namespace brg::detail::inline BRG_ABI
