// A convolution on the GEMM driver: one product for each group, whose batch is the taps.
#pragma once

#include <brg/conv/call.hpp>
#include <brg/conv/pixels.hpp>
#include <vector>

namespace brg::detail::inline BRG_ABI {

/// A list that is on the stack while it is short.
class short_list {
 public:
  explicit short_list(index size) : spilled_(size > std::ssize(held_) ? static_cast<std::size_t>(size) : 0) {}
  index* data() { return spilled_.empty() ? held_.data() : spilled_.data(); }

 private:
  std::array<index, 128> held_;
  std::vector<index> spilled_;
};

/// The most values along K of a filter whose taps are folded into it.
inline constexpr index max_folded = 1024;

class dense_job {
 public:
  /// `channels` are the output channels wanted of each group.
  dense_job(const conv_call& call, const sweep& s, range channels)
      : call_(call),
        s_(s),
        channels_(channels),
        folded_(call.filter.filter.form == filter_form::folded),
        taps_(s.taps()),
        in_(call.in) {
    const int last = in_.values.rank - 1;
    for (const auto& [part, name] :
         {std::pair{&in_.values, x_names.values}, {&in_.scale, x_names.scale}, {&in_.zero, x_names.zero}})
      if (*part) split_channels(name, *part, last, call.shape.groups, call.shape.inputs);
    // A product has one set of the input's scales and zero points.
    const auto varies = [](const tensor& t) { return t && t.strides[1] != 0; };
    images_ = varies(in_.scale) || varies(in_.zero) ? s.images.size : 1;
    for (index t = 0; t < s.taps(); ++t) {
      taps_.data()[t] = s.filter_tap(t);
      in_order_ = in_order_ && taps_.data()[t] == t;
    }
  }

  void run() {
    const auto products = [&](index number, const std::invocable<const product&> auto& use) {
      return with_product(number, use);
    };
    const schedule work = run_products(images_ * call_.shape.groups, products, call_.s, call_.run_one);
    *call_.report = {work.how.kernel->isa, work.how.kernel, folded_ ? "folded" : "taps", work.shares};
  }

  /// On this thread, for a convolution of one group without scales.
  void run_here(std::byte* scratch, index bytes) {
    with_product(0, [&](product p) {
      p.confined = true;
      const plan how = planner(p, choose(p, call_.s.cap), call_.s.simd, bytes).split(1);
      for (index i = 0; i < tasks_in(how, p); ++i) call_.run_one(how, p, i, scratch);
    });
  }

 private:
  template <std::invocable<const product&> Use>
  std::invoke_result_t<Use, const product&> with_product(index number, const Use& use) {
    const index group = number % call_.shape.groups, channels = call_.shape.inputs;
    sweep s = s_;
    if (images_ > 1) s.images = {s.images.begin + number / call_.shape.groups, 1};
    product p;
    p.m = s.pixels(), p.n = channels_.size, p.k = folded_ ? channels * s.taps() : channels,
    p.count = folded_ ? 1 : s.taps();
    set_filter(p, group);
    set_output(p, s, group);
    const site where{{group}, 1, in_.values.rank - 1};
    const matrix x = in_.values.plane(where), zero = stack_of(in_.zero, where, -1);
    float held[2][max_folded];
    p.a.scale = {parameter(stack_of(in_.scale, where, -1), s.images.begin, held[0], p.k)};
    p.a.zero = {parameter(zero, s.images.begin, held[1], p.k)};
    p.a.values = {x};
    // Under long strides, looking at all of the input would take longer than the convolution.
    if (std::ranges::all_of(s.axes, [](const axis& a) { return a.inputs <= 2 * a.outputs * a.taps; }))
      p.whole_a = &call_.in;
    const pixel_reader reader(s, x, zero, channels, call_.s.simd);
    const pixel_rows rows(reader, folded_, !zero && call_.filter.filter.finite);
    if (!as_matrix(s, p.a.values)) p.source = &rows, p.a.values.row = s.axes[2].pitch;
    check_product(p, {});
    return use(p);
  }

