// The steps that are functions of the value alone, and the one that chooses among them at run time.
#pragma once

#include <brg/epilogue/basic.hpp>
#include <brg/simd/math.hpp>
#include <brg/simd/twice.hpp>

namespace brg {

/// The unary steps, for `activation`.
enum class activation_kind : char {
  identity,
  abs,
  clip,
  hardsigmoid,
  hardswish,
  leaky_relu,
  linear,
  relu,
  round,
  sqrt,
  square,
  // The transcendental ones.
  elu,
  exp,
  gelu,
  gelu_tanh,
  log,
  mish,
  pow,
  sigmoid,
  softplus,
  swish,
  tanh
};

namespace detail::inline BRG_ABI {

/// Default arguments, as in PyTorch.
inline constexpr double leaky_slope = 0.01, hard_slope = 1.0 / 6, hard_middle = 0.5;

/// `x * gate`, but 0 under a closed gate even if `x` is infinite.
template <real_vec V> BRG_INLINE V gated(const V& x, const V& gate) { return only_where(gate != 0, x) * gate; }

template <real_vec V> BRG_INLINE V leaky(const V& x, const V& slope) { return select(x < 0, gated(x, slope), x); }

/// `x^y` with the special cases of `std::pow`, except that NaN stays NaN.
template <real_vec V> BRG_INLINE V any_power(const V& x, const V& y) {
  // Splitting the bits of y leaves the high part 12 of them.
  constexpr int dropped = format_of<V>::mantissa - 11;
  const V high = from_bits<V>(to_bits(y) >> dropped << dropped);
  const V a = abs(x);
  const V limit = select(y == 0, V(1), only_where((a == 0) ^ (y > 0), infinite<V>()));
  const V size = select((a > 0) & is_finite(x), power(a, y, high, opaque(y - high)), limit);
  const typename V::mask whole = nearest(y) == y, odd = whole & (nearest(y * 0.5F) != y * 0.5F);
  return nan_where(is_nan(x) | ((x < 0) & is_finite(x) & ~whole), times_sign_of(size, only_where(odd, x)));
}

template <activation_kind Kind> struct unary_step {
  double alpha = 0, beta = 0;

  /// A long calculation is compiled once, with branches around it for the end of a row. Where speed matters most it
  /// takes two vectors at a time.
  template <simd_tag S, std::floating_point T>
    requires(Kind >= activation_kind::elu)
  BRG_INLINE void apply_to_block(const step_block& block) const {
    constexpr bool pairs = one_of<T, float> && S::vector_bytes > 16 && Kind != activation_kind::pow;
    using V = vec<std::conditional_t<pairs, twice<S>, S>, T>;
    const unary_step step = *this;
    for (index r = 0; r < block.rows; ++r) {
      T* row = static_cast<T*>(block.data) + r * block.stride;
      for (index c = 0; c < block.columns; c += V::size)
        step(V::load(row + c, block.columns - c)).store(row + c, block.columns - c);
    }
  }

  template <real_vec V> BRG_INLINE V operator()(const V& x) const {
    using enum activation_kind;
    [[maybe_unused]] const V a = lanes_of<V>(alpha), b = lanes_of<V>(beta);
    if constexpr (Kind == abs) return brg::abs(x);
    else if constexpr (Kind == clip) return clamped(x, a, b);
    else if constexpr (Kind == elu) return select(x < 0, a * expm1_negative(minus_abs(x)), x);
    else if constexpr (Kind == exp) return brg::exp(x);
    else if constexpr (Kind == gelu) return brg::gelu(x);
    else if constexpr (Kind == gelu_tanh) return gelu_by_tanh(x);
    else if constexpr (Kind == hardsigmoid) return clamped(fma(x, a, b), V(0), V(1));
    else if constexpr (Kind == hardswish) return gated(x, clamped(fma(x, a, b), V(0), V(1)));
    else if constexpr (Kind == leaky_relu) return leaky(x, a);
    else if constexpr (Kind == linear) return fma(x, a, b);
    else if constexpr (Kind == log) return brg::log(x);
    else if constexpr (Kind == mish) return mish_of(x);
    else if constexpr (Kind == pow) return a * power_of(x, b);
    else if constexpr (Kind == relu) return relu_step{}(x);
    else if constexpr (Kind == round) return nearest(x);
    else if constexpr (Kind == sigmoid) return brg::sigmoid(x);
    else if constexpr (Kind == softplus) return softplus_of(x, a);
    else if constexpr (Kind == sqrt) return root_of(x);
    else if constexpr (Kind == square) return x * x;
    else if constexpr (Kind == swish) return gated(x, brg::sigmoid(gated(x, a)));
    else if constexpr (Kind == tanh) return brg::tanh(x);
    else return x;
  }

 private:
  /// In `operator()` the name `sqrt` is the kind's.
  template <real_vec V> BRG_INLINE static V root_of(const V& x) { return sqrt(x); }

  /// (1 + tanh u) / 2 is the sigmoid of 2u.
  template <real_vec V> BRG_INLINE static V gelu_by_tanh(const V& x) {
    constexpr double slope = 1.5957691216057307;  // 2 sqrt(2 / pi)
    return gated(x, sigmoid(x * fma(x * x, lanes_of<V>(slope * 0.044715), lanes_of<V>(slope))));
  }

  /// With e = exp(x), tanh(log(1 + e)) is n / (n + 2) for n = e (e + 2). From 20 up it rounds to 1.
  template <real_vec V> BRG_INLINE static V mish_of(const V& x) {
    const V e = exp_bounded(min(V(20), x)), n = opaque(e * (e + 2));
    return gated(x, opaque(n / (n + 2)));
  }

  template <real_vec V> BRG_INLINE static V softplus_of(const V& x, const V& sharpness) {
    const V z = x * sharpness;
    return fma(log1p_unit(exp_bounded(minus_abs(z))), 1 / sharpness, only_where(z > 0, x));
  }

  template <real_vec V> BRG_INLINE V power_of(const V& x, const V& y) const {
    // Small whole powers are products, which are faster, and exact where the result can be.
    constexpr int most_factors = 8;
    if (!(beta >= 1 && beta <= most_factors) || beta != static_cast<int>(beta)) return any_power(x, y);
    V product = x;
    for (int i = 1; i < static_cast<int>(beta); ++i) product = product * x;
    return product;
  }
};

struct activation_step {
  static constexpr int kinds = static_cast<int>(activation_kind::tanh) + 1;
  activation_kind kind;
  double alpha, beta;

