// Depthwise convolution and narrow groups, on the channel-wise loop. All types are multiplied in f32 (or f64), which
// is exact for int8 as long as no more than `exact_terms` products are summed at a time.
#pragma once

#include <brg/conv/call.hpp>

namespace brg::detail::inline BRG_ABI {

/// With the zero points taken away, each product is at most 255 * 255, and f32 counts exactly up to 2^24.
inline constexpr index exact_terms = 258;

template <work_type Sum> class channel_job {
  using T = std::conditional_t<one_of<Sum, double>, double, float>;

 public:
  channel_job(const conv_call& call, const sweep& s)
      : call_(call),
        s_(s),
        how_(s, call.shape, sizeof(T)),
        terms_(s.taps() * call.shape.inputs),
        input_{by_image(call.in.values), by_image(call.in.zero), {}, call.load} {
    // A scale that differs within a group cannot wait for the sums.
    const matrix scale = by_image(call.in.scale);
    (scale && scale.column != 0 && scale.column_group % call.shape.inputs != 0 ? input_.scale : late_scale_) = scale;
    integers_ = one_of<Sum, s32> && !input_.scale && !call.filter.filter.scaled_early;
    folds_ = late_scale_ || call.filter.filter.channel_scales != nullptr || call.out.accumulator_bias() != nullptr ||
             (integers_ && call.out.work() != dtype::s32);
    // Without scales or a bias to add to them, integer sums are only wanted as floats.
    if (!late_scale_ && call.filter.filter.channel_scales == nullptr && call.out.accumulator_bias() == nullptr &&
        call.out.work() != dtype::s32 && terms_ <= exact_terms)
      integers_ = folds_ = false;
    in_place_ = results_in_place(call, integers_ ? dtype::s32 : dtype_of<T>);
    arena memory{how_.bytes};
    weights_ = memory.take(terms_ * how_.channels * size_of<T>);
    results_ = memory.take(in_place_ ? 0 : how_.width * how_.channels * size_of<T>);
    scales_ = memory.take(how_.channels * 4);
    bias_ = memory.take(how_.channels * 4);
    bytes_ = memory.used;
  }

  void run() const {
    const auto& [d, h, w] = s_.axes;
    const index all = call_.shape.output_channels(), slabs = ceil_div(all, how_.channels),
                across = ceil_div(w.outputs, how_.width);
    const int threads =
        threads_for(call_.s, static_cast<double>(s_.pixels()) * static_cast<double>(all * (terms_ + 8)) / 16);
    // Whole lines go to the tasks, in enough runs for the threads to balance.
    const index lines = s_.images.size * d.outputs * h.outputs, boxes = slabs * across;
    const index runs = threads == 1 || boxes >= 8 * index{threads} ? 1 : threads / std::gcd(index{threads}, boxes);
    const index run = ceil_div(lines, runs);
    parallel(call_.s, threads, boxes * ceil_div(lines, run), bytes_, [&](index item, std::byte* scratch) {
      const index down = ceil_div(lines, run);
      task(part_of(lines, run, item % down), part_of(w.outputs, how_.width, item / down / slabs),
           part_of(all, how_.channels, item / down % slabs), scratch);
    });
    *call_.report = {family_name(call_.s.simd), nullptr, "channels", threads};
  }

 private:
  void task(range lines, range columns, range channels, std::byte* scratch) const {
    const family f = call_.s.simd;
    const tensor& y = call_.result();
    const index width = s_.axes[2].outputs, blocks = ceil_div(channels.size, channel_block);
    line_cache<T> cache(how_, s_, call_.shape, input_, f, columns, channels, scratch);
    const T* weights = gather_weights(channels, reinterpret_cast<T*>(scratch + weights_));
    index image = -1;
    fold_terms terms{};
    for_each_line(s_, {lines.begin * width, lines.size * width}, [&](line_part part) {
      part.w = columns;
      const site where = site_of(s_, y.rank, part, channels.begin);
      if (std::exchange(image, part.image) != part.image) {
        cache.start_image(image);
        if (folds_) terms = read_terms(where, channels, scratch);
      }
      const T* const* inputs = cache.inputs_for(part.d, part.h);
      std::byte* out = in_place_ ? address_at(y, where) : scratch + results_;
      const index stride = in_place_ ? y.strides[y.rank - 2] * where.row_step : how_.channels;
      for (index b = 0; b < blocks; ++b)
        for (index first = 0; first == 0 || first < terms_; first += integers_ ? exact_terms : most(terms_, 1)) {
          channel_call<T> call{inputs + first,
                               0,
                               weights + (b * terms_ + first) * channel_block,
                               integers_ ? least(exact_terms, terms_ - first) : terms_,
                               columns.size,
                               0,
                               out + b * channel_block * size_of<T>,
                               stride * size_of<T>,
                               integers_,
                               first > 0,
                               nullptr,
                               0};
          cache.aim(call, b, part.d, part.h);
          vectorised<channel_loop<T>>(f, call);
        }
      if (folds_) fold({{out, stride * 4, out, stride * 4, columns.size, channels.size}, terms, false});
      if (!in_place_ || call_.out.has_steps(0))
        call_.out.finish(f, {out, stride, columns.size, channels.size, &where, 0, {}, {}}, 0, in_place_);
    });
  }

  /// The weights of this sweep's taps, by block, term and lane.
  const T* gather_weights(range channels, T* to) const {
    const filter_info& filter = call_.filter.filter;
    const index tap = call_.shape.inputs * channel_block,
                block = s_.axes[0].kernel * s_.axes[1].kernel * s_.axes[2].kernel * tap;
    const T* all = reinterpret_cast<const T*>(filter.channel_weights) + channels.begin / channel_block * block;
    for (index t = 0; t < s_.taps(); ++t)
      for (index b = 0, from = s_.filter_tap(t) * tap; b * channel_block < channels.size; ++b)
        std::copy_n(all + b * block + from, tap, to + b * terms_ * channel_block + t * tap);
    return to;
  }

  fold_terms read_terms(const site& where, range channels, std::byte* scratch) const {
    fold_terms terms{};
    const float* own = call_.filter.filter.channel_scales;
    if (own != nullptr) terms.b_scales = own + channels.begin;
    if (late_scale_) {
      auto* scales = reinterpret_cast<float*>(scratch + scales_);
      matrix by_output = late_scale_;
      by_output.column_group = most(by_output.column_group / call_.shape.inputs, 1) * call_.shape.outputs;
      read(call_.s.simd, by_output, {where.at[0], 1}, channels, scales, 0);
      for (index c = 0; own != nullptr && c < channels.size; ++c) scales[c] *= own[channels.begin + c];
      terms.b_scales = scales;
    }
    if (const tensor* bias = call_.out.accumulator_bias()) {
      const window w = window_at(*bias, where, 1, channels.size);
      read(call_.s.simd, w.of, w.rows, w.columns, reinterpret_cast<s32*>(scratch + bias_), 0);
      terms.bias = reinterpret_cast<const s32*>(scratch + bias_);
    }
    return terms;
  }

  void fold(const folding& job) const {
    if constexpr (one_of<Sum, s32>) {
      if (call_.out.work() == dtype::s32) return vectorised<fold_sums<s32, s32>>(call_.s.simd, job);
      if (integers_) return vectorised<fold_sums<s32, float>>(call_.s.simd, job);
    }
    vectorised<fold_sums<float, float>>(call_.s.simd, job);
  }

  const conv_call& call_;
  const sweep& s_;
  channel_plan how_;
  index terms_;
  channel_input input_;
  matrix late_scale_;
  bool integers_, folds_, in_place_;
  index weights_, results_, scales_, bias_, bytes_;
};

}  // namespace brg::detail::inline BRG_ABI
