// Checks a convolution or its adjoint, and hands each sweep to the method that its filter's form calls for.
#pragma once

#include <brg/conv/depthwise.hpp>
#include <brg/conv/filter.hpp>

namespace brg::detail::inline BRG_ABI {

/// Refuses images that are not those of a convolution from `x` to `y` with a filter of extents `f`. For the adjoint,
/// `x` may also be as much larger as a dilation allows, as in PyTorch.
inline void check_conv_shapes(const geometry& g, const tensor& x, std::span<const index> f, const tensor& y,
                              bool adjoint) {
  geometry::check_kernel(spatial(f));
  const int last = x.rank - 1;
  if (std::ssize(f) != x.rank) fail({"the filter has extents ", f, ", but x has ", x.shape()});
  if (x.extents[last] % g.groups != 0 || f[0] % g.groups != 0)
    fail({g.groups, " groups do not divide the ", x.extents[last], " channels of x and the ", f[0],
          " output channels of the filter"});
  if (x.extents[last] / g.groups != f.back())
    fail({"the filter ", f, " takes ", f.back(), " channels in each of ", g.groups, " groups, but x ", x.shape(),
          " has ", x.extents[last] / g.groups});
  coordinates wanted{x.extents[0]};
  wanted[last] = f[0];
  for (std::size_t d = 0; d < g.stride.size(); ++d) {
    const index extent = x.extents[d + 1], given = y.extents[d + 1];
    wanted[d + 1] = g.output(d, extent, f[d + 1]);
    if (adjoint && given > 0 && given < wanted[d + 1] &&
        g.output(d, extent - most(g.dilation[d] - g.stride[d], 0), f[d + 1]) <= given)
      wanted[d + 1] = given;
  }
  if (!std::ranges::equal(y.shape(), std::span(wanted).first(y.shape().size())))
    fail({"y has extents ", y.shape(), ", but x ", x.shape(), " under the filter ", f, " with stride ", g.stride,
          ", dilation ", g.dilation, " and padding ", g.pad_begin, " and ", g.pad_end, " gives ",
          std::span<const index>(wanted).first(y.shape().size())});
}

/// What a convolution takes from the types of its operands.
struct conv_types {
  task_function run_one;
  pixel_loader load;
  sliding_functions sliding;
  void (*run_channels)(const conv_call&, const sweep&);
  /// Null for types that are not summed in f32.
  void (*run_winograd)(const conv_call&, const sweep&, const kernel_info&, index outputs);
};

template <element A> consteval conv_types conv_types_of() {
  using sum = accumulator_of<A>;
  conv_types types{run_task<sum>, vectorised<load_pixels<A>>, sliding_loops<A>(), run_channels<sum>, nullptr};
  if constexpr (real<A>)
    types.run_winograd = [](const conv_call& call, const sweep& s, const kernel_info& kernel, index outputs) {
      if (outputs == 4) winograd_job<4>(call, s, kernel).run();
      else winograd_job<2>(call, s, kernel).run();
    };
  return types;
}

class conv_job {
 public:
  /// From `in` to `out`: from x to y, or for the `adjoint` from y to x.
  conv_job(const geometry& g, bool adjoint, const operand& in, const output& out, const conv_types& types,
           const settings& s)
      : g_(g), adjoint_(adjoint), in_(in), out_(out), types_(types), s_(s), log_(s) {}

  const operand_names& in_names() const { return adjoint_ ? y_names : x_names; }
  const operand_names& out_names() const { return adjoint_ ? x_names : y_names; }

  conv_report run(const weights& packed) const {
    const filter_info& filter = packed.filter;
    if (filter.kind != (adjoint_ ? filter_kind::deconv : filter_kind::conv))
      fail({"the filter was packed by ", packed_by(filter.kind), ", but this call needs ",
            packed_by(adjoint_ ? filter_kind::deconv : filter_kind::conv)});
    if (filter.groups != g_.groups)
      fail({"the filter was packed for ", filter.groups, " groups, but the geometry has ", g_.groups});
    check(filter.shape());
    const tensor& out = out_.c().values;
    return logged(compute(packed, {0, out.extents[out.rank - 1] / g_.groups}),
                  {nullptr, packed.values.type, 0, filter.rank, filter.extents});
  }

