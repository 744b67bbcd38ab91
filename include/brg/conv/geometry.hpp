// Where a convolution's windows lie.
#pragma once

#include <brg/view.hpp>

namespace brg {
namespace detail {

template <std::size_t N> constexpr std::array<index, N> all_of(index value) {
  std::array<index, N> list{};
  for (index& entry : list) entry = value;
  return list;
}

/// Strides, dilations and paddings go up to this, and a filter has at most `max_taps` taps.
inline constexpr index max_geometry = index{1} << 31;
inline constexpr index max_taps = index{1} << 24;

}  // namespace detail

/// One entry for each spatial extent. Dilation 1 is dense.
template <std::size_t Dims> struct conv_geometry {
  static_assert(Dims >= 1 && Dims <= 3, "brg: a convolution has 1 to 3 spatial extents");
  using indices = std::array<index, Dims>;

  indices stride = detail::all_of<Dims>(1);
  indices pad_begin = {};
  indices pad_end = {};
  indices dilation = detail::all_of<Dims>(1);
  index groups = 1;
};

namespace detail::inline BRG_ABI {

/// A geometry of any number of extents, checked.
struct geometry {
  std::span<const index> stride, pad_begin, pad_end, dilation;
  index groups;

  template <std::size_t Dims>
  geometry(const conv_geometry<Dims>& g)
      : stride(g.stride), pad_begin(g.pad_begin), pad_end(g.pad_end), dilation(g.dilation), groups(g.groups) {
    check("stride", stride, 1);
    check("dilation", dilation, 1);
    check("pad_begin", pad_begin, 0);
    check("pad_end", pad_end, 0);
    if (groups < 1) fail({"groups is ", groups, ", and must be 1 or more"});
  }

  int dims() const { return static_cast<int>(stride.size()); }
  /// The extent that a window of `taps` covers.
  index reach(std::size_t d, index taps) const { return (taps - 1) * dilation[d] + 1; }
  index output(std::size_t d, index input, index taps) const {
    const index room = input + pad_begin[d] + pad_end[d] - reach(d, taps);
    return room < 0 ? 0 : room / stride[d] + 1;
  }

  static void check_kernel(std::span<const index> kernel) {
    index taps = 1;
    for (const index extent : kernel)
      taps = extent < 1 || extent > max_taps || taps > max_taps ? max_taps + 1 : taps * extent;
    if (taps > max_taps) fail({"the filter's kernel is ", kernel, ", and must have from 1 to ", max_taps, " taps"});
  }

 private:
  static void check(const char* name, std::span<const index> values, index low) {
    for (const index value : values)
      if (value < low || value > max_geometry)
        fail({name, " is ", values, ", and each must be from ", low, " to 2^31"});
  }
};

inline geometry with_extents_checked(const geometry& g, std::span<const index> image, std::span<const index> kernel) {
  for (const index extent : image)
    if (extent < 0 || extent > max_geometry)
      fail({"the image's extents are ", image, ", and each must be from 0 to 2^31"});
  geometry::check_kernel(kernel);
  return g;
}

}  // namespace detail::inline BRG_ABI

inline namespace BRG_ABI {

/// The spatial extents that `conv` gives for those of its input and its filter.
template <std::size_t Dims>
std::array<index, Dims> conv_output_extents(const typename conv_geometry<Dims>::indices& input,
                                            const typename conv_geometry<Dims>::indices& kernel,
                                            const conv_geometry<Dims>& g) {
  const detail::geometry checked = detail::with_extents_checked(g, input, kernel);
  std::array<index, Dims> output{};
  for (std::size_t d = 0; d < Dims; ++d) output[d] = checked.output(d, input[d], kernel[d]);
  return output;
}

/// The least spatial extents that `deconv` gives. Each may be larger by up to its stride less 1: the output padding.
template <std::size_t Dims>
std::array<index, Dims> deconv_output_extents(const typename conv_geometry<Dims>::indices& input,
                                              const typename conv_geometry<Dims>::indices& kernel,
                                              const conv_geometry<Dims>& g) {
  const detail::geometry checked = detail::with_extents_checked(g, input, kernel);
  std::array<index, Dims> output{};
  for (std::size_t d = 0; d < Dims; ++d)
    output[d] =
        detail::most((input[d] - 1) * g.stride[d] + checked.reach(d, kernel[d]) - g.pad_begin[d] - g.pad_end[d], 0);
  return output;
}

/// `g` with the padding under which each output extent is the input's divided by the stride, rounded up. An odd unit
/// goes at the end, as in ONNX's SAME_UPPER.
template <std::size_t Dims>
conv_geometry<Dims> with_same_padding(const typename conv_geometry<Dims>::indices& input,
                                      const typename conv_geometry<Dims>::indices& kernel, conv_geometry<Dims> g) {
  const detail::geometry checked = detail::with_extents_checked(g, input, kernel);
  for (std::size_t d = 0; d < Dims; ++d) {
    const index total = detail::most(
        (detail::ceil_div(input[d], g.stride[d]) - 1) * g.stride[d] + checked.reach(d, kernel[d]) - input[d], 0);
    g.pad_begin[d] = total / 2;
    g.pad_end[d] = total - total / 2;
  }
  return g;
}

}  // namespace BRG_ABI
}  // namespace brg
