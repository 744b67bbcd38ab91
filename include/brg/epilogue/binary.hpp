// The steps that combine the value with a view that broadcasts to the output, or with a plain number.
#pragma once

#include <brg/epilogue/unary.hpp>

namespace brg {
namespace detail::inline BRG_ABI {

template <class T>
concept side_operand = viewable<T> || number<T>;

enum class operation : char {
  sub,
  mul,
  div,
  min,
  max,
  prelu,
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal
};

template <operation Op> struct combine {
  using arithmetic = combine;
  template <real_vec V> BRG_INLINE V operator()(const V& x, const V& y) const {
    if constexpr (Op == operation::sub) return x - y;
    else if constexpr (Op == operation::mul) return x * y;
    else if constexpr (Op == operation::div) return x / y;
    else if constexpr (Op == operation::min) return nan_where(is_nan(y), min(y, x));
    else if constexpr (Op == operation::max) return nan_where(is_nan(y), max(y, x));
    else if constexpr (Op == operation::prelu) return leaky(x, y);
    else if constexpr (Op == operation::equal) return only_where(x == y, V(1));
    else if constexpr (Op == operation::not_equal) return only_where(x != y, V(1));
    else if constexpr (Op == operation::less) return only_where(x < y, V(1));
    else if constexpr (Op == operation::less_equal) return only_where(x <= y, V(1));
    else if constexpr (Op == operation::greater) return only_where(x > y, V(1));
    else return only_where(x >= y, V(1));
  }
};

struct scaled_sum_of {
  using arithmetic = scaled_sum_of;
  double factor;
  template <real_vec V> BRG_INLINE V operator()(const V& x, const V& y) const { return fma(y, lanes_of<V>(factor), x); }
};

struct choice_of {
  using arithmetic = choice_of;
  template <real_vec V> BRG_INLINE V operator()(const V& x, const V& condition, const V& other) const {
    return select(condition != 0, x, other);
  }
};

/// `Arithmetic` with a number as its last argument.
template <class Arithmetic> struct with_number {
  using arithmetic = with_number;
  double y;
  template <real_vec V, std::same_as<V>... Rest> BRG_INLINE V operator()(const V& x, const Rest&... rest) const {
    return Arithmetic{}(x, rest..., lanes_of<V>(y));
  }
};

/// `Arithmetic` with views as its arguments after the value.
template <class Arithmetic, viewable... Views> struct with_views : Arithmetic {
  std::tuple<Views...> views;
  const std::tuple<Views...>& operands() const { return views; }
  bool is_exact() const
    requires(std::same_as<Arithmetic, sum_of> && (integer<value_of<Views>> && ...))
  {
    return true;
  }
};

template <class Arithmetic, class Y, class... Before> struct bound {
  using type = with_views<with_number<Arithmetic>, view_of<Before>...>;
  static type make(Y y, const Before&... before) { return {{static_cast<double>(y)}, {view(before)...}}; }
};
template <class Arithmetic, viewable Y, class... Before> struct bound<Arithmetic, Y, Before...> {
  using type = with_views<Arithmetic, view_of<Before>..., view_of<Y>>;
  static type make(const Y& y, const Before&... before) { return {{}, {view(before)..., view(y)}}; }
};

/// The step `Arithmetic{}(x, before..., y)`.
template <class Arithmetic, side_operand Y, viewable... Before>
using step_with = epilogue<typename bound<Arithmetic, Y, Before...>::type>;
template <class Arithmetic, side_operand Y, viewable... Before>
step_with<Arithmetic, Y, Before...> make_step(const Y& y, const Before&... before) {
  return epilogue(bound<Arithmetic, Y, Before...>::make(y, before...));
}

template <operation Op, side_operand Y> using binary = step_with<combine<Op>, Y>;

}  // namespace detail::inline BRG_ABI

inline namespace BRG_ABI {

// `y` is a number, or a view of any element type that broadcasts to the output and outlives the call.

/// x + y. Integer views are added to unscaled integer sums exactly.
template <detail::side_operand Y> detail::step_with<detail::sum_of, Y> add(const Y& y) {
  return detail::make_step<detail::sum_of>(y);
}
/// x + factor y.
template <viewable Y>
epilogue<detail::with_views<detail::scaled_sum_of, detail::view_of<Y>>> add(const Y& y, double factor) {
  return epilogue(detail::with_views<detail::scaled_sum_of, detail::view_of<Y>>{{factor}, {view(y)}});
}
/// x where `condition` is not 0, else y.
template <viewable Condition, detail::side_operand Y>
detail::step_with<detail::choice_of, Y, Condition> select(const Condition& condition, const Y& y) {
  return detail::make_step<detail::choice_of>(y, condition);
}

/// x - y.
template <detail::side_operand Y> detail::binary<detail::operation::sub, Y> sub(const Y& y) {
  return detail::make_step<detail::combine<detail::operation::sub>>(y);
}
/// x y.
template <detail::side_operand Y> detail::binary<detail::operation::mul, Y> mul(const Y& y) {
  return detail::make_step<detail::combine<detail::operation::mul>>(y);
}
/// x / y.
template <detail::side_operand Y> detail::binary<detail::operation::div, Y> div(const Y& y) {
  return detail::make_step<detail::combine<detail::operation::div>>(y);
}
/// The smaller of x and y; NaN if either is.
template <detail::side_operand Y> detail::binary<detail::operation::min, Y> min(const Y& y) {
  return detail::make_step<detail::combine<detail::operation::min>>(y);
}
/// The larger of x and y; NaN if either is.
template <detail::side_operand Y> detail::binary<detail::operation::max, Y> max(const Y& y) {
  return detail::make_step<detail::combine<detail::operation::max>>(y);
}
/// x, or x y below 0.
template <detail::side_operand Y> detail::binary<detail::operation::prelu, Y> prelu(const Y& y) {
  return detail::make_step<detail::combine<detail::operation::prelu>>(y);
}

/// The comparisons of x with y give 1 or 0. With a NaN, only `not_equal` holds.
template <detail::side_operand Y> detail::binary<detail::operation::equal, Y> equal(const Y& y) {
  return detail::make_step<detail::combine<detail::operation::equal>>(y);
}
template <detail::side_operand Y> detail::binary<detail::operation::not_equal, Y> not_equal(const Y& y) {
  return detail::make_step<detail::combine<detail::operation::not_equal>>(y);
}
template <detail::side_operand Y> detail::binary<detail::operation::less, Y> less(const Y& y) {
  return detail::make_step<detail::combine<detail::operation::less>>(y);
}
template <detail::side_operand Y> detail::binary<detail::operation::less_equal, Y> less_equal(const Y& y) {
  return detail::make_step<detail::combine<detail::operation::less_equal>>(y);
}
template <detail::side_operand Y> detail::binary<detail::operation::greater, Y> greater(const Y& y) {
  return detail::make_step<detail::combine<detail::operation::greater>>(y);
}
template <detail::side_operand Y> detail::binary<detail::operation::greater_equal, Y> greater_equal(const Y& y) {
  return detail::make_step<detail::combine<detail::operation::greater_equal>>(y);
}

}  // namespace BRG_ABI
}  // namespace brg
