// Elementary functions on f32 and f64 vectors. The polynomials are minimax fits from tools/fit_polynomials.py.
#pragma once

#include <brg/simd/bits.hpp>

namespace brg {
namespace detail::inline BRG_ABI {

template <class V>
concept f32_vec = real_vec<V> && one_of<typename V::value_type, float>;

/// The polynomial with these coefficients, lowest power first.
template <real_vec V, std::floating_point T, int N> BRG_INLINE V polynomial(const V& x, const T (&c)[N]) {
  // Even and odd powers are summed apart: the cores cannot look far enough ahead to hide one chain of twice the length.
  const V square = x * x;
  V sums[2] = {c[(N - 1) / 2 * 2], c[N / 2 * 2 - 1]};
  BRG_UNROLL
  for (int i = N - 3; i >= 0; --i) sums[i % 2] = fma(sums[i % 2], square, c[i]);
  return fma(sums[1], x, sums[0]);
}

inline constexpr double ln2 = 0.693147180559945309;
/// The high part has 12 bits, so that its product with an exponent is exact.
inline constexpr double ln2_high = 0.693115234375, ln2_low = 3.19461849453094172e-05;

/// A number rounded to a whole `n`, as such and as `n + Offset` in the low bits of `biased`.
template <real_vec V, int Offset> struct whole_number {
  static constexpr typename V::value_type shift = format_of<V>::whole * 3 / 2 + Offset;
  V biased;
  V n;
  /// Rounds `x * factor`.
  BRG_INLINE whole_number(const V& x, const V& factor)
      : biased(opaque(fma(x, factor, shift))), n(opaque(biased - shift)) {}
};

/// The exponent of a normal number.
template <real_vec V> using near_exponent = whole_number<V, format_of<V>::bias>;
/// An exponent of at most twice that size.
template <real_vec V> using far_exponent = whole_number<V, 2 * format_of<V>::bias>;
template <real_vec V> inline constexpr double farthest_exponent = 2 * format_of<V>::bias;

template <real_vec V> BRG_INLINE V power_of_two(const bits_vec<V>& biased) {
  return from_bits<V>(biased << format_of<V>::mantissa);
}

/// `x * 2^n`, which overflows and underflows as a product does.
template <real_vec V> BRG_INLINE V scaled(const V& x, const far_exponent<V>& e) {
  if constexpr (requires { V::tag::scale(x, x); }) {
    return V::tag::scale(x, e.n);
  } else {
    const bits_vec<V> both = to_bits(e.biased), half = both >> 1;
    return opaque(x * power_of_two<V>(half)) * power_of_two<V>(both - half);
  }
}

/// `x - n ln 2`.
template <real_vec V> BRG_INLINE V less_ln2(const V& x, const V& n) {
  return opaque(fma(n, lanes_of<V>(-ln2_low), opaque(fma(n, lanes_of<V>(-ln2_high), x))));
}

/// `e^r - 1` for `|r| <= ln 2 / 2`.
template <real_vec V> BRG_INLINE V expm1_reduced(const V& r) {
  V p;
  if constexpr (f32_vec<V>)
    p = polynomial(r, {0.500000006F, 0.166665443F, 0.0416662864F, 0.00836645514F, 0.00139462149F});
  else
    p = polynomial(r, {0.50000000000000056, 0.16666666666666685, 0.041666666666578214, 0.0083333333333151099,
                       0.0013888888931178833, 0.00019841269902016084, 2.4801505668019808e-05, 2.7557228780152584e-06,
                       2.7625900254469634e-07, 2.5114232532511661e-08});
  return opaque(fma(p, r * r, r));
}

/// `e^x`, for an `x` that is not far beyond overflow.
template <real_vec V> BRG_INLINE V exp_bounded(const V& unbounded_below) {
  const V x = max(lanes_of<V>(-farthest_exponent<V> * ln2), unbounded_below);
  const far_exponent<V> e(x, lanes_of<V>(1 / ln2));
  return scaled(expm1_reduced(less_ln2(x, e.n)) + 1, e);
}

/// `e^x - 1` for `x <= 0`.
template <real_vec V> BRG_INLINE V expm1_negative(const V& negative) {
  // Below this the result rounds to -1.
  const V x = max(lanes_of<V>(-format_of<V>::mantissa), negative);
  const near_exponent<V> e(x, lanes_of<V>(1 / ln2));
  const V power = power_of_two<V>(to_bits(e.biased));
  return opaque(fma(expm1_reduced(less_ln2(x, e.n)), power, opaque(power - 1)));
}

template <real_vec V> BRG_INLINE V minus_abs(const V& x) { return from_bits<V>(to_bits(x) | format_of<V>::sign); }

/// A positive number as `2^k (1 + f)`, with `1 + f` between the square roots of 1/2 and 2.
template <real_vec V> struct log_parts {
  V k, f;

  /// For a finite `x` above 0.
  BRG_INLINE static log_parts of(const V& x) {
    using format = format_of<V>;
    const typename V::mask subnormal = x < std::numeric_limits<typename V::value_type>::min();
    const bits_vec<V> root = to_bits(lanes_of<V>(0.70710678118654752));
    const bits_vec<V> moved = to_bits(select(subnormal, x * format::whole, x)) + (to_bits(V(1)) - root);
    const V biased = from_bits<V>(moved >> format::mantissa | to_bits(V(format::whole)));
    return {opaque(biased - (format::whole + format::bias)) - only_where(subnormal, V(format::mantissa)),
            opaque(from_bits<V>((moved & format::fraction) + root) - 1)};
  }

  /// `log(1 + f)`, as `2 atanh(s)`.
  BRG_INLINE V log_of_fraction() const {
    const V s = f / (f + 2), z = s * s;
    V p;
    if constexpr (f32_vec<V>) p = polynomial(z, {0.666667764F, 0.399775416F, 0.298717276F});
    else
      p = polynomial(z, {0.6666666666666734, 0.39999999999414682, 0.28571428742386501, 0.22222198573337001,
                         0.18183564316966852, 0.15314050806553206, 0.14795947016138308});
    return opaque(fma(s, fma(z, p, -f), f));
  }
  BRG_INLINE V log() const {
    return fma(k, lanes_of<V>(ln2_high), opaque(fma(k, lanes_of<V>(ln2_low), log_of_fraction())));
  }
};

/// `log(1 + x)` for `x` from 0 to 1.
template <real_vec V> BRG_INLINE V log1p_unit(const V& x) {
  const typename V::mask high = x > lanes_of<V>(0.41421356237309505);
  return log_parts<V>{only_where(high, V(1)), select(high, fma(x, 0.5F, -0.5F), x)}.log();
}

/// `x^y` for a finite `x` above 0. `high` and `low` sum to `y`, and `high` has at most 12 bits.
template <real_vec V> BRG_INLINE V power(const V& x, const V& y, const V& high, const V& low) {
  const auto parts = log_parts<V>::of(x);
  const V rest = parts.log_of_fraction() * y;
  const V limit = lanes_of<V>(farthest_exponent<V>);
  const far_exponent<V> e(clamped(fma(rest, lanes_of<V>(1 / ln2), parts.k * y), -limit, limit), V(1));
  // The large terms cancel exactly, so that the error does not grow with the exponent of x.
  const V r = fma(opaque(fma(parts.k, low, opaque(fma(parts.k, high, -e.n)))), lanes_of<V>(ln2), rest);
  return scaled(expm1_reduced(clamped(r, V(-0.5F), V(0.5F))) + 1, e);
}

/// Beyond this the normal distribution's tail is less than a hundredth of the lanes' precision.
template <real_vec V> inline constexpr typename V::value_type normal_tail_end = f32_vec<V> ? 6 : 9;

/// `x - a Phi(-a)` for `a` from 0 to `normal_tail_end`, where Phi is the normal distribution function.
template <real_vec V> BRG_INLINE V less_normal_tail(const V& x, const V& a) {
  if constexpr (f32_vec<V>) {
    // The tail's logarithm is nearly a parabola, so that a short polynomial gives it, with no division.
    const V log2_tail = polynomial(a, {-1.0F, -1.1511105F, -0.459147787F, -0.0527183005F, 0.00743343136F,
                                       -0.000452956131F, -4.357334e-05F, 7.23262585e-06F});
    const near_exponent<V> e(log2_tail, V(1));
    const V rest = polynomial(log2_tail - e.n,
                              {-1.0F, -0.693146982F, -0.240222452F, -0.0555073103F, -0.0096713687F, -0.00132649858F});
    return fma(a * power_of_two<V>(to_bits(e.biased)), rest, x);
  } else {
    const V ratio = polynomial(
        (a - 4) / (a + 4),
        {0.094410641301968856, -0.17039772154846106, 0.12437925533926321, -0.071707407336724274, 0.030864804111197641,
         -0.0084920955120104755, 0.00050756181499616432, 0.00063881362822292584, -0.00018718112799372935,
         -4.5543834551843113e-05, 2.8652792991318436e-05, 4.5800476051840416e-06, -4.4383433996033101e-06,
         -9.6331509828115361e-07, 6.6479036471868687e-07, 3.5094109789677506e-07, 5.239069152096236e-08});
    return fma(-a * ratio, exp_bounded(a * a * -0.5), x);
  }
}

}  // namespace detail::inline BRG_ABI

inline namespace BRG_ABI {

// For the caller's own steps too. Each has the error bound of the step of its name.

template <detail::real_vec V> BRG_INLINE V abs(const V& x) {
  return detail::magnitude_bits(x).template as<typename V::value_type>();
}

template <detail::real_vec V> BRG_INLINE V exp(const V& x) {
  return detail::exp_bounded(min(V(detail::format_of<V>::bias), x));
}

template <detail::real_vec V> BRG_INLINE V log(const V& x) {
  const V result = select(detail::is_finite(x), detail::log_parts<V>::of(x).log(), x);
  return detail::nan_where(x < 0, select(x == 0, detail::minus_abs(detail::infinite<V>()), result));
}

template <detail::real_vec V> BRG_INLINE V tanh(const V& x) {
  const V m = detail::expm1_negative(detail::minus_abs(x + x));
  return detail::times_sign_of(abs(m) / (m + 2), x);
}

template <detail::real_vec V> BRG_INLINE V sigmoid(const V& x) {
  const V e = detail::exp_bounded(detail::minus_abs(x));
  return select(x < 0, e, V(1)) / (e + 1);
}

/// `x Phi(x)`, the erf form.
template <detail::real_vec V> BRG_INLINE V gelu(const V& x) {
  const V a = abs(x);
  return detail::less_normal_tail(max(V(0), x), detail::only_where(a < detail::normal_tail_end<V>, a));
}

}  // namespace BRG_ABI
}  // namespace brg
