// Whether views share memory. In general that is a bounded integer equation, which is searched with a limit on effort.
#pragma once

#include <brg/tensor/tensor.hpp>
#include <numeric>

namespace brg::detail::inline BRG_ABI {

/// Asks whether some sum of `stride * x`, each `x` between the bounds of its term, equals a target.
class offset_equation {
 public:
  explicit offset_equation(index target) : target_(target) {}

  [[gnu::noinline]] void add(index stride, index low, index high) {
    target_ -= stride * (stride < 0 ? high : low);
    if (stride == 0 || low == high) return;
    stride = magnitude(stride);
    int at = 0;
    while (at < size_ && terms_[at].stride > stride) ++at;
    if (at == size_ || terms_[at].stride != stride) {
      for (int i = size_++; i > at; --i) terms_[i] = terms_[i - 1];
      terms_[at] = {stride, 0};
    }
    terms_[at].bound += high - low;
  }

  /// False also if the search gives up, which only interleaved views of differing strides bring about.
  bool solvable() { return search(0, target_); }

 private:
  struct term {
    index stride, bound;
  };

  [[gnu::noinline]] bool search(int at, index target) {
    if (at == size_) return target == 0;
    index rest = 0, divisor = terms_[at].stride;
    for (int i = at + 1; i < size_; ++i) {
      rest += terms_[i].stride * terms_[i].bound;
      divisor = common_divisor(divisor, terms_[i].stride);
    }
    if (target < 0 || target % divisor != 0) return false;
    const auto [stride, bound] = terms_[at];
    for (index x = least(bound, target / stride); x >= 0 && target - x * stride <= rest && --effort_ > 0; --x)
      if (search(at + 1, target - x * stride)) return true;
    return false;
  }

  std::array<term, 2 * max_rank + 2> terms_{};
  int size_ = 0;
  index target_;
  int effort_ = 4096;
};

/// Nibbles in an element. Positions are counted in nibbles, the smallest element.
inline index nibbles_in(const tensor& t) { return bits_in(t.type->type) / 4; }

/// Nibbles from the first element of `a` to that of `b`.
inline index distance(const tensor& a, const tensor& b) {
  const auto bytes = static_cast<index>(std::bit_cast<std::uintptr_t>(b.data) - std::bit_cast<std::uintptr_t>(a.data));
  // Tags in the top byte of a pointer are no part of its address.
  return (bytes << 8 >> 8) * 2 + b.offset * nibbles_in(b) - a.offset * nibbles_in(a);
}

inline bool overlap(const tensor& a, const tensor& b) {
  if (!a || !b || a.empty() || b.empty()) return false;
  const index apart = distance(a, b);
  index reach = nibbles_in(a) + nibbles_in(b);
  for (const tensor* t : {&a, &b})
    for (int d = 0; d < t->rank; ++d) reach += magnitude(t->strides[d]) * (t->extents[d] - 1) * nibbles_in(*t);
  if (magnitude(apart) >= reach) return false;
  offset_equation equation(apart);
  for (const tensor* t : {&a, &b}) {
    const index sign = t == &a ? 1 : -1;
    for (int d = 0; d < t->rank; ++d) equation.add(sign * t->strides[d] * nibbles_in(*t), 0, t->extents[d] - 1);
    equation.add(sign, 0, nibbles_in(*t) - 1);
  }
  return equation.solvable();
}

/// True if two tensors of one rank name the same element at every coordinate.
inline bool same_elements(const tensor& a, const tensor& b) {
  return a.type->type == b.type->type && distance(a, b) == 0 && same(a.shape(), b.shape()) &&
         same(a.steps(), b.steps());
}

/// Refuses an output in which two coordinates name one element.
inline void check_distinct(const char* name, const tensor& t) {
  if (t.empty()) return;
  // Row-major order, the usual one, needs no search.
  index span = 0;
  int nested = t.rank;
  for (; nested > 0 && (t.extents[nested - 1] == 1 || magnitude(t.strides[nested - 1]) > span); --nested)
    span += magnitude(t.strides[nested - 1]) * (t.extents[nested - 1] - 1);
  for (int first = 0; first < nested; ++first) {
    if (t.extents[first] == 1) continue;
    offset_equation equation(0);
    equation.add(t.strides[first], 1, t.extents[first] - 1);
    for (int d = first + 1; d < t.rank; ++d) equation.add(t.strides[d], 1 - t.extents[d], t.extents[d] - 1);
    if (equation.solvable()) fail({name, " overlaps itself: extents ", t.shape(), " with strides ", t.steps()});
  }
}

inline void check_apart(const char* output_name, const tensor& output, const char* input_name, const tensor& input) {
  if (overlap(output, input))
    fail({output_name, " with extents ", output.shape(), " and strides ", output.steps(), " overlaps ", input_name,
          " with extents ", input.shape(), " and strides ", input.steps()});
}

}  // namespace brg::detail::inline BRG_ABI