  bool active() const { return kind != activation_kind::identity; }

  /// Calls the code that the step of this kind has anyway.
  template <simd_tag S, std::floating_point T> BRG_INLINE void apply_to_block(const step_block& block) const {
    const auto apply = [&]<activation_kind Kind>(const unary_step<Kind>& step) BRG_LAMBDA {
      if (kind == Kind) S::template run<apply_step<unary_step<Kind>, T>, const void*, const step_block&>(&step, block);
    };
    [&]<int... I>(std::integer_sequence<int, I...>) BRG_LAMBDA {
      (apply(unary_step<static_cast<activation_kind>(I + 1)>{alpha, beta}), ...);
    }(std::make_integer_sequence<int, kinds - 1>{});
  }
};

template <activation_kind Kind, lazy L> using unary = std::conditional_t<lazy<L>, epilogue<unary_step<Kind>>, void>;

inline void check_activation(activation_kind kind, double alpha, double beta) {
  if (const int number = static_cast<signed char>(kind); number < 0 || number >= activation_step::kinds)
    fail({"activation: ", number, " is no activation_kind"});
  if (kind == activation_kind::clip && !(alpha <= beta))
    fail({"clip: low is ", decimal(alpha), ", and must not be above high, which is ", decimal(beta)});
  if (kind == activation_kind::softplus && alpha == 0) fail({"softplus: alpha must not be 0"});
}

template <activation_kind Kind, lazy L> unary<Kind, L> make_unary(double alpha = 0, double beta = 0) {
  if constexpr (Kind == activation_kind::clip || Kind == activation_kind::softplus) check_activation(Kind, alpha, beta);
  return epilogue(unary_step<Kind>{alpha, beta});
}

}  // namespace detail::inline BRG_ABI

inline namespace BRG_ABI {

// Every step gives its limit at an infinity, and NaN for NaN. docs/epilogues.md has the error bounds.

/// |x|.
template <detail::lazy L = void> detail::unary<activation_kind::abs, L> abs() {
  return detail::make_unary<activation_kind::abs, L>();
}
/// x^2.
template <detail::lazy L = void> detail::unary<activation_kind::square, L> square() {
  return detail::make_unary<activation_kind::square, L>();
}
/// The square root; NaN below 0.
template <detail::lazy L = void> detail::unary<activation_kind::sqrt, L> sqrt() {
  return detail::make_unary<activation_kind::sqrt, L>();
}
/// The nearest whole number, ties to even.
template <detail::lazy L = void> detail::unary<activation_kind::round, L> round() {
  return detail::make_unary<activation_kind::round, L>();
}
/// alpha x + beta.
template <detail::lazy L = void> detail::unary<activation_kind::linear, L> linear(double alpha, double beta) {
  return detail::make_unary<activation_kind::linear, L>(alpha, beta);
}
/// The nearest value from `low` to `high`.
template <detail::lazy L = void> detail::unary<activation_kind::clip, L> clip(double low, double high) {
  return detail::make_unary<activation_kind::clip, L>(low, high);
}
/// e^x.
template <detail::lazy L = void> detail::unary<activation_kind::exp, L> exp() {
  return detail::make_unary<activation_kind::exp, L>();
}
/// The natural logarithm; NaN below 0.
template <detail::lazy L = void> detail::unary<activation_kind::log, L> log() {
  return detail::make_unary<activation_kind::log, L>();
}
/// x^beta.
template <detail::lazy L = void> detail::unary<activation_kind::pow, L> pow(double beta) {
  return detail::make_unary<activation_kind::pow, L>(1, beta);
}
/// alpha x^beta.
template <detail::lazy L = void> detail::unary<activation_kind::pow, L> pow(double alpha, double beta) {
  return detail::make_unary<activation_kind::pow, L>(alpha, beta);
}
/// The hyperbolic tangent.
template <detail::lazy L = void> detail::unary<activation_kind::tanh, L> tanh() {
  return detail::make_unary<activation_kind::tanh, L>();
}
/// 1 / (1 + e^-x).
template <detail::lazy L = void> detail::unary<activation_kind::sigmoid, L> sigmoid() {
  return detail::make_unary<activation_kind::sigmoid, L>();
}
/// x sigmoid(alpha x), also called SiLU.
template <detail::lazy L = void> detail::unary<activation_kind::swish, L> swish(double alpha = 1) {
  return detail::make_unary<activation_kind::swish, L>(alpha);
}
/// x (1 + erf(x / sqrt 2)) / 2.
template <detail::lazy L = void> detail::unary<activation_kind::gelu, L> gelu() {
  return detail::make_unary<activation_kind::gelu, L>();
}
/// x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2.
template <detail::lazy L = void> detail::unary<activation_kind::gelu_tanh, L> gelu_tanh() {
  return detail::make_unary<activation_kind::gelu_tanh, L>();
}
/// x, or alpha x below 0.
template <detail::lazy L = void>
detail::unary<activation_kind::leaky_relu, L> leaky_relu(double alpha = detail::leaky_slope) {
  return detail::make_unary<activation_kind::leaky_relu, L>(alpha);
}
/// x, or alpha (e^x - 1) below 0.
template <detail::lazy L = void> detail::unary<activation_kind::elu, L> elu(double alpha = 1) {
  return detail::make_unary<activation_kind::elu, L>(alpha);
}
/// log(1 + e^(alpha x)) / alpha. With an `alpha` of -1 it is the logarithm of the sigmoid.
template <detail::lazy L = void> detail::unary<activation_kind::softplus, L> softplus(double alpha = 1) {
  return detail::make_unary<activation_kind::softplus, L>(alpha);
}
/// x tanh(softplus(x)).
template <detail::lazy L = void> detail::unary<activation_kind::mish, L> mish() {
  return detail::make_unary<activation_kind::mish, L>();
}
/// alpha x + beta, clipped to 0 and 1.
template <detail::lazy L = void>
detail::unary<activation_kind::hardsigmoid, L> hardsigmoid(double alpha = detail::hard_slope,
                                                           double beta = detail::hard_middle) {
  return detail::make_unary<activation_kind::hardsigmoid, L>(alpha, beta);
}
/// x hardsigmoid(x).
template <detail::lazy L = void>
detail::unary<activation_kind::hardswish, L> hardswish(double alpha = detail::hard_slope,
                                                       double beta = detail::hard_middle) {
  return detail::make_unary<activation_kind::hardswish, L>(alpha, beta);
}

/// The step of this kind, whose first and second arguments are `alpha` and `beta`. It compiles all of them.
template <detail::lazy L = void>
std::conditional_t<detail::lazy<L>, epilogue<detail::activation_step>, void> activation(activation_kind kind,
                                                                                        double alpha, double beta = 0) {
  detail::check_activation(kind, alpha, beta);
  return decltype(activation<L>(kind, alpha, beta))({kind, alpha, beta});
}
/// The same with the step's default arguments. `linear`, `pow` and `clip`, which have none, then change nothing.
template <detail::lazy L = void>
std::conditional_t<detail::lazy<L>, epilogue<detail::activation_step>, void> activation(activation_kind kind) {
  using enum activation_kind;
  if (kind == linear || kind == pow || kind == clip) return activation<L>(identity, 0);
  if (kind == hardsigmoid || kind == hardswish) return activation<L>(kind, detail::hard_slope, detail::hard_middle);
  return activation<L>(kind, kind == leaky_relu ? detail::leaky_slope : 1);
}

}  // namespace BRG_ABI
}  // namespace brg
