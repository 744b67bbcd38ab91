// Depthwise convolution and narrow groups, with the lanes along the channels.
#pragma once

#include <brg/conv/planar.hpp>

namespace brg::detail::inline BRG_ABI {

template <work_type Sum> class channel_job {
  using T = typename channel_sums<Sum>::T;

 public:
  channel_job(const channel_sums<Sum>& sums, const sweep& s)
      : sums_(sums),
        call_(sums.call),
        s_(s),
        how_(s, call_.shape, sizeof(T)),
        terms_(sums.terms),
        input_(sums.input),
        pairs_(sums.integers && call_.shape.inputs > 1 && pair_bytes() <= scratch_bytes / 4),
        slide_(reads_in_place() ? sliding_loop_for(call_.sliding, s.axes[2], pairs_) : sliding_function{}),
        in_place_(sums.in_place(call_.result().rank - 1)) {
    if (slide_) {
      how_.channels = call_.shape.output_channels();
      // Sums that wait for the epilogue stay in the L1 cache.
      const bool finishes = !in_place_ || sums.folds || call_.out.has_steps(0);
      how_.width =
          even_part(s.axes[2].outputs, finishes ? most(cpu().l1 / 2 / (how_.channels * 4), 16) : s.axes[2].outputs, 1);
      how_.bytes = round_up(how_.channels * 4, cache_line);
      if (pairs_) {
        vectorised<pair_turns>(call_.s.simd, call_.filter.filter.sliding_weights,
                               reinterpret_cast<float*>(paired_.emplace(pair_bytes()).data()), pair_rows(),
                               how_.channels, call_.shape.inputs);
      }
    }
    arena memory{how_.bytes};
    weights_ = memory.take(slide_ ? 0 : terms_ * how_.channels * size_of<T>);
    results_ = memory.take(in_place_ ? 0 : how_.width * how_.channels * size_of<T>);
    scales_ = memory.take(how_.channels * 4);
    bias_ = memory.take(how_.channels * 4);
    bytes_ = memory.used;
  }

  void run() const {
    const auto& [d, h, w] = s_.axes;
    const index all = call_.shape.output_channels();
    // Boxes are lines by pixels, in each slab of channels. Each reads some inputs of its neighbours too.
    division shares{ceil_div(all, how_.channels),
                    s_.images.size * d.outputs * h.outputs,
                    w.outputs,
                    1,
                    slide_ ? sliding_pixels : how_.width,
                    sums_.threads(s_)};
    divide(shares, {4, slide_ ? 0.5 : 2, task_cycles / sums_.cycles(how_.channels)}, shares.rows);
    parallel(call_.s, static_cast<int>(shares.threads), shares.tasks(), bytes_, [&](index item, std::byte* scratch) {
      const box own = shares[item];
      const index width = slide_ ? even_part(own.columns.size, how_.width, 1) : how_.width;
      for (index at = own.columns.begin; at < own.columns.end(); at += width)
        task(own.rows, {at, least(width, own.columns.end() - at)}, part_of(all, how_.channels, own.number), scratch);
    });
    *call_.report = {family_name(call_.s.simd), nullptr, slide_ ? "sliding" : "channels", shares};
  }

 private:
  /// Whether the sliding loop can take the input as it lies. Its scratch holds a line of all channels.
  bool reads_in_place() const {
    const index all = call_.shape.output_channels();
    return call_.filter.filter.sliding_weights != nullptr && call_.shape.inputs <= widest_sliding_group(call_.s.simd) &&
           input_.x.column == 1 && (one_of<Sum, s32> || !input_.zero) && !input_.scale && all >= channel_block &&
           all <= 16384 && s_.axes[0].taps * s_.axes[1].taps <= sliding_lines &&
           (terms_ <= exact_terms || !sums_.integers || pairs_);
  }

  index pair_rows() const { return s_.axes[0].kernel * s_.axes[1].kernel * s_.axes[2].kernel * call_.shape.inputs / 2; }

  index pair_bytes() const { return pair_rows() * sliding_row(call_.shape.output_channels()) * 4; }

  void read_zeros(index image, range channels, float* zeros) const {
    if (!input_.zero) return void(std::fill_n(zeros, channels.size, 0.0F));
    read(call_.s.simd, input_.zero, {image, 1}, channels, zeros, 0);
    for (index c = 0; pairs_ && c < channels.size; ++c)
      bytes_of(zeros)[c] = static_cast<std::byte>(static_cast<int>(zeros[c]));
  }

  void task(range lines, range columns, range channels, std::byte* scratch) const {
    const tensor& y = call_.result();
    const index width = s_.axes[2].outputs;
    std::optional<line_cache<T>> cache;
    if (!slide_) cache.emplace(how_, s_, call_.shape, input_, call_.s.simd, columns, channels, scratch);
    const T* gathered = slide_ ? nullptr : gather_weights(channels, reinterpret_cast<T*>(scratch + weights_));
    auto* zeros = reinterpret_cast<float*>(scratch);
    index image = -1;
    fold_terms terms{};
    for_each_line(s_, {lines.begin * width, lines.size * width}, [&](line_part part) {
      part.w = columns;
      const site where = site_of(s_, y.rank, part, channels.begin);
      if (std::exchange(image, part.image) != part.image) {
        if (cache) cache->start_image(image);
        else read_zeros(image, channels, zeros);
        if (sums_.folds)
          terms = sums_.read_terms(image, channels, reinterpret_cast<float*>(scratch + scales_),
                                   reinterpret_cast<s32*>(scratch + bias_));
      }
      const index stride = in_place_ ? y.strides[y.rank - 2] * where.row_step : how_.channels;
      const channel_results out{in_place_ ? address_at(y, where) : scratch + results_, stride * size_of<T>,
                                sums_.integers, false};
      if (cache) multiply_cached(*cache, part, channels, gathered, out);
      else if constexpr (one_of<T, float>) multiply_in_place(part, zeros, out);
      sums_.finish(out, columns.size, channels.size, terms, where, in_place_);
    });
  }

  void multiply_cached(line_cache<T>& cache, const line_part& part, range channels, const T* weights,
                       const channel_results& out) const {
    const T* const* inputs = cache.inputs_for(part.d, part.h);
    const index most_terms = out.integers ? exact_terms : most(terms_, 1);
    for (index b = 0; b * channel_block < channels.size; ++b)
      for (index first = 0; first == 0 || first < terms_; first += most_terms) {
        channel_call<T> call{inputs + first,
                             0,
                             weights + (b * terms_ + first) * channel_block,
                             least(most_terms, terms_ - first),
                             part.w.size,
                             0,
                             {out.first + b * channel_block * size_of<T>, out.stride, out.integers, first > 0},
                             nullptr,
                             0};
        cache.aim(call, b, part.d, part.h);
        vectorised<channel_loop<T>>(call_.s.simd, call);
      }
  }

  void multiply_in_place(const line_part& part, const float* zeros, channel_results out) const {
    const float* weights =
        paired_ ? reinterpret_cast<const float*>(paired_->data()) : call_.filter.filter.sliding_weights;
    out.integers = out.integers && !pairs_;
    const auto& [d, h, w] = s_.axes;
    const matrix& x = input_.x;
    const auto line_at = [&, depth = &d, height = &h](index at_d, index at_h) -> const std::byte* {
      return depth->inside(at_d) && height->inside(at_h)
                 ? x.address(part.image, 0) + x.bytes(at_d * depth->pitch + at_h * height->pitch)
                 : nullptr;
    };
    const std::byte* lines[sliding_lines];
    const float* taps[sliding_lines];
    const index tap = call_.shape.inputs / (pairs_ ? 2 : 1) * sliding_row(how_.channels);
    sliding_call call{lines,
                      taps,
                      0,
                      w.tap_step * tap,
                      call_.shape.inputs,
                      x.bytes(w.pitch),
                      w.inputs,
                      w.input(part.w.begin, 0),
                      part.w.size,
                      how_.channels,
                      zeros,
                      out};
    for (index t = 0; t < d.taps; ++t)
      for (index u = 0; u < h.taps; ++u) {
        lines[call.count] = line_at(d.input(part.d, t), h.input(part.h, u));
        taps[call.count] = weights + ((d.tap(t) * h.kernel + h.tap(u)) * w.kernel + w.tap(0)) * tap;
        if (lines[call.count] != nullptr) ++call.count;
      }
    slide_(call_.s.simd, call);
  }

  /// The weights of this sweep's taps, by block, term and lane.
  const T* gather_weights(range channels, T* to) const {
    const channel_shape shape = call_.shape;
    for (index t = 0; t < s_.taps(); ++t) {
      const T* tap = reinterpret_cast<const T*>(call_.filter.filter.channel_weights) +
                     s_.filter_tap(t) * shape.inputs * sliding_row(shape.output_channels());
      for (index input = 0; input < shape.inputs; ++input)
        for (index c = 0; c < channels.size; c += channel_block) {
          T* lanes = to + c * terms_ + (t * shape.inputs + input) * channel_block;
          if (shape.inputs == 1 || !shape.rotates())
            std::memcpy(lanes, tap + channel_weight_at(shape, channels.begin + c, input), channel_block * sizeof(T));
          else
            for (index i = 0; i < channel_block; ++i)
              lanes[i] = tap[channel_weight_at(shape, channels.begin + c + i, input)];
        }
    }
    return to;
  }

  const channel_sums<Sum>& sums_;
  const conv_call& call_;
  const sweep& s_;
  channel_plan how_;
  index terms_;
  const channel_input& input_;
  /// The sliding loop, if there is one, multiplies pairs of s16.
  bool pairs_;
  sliding_function slide_;
  bool in_place_;
  std::optional<temporary> paired_;
  index weights_, results_, scales_, bias_, bytes_;
};

template <work_type Sum> void run_channels(const conv_call& call, const sweep& s) {
  const channel_sums<Sum> sums(call, s);
  if constexpr (!one_of<Sum, double>)
    if (planar_job<Sum>::suits(sums, s)) return planar_job<Sum>(sums, s).run();
  channel_job<Sum>(sums, s).run();
}

}  // namespace brg::detail::inline BRG_ABI
