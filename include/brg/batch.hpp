// Batches for brgemm whose matrices are not evenly spaced.
#pragma once

#include <brg/pack/packed.hpp>

namespace brg {

/// Matrices of one shape, each at its own address. They are not checked for overlap with the output.
template <element T> struct pointer_batch {
  using value_type = T;
  std::span<const T* const> pointers;
  /// The extents and strides of each matrix. Its pointer is not used.
  view<const T, 2> layout;

  BRG_INLINE pointer_batch(std::span<const T* const> list, const integer (&extents)[2])
      : pointers(list), layout(nullptr, extents) {}
  BRG_INLINE pointer_batch(std::span<const T* const> list, const integer (&extents)[2], const integer (&strides)[2])
      : pointers(list), layout(nullptr, extents, strides) {}
};

namespace detail {
template <std::ranges::contiguous_range List>
using pointee_of = std::remove_const_t<std::remove_pointer_t<std::ranges::range_value_t<List>>>;
}

template <std::ranges::contiguous_range List>
pointer_batch(const List&, const integer (&)[2]) -> pointer_batch<detail::pointee_of<List>>;
template <std::ranges::contiguous_range List>
pointer_batch(const List&, const integer (&)[2], const integer (&)[2]) -> pointer_batch<detail::pointee_of<List>>;

/// Matrices like `base`, each so many elements after it. Of a packed batch, the offsets pick matrices by number.
template <class Base> struct offset_batch {
  Base base;
  std::span<const index> offsets;

  BRG_INLINE offset_batch(const Base& first, std::span<const index> list) : base(first), offsets(list) {}
};

template <viewable V> offset_batch(const V&, std::span<const index>) -> offset_batch<detail::view_of<V>>;
template <element A> offset_batch(const packed<A>&, std::span<const index>) -> offset_batch<packed_view<A>>;

namespace detail {

template <class T>
concept by_pointers = requires(const T& b) { b.pointers; };
template <class T>
concept by_offsets = requires(const T& b) { b.offsets; };

/// What a batch says about each of its matrices.
template <class T> BRG_INLINE const auto& base_of(const T& batch) {
  if constexpr (by_pointers<T>) return batch.layout;
  else if constexpr (by_offsets<T>) return batch.base;
  else return batch;
}
template <class T> using base_type = std::remove_cvref_t<decltype(base_of(std::declval<const T&>()))>;

}  // namespace detail
}  // namespace brg
