// From float data to quantised values with their scales and zero points.
#pragma once

#include <brg/convert.hpp>
#include <brg/quantize/calibrate.hpp>
#include <vector>

namespace brg {
namespace detail {

template <class T>
concept code_type = small_integer<T> || fp8<T> || one_of<T, f4_e2m1>;
template <class T>
concept scale_type = one_of<T, float, bf16, f16, f8_e4m3, e8m0>;
template <class T>
concept zero_type = std::is_void_v<T> || integer<T> || one_of<T, float, bf16, f16>;

template <code_type T> using default_scale = std::conditional_t<one_of<T, f4_e2m1>, e8m0, float>;
template <code_type T> using default_zero = std::conditional_t<one_of<T, u8, u4>, T, void>;

/// A dense row-major tensor that owns its elements.
template <element T, std::size_t Rank> class owned {
 public:
  owned() = default;
  BRG_INLINE explicit owned(const std::array<index, Rank>& extents) : extents_(extents) {
    index count = 1;
    for (const index extent : extents) count *= extent;
    elements_.resize(static_cast<std::size_t>(nibble<T> ? ceil_div(count, 2) : count));
  }
  BRG_INLINE view<T, Rank> get() { return {elements_.data(), extents_}; }
  BRG_INLINE view<const T, Rank> get() const { return {elements_.data(), extents_}; }

 private:
  std::vector<T> elements_;
  std::array<index, Rank> extents_{};
};

inline namespace BRG_ABI {

template <element T> inline constexpr auto lowest_of = static_cast<float>(std::numeric_limits<T>::lowest());
template <element T> inline constexpr auto highest_of = static_cast<float>(std::numeric_limits<T>::max());

/// The same reach on both sides of the middle code.
inline scheme symmetric(scheme s) {
  s.kind = scheme::origin::fixed;
  s.zero = std::ceil((s.low + s.high) / 2);
  s.low = 2 * s.zero - s.high;
  return s;
}

/// Lets `quantize` write to the tensor of a view of scales or zero points.
template <viewable V> void make_writable(tensor& t, const V& /*part*/) {
  static_assert(!std::is_const_v<typename view_of<V>::element_type>, "brg: quantize writes the scales and zero points");
  t.type = codec_of<value_of<V>>();
}

/// The scheme that the types of `to` ask for. Prepares `target`, its erased form.
template <class Values, class Scales, class Zeros, class Sums>
scheme scheme_for(const quantized<Values, Scales, Zeros, Sums>& to, operand& target) {
  using code = value_of<Values>;
  static_assert(code_type<code>, "brg: quantize makes 8-bit and 4-bit values");
  static_assert(viewable<Scales>, "brg: quantize chooses the scales; with a given one, use convert");
  static_assert(scale_type<value_of<Scales>>, "brg: scales are f32, bf16, f16, f8_e4m3 or e8m0");
  static_assert(integer<code> || std::same_as<Zeros, absent>, "brg: quantize gives zero points only to integers");
  static_assert(std::same_as<Sums, absent>, "brg: quantize does not compute sums");
  make_writable(target.scale, to.scales);
  scheme s{scheme::origin::fixed, scale_format::of<value_of<Scales>>(), lowest_of<code>, highest_of<code>, 0};
  if constexpr (std::same_as<Zeros, absent>) {
    if (s.low < 0) s = symmetric(s);
  } else if constexpr (number<Zeros>) {
    s.zero = static_cast<float>(to.zeros);
    if (!(s.zero >= s.low && s.zero <= s.high))
      fail({"quantize: the zero point ", decimal(static_cast<double>(to.zeros)), " is outside the range of ",
            name_of(dtype_of<code>)});
  } else if constexpr (is_offset<Zeros>) {
    static_assert(viewable<decltype(to.zeros.values)> && one_of<value_of<decltype(to.zeros.values)>, float, bf16, f16>,
                  "brg: quantize writes offsets to a view of f32, bf16 or f16");
    make_writable(target.zero, to.zeros.values);
    s.kind = scheme::origin::offset;
  } else {
    using zero = value_of<Zeros>;
    static_assert(zero_type<zero> && lowest_of<zero> <= lowest_of<code> && highest_of<zero> >= highest_of<code>,
                  "brg: the type of the zero points must hold every value's code");
    make_writable(target.zero, to.zeros);
    s.kind = scheme::origin::zero_point;
  }
  return s;
}

/// `rule.kind` is `fixed` unless the zero points of `to` are to be written.
inline void check_quantization(const tensor& from, const operand& to, const scheme& rule) {
  check_same_extents(from, to.values);
  if (to.zero_is_offset && !std::ranges::equal(to.scale.shape(), to.zero.shape()))
    fail(
        {"quantize: the offsets have extents ", to.zero.shape(), ", and need those of the scales, ", to.scale.shape()});
  const tensor none;
  const std::pair<const char*, const tensor*> parts[] = {
      {to_names.values, &to.values},
      {to_names.scale, &to.scale},
      {to_names.zero, rule.kind == scheme::origin::fixed ? &none : &to.zero},
      {from_names.values, &from}};
  for (int i = 0; i < 3; ++i) {
    check_distinct(parts[i].first, *parts[i].second);
    for (int j = i + 1; j < 4; ++j) check_apart(parts[i].first, *parts[i].second, parts[j].first, *parts[j].second);
  }
}

/// Writes the scales and zero points of `to`.
inline void calibrate(const settings& s, const tensor& from, const operand& to, const scheme& rule) {
  if (rule.kind == scheme::origin::fixed) return calibration(s, rule, from, to.scale, {}).run();
  if (std::ranges::equal(to.scale.shape(), to.zero.shape())) return calibration(s, rule, from, to.scale, to.zero).run();
  // A zero point that is not its scale's own cannot follow that group's range, so all take the middle code.
  const scheme centred = symmetric(rule);
  calibration(s, centred, from, to.scale, {}).run();
  operand middle, zeros;
  middle.values = part_tensor<1>(to_names.zero, centred.zero);
  zeros.values = to.zero;
  zeros.values.groups = middle.values.groups;
  conversion(s, middle, zeros, nullptr).run<float>();
}

template <work_type T>
[[gnu::noinline]] void quantize_erased(const operand& from, const operand& to, const scheme& rule,
                                       const options& given) {
  const settings s = resolve(given);
  const call_log log(s);
  check_quantization(from.values, to, rule);
  calibrate(s, from.values, to, rule);
  const int threads = conversion(s, from, to, nullptr).run<T>();
  if (log) log.print("quantize", {&from.values, &to.values, &to.scale}, family_name(s.simd), "elementwise", threads);
}

}  // namespace BRG_ABI
}  // namespace detail

/// What the owning form of `quantize` returns: dense row-major values, scales and, unless `Zero` is void, zero points.
template <detail::code_type Value, std::size_t Rank, detail::scale_type Scale = detail::default_scale<Value>,
          detail::zero_type Zero = detail::default_zero<Value>>
class quantized_tensor {
  static constexpr bool has_zeros = !std::is_void_v<Zero>;
  template <element V, element S, class Z>
  using operand =
      quantized<brg::view<V, Rank>, brg::view<S, Rank>,
                std::conditional_t<has_zeros, brg::view<std::conditional_t<has_zeros, Z, V>, Rank>, detail::absent>>;