  /// One tap that never meets the padding, on evenly spaced pixels, makes a plain matrix of `x`.
  static bool as_matrix(const sweep& s, matrix& x) {
    const auto& [d, h, w] = s.axes;
    for (const axis& a : s.axes)
      if (a.taps != 1 || !a.inside(a.origin) || !a.inside(a.input(a.outputs - 1, 0))) return false;
    const auto stride = merged_stride({{s.images.size, x.row},
                                       {d.outputs, d.stride * d.pitch},
                                       {h.outputs, h.stride * h.pitch},
                                       {w.outputs, w.stride * w.pitch}});
    if (!stride) return false;
    x.offset += s.images.begin * x.row + d.origin * d.pitch + h.origin * h.pitch + w.origin * w.pitch;
    x.row = *stride;
    return true;
  }

  /// One image's scales or zero points, the same for all rows. Those by channel are repeated for each folded tap.
  matrix parameter(matrix all, index image, float* held, index k) const {
    if (!all) return all;
    all.offset += image / std::exchange(all.row_group, 1) * std::exchange(all.row, 0);
    if (!folded_ || all.column == 0) return all;
    const index channels = call_.shape.inputs;
    if (!is_integer(all.type->type)) {
      read(call_.s.simd, all, {0, k / channels}, {0, channels}, held, channels);
      return {bytes_of(held), codec_of<const float>(), 0, 0, 1};
    }
    read(call_.s.simd, all, {0, k / channels}, {0, channels}, reinterpret_cast<s32*>(held), channels);
    return {bytes_of(held), codec_of<const s32>(), 0, 0, 1};
  }

  void set_filter(product& p, index group) {
    const weights& w = call_.filter;
    const int rank = w.values.rank;
    p.how = w.how;
    p.b.panel = w.panel;
    set_factor(p.b, w, {{folded_ ? 0 : group}, rank - 2, rank - 1}, -1);
    p.b.values.data += channels_.begin / panel_width() * w.panel;
    for (const auto& [part, of] : {std::pair{&p.b.values, &w.values}, {&p.b.sums, &w.sums}}) {
      // The taps are dense, so the last extent of them that is not 1 has the step between all.
      for (int d = 1; d < rank - 2; ++d)
        if (of->strides[d] != 0) part->step = of->strides[d];
      if (!in_order_) part->list = bytes_of(taps_.data());
    }
  }

  void set_output(product& p, const sweep& s, index group) const {
    const tensor& y = call_.result();
    const auto& [d, h, w] = s.axes;
    p.out = &call_.out;
    p.origin = site_of(s, y.rank, {s.images.begin, 0, 0, {}, 0},
                       call_.first_output + group * call_.shape.outputs + channels_.begin);
    p.rows.dims = y.rank - 1;
    p.rows.counts[0] = s.images.size, p.rows.steps[0] = 1;
    for (int i = 1; i < y.rank - 1; ++i)
      p.rows.counts[i] = s.axes[i + 4 - y.rank].outputs, p.rows.steps[i] = s.axes[i + 4 - y.rank].out_step;
    const auto even = [&](const tensor& t) {
      return merged_stride({{s.images.size, t.strides[0]},
                            {d.outputs, d.out_step * pitch_of(t, 0)},
                            {h.outputs, h.out_step * pitch_of(t, 1)},
                            {w.outputs, w.out_step * pitch_of(t, 2)}});
    };
    if (const std::optional<index> stride = even(y))
      p.c = {address_at(y, p.origin), y.type, 0, *stride, y.strides[y.rank - 1]};
    // If every tensor of the epilogue runs on from line to line, the coordinate along the last axis can too.
    bool runs_on = true;
    call_.out.for_each_tensor([&](const tensor& t) {
      runs_on = runs_on && even(t) == w.out_step * pitch_of(t, 2) &&
                std::all_of(t.groups.begin(), t.groups.begin() + t.rank - 1, [](index g) { return g == 1; });
    });
    if (runs_on && !call_.out.uses_coordinates()) p.rows.dims = 1;
  }

  const conv_call& call_;
  const sweep& s_;
  range channels_;
  bool folded_, in_order_ = true;
  short_list taps_;
  operand in_;
  index images_ = 1;
};

}  // namespace brg::detail::inline BRG_ABI
