// Narrow groups in images that are stored a channel at a time (NCHW). The sliding loop runs with its lanes along a line
// and slides down the plane, on a copy of the lines that has their padding.
#pragma once

#include <brg/conv/channel_sums.hpp>

namespace brg::detail::inline BRG_ABI {

/// Copies the even columns of each row to the start of another, and the odd ones to its middle. It reads whole pairs of
/// vectors, gathered so that no value has to leave its 16 bytes.
struct split_columns {
  template <simd_tag S> BRG_INLINE static void run(const row_pair& block) {
    const row_pair p = block;
    constexpr int lanes = words<S>::size;
    [&]<int... I>(std::integer_sequence<int, I...>) BRG_LAMBDA {
      for (index r = 0; r < p.rows; ++r)
        for (index c = 0; 2 * c < p.columns; c += lanes) {
          const std::byte* from = p.from + r * p.from_stride + c * 8;
          std::byte* to = p.to + r * p.to_stride + c * 4;
          const words<S> a = S::load_quads(from, 32), b = S::load_quads(from + 16, 32);
          words<S>::of(__builtin_shufflevector(a.v, b.v, (I / 4 * 4 + I % 2 * 2 + I / 2 % 2 * lanes)...)).store(to);
          words<S>::of(__builtin_shufflevector(a.v, b.v, (I / 4 * 4 + I % 2 * 2 + I / 2 % 2 * lanes + 1)...))
              .store(to + p.to_stride / 2);
        }
    }(std::make_integer_sequence<int, lanes>{});
  }
};

template <one_of<float, s32> Sum> class planar_job {
 public:
  static bool suits(const channel_sums<Sum>& sums, const sweep& s) {
    const auto& [d, h, w] = s.axes;
    return w.pitch == 1 && sums.input.x.column != 1 && !sums.input.scale && sums.terms <= exact_terms && d.taps == 1 &&
           sliding_loop_for(loops, h) && w.stride <= 2 && w.origin >= -margin && w.out_step == 1 &&
           most(w.inputs, w.input(w.outputs, w.taps)) <= widest && w.outputs >= 4;
  }

  planar_job(const channel_sums<Sum>& sums, const sweep& s)
      : sums_(sums),
        call_(sums.call),
        s_(s),
        slide_(sliding_loop_for(loops, s.axes[1])),
        rank_(call_.result().rank),
        in_place_(sums.in_place(rank_ - 2)) {
    const auto& [d, h, w] = s.axes;
    width_ = round_up(margin + most(w.inputs, w.input(most(w.outputs, 16), w.taps)) + 16 * w.stride, 16 * w.stride);
    // A group's planes stay in the L1 cache.
    lines_ = even_part(h.outputs, most(cpu().l1 / 2 / (call_.shape.inputs * h.stride * w.stride * width_ * 4), 16), 1);
    plane_ = ((lines_ - 1) * h.stride + h.taps) * width_;
    arena memory;
    memory.take((call_.shape.inputs + 1) * plane_ * 4);
    results_ = memory.take(in_place_ ? 0 : lines_ * width_ * 4);
    columns_ = memory.take(4 * width_ * 4);
    bytes_ = memory.used;
  }

  void run() const {
    const auto& [d, h, w] = s_.axes;
    // Boxes are lines by groups. The lines around a box are copied too.
    division shares{s_.images.size * d.outputs, h.outputs, call_.shape.groups, sliding_pixels, 1, sums_.threads(s_)};
    divide(shares, {0, static_cast<double>(h.taps), task_cycles / sums_.cycles(w.outputs * call_.shape.outputs)},
           shares.rows);
    parallel(call_.s, static_cast<int>(shares.threads), shares.tasks(), bytes_, [&](index item, std::byte* scratch) {
      // The padding is the same in every plane.
      std::memset(scratch, 0, static_cast<std::size_t>((call_.shape.inputs + 1) * plane_ * 4));
      const box own = shares[item];
      const index depth = s_.axes[0].outputs, lines = even_part(own.rows.size, lines_, 1);
      for (index at = own.rows.begin; at < own.rows.end(); at += lines)
        convolve(s_.images.begin + own.number / depth, own.number % depth, own.columns,
                 {at, least(lines, own.rows.end() - at)}, scratch);
    });
    *call_.report = {family_name(call_.s.simd), nullptr, "planar", shares};
  }

 private:
  static constexpr sliding_functions loops = sliding_loops<float, true>();
  /// Zeros before each line, which keep its values aligned.
  static constexpr index margin = 16;
  /// The longest line, which bounds the scratch.
  static constexpr index widest = 2048;

  void convolve(index image, index at_d, range groups, range lines, std::byte* scratch) const {
    const auto& [d, h, w] = s_.axes;
    const index inputs = call_.shape.inputs, outputs = call_.shape.outputs, top = h.input(lines.begin, 0),
                depth = d.input(at_d, 0);
    const range inside = d.inside(depth) ? h.inside(top, 1, (lines.size - 1) * h.stride + h.taps) : range{};
    auto* planes = reinterpret_cast<float*>(scratch);
    const index tap = inputs * sliding_row(call_.shape.output_channels());
    // Each column of the filter and each input channel is a line of the loop.
    const std::byte* starts[sliding_lines];
    const float* weights[sliding_lines];
    index offsets[sliding_lines];
    sliding_call slide{starts,     weights,    0,           h.tap_step * w.kernel * tap,
                       1,          width_ * 4, inside.size, -inside.begin,
                       lines.size, w.outputs,  nullptr,     {}};
    for (index t = 0; inside.size > 0 && t < w.taps; ++t)
      for (index c = 0, at = margin + w.input(0, t); c < inputs; ++c, ++slide.count) {
        starts[slide.count] = bytes_of(planes + c * plane_ + (w.stride == 1 ? at : at / 2 + at % 2 * width_ / 2));
        offsets[slide.count] = ((d.tap(0) * h.kernel + h.tap(0)) * w.kernel + w.tap(t)) * tap;
      }
    site where = site_of(s_, rank_, {image, at_d, lines.begin, {}, 0}, 0);
    std::byte* first = address_at(call_.result(), where);
    where.row_dim = rank_ - 3, where.column_dim = rank_ - 2, where.row_step = h.out_step;
    slide.out = {scratch + results_, (in_place_ ? pitch_of(call_.result(), 1) * h.out_step : width_) * 4,
                 sums_.integers, false};
    for (index g = groups.begin; g < groups.end(); ++g) {
      for (index c = 0; inside.size > 0 && c < inputs; ++c)
        load(image, g * inputs + c, depth * d.pitch + (top + inside.begin) * h.pitch, inside.size, planes + c * plane_,
             scratch);
      for (index channel = g * outputs; channel < (g + 1) * outputs; ++channel) {
        for (index c = 0; c < inputs; ++c) {
          const float* own = reinterpret_cast<const float*>(call_.filter.filter.channel_weights) +
                             channel_weight_at(call_.shape, channel, c);
          for (index i = c; i < slide.count; i += inputs) weights[i] = own + offsets[i];
        }
        if (in_place_) slide.out.first = first + channel * call_.result().strides[rank_ - 1] * 4;
        slide_(call_.s.simd, slide);
        where.at[rank_ - 1] = channel;
        finish(slide, where, scratch);
      }
    }
  }

  void load(index image, index channel, index offset, index lines, float* to, std::byte* scratch) const {
    const auto& [d, h, w] = s_.axes;
    const channel_input& in = sums_.input;
    float* padded = w.stride == 1 ? to : reinterpret_cast<float*>(scratch) + call_.shape.inputs * plane_;
    pixel_loading job{{in.x.address(image, channel) + in.x.bytes(offset), in.x.bytes(h.pitch),
                       bytes_of(padded + margin), width_ * 4, lines, w.inputs},
                      channel_block * 4,
                      nullptr,
                      nullptr};
    if (in.zero) {
      // The lanes past the end of a line must come out as zeros.
      float *zeros = reinterpret_cast<float*>(scratch + columns_), *scales = zeros + width_;
      read(call_.s.simd, in.zero, {image, 1}, {channel, 1}, zeros, 0);
      std::fill(std::fill_n(zeros, w.inputs, float{zeros[0]}), zeros + width_, 0.0F);
      std::fill_n(scales, width_, 1.0F);
      job.zeros = zeros, job.scales = scales;
    }
    in.load(call_.s.simd, job);
    if (w.stride == 2)
      vectorised<split_columns>(call_.s.simd, {bytes_of(padded + margin), width_ * 4, bytes_of(to + margin / 2),
                                               width_ * 4, lines, w.inputs});
  }

  void finish(const sliding_call& slide, const site& where, std::byte* scratch) const {
    const axis& w = s_.axes[2];
    fold_terms terms{};
    if (sums_.folds) {
      auto* scales = reinterpret_cast<float*>(scratch + columns_) + 2 * width_;
      auto* biases = reinterpret_cast<s32*>(scales + width_);
      terms = sums_.read_terms(where.at[0], {where.at[rank_ - 1], 1}, scales, biases);
      if (terms.b_scales != nullptr)
        terms.b_scales = std::fill_n(scales, w.outputs, float{*terms.b_scales}) - w.outputs;
      if (terms.bias != nullptr) std::fill_n(biases, w.outputs, s32{biases[0]});
    }
    sums_.finish(slide.out, slide.outputs, w.outputs, terms, where, in_place_);
  }

  const channel_sums<Sum>& sums_;
  const conv_call& call_;
  const sweep& s_;
  sliding_function slide_;
  int rank_;
  bool in_place_;
  /// Values in a line of the copy, output lines at a time, and values in a plane of the copy.
  index width_, lines_, plane_;
  index results_, columns_, bytes_;
};

}  // namespace brg::detail::inline BRG_ABI
