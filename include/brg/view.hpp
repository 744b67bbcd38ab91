// Views: a pointer with extents and strides.
#pragma once

#include <array>
#include <brg/dtypes.hpp>
#include <brg/error.hpp>

namespace brg {

/// An extent or a stride as written in braces, where any integer type will do.
struct integer {
  index value;
  BRG_INLINE constexpr integer(std::integral auto number) : value(static_cast<index>(number)) {}
};

/// Extents known at compile time.
template <index... Extents> struct fixed_extents {
  static constexpr std::array<index, sizeof...(Extents)> values{Extents...};
};
template <index... Extents> inline constexpr fixed_extents<Extents...> fixed{};

/// Extents known at run time.
struct dynamic_extents {};

namespace detail {

template <class Shape> struct transposed_shape {
  using type = dynamic_extents;
};
template <index Rows, index Columns> struct transposed_shape<fixed_extents<Rows, Columns>> {
  using type = fixed_extents<Columns, Rows>;
};

template <index Count, index Rows, index Columns> struct transposed_shape<fixed_extents<Count, Rows, Columns>> {
  using type = fixed_extents<Count, Columns, Rows>;
};

template <class M>
concept mdspan_like = requires(const M& m) {
  m.data_handle();
  m.stride(0);
  M::rank();
};

/// The address of element `offset` from `data`, or of the byte that holds it.
template <element T> BRG_INLINE constexpr T* element_at(T* data, index offset) {
  return data == nullptr ? data : data + (nibble<T> ? offset >> 1 : offset);
}

}  // namespace detail

/// Elements that someone else owns. Strides count elements, may be negative, and may be zero on inputs. Without
/// strides a view is dense and row-major. For 4-bit types the pointer is to the first byte, low nibble first.
template <element T, std::size_t Rank, class Shape = dynamic_extents> class view {
  static_assert(Rank >= 1 && Rank <= max_rank, "brg: a view has 1 to 8 extents");

 public:
  using element_type = T;
  using value_type = std::remove_const_t<T>;
  using shape_type = Shape;
  using indices = std::array<index, Rank>;
  static constexpr int rank = Rank;

  view() = default;
  BRG_INLINE constexpr view(T* data, const integer (&extents)[Rank]) : view(data, list(extents)) {}
  BRG_INLINE constexpr view(T* data, const integer (&extents)[Rank], const integer (&strides)[Rank])
      : view(data, list(extents), list(strides)) {}
  template <index... Extents>
  BRG_INLINE constexpr view(T* data, fixed_extents<Extents...> shape) : view(data, shape.values) {}
  template <index... Extents>
  BRG_INLINE constexpr view(T* data, fixed_extents<Extents...> shape, const integer (&strides)[Rank])
      : view(data, shape.values, list(strides)) {}
  template <std::same_as<indices> List>
  BRG_INLINE constexpr view(T* data, const List& extents) : view(data, extents, dense(extents)) {}
  /// `first_nibble` is 1 if a 4-bit view starts in the high half of its first byte.
  template <std::same_as<indices> List>
  BRG_INLINE constexpr view(T* data, const List& extents, const List& strides, int first_nibble = 0)
      : data_(data), extents_(extents), strides_(strides), first_nibble_(first_nibble) {}

  /// Adds const, or forgets that the extents are fixed.
  template <element U, class Other>
    requires std::convertible_to<U*, T*> && detail::one_of<Shape, Other, dynamic_extents>
  BRG_INLINE constexpr view(const view<U, Rank, Other>& other)
      : view(other.data(), other.extents(), other.strides(), other.first_nibble()) {}

  template <detail::mdspan_like M>
    requires(M::rank() == Rank)
  BRG_INLINE constexpr view(const M& span) : data_(span.data_handle()) {
    for (std::size_t d = 0; d < Rank; ++d) {
      extents_[d] = static_cast<index>(span.extent(d));
      strides_[d] = static_cast<index>(span.stride(d));
    }
  }

  BRG_INLINE constexpr T* data() const { return data_; }
  BRG_INLINE constexpr const indices& extents() const { return extents_; }
  BRG_INLINE constexpr const indices& strides() const { return strides_; }
  BRG_INLINE constexpr index extent(int d) const { return extents_[static_cast<std::size_t>(d)]; }
  BRG_INLINE constexpr index stride(int d) const { return strides_[static_cast<std::size_t>(d)]; }
  BRG_INLINE constexpr int first_nibble() const { return first_nibble_; }

  /// One element, unchecked: a reference, or a value for 4-bit types.
  template <std::integral... I>
    requires(sizeof...(I) == Rank)
  BRG_INLINE constexpr std::conditional_t<detail::nibble<T>, value_type, T&> operator()(I... at) const {
    index offset = first_nibble_;
    int d = 0;
    ((offset += static_cast<index>(at) * stride(d++)), ...);
    if constexpr (detail::nibble<T>) return value_type::from_bits(data_[offset >> 1].bits >> (offset & 1) * 4 & 15U);
    else return data_[offset];
  }

  /// The same elements with the last two extents exchanged.
  BRG_INLINE constexpr view<T, Rank, typename detail::transposed_shape<Shape>::type> transposed() const
    requires(Rank >= 2)
  {
    indices extents = extents_;
    indices strides = strides_;
    std::swap(extents[Rank - 2], extents[Rank - 1]);
    std::swap(strides[Rank - 2], strides[Rank - 1]);
    return {data_, extents, strides, first_nibble_};
  }

  /// The view whose extent `i` is this one's extent `order[i]`.
  template <std::integral... I>
    requires(sizeof...(I) == Rank)
  BRG_INLINE constexpr view<T, Rank> permuted(I... order) const {
    const indices from{static_cast<index>(order)...};
    unsigned seen = 0;
    for (const index d : from) seen |= d >= 0 && d < rank ? 1U << d : 0;
    if (seen != (1U << Rank) - 1) detail::fail({"permuted: ", {from}, " is no permutation of 0 to ", rank - 1});
    return {data_, indices{extent(static_cast<int>(order))...}, indices{stride(static_cast<int>(order))...},
            first_nibble_};
  }

  /// Indices `begin` up to `end` of extent `d`.
  BRG_INLINE constexpr view<T, Rank> slice(int d, index begin, index end) const {
    if (d < 0 || d >= rank || begin < 0 || end < begin || end > extent(d))
      detail::fail({"slice: ", begin, " to ", end, " of extent ", d, " is outside ", {extents_}});
    indices extents = extents_;
    extents[static_cast<std::size_t>(d)] = end - begin;
    return moved(begin == end ? 0 : begin * stride(d), extents, strides_);
  }

  /// The box of `extents` whose first element is at `origin`.
  BRG_INLINE constexpr view<T, Rank> slice(const integer (&origin)[Rank], const integer (&extents)[Rank]) const {
    view<T, Rank> box = *this;
    for (int d = 0; d < rank; ++d) box = box.slice(d, origin[d].value, origin[d].value + extents[d].value);
    return box;
  }

  /// Entry `i` of the first extent, as a view of one rank less.
  BRG_INLINE constexpr view<T, (Rank > 1 ? Rank - 1 : 1)> operator[](index i) const
    requires(Rank > 1)
  {
    if (i < 0 || i >= extents_[0]) detail::fail({"view: entry ", i, " is outside ", {extents_}});
    std::array<index, Rank - 1> extents{};
    std::array<index, Rank - 1> strides{};
    for (std::size_t d = 1; d < Rank; ++d) {
      extents[d - 1] = extents_[d];
      strides[d - 1] = strides_[d];
    }
    return moved(i * strides_[0], extents, strides);
  }

 private:
  template <std::size_t N>
  BRG_INLINE constexpr view<T, N> moved(index by, const std::array<index, N>& extents,
                                        const std::array<index, N>& strides) const {
    const index offset = first_nibble_ + by;
    return {detail::element_at(data_, offset), extents, strides, detail::nibble<T> ? static_cast<int>(offset & 1) : 0};
  }

  BRG_INLINE static constexpr indices list(const integer (&numbers)[Rank]) {
    indices result{};
    for (std::size_t d = 0; d < Rank; ++d) result[d] = numbers[d].value;
    return result;
  }

  // Unsigned, because extents whose product overflows are refused by the call that gets the view.
  BRG_INLINE static constexpr indices dense(const indices& extents) {
    indices strides{};
    std::size_t size = 1;
    for (std::size_t d = Rank; d-- > 0; size *= static_cast<std::size_t>(extents[d]))
      strides[d] = static_cast<index>(size);
    return strides;
  }

  T* data_ = nullptr;
  indices extents_{};
  indices strides_{};
  int first_nibble_ = 0;
};

template <class T, std::size_t N> view(T*, const integer (&)[N]) -> view<T, N>;
template <class T, std::size_t N> view(T*, const integer (&)[N], const integer (&)[N]) -> view<T, N>;
template <class T, std::size_t N> view(T*, const std::array<index, N>&) -> view<T, N>;
template <class T, std::size_t N> view(T*, const std::array<index, N>&, const std::array<index, N>&) -> view<T, N>;
template <class T, index... E> view(T*, fixed_extents<E...>) -> view<T, sizeof...(E), fixed_extents<E...>>;
template <class T, index... E>
view(T*, fixed_extents<E...>, const integer (&)[sizeof...(E)]) -> view<T, sizeof...(E), fixed_extents<E...>>;
template <detail::mdspan_like M> view(const M&) -> view<typename M::element_type, M::rank()>;

/// A view, or a `std::mdspan`.
template <class V>
concept viewable = requires(const V& v) { view(v); };

namespace detail {
template <viewable V> using view_of = decltype(view(std::declval<const V&>()));
}

}  // namespace brg
