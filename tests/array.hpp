// Arrays whose type, rank and layout are chosen at run time, so that one test serves every type.
#pragma once

#include <algorithm>
#include <brg/tensor/access.hpp>
#include <brg/tensor/operand.hpp>
#include <memory>
#include <numeric>
#include <random>

#include "support.hpp"

namespace test {

using brg::dtype;
using indices = std::vector<index>;

/// Seeded, and the same with every standard library. A number in BRG_TEST_SEED gives all of them other sequences.
class dice {
 public:
  explicit dice(unsigned seed)
      : engine_(seed + 1000U * static_cast<unsigned>(brg::detail::environment_number("BRG_TEST_SEED", 1000000))) {}
  /// Takes its first choices from a fuzzer's bytes, so that a change of one byte changes one choice.
  explicit dice(std::span<const std::uint8_t> script) : engine_(script.size()), script_(script) {}

  index between(index low, index high) {
    const std::size_t size = high - low < 256 ? 1 : 2;
    if (script_.size() < size) return element(low, high);
    const index drawn = size == 1 ? script_[0] : script_[0] * 256 + script_[1];
    script_ = script_.subspan(size);
    return low + drawn % (high - low + 1);
  }
  /// As `between`, for data, which would use up any script.
  index element(index low, index high) {
    return low + static_cast<index>(engine_() % static_cast<unsigned>(high - low + 1));
  }
  bool one_in(index n) { return between(1, n) == 1; }
  template <class T> const T& among(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }
  template <class T> T pick(const std::vector<T>& choices) { return among(choices); }
  index pick(std::initializer_list<index> choices) { return pick(indices(choices)); }
  double uniform() { return static_cast<double>(engine_()) / 2147483648.0 - 1; }

 private:
  std::mt19937 engine_;
  std::span<const std::uint8_t> script_;
};

/// Calls `body(at)` for all coordinates within `extents`, in row-major order.
template <class Body> void for_each_index(const indices& extents, const Body& body) {
  if (std::ranges::count(extents, 0) > 0) return;
  indices at(extents.size());
  for (index d = 0; d >= 0;) {
    body(at);
    for (d = std::ssize(at) - 1; d >= 0 && ++at[d] == extents[d]; --d) at[d] = 0;
  }
}

/// In `planes` the last extent varies more slowly than all but the first, as in NCHW.
enum class layout { rows, columns, planes, any };

class array {
 public:
  array() = default;
  /// Every byte starts as 0xff, a NaN in most types. `layout::any` may pad, permute and reverse the extents.
  array(dtype element, indices sizes, dice& random, layout order = layout::any);

  explicit operator bool() const { return memory_ != nullptr; }
  double get(const indices& at) const;
  /// Rounds and saturates as the type does.
  void set(const indices& at, double value);
  /// The entry that covers `at` of the values, if this holds scales or zero points.
  double covering(const indices& at) const;
  /// All elements in row-major order.
  std::vector<double> values() const;

  /// Whole numbers from `low` to `high`, as far as the type has them.
  void fill(dice& random, index low, index high);
  /// True if no byte between the elements has changed.
  bool gaps_untouched() const;

  brg::detail::tensor tensor() const;
  template <class T, std::size_t Rank> brg::view<T, Rank> view() const {
    std::array<index, Rank> e{}, s{};
    std::ranges::copy(extents, e.begin());
    std::ranges::copy(strides, s.begin());
    return {brg::detail::element_at(reinterpret_cast<T*>(memory_->data()), first_), e, s,
            brg::detail::nibble<T> ? static_cast<int>(first_ & 1) : 0};
  }

  dtype type = dtype::f32;
  indices extents, strides, groups;

 private:
  index offset(const indices& at) const { return std::inner_product(at.begin(), at.end(), strides.begin(), first_); }

  std::shared_ptr<guarded<std::byte>> memory_;
  index first_ = 0;
};

/// `value` as an element of `type` would hold it.
double rounded(dtype type, double value);

/// Values with, perhaps, scales and zero points.
struct quantized_array {
  array values, scale = {}, zero = {};
  bool offset = false;

  double real(const indices& at) const;
  /// All real values in row-major order.
  std::vector<double> reals() const;
  /// Adds scales of 1/2, 1 or 2 in groups of these sizes, where 0 is the whole extent.
  void add_scales(dice& random, const indices& groups);
  void add_zeros(dice& random, const indices& groups, dtype type, index low, index high);
  brg::detail::operand operand() const;
};

std::string text(const indices& list);
std::string text(const quantized_array& a);

}  // namespace test