 public:
  quantized_tensor() = default;
  /// Storage for `extents`, filled with zero bits. `groups` gives the size of a group along the last extents; along the
  /// others it is 1. Without `groups` there is one scale.
  BRG_INLINE explicit quantized_tensor(const std::array<index, Rank>& extents, const group& groups = {})
      : groups_(groups) {
    constexpr int rank = Rank;
    // Checks the extents. Nothing is read.
    const Value any{};
    detail::tensor_of("a quantized_tensor", brg::view(&any, extents));
    detail::check_group("a quantized_tensor", groups, rank);
    std::array<index, Rank> counts = extents;
    if (groups.rank == 0) counts.fill(1);
    for (int i = 0, d = rank - groups.rank; d < rank; ++i, ++d)
      if (counts[d] > 0) counts[d] = (counts[d] - 1) / groups.sizes[i] + 1;
    values_ = detail::owned<Value, Rank>(extents);
    scales_ = detail::owned<Scale, Rank>(counts);
    if constexpr (has_zeros) zeros_ = decltype(zeros_)(counts);
  }

  /// The operand to pass to `gemm`, `pack` or `convert`. It refers to this object's memory.
  BRG_INLINE operand<const Value, const Scale, const Zero> view() const { return operand_of(*this); }
  BRG_INLINE operand<Value, Scale, Zero> view() { return operand_of(*this); }

 private:
  template <detail::one_of<quantized_tensor> Self> BRG_INLINE static auto operand_of(Self& self) {
    if constexpr (has_zeros) return quantized(self.values_.get(), self.scales_.get(), self.zeros_.get(), self.groups_);
    else return quantized(self.values_.get(), self.scales_.get(), self.groups_);
  }

  detail::owned<Value, Rank> values_;
  detail::owned<Scale, Rank> scales_;
  detail::owned<std::conditional_t<has_zeros, Zero, Value>, Rank> zeros_;
  group groups_;
};

inline namespace BRG_ABI {

/// Chooses the scales of `to`, and its zero points or offsets if they are a view, so that each group's finite values
/// fit; then converts `from` to its values. Without zero points the scheme is symmetric.
template <viewable From, detail::is_quantized To>
void quantize(const From& from, const To& to, const options& given = {}) {
  using namespace detail;
  static_assert(real<value_of<From>> || one_of<value_of<From>, double>, "brg: quantize takes floats");
  static_assert(rank_of<From> == rank_of<To>, "brg: quantize needs a source and a destination of equal rank");
  const operand source = operand_of(from_names, from);
  operand target = operand_of<true>(to_names, to);
  const scheme rule = scheme_for(to, target);
  quantize_erased<conversion_type<value_of<From>, value_of<To>>>(source, target, rule, given);
}

/// The same into a new `quantized_tensor`. By default f4_e2m1 gets e8m0 scales (MXFP4), and unsigned types get zero
/// points.
template <detail::code_type Value, detail::scale_type Scale = detail::default_scale<Value>,
          detail::zero_type Zero = detail::default_zero<Value>, viewable From>
quantized_tensor<Value, detail::rank_of<From>, Scale, Zero> quantize(const From& from, const group& groups = {},
                                                                     const options& given = {}) {
  quantized_tensor<Value, detail::rank_of<From>, Scale, Zero> result{view(from).extents(), groups};
  quantize(from, result.view(), given);
  return result;
}

}  // namespace BRG_ABI
}  // namespace brg
