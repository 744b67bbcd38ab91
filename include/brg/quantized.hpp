// Operands that stand for (value - zero_point) * scale, and weights in the nested layouts of checkpoints.
#pragma once

#include <brg/view.hpp>

namespace brg {

/// How many values share a scale along each of the last extents, where the shapes alone do not say.
struct group {
  std::array<index, max_rank> sizes{};
  int rank = 0;

  group() = default;
  template <std::integral... I>
    requires(sizeof...(I) >= 1 && sizeof...(I) <= max_rank)
  BRG_INLINE constexpr explicit group(I... size) : sizes{static_cast<index>(size)...}, rank(sizeof...(I)) {}
};

/// A matrix whose row index runs over the first `Split` extents of a view and whose column index runs over the rest,
/// each in row-major order. `pack` takes it, as weights, scales or zero points.
template <int Split, viewable V> struct nested_view {
  using value_type = typename V::value_type;
  static constexpr int rank = 2;
  static constexpr int split = Split;
  V elements;
};

template <int Split, viewable V> BRG_INLINE constexpr nested_view<Split, detail::view_of<V>> nested(const V& elements) {
  static_assert(Split >= 1 && Split < detail::view_of<V>::rank, "brg: nested<S> needs a view of more than S extents");
  return {view(elements)};
}

namespace detail {

struct absent {};

template <class T>
concept nested_matrix = requires { T::split; };
template <class T>
concept number = std::is_arithmetic_v<T>;
template <class T>
concept parameter = viewable<T> || nested_matrix<T> || number<T>;

/// How a part of an operand is held: a mdspan as a view, and a number as f32 or s32.
template <class T> struct held {
  using type = T;
};
template <viewable T> struct held<T> {
  using type = view_of<T>;
};
template <number T> struct held<T> {
  using type = std::conditional_t<std::integral<T>, s32, float>;
};
template <class T> using held_as = typename held<T>::type;

}  // namespace detail

/// In place of zero points: the operand stands for `value * scale + offset`. For weights under float activations.
template <detail::parameter P> struct offset {
  P values;
  BRG_INLINE constexpr explicit offset(const detail::parameter auto& given) : values(static_cast<P>(given)) {}
};
template <detail::parameter P> offset(const P&) -> offset<detail::held_as<P>>;

namespace detail {
template <class T> inline constexpr bool is_offset = false;
template <class P> inline constexpr bool is_offset<offset<P>> = true;
template <class T>
concept zero_points = parameter<T> || is_offset<T>;
}  // namespace detail

/// Stands for `(value - zero_point) * scale`. Scales and zero points are plain numbers, or views of the values' rank
/// whose extents give the granularity.
template <class Values, detail::parameter Scales, class Zeros = detail::absent, class Sums = detail::absent>
struct quantized {
  using value_type = typename Values::value_type;
  static constexpr int rank = Values::rank;

  Values values;
  Scales scales;
  Zeros zeros{};
  group groups{};
  Sums sums{};

  template <detail::parameter S>
  BRG_INLINE constexpr quantized(const Values& v, const S& s, const group& g = {})
      : values(v), scales(static_cast<Scales>(s)), groups(g) {}
  template <detail::parameter S, class Z>
    requires(detail::zero_points<Z> || std::same_as<Z, detail::absent>)
  BRG_INLINE constexpr quantized(const Values& v, const S& s, const Z& z, const group& g = {}, const Sums& totals = {})
      : values(v), scales(static_cast<Scales>(s)), zeros(static_cast<Zeros>(z)), groups(g), sums(totals) {}

  /// For an integer A: the s32 sums of its values, by row and by K group of B's zero points, so that the call need not
  /// compute them.
  template <viewable V>
  BRG_INLINE constexpr quantized<Values, Scales, Zeros, detail::view_of<V>> with_sums(const V& totals) const {
    static_assert(detail::one_of<typename detail::view_of<V>::value_type, std::int32_t>, "brg: sums are int32_t");
    return {values, scales, zeros, groups, view(totals)};
  }
};

template <class V, detail::parameter S>
quantized(const V&, const S&, const group& = {}) -> quantized<detail::held_as<V>, detail::held_as<S>>;
template <class V, detail::parameter S, detail::zero_points Z>
quantized(const V&, const S&, const Z&, const group& = {})
    -> quantized<detail::held_as<V>, detail::held_as<S>, detail::held_as<Z>>;

namespace detail {

template <class T>
concept is_quantized = requires(const T& q) { q.scales; };

/// A view, or quantised values.
template <class T>
concept dense_operand = viewable<T> || is_quantized<T>;

template <class T> using value_of = typename held_as<T>::value_type;
template <class T> inline constexpr int rank_of = held_as<T>::rank;

}  // namespace detail
}  // namespace brg
