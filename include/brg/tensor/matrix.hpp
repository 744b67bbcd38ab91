// A matrix whose type and layout are run-time values.
#pragma once

#include <brg/dtypes.hpp>
#include <brg/isa/family.hpp>

namespace brg::detail {

/// A block of `rows` x `columns` elements in two places. In each, a row is contiguous; the strides are in bytes.
struct row_pair {
  const std::byte* from;
  index from_stride;
  std::byte* to;
  index to_stride;
  index rows;
  index columns;
};

/// Where a block's elements lie: (r, c) is element `offset + r * row + c * column` from `data`.
struct strided {
  std::byte* data;
  index offset;
  index row;
  index column;
};

using row_function = simd_function<const row_pair&>;

/// An element type as a table of functions, so that the drivers are compiled once for all types.
struct codec {
  dtype type;
  /// Copy between a view's layout and memory in which each element has whole bytes.
  void (*gather)(family, strided from, strided to, index rows, index columns);
  void (*scatter)(family, strided from, strided to, index rows, index columns);
  /// Converts to f32, and for integers to s32.
  row_function to_f32, to_s32;
  /// Converts from f32; set only for a type that is written.
  row_function from_f32;
};

/// The types that element-wise work is done in.
template <class T>
concept work_type = one_of<T, float, double, s32>;

/// The type in which steps run on sums of type `Sum`, unless they are exact.
template <work_type Sum> using real_of = std::conditional_t<one_of<Sum, double>, double, float>;

/// Entry (r, c) is element `offset + r / row_group * row + c / column_group * column` from `data`. Groups above 1
/// spread scales and zero points over the values that share them. Without a type, the matrix is absent.
struct matrix {
  std::byte* data = nullptr;
  const codec* type = nullptr;
  index offset = 0;
  index row = 0;
  index column = 0;
  index row_group = 1;
  index column_group = 1;

  BRG_INLINE explicit operator bool() const { return type != nullptr; }
  BRG_INLINE matrix transposed() const { return {data, type, offset, column, row, column_group, row_group}; }
  /// The elements from (r, c) on, counted in groups.
  BRG_INLINE strided from(index r, index c) const { return {data, offset + r * row + c * column, row, column}; }
  BRG_INLINE index bytes(index elements) const { return elements << doublings_in(type->type) >> 1; }
  BRG_INLINE std::byte* address(index r, index c) const { return data + bytes(from(r, c).offset); }
  BRG_INLINE bool has_dense_rows(dtype as) const { return type->type == as && column == 1 && bits_in(as) >= 8; }
};

/// A view of at most two extents, not yet checked. Any other has no rows.
struct sized_matrix : matrix {
  index rows = 0, columns = 0;
};

inline namespace BRG_ABI {

/// The codec of a const type only reads. Defined in tensor/codec.hpp.
template <element T> const codec* codec_of();

}  // namespace BRG_ABI
}  // namespace brg::detail
