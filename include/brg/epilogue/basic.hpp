// The steps of a linear layer: scale, accumulate, the two biases and ReLU.
#pragma once

#include <brg/epilogue/epilogue.hpp>

namespace brg {
namespace detail::inline BRG_ABI {

template <class V> BRG_INLINE V wrapping_sum(const V& a, const V& b) {
  return (a.template as<u32>() + b.template as<u32>()).template as<s32>();
}

struct scale_step {
  double alpha;
  bool active() const { return alpha != 1; }
  template <class V> BRG_INLINE V operator()(const V& x) const { return x * lanes_of<V>(alpha); }
};

struct accumulate_step {
  double beta;
  bool active() const { return beta != 0; }
  bool adds_output() const { return beta == 1; }
  bool is_exact() const { return beta == 1; }
  std::tuple<old_output> operands() const { return {}; }
  template <class V> BRG_INLINE V operator()(const V& x, const V& old) const { return fma(old, lanes_of<V>(beta), x); }
  template <class V> BRG_INLINE V exact(const V& x, const V& old) const { return wrapping_sum(x, old); }
};

struct scaled_old {
  using arithmetic = scaled_old;
  template <class V> BRG_INLINE V operator()(const V& x, const V& old, const V& factor) const {
    return select(factor == lanes_of<V>(0), x, fma(old, factor, x));
  }
};

template <viewable Beta> struct accumulate_by_step : scaled_old {
  Beta beta;
  std::tuple<old_output, Beta> operands() const { return {old_output{}, beta}; }
};

struct sum_of {
  using arithmetic = sum_of;
  template <class V> BRG_INLINE V operator()(const V& x, const V& y) const { return x + y; }
  template <class V> BRG_INLINE V exact(const V& x, const V& y) const { return wrapping_sum(x, y); }
};

/// A step whose one operand is left out if its pointer is null.
template <class Operand> struct optional_operand {
  Operand values;
  std::tuple<Operand> operands() const { return {values}; }
  bool active() const {
    if constexpr (viewable<Operand>) return values.data() != nullptr;
    else return values.data != nullptr;
  }
};

template <class Operand> struct bias_step : optional_operand<Operand>, sum_of {};

template <class Operand> struct accumulator_bias_step : optional_operand<Operand> {
  static constexpr bool before_scales = true;
};

struct relu_step {
  bool is_exact() const { return true; }
  template <class V> BRG_INLINE V operator()(const V& x) const { return max(lanes_of<V>(0), x); }
  template <class V> BRG_INLINE V exact(const V& x) const { return (*this)(x); }
};

}  // namespace detail::inline BRG_ABI

inline namespace BRG_ABI {

/// Multiplies by `alpha`.
inline epilogue<detail::scale_step> scale(double alpha) { return epilogue(detail::scale_step{alpha}); }

/// Adds `beta` times the output's old real value. Where `beta` is 0 the old value does not matter.
inline epilogue<detail::accumulate_step> accumulate(double beta = 1) { return epilogue(detail::accumulate_step{beta}); }
template <viewable V> epilogue<detail::accumulate_by_step<detail::view_of<V>>> accumulate(const V& beta) {
  return epilogue(detail::accumulate_by_step<detail::view_of<V>>{{}, beta});
}

/// Adds `p[column]`, or a view that broadcasts to the output, in real units. A null pointer adds nothing.
template <element T> epilogue<detail::bias_step<per_column<T>>> bias(const T* p) {
  static_assert(!detail::integer<T>, "brg: bias takes floats; for s32 values before the scales use accumulator_bias");
  return epilogue(detail::bias_step<per_column<T>>{{{p}}, {}});
}
template <viewable V> epilogue<detail::bias_step<detail::view_of<V>>> bias(const V& values) {
  static_assert(!detail::integer<detail::value_of<V>>,
                "brg: bias takes floats; for s32 values before the scales use accumulator_bias");
  return epilogue(detail::bias_step<detail::view_of<V>>{{values}, {}});
}
inline epilogue<> bias(std::nullptr_t /*none*/) { return {}; }

/// Adds `p[column]`, or a view that broadcasts to the output and is the same in every row, to the integer sums: exactly
/// and before the scales, wherever it stands in the epilogue. A null pointer adds nothing.
inline epilogue<detail::accumulator_bias_step<per_column<std::int32_t>>> accumulator_bias(const std::int32_t* p) {
  return epilogue(detail::accumulator_bias_step<per_column<std::int32_t>>{{{p}}});
}
template <viewable V> epilogue<detail::accumulator_bias_step<detail::view_of<V>>> accumulator_bias(const V& values) {
  static_assert(detail::one_of<detail::value_of<V>, std::int32_t>, "brg: accumulator_bias takes int32_t");
  return epilogue(detail::accumulator_bias_step<detail::view_of<V>>{{values}});
}

/// The larger of the value and 0. NaN stays NaN.
inline epilogue<detail::relu_step> relu() { return epilogue(detail::relu_step{}); }

}  // namespace BRG_ABI
}  // namespace brg
