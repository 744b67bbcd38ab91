// A convolution as an index map. The forward pass is one sweep. Its adjoint is one for each phase of the stride, with
// only the taps that reach that phase, so nothing is multiplied by inserted zeros.
#pragma once

#include <brg/conv/geometry.hpp>
#include <brg/tensor/access.hpp>
#include <brg/tensor/operand.hpp>

namespace brg::detail::inline BRG_ABI {

/// Along one spatial extent: output `o` sums, for each `t` below `taps`, input `origin + o * stride + t * dilation`
/// times the filter's tap `first_tap + t * tap_step`, and goes to coordinate `out_origin + o * out_step`.
struct axis {
  index inputs = 1, outputs = 1, taps = 1;
  index origin = 0, stride = 1, dilation = 1;
  index first_tap = 0, tap_step = 1, kernel = 1;
  index out_origin = 0, out_step = 1;
  /// Elements between neighbours in the input.
  index pitch = 0;

  index input(index o, index t) const { return origin + o * stride + t * dilation; }
  index tap(index t) const { return first_tap + t * tap_step; }
  bool inside(index i) const { return i >= 0 && i < inputs; }

  /// Those of `count` positions `first`, `first + step` and so on that are inside the input.
  range inside(index first, index step, index count) const {
    const auto before = [&](index limit) {
      return limit <= first ? 0 : least(step == 1 ? limit - first : ceil_div(limit - first, step), count);
    };
    return {before(0), before(inputs) - before(0)};
  }

  /// Only the outputs `part`.
  axis narrowed(range part) const {
    axis a = *this;
    a.outputs = part.size;
    a.origin += part.begin * stride;
    a.out_origin += part.begin * out_step;
    return a;
  }
};

/// Always three axes; those that a convolution lacks come first and have one of everything.
struct sweep {
  std::array<axis, 3> axes;
  range images;

  index taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  index pixels() const { return images.size * axes[0].outputs * axes[1].outputs * axes[2].outputs; }

  /// The number, in the filter's row-major order, of tap `t` of this sweep.
  index filter_tap(index t) const {
    index number = 0, scale = 1;
    for (int d = 2; d >= 0; t /= axes[d].taps, scale *= axes[d--].kernel)
      number += axes[d].tap(t % axes[d].taps) * scale;
    return number;
  }
};

/// The extents of an image or a filter between its first and its last.
inline std::span<const index> spatial(std::span<const index> extents) { return extents.subspan(1, extents.size() - 2); }

/// The forward sweep from `x` to `y`.
inline sweep forward_sweep(const geometry& g, const tensor& x, std::span<const index> kernel, const tensor& y) {
  sweep s{{}, {0, x.extents[0]}};
  for (std::size_t d = 0; d < kernel.size(); ++d)
    s.axes[3 - kernel.size() + d] = {x.extents[d + 1],
                                     y.extents[d + 1],
                                     kernel[d],
                                     -g.pad_begin[d],
                                     g.stride[d],
                                     g.dilation[d],
                                     0,
                                     1,
                                     kernel[d],
                                     0,
                                     1,
                                     x.strides[d + 1]};
  return s;
}

/// The outputs `phase`, `phase + stride` and so on of the adjoint. `forward` is set up from the adjoint's own input to
/// its own output.
inline axis adjoint_axis(const axis& forward, index phase) {
  const index stride = forward.stride, common = common_divisor(stride, forward.dilation), period = stride / common;
  const auto reached = [&](index tap) { return phase - forward.origin - tap * forward.dilation; };
  // The last tap comes first, so that inputs rise with the taps.
  index last = forward.kernel - 1;
  while (last >= 0 && reached(last) % stride != 0) --last;
  return {forward.inputs,
          ceil_div(forward.outputs - phase, stride),
          last < 0 ? 0 : last / period + 1,
          reached(last) / stride,
          1,
          forward.dilation / common,
          last,
          -period,
          forward.kernel,
          phase,
          stride,
          forward.pitch};
}

template <std::invocable<const sweep&> Body> void for_each_phase(const sweep& forward, const Body& body) {
  const auto phases = [&](int d) { return least(forward.axes[d].stride, forward.axes[d].outputs); };
  for (index d = 0; d < phases(0); ++d)
    for (index h = 0; h < phases(1); ++h)
      for (index w = 0; w < phases(2); ++w)
        body({{adjoint_axis(forward.axes[0], d), adjoint_axis(forward.axes[1], h), adjoint_axis(forward.axes[2], w)},
              forward.images});
}

/// Consecutive outputs of one line.
struct line_part {
  index image, d, h;
  range w;
  /// How many of the pixels asked for come before it.
  index skipped;
};

/// Calls `body(part)` for the parts of lines that make up `pixels`, which count in row-major order.
template <std::invocable<const line_part&> Body> void for_each_line(const sweep& s, range pixels, const Body& body) {
  const index width = s.axes[2].outputs, height = s.axes[1].outputs, depth = s.axes[0].outputs,
              line = pixels.begin / width;
  line_part part{
      s.images.begin + line / height / depth, line / height % depth, line % height, {pixels.begin % width, 0}, 0};
  for (; part.skipped < pixels.size; part.skipped += part.w.size, part.w.begin = 0) {
    part.w.size = least(width - part.w.begin, pixels.size - part.skipped);
    body(part);
    if (++part.h == height) part.h = 0, ++part.d;
    if (part.d == depth) part.d = 0, ++part.image;
  }
}

/// Where a line's part starts in an output of `rank`, at `channel`.
inline site site_of(const sweep& s, int rank, const line_part& part, index channel) {
  site where{{part.image}, rank - 2, rank - 1, s.axes[2].out_step};
  const std::array<index, 3> at{part.d, part.h, part.w.begin};
  for (int d = 5 - rank; d < 3; ++d) where.at[d + rank - 4] = s.axes[d].out_origin + at[d] * s.axes[d].out_step;
  where.at[rank - 1] = channel;
  return where;
}

/// Elements between neighbours along axis `d` of an image tensor.
inline index pitch_of(const tensor& t, int d) { return d + t.rank < 5 ? 0 : t.strides[d + t.rank - 4]; }

/// Cuts extent `d` of `t`, which stands for `channels` in each of `groups`, into those two. The groups come first.
inline void split_channels(const char* name, tensor& t, int d, index groups, index channels) {
  const index count = t.extents[d], stride = t.strides[d], group = t.groups[d];
  raise_rank(t, t.rank + 1);
  if (groups == 1 || count == 1 || channels == 0) return;
  if (group % channels == 0) {
    t.extents[0] = count, t.strides[0] = stride, t.groups[0] = group / channels;
    t.extents[d + 1] = t.groups[d + 1] = 1, t.strides[d + 1] = 0;
  } else if (channels % group == 0) {
    t.extents[0] = groups, t.strides[0] = channels / group * stride;
    t.extents[d + 1] = channels / group;
  } else {
    fail({name, " are in groups of ", group, " channels, which straddle the convolution's groups of ", channels});
  }
}

}  // namespace brg::detail::inline BRG_ABI
