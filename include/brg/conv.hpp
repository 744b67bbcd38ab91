// Convolution, its adjoint and its gradients. Extents are in the order x {N, spatial..., C}, f {OC, kernel..., C /
// groups} and y {N, spatial..., OC}, however memory lies.
#pragma once

#include <brg/conv/gradient.hpp>
#include <brg/steps.hpp>

namespace brg {
namespace detail::inline BRG_ABI {

/// The geometry for an image or a filter.
template <dense_operand T> using geometry_for = conv_geometry<std::clamp(rank_of<T> - 2, 1, 3)>;

template <element F> consteval void check_filter_type() {
  static_assert(!nibble<F>, "brg: a convolution takes no 4-bit filter");
}

/// An input whose padding can be written in its own type.
template <dense_operand T> operand padded_operand(const operand_names& names, const T& given) {
  operand o = operand_of(names, given);
  if constexpr (is_quantized<T>) o.values.type = codec_of<value_of<T>>();
  return o;
}

template <element A, dense_operand F, std::size_t Dims>
packed<A> pack_filter(const F& f, const conv_geometry<Dims>& given_geometry, bool adjoint, const options& given) {
  check_filter_type<value_of<F>>();
  static_assert(rank_of<F> == Dims + 2, "brg: a filter has two more extents than its geometry");
  const settings s = resolve(given);
  const geometry g(given_geometry);
  const operand plain = padded_operand(f_names, f);
  check_zero_points({{nullptr, codec_of<const A>()}, {}, {}, {}}, plain);
  filter_packer packer(plain, g.groups, adjoint, dtype_of<A>, kernels_for<default_kernels, A, value_of<F>>(),
                       column_summer<A, value_of<F>>(), s.simd);
  packer.offer_winograd(g, s);
  aligned_bytes memory = allocate(packer.bytes());
  const weights w = packer.pack(memory.get(), s);
  return {w, std::move(memory), packer.bytes()};
}

template <class List, dense_operand In, b_operand F, dense_operand Out, step... Steps>
conv_report run_conv(const In& in, const F& f, const Out& out, const geometry& g, bool adjoint,
                     const epilogue<Steps...>& steps, const options& given) {
  using a_type = value_of<In>;
  static constexpr conv_types types = conv_types_of<a_type>();
  // After `types`, for which GCC would otherwise add errors of its own.
  static_assert(rank_of<In> >= 3 && rank_of<In> <= 5 && rank_of<Out> == rank_of<In>,
                "brg: x and y have 3 to 5 extents, and equally many");
  const settings s = resolve(given);
  const operand erased_in = padded_operand(adjoint ? y_names : x_names, in);
  const auto run = [&](bool scaled, const auto&... filter) {
    const typed_output<a_type, sizeof...(Steps)> result(adjoint ? x_names : y_names, out, steps,
                                                        scaled || is_scaled(erased_in));
    return conv_job(g, adjoint, erased_in, result.out, types, s).run(filter...);
  };
  if constexpr (packed_operand<F>) {
    const weights& w = weights_of<List, a_type>(f_names, f, true);
    return run(is_scaled(w) || w.filter.channel_scales != nullptr || w.filter.scaled_early, w);
  } else {
    check_filter_type<value_of<F>>();
    static_assert(rank_of<F> == rank_of<In>, "brg: the filter has as many extents as x");
    const operand plain = padded_operand(f_names, f);
    return run(is_scaled(plain), plain, kernels_for<List, a_type, value_of<F>>(), column_summer<a_type, value_of<F>>());
  }
}

template <viewable X, viewable Y, viewable F, step... Steps>
conv_report run_backward_weights(const X& x, const Y& dy, const F& df, const tensor& db, const geometry& g,
                                 const epilogue<Steps...>& steps, const options& given) {
  static_assert(real<value_of<X>> && real<value_of<Y>>, "brg: gradients take f32, bf16, f16 or fp8");
  static_assert(rank_of<X> >= 3 && rank_of<X> <= 5 && rank_of<Y> == rank_of<X> && rank_of<F> == rank_of<X>,
                "brg: x, dy and df have 3 to 5 extents, and equally many");
  const settings s = resolve(given);
  const typed_output<float, sizeof...(Steps)> result({"df", "", ""}, df, steps, false);
  return run_gradient(g, tensor_of("x", view(x)), tensor_of("dy", view(dy)), result.out, db,
                      kernels_for<default_kernels, value_of<Y>, value_of<X>>(), vectorised<load_pixels<value_of<X>>>,
                      s);
}

}  // namespace detail::inline BRG_ABI

inline namespace BRG_ABI {

/// Packs a filter for `conv` on an x of type `A`. It serves any image size and padding, with the groups of `g`.
template <element A, detail::dense_operand F, std::size_t Dims>
packed<A> pack(const F& f, const conv_geometry<Dims>& g, const options& given = {}) {
  return detail::pack_filter<A>(f, g, false, given);
}

/// Packs the same filter for `deconv` and `conv_backward_data`.
template <element A, detail::dense_operand F, std::size_t Dims>
packed<A> pack_deconv(const F& f, const conv_geometry<Dims>& g, const options& given = {}) {
  return detail::pack_filter<A>(f, g, true, given);
}

/// `y = steps(x convolved with f)`, as in ONNX and PyTorch: the filter is not flipped, output extents round down, and a
/// group is a run of channels. Padding is real zero.
template <class List = default_kernels, detail::dense_operand X, detail::b_operand F, detail::dense_operand Y,
          step... Steps>
void conv(const X& x, const F& f, const Y& y, const detail::geometry_for<X>& g = {},
          const epilogue<Steps...>& steps = {}, const options& given = {}) {
  detail::run_conv<List>(x, f, y, g, false, steps, given);
}

/// The adjoint of `conv(x, f, y, g)`, from `y` to `x`: a transposed convolution. Its output padding is whatever the
/// extents of `x` imply.
template <class List = default_kernels, detail::dense_operand Y, detail::b_operand F, detail::dense_operand X,
          step... Steps>
void deconv(const Y& y, const F& f, const X& x, const detail::geometry_for<Y>& g = {},
            const epilogue<Steps...>& steps = {}, const options& given = {}) {
  detail::run_conv<List>(y, f, x, g, true, steps, given);
}

/// The gradient of `conv` with respect to x, which is `deconv`.
template <detail::dense_operand Y, detail::b_operand F, detail::dense_operand X, step... Steps>
void conv_backward_data(const Y& dy, const F& f, const X& dx, const detail::geometry_for<Y>& g = {},
                        const epilogue<Steps...>& steps = {}, const options& given = {}) {
  deconv(dy, f, dx, g, steps, given);
}

/// The gradient of `conv` with respect to its filter, after `steps`.
template <viewable X, viewable Y, viewable F, step... Steps>
void conv_backward_weights(const X& x, const Y& dy, const F& df, const detail::geometry_for<X>& g = {},
                           const epilogue<Steps...>& steps = {}, const options& given = {}) {
  detail::run_backward_weights(x, dy, df, {}, g, steps, given);
}

/// The same, and in `db`, a view of OC elements, the gradient with respect to a bias. The steps apply to `df` alone.
template <viewable X, viewable Y, viewable F, viewable Bias, step... Steps>
void conv_backward_weights(const X& x, const Y& dy, const F& df, const Bias& db, const detail::geometry_for<X>& g = {},
                           const epilogue<Steps...>& steps = {}, const options& given = {}) {
  static_assert(detail::rank_of<Bias> == 1 && detail::real<detail::value_of<Bias>>,
                "brg: db is a view of floats with one extent");
  detail::run_backward_weights(x, dy, df, detail::operand_of<true>({"db", "", ""}, db).values, g, steps, given);
}

}  // namespace BRG_ABI
}  // namespace brg