  /// Packs the filter for this call alone, in only the forms that the call uses.
  conv_report run(const operand& plain, const method& how, sum_function summer) const {
    check(plain.values.shape());
    check_zero_points(in_, plain);
    check_apart(out_names().values, out_.c().values, f_names, plain);
    const dtype a = in_.values.type->type;
    filter_packer whole(plain, g_.groups, adjoint_, a, how, summer, s_.simd);
    index side = 1;
    if (whole.suits_winograd(s_) && !in_.is_quantized() && !out_.c().values.empty())
      for_each_sweep(plain.values.shape(), [&](const sweep& s) {
        side = most(side, best_winograd(as_planned(s), whole.shape(), {true, whole.suits_large_tiles(s_)}, false));
      });
    if (side > 1) whole.add_winograd(side);
    const index outputs = whole.shape().outputs;
    if (whole.bytes() <= scratch_bytes || g_.groups > 1 || plain.is_quantized()) {
      const temporary memory(whole.bytes());
      return logged(compute(whole.pack(memory.data(), s_, false), {0, outputs}), plain.values);
    }
    // Some output channels at a time, in memory that is leased and stays in the last cache.
    const index unit = panel_width(), panel = ceil_div(whole.bytes(), ceil_div(outputs, unit));
    const index width = even_part(outputs, scratch_bytes / panel * unit, unit);
    conv_report report;
    for (index i = 0; i * width < outputs; ++i) {
      const range channels = part_of(outputs, width, i);
      const int d = adjoint_ ? plain.values.rank - 1 : 0;
      operand part = plain;
      part.values.extents[d] = channels.size;
      part.values.offset += channels.begin * part.values.strides[d];
      filter_packer packer(part, 1, adjoint_, a, how, summer, s_.simd);
      if (side > 1) packer.add_winograd(side);
      const temporary memory(packer.bytes());
      report = compute(packer.pack(memory.data(), s_, false), channels);
    }
    return logged(report, plain.values);
  }

 private:
  void check(std::span<const index> f) const {
    const tensor &in = in_.values, &out = out_.c().values;
    check_conv_shapes(g_, adjoint_ ? out : in, f, adjoint_ ? in : out, adjoint_);
    check_apart(out_names().values, out, in_names(), in_);
    check_zero_points(in_, {});
    const auto check_constant = [](const char* name, const tensor* t, int first) {
      for (int d = first; t != nullptr && *t && d < t->rank - 1; ++d)
        if (t->extents[d] != 1) fail({name, " have extents ", t->shape(), ", and must be the same for every pixel"});
    };
    check_constant(in_names().scale, &in_.scale, 1);
    check_constant(in_names().zero, &in_.zero, 1);
    check_constant(out_names().scale, &out_.c().scale, 1);
    check_constant(out_names().zero, &out_.c().zero, 1);
    check_constant("the values of accumulator_bias", out_.accumulator_bias(), 0);
    check_zero_range(in_names().zero, in_, s_.simd);
  }

  template <std::invocable<const sweep&> Body> void for_each_sweep(std::span<const index> f, const Body& body) const {
    const sweep forward = forward_sweep(g_, in_.values, spatial(f), out_.c().values);
    if (adjoint_) for_each_phase(forward, body);
    else body(forward);
  }

  /// The sweep by which a method is chosen.
  sweep as_planned(sweep s) const {
    if (s_.batch_invariant) s.images.size = 1;
    return s;
  }

  conv_report compute_widened(weights w, const channel_shape& shape) const {
    filter_info& filter = w.filter;
    const index size = product_of(spatial(filter.shape())) * shape.inputs * sliding_row(shape.output_channels());
    const temporary wide(size * 4);
    w.values.type->to_f32(s_.simd, {filter.channel_weights, 0, wide.data(), 0, 1, size});
    filter.channel_weights = wide.data(), filter.narrow = false;
    if (filter.sliding_weights != nullptr) filter.sliding_weights = reinterpret_cast<const float*>(wide.data());
    return compute(w, {0, shape.outputs});
  }

  /// `w` has these output `channels` of each group.
  conv_report compute(const weights& w, range channels) const {
    const filter_info& filter = w.filter;
    const tensor &in = in_.values, &out = out_.c().values;
    const channel_shape shape{g_.groups, in.extents[in.rank - 1] / g_.groups, channels.size};
    if (filter.narrow) return compute_widened(w, shape);
    const matrix scale = by_image(in_.scale);
    if (out_.accumulator_bias() != nullptr &&
        (filter.scaled_early || (w.scale && w.scale.strides[w.scale.rank - 2] != 0) ||
         (scale && scale.column != 0 && shape.inputs > 0 && scale.column_group % shape.inputs != 0)))
      fail({"accumulator_bias needs scales that are the same for all inputs of an output; use bias, in real units"});
    conv_report report{family_name(s_.simd)};
    const conv_call call{in_, w, out_, s_, shape, types_.run_one, types_.load, types_.sliding, &report, channels.begin};
    const std::array offered{filter.winograd[0] != nullptr, filter.winograd[1] != nullptr};
    const kernel_info* points =
        (offered[0] || offered[1]) && s_.winograd && !in_.is_quantized() ? winograd_kernel(*w.how, s_) : nullptr;
    if (!out.empty())
      for_each_sweep(filter.shape(), [&](const sweep& s) {
        if (filter.form == filter_form::channels) types_.run_channels(call, s);
        else if (const index side = points != nullptr ? best_winograd(as_planned(s), shape, offered, true) : 1;
                 side > 1)
          types_.run_winograd(call, s, *points, side);
        else dense_job(call, s, {0, shape.outputs}).run();
      });
    return report;
  }

  conv_report logged(const conv_report& report, const tensor& filter) const {
    if (log_)
      log_.print(adjoint_ ? "deconv" : "conv", {&in_.values, &filter, &out_.c().values}, report.isa, report.name(),
                 report.threads());
    return report;
  }

  const geometry& g_;
  bool adjoint_;
  const operand& in_;
  const output& out_;
  const conv_types& types_;
  const settings& s_;
  call_log log_;
};

}  // namespace brg::detail::inline BRG_ABI
