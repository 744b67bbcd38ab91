// Two registers as one `vec`. The instructions of a long calculation then come in independent pairs, which keeps the
// core's units busy where it cannot look far enough ahead to find the next vector by itself.
#pragma once

#include <brg/isa/vec.hpp>

namespace brg {
namespace detail::inline BRG_ABI {

template <simd_tag S> struct twice {
  static constexpr int vector_bytes = 2 * S::vector_bytes;

  template <class V>
    requires requires(const V& x) { S::scale(x.first, x.first); }
  BRG_INLINE static V scale(const V& x, const V& n) {
    return {S::scale(x.first, n.first), S::scale(x.second, n.second)};
  }
};

}  // namespace detail::inline BRG_ABI

inline namespace BRG_ABI {

/// The operations that the elementary functions use.
template <simd_tag S, class T> struct vec<detail::twice<S>, T> {
  using tag = detail::twice<S>;
  using value_type = T;
  using half = vec<S, T>;
  using mask = vec<tag, typename half::mask::value_type>;
  static constexpr int size = 2 * half::size;

  half first, second;

  vec() = default;
  BRG_INLINE vec(T x) : first(x), second(first) {}
  BRG_INLINE vec(const half& a, const half& b) : first(a), second(b) {}
  BRG_INLINE vec(const vec& other) : first(other.first), second(other.second) {}
  vec& operator=(const vec&) = default;
  ~vec() = default;

  template <class U> BRG_INLINE vec<tag, U> as() const { return {first.template as<U>(), second.template as<U>()}; }

  BRG_INLINE static vec load(const T* p, index count) {
    if (__builtin_expect(count >= size, 1)) return {half::load(p), half::load(p + half::size)};
    return {half::load(p, count), count > half::size ? half::load_first(p + half::size, count - half::size) : half(0)};
  }
  BRG_INLINE void store(T* p, index count) const {
    first.store(p, count);
    if (__builtin_expect(count > half::size, 1)) second.store(p + half::size, count - half::size);
  }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and an operator
#define BRG_PAIRWISE(Result, op)                                     \
  BRG_INLINE friend Result operator op(const vec& a, const vec& b) { \
    return {a.first op b.first, a.second op b.second};               \
  }
  BRG_PAIRWISE(vec, +)
  BRG_PAIRWISE(vec, -)
  BRG_PAIRWISE(vec, *)
  BRG_PAIRWISE(vec, /)
  BRG_PAIRWISE(vec, &)
  BRG_PAIRWISE(vec, |)
  BRG_PAIRWISE(vec, ^)
  BRG_PAIRWISE(mask, <)
  BRG_PAIRWISE(mask, >)
  BRG_PAIRWISE(mask, ==)
  BRG_PAIRWISE(mask, !=)
#undef BRG_PAIRWISE
  // NOLINTEND(bugprone-macro-parentheses)

  BRG_INLINE friend vec operator<<(const vec& a, int bits) { return {a.first << bits, a.second << bits}; }
  BRG_INLINE friend vec operator>>(const vec& a, int bits) { return {a.first >> bits, a.second >> bits}; }
  BRG_INLINE friend vec operator-(const vec& a) { return {-a.first, -a.second}; }
  BRG_INLINE friend vec opaque(const vec& a) { return {opaque(a.first), opaque(a.second)}; }
  BRG_INLINE friend vec min(const vec& a, const vec& b) { return {min(a.first, b.first), min(a.second, b.second)}; }
  BRG_INLINE friend vec max(const vec& a, const vec& b) { return {max(a.first, b.first), max(a.second, b.second)}; }
  BRG_INLINE friend vec select(const mask& m, const vec& a, const vec& b) {
    return {select(m.first, a.first, b.first), select(m.second, a.second, b.second)};
  }
  BRG_INLINE friend vec fma(const vec& a, const vec& b, const vec& c) {
    return {fma(a.first, b.first, c.first), fma(a.second, b.second, c.second)};
  }
};

}  // namespace BRG_ABI
}  // namespace brg
