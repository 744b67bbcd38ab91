#include "array.hpp"

#include <cmath>
#include <limits>

namespace test {
namespace {

template <class Body> auto with_type(dtype type, const Body& body) {
  switch (type) {
    case dtype::f64: return body(double{});
    case dtype::f32: return body(float{});
    case dtype::bf16: return body(brg::bf16{});
    case dtype::f16: return body(brg::f16{});
    case dtype::f8_e4m3: return body(brg::f8_e4m3{});
    case dtype::f8_e5m2: return body(brg::f8_e5m2{});
    case dtype::f4_e2m1: return body(brg::f4_e2m1{});
    case dtype::e8m0: return body(brg::e8m0{});
    case dtype::s8: return body(std::int8_t{});
    case dtype::u8: return body(std::uint8_t{});
    case dtype::s4: return body(brg::s4{});
    case dtype::u4: return body(brg::u4{});
    default: return body(std::int32_t{});
  }
}

template <class T> T narrow(double value) {
  using limits = std::numeric_limits<T>;
  if constexpr (std::integral<T>)
    return static_cast<T>(std::clamp<double>(std::nearbyint(value), limits::min(), limits::max()));
  else if constexpr (std::floating_point<T>) return static_cast<T>(value);
  else return T(static_cast<float>(value));
}

template <class T> double widen(T value) {
  if constexpr (std::is_arithmetic_v<T>) return value;
  else return static_cast<float>(value);
}

array parameters(dtype type, const array& values, dice& random, indices groups) {
  indices counts = values.extents;
  for (std::size_t d = 0; d < counts.size(); ++d) {
    counts[d] = groups[d] == 0 ? 1 : (counts[d] + groups[d] - 1) / groups[d];
    if (counts[d] <= 1) groups[d] = 1;
  }
  array result(type, counts, random);
  result.groups = groups;
  return result;
}

}  // namespace

array::array(dtype element, indices sizes, dice& random, layout order)
    : type(element), extents(std::move(sizes)), strides(extents.size()), groups(extents.size(), 1) {
  const index rank = std::ssize(extents);
  const bool any = order == layout::any;
  indices fastest_first(rank);
  std::iota(fastest_first.rbegin(), fastest_first.rend(), 0);
  if (rank > 1 && (order == layout::columns || (any && random.one_in(3))))
    std::swap(fastest_first[0], fastest_first[1]);
  if (order == layout::planes) std::rotate(fastest_first.begin(), fastest_first.begin() + 1, fastest_first.end() - 1);
  if (any && random.one_in(8)) std::swap(fastest_first[0], fastest_first[random.between(0, rank - 1)]);
  index span = 1;
  first_ = any && brg::detail::bits_in(type) == 4 && random.one_in(4) ? 1 : 0;
  const index lead = first_;
  for (const index d : fastest_first) {
    const index gap = !any ? 0 : span == 1 ? index{random.one_in(12)} : random.pick({0, 0, 0, 1, 5, 16});
    const index reach = (span + gap) * std::max<index>(extents[d] - 1, 0);
    strides[d] = span + gap;
    if (any && random.one_in(12)) strides[d] = -strides[d], first_ += reach;
    span += reach;
  }
  if (std::ranges::count(extents, 0) > 0) span = first_ = 0;
  const index bytes = ((lead + span) * brg::detail::bits_in(type) + 7) / 8;
  memory_ = std::make_shared<guarded<std::byte>>(bytes, random.one_in(3) ? guard::before : guard::after);
  std::ranges::fill(*memory_, std::byte{0xff});
}

double array::get(const indices& at) const {
  const index i = offset(at);
  return with_type(type, [&]<class T>(T) {
    if constexpr (brg::detail::nibble<T>)
      return widen(T::from_bits(static_cast<unsigned>((*memory_)[i / 2]) >> i % 2 * 4 & 15));
    else return widen(reinterpret_cast<const T*>(memory_->data())[i]);
  });
}

void array::set(const indices& at, double value) {
  const index i = offset(at);
  with_type(type, [&]<class T>(T) {
    if constexpr (brg::detail::nibble<T>) {
      std::byte& both = (*memory_)[i / 2];
      both = (both & std::byte{0xf0} >> i % 2 * 4) | std::byte{narrow<T>(value).bits} << i % 2 * 4;
    } else {
      reinterpret_cast<T*>(memory_->data())[i] = narrow<T>(value);
    }
  });
}

double array::covering(const indices& at) const {
  indices own(extents.size());
  const std::size_t skipped = at.size() - own.size();
  for (std::size_t d = 0; d < own.size(); ++d) own[d] = extents[d] == 1 ? 0 : at[d + skipped] / groups[d];
  return get(own);
}

std::vector<double> array::values() const {
  std::vector<double> all;
  for_each_index(extents, [&](const indices& at) { all.push_back(get(at)); });
  return all;
}

void array::fill(dice& random, index low, index high) {
  for_each_index(extents, [&](const indices& at) { set(at, static_cast<double>(random.element(low, high))); });
}

bool array::gaps_untouched() const {
  std::vector<std::byte> bytes(memory_->begin(), memory_->end());
  const index size = brg::detail::bytes_in(type);
  for_each_index(extents,
                 [&](const indices& at) { std::fill_n(bytes.begin() + offset(at) * size, size, std::byte{0xff}); });
  return std::ranges::count(bytes, std::byte{0xff}) == std::ssize(bytes);
}

brg::detail::tensor array::tensor() const {
  if (!*this) return {};
  const auto* codec = with_type(type, []<class T>(T) { return brg::detail::codec_of<T>(); });
  brg::detail::tensor t{memory_->data(), codec, first_, static_cast<int>(extents.size())};
  std::ranges::copy(extents, t.extents.begin());
  std::ranges::copy(strides, t.strides.begin());
  std::ranges::copy(groups, t.groups.begin());
  brg::detail::check_tensor("an array", t);
  return t;
}

double rounded(dtype type, double value) {
  return with_type(type, [&]<class T>(T) { return widen(narrow<T>(value)); });
}

double quantized_array::real(const indices& at) const {
  const double value = values.get(at), z = zero ? zero.covering(at) : 0, s = scale ? scale.covering(at) : 1;
  return offset ? value * s + z : (value - z) * s;
}

std::vector<double> quantized_array::reals() const {
  std::vector<double> all;
  for_each_index(values.extents, [&](const indices& at) { all.push_back(real(at)); });
  return all;
}

void quantized_array::add_scales(dice& random, const indices& groups) {
  scale = parameters(random.pick<dtype>({dtype::f32, dtype::f32, dtype::f16, dtype::bf16, dtype::e8m0, dtype::f8_e4m3}),
                     values, random, groups);
  for_each_index(scale.extents,
                 [&](const indices& at) { scale.set(at, std::ldexp(1, static_cast<int>(random.element(-1, 1)))); });
}

void quantized_array::add_zeros(dice& random, const indices& groups, dtype type, index low, index high) {
  zero = parameters(type, values, random, groups);
  zero.fill(random, low, high);
}

brg::detail::operand quantized_array::operand() const {
  return {values.tensor(), scale.tensor(), zero.tensor(), {}, offset};
}

std::string text(const indices& list) { return brg::detail::join({std::span<const index>(list)}); }

std::string text(const quantized_array& a) {
  std::string all;
  for (const array* part : {&a.values, &a.scale, &a.zero})
    if (*part)
      all += std::string(" ") + brg::name_of(part->type) + text(part->extents) +
             (part == &a.values ? " by " + text(part->strides) : " per " + text(part->groups));
  return a.offset ? all + " as offset" : all;
}

}  // namespace test
