// A view whose type and rank are run-time values, and the checks that every operand goes through.
#pragma once

#include <algorithm>
#include <brg/tensor/matrix.hpp>
#include <brg/view.hpp>
#include <optional>

namespace brg::detail {

using coordinates = std::array<index, max_rank>;

/// A place in a tensor, and the two extents along which a block that starts there runs.
struct site {
  coordinates at{};
  int row_dim = 0;
  int column_dim = 1;
  /// Coordinates from one row of the block to the next.
  index row_step = 1;
};

/// Without a type, the tensor is absent. `groups` says how many coordinates share an element.
struct tensor {
  std::byte* data = nullptr;
  const codec* type = nullptr;
  index offset = 0;
  int rank = 0;
  coordinates extents{};
  coordinates strides{};
  coordinates groups{1, 1, 1, 1, 1, 1, 1, 1};

  BRG_INLINE explicit operator bool() const { return type != nullptr; }
  BRG_INLINE std::span<const index> shape() const { return {extents.data(), static_cast<std::size_t>(rank)}; }
  BRG_INLINE std::span<const index> steps() const { return {strides.data(), static_cast<std::size_t>(rank)}; }
  BRG_INLINE bool empty() const { return std::ranges::find(shape(), 0) != shape().end(); }

  /// The matrix along the two extents of `where`, at its other coordinates.
  BRG_INLINE matrix plane(const site& where) const {
    const int r = where.row_dim, c = where.column_dim;
    matrix m{data, type, offset, strides[r], strides[c], groups[r], groups[c]};
    for (int d = 0; d < rank; ++d)
      if (d != r && d != c) m.offset += (groups[d] == 1 ? where.at[d] : where.at[d] / groups[d]) * strides[d];
    return m;
  }
};

/// A block of a tensor as a block of a matrix.
struct window {
  matrix of;
  range rows;
  range columns;
};

inline namespace BRG_ABI {

/// An operand may span this many elements. That is more than any address space, and sums of offsets cannot overflow.
inline constexpr index max_elements = index{1} << 56;

inline bool same(std::span<const index> a, std::span<const index> b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size_bytes()) == 0;
}

inline window window_at(const tensor& t, const site& where, index rows, index columns) {
  window w{t.plane(where), {where.at[where.row_dim], rows}, {where.at[where.column_dim], columns}};
  if (where.row_step != 1) {
    w.of.offset += w.rows.begin * w.of.row;
    w.of.row *= where.row_step;
    w.rows.begin = 0;
  }
  return w;
}

/// The stride of one extent that does for these nested ones, if there is one. Each is a count and a stride.
[[gnu::noinline]] inline std::optional<index> merged_stride(std::span<const std::array<index, 2>> outermost_first) {
  index stride = 0, count = 1;
  for (std::size_t d = outermost_first.size(); d-- > 0;) {
    const auto [extent, own] = outermost_first[d];
    if (extent == 1) continue;
    if (count == 1) stride = own;
    else if (index wanted = 0; __builtin_mul_overflow(count, stride, &wanted) || own != wanted) return std::nullopt;
    count *= extent;
  }
  return stride;
}
inline std::optional<index> merged_stride(std::initializer_list<std::array<index, 2>> outermost_first) {
  return merged_stride(std::span(outermost_first.begin(), outermost_first.size()));
}

/// Refuses negative extents, null data and sizes that overflow. Gives extents of 1 the stride 0, and so all
/// of an empty tensor, whose data may be null.
inline void check_tensor(const char* name, tensor& t) {
  if (std::ranges::any_of(t.shape(), [](index e) { return e < 0; }))
    fail({name, " has a negative extent: ", t.shape()});
  index count = 1, span = 0;
  bool overflow = false;
  for (int d = 0; d < t.rank; ++d) {
    if (t.extents[d] <= 1) t.strides[d] = 0;
    index reach = 0;
    overflow = overflow || __builtin_mul_overflow(count, most(t.extents[d], 1), &count) ||
               __builtin_mul_overflow(t.extents[d] - 1, t.strides[d], &reach) || reach < -max_elements ||
               reach > max_elements;
    if (!overflow) span += magnitude(reach);
  }
  if (overflow || count > max_elements || span > max_elements)
    fail({name, " is too large: extents ", t.shape(), " with strides ", t.steps(), " pass 2^56 elements"});
  if (t.empty()) t.strides = {};
  else if (t.data == nullptr) fail({name, " has null data and extents ", t.shape()});
}

/// A checked tensor for `v`. It can be written if `Writes`.
template <bool Writes = false, element T, std::size_t Rank, class Shape>
tensor tensor_of(const char* name, const view<T, Rank, Shape>& v) {
  using value = std::remove_const_t<T>;
  tensor t{bytes_of(const_cast<value*>(v.data())), codec_of<std::conditional_t<Writes, value, const value>>(),
           v.first_nibble(), static_cast<int>(Rank)};
  for (std::size_t d = 0; d < Rank; ++d) t.extents[d] = v.extent(d), t.strides[d] = v.stride(d);
  check_tensor(name, t);
  return t;
}

template <bool Writes = false, element T, std::size_t Rank, class Shape>
BRG_INLINE sized_matrix sized_matrix_of(const view<T, Rank, Shape>& v) {
  using value = std::remove_const_t<T>;
  sized_matrix m{{bytes_of(const_cast<value*>(v.data())), codec_of<std::conditional_t<Writes, value, const value>>()}};
  if constexpr (Rank <= 2 && !nibble<T>) {
    m.rows = Rank == 2 ? v.extent(0) : 1, m.columns = v.extent(Rank - 1);
    m.row = m.rows == 1 ? 0 : v.stride(0), m.column = m.columns == 1 ? 1 : v.stride(Rank - 1);
  }
  return m;
}

/// Puts extents of 1 in front of `t`, or after its first `keep` extents, until it has `rank`.
[[gnu::noinline]] inline void raise_rank(tensor& t, int rank, int keep = 0) {
  const int added = rank - t.rank;
  for (int d = rank - 1; added > 0 && d >= keep; --d) {
    const bool old = d - added >= keep;
    t.extents[d] = old ? t.extents[d - added] : 1;
    t.strides[d] = old ? t.strides[d - added] : 0;
    t.groups[d] = old ? t.groups[d - added] : 1;
  }
  t.rank = std::max(rank, t.rank);
}

/// Gives `t` the rank of `extents`, to which it must broadcast as in NumPy.
inline void broadcast_to(const char* name, tensor& t, std::span<const index> extents) {
  const int rank = static_cast<int>(extents.size());
  bool fits = t.rank <= rank;
  for (int d = 1; fits && d <= t.rank; ++d)
    fits = t.extents[t.rank - d] == 1 || t.extents[t.rank - d] == extents[rank - d];
  if (!fits) fail({name, " has extents ", t.shape(), ", which do not broadcast to the output's ", extents});
  raise_rank(t, rank);
}

}  // namespace BRG_ABI
}  // namespace brg::detail
