// Reads and writes a matrix a block at a time, in the type that the work is done in.
#pragma once

#include <algorithm>
#include <brg/tensor/codec.hpp>
#include <brg/tensor/tensor.hpp>

namespace brg::detail::inline BRG_ABI {

/// Elements that are converted at a time where the layout must change too. They stay in the L1 cache in between.
inline constexpr index staged_elements = 1024;

/// Calls `body(r, c, rows, columns)` for pieces of at most `staged_elements`, shaped to suit the layout of `m`.
template <class Body> BRG_INLINE void for_each_stage(const matrix& m, index rows, index columns, const Body& body) {
  const index width = least(columns, m.column == 1 ? staged_elements : most(32, staged_elements / rows));
  const index height = staged_elements / width;
  for (index r = 0; r < rows; r += height)
    for (index c = 0; c < columns; c += width) body(r, c, least(height, rows - r), least(width, columns - c));
}

/// Converts dense rows of the codec's type to `T`, which differs from it.
template <work_type T> void convert_to(family f, const codec& from, const row_pair& block) {
  if constexpr (one_of<T, float>) {
    from.to_f32(f, block);
  } else if constexpr (one_of<T, s32>) {
    from.to_s32(f, block);
  } else if (from.type == dtype::s32) {
    vectorised<convert_rows<s32, double>>(f, block);
  } else if (from.type == dtype::f32) {
    vectorised<convert_rows<float, double>>(f, block);
  } else {
    float held[staged_elements];
    for (index r = 0; r < block.rows; ++r)
      for (index c = 0; c < block.columns; c += staged_elements) {
        const index n = least(staged_elements, block.columns - c);
        from.to_f32(f, {block.from + r * block.from_stride + c * bytes_in(from.type), 0, bytes_of(held), 0, 1, n});
        vectorised<convert_rows<float, double>>(f,
                                                {bytes_of(held), 0, block.to + r * block.to_stride + c * 8, 0, 1, n});
      }
  }
}

/// Each row starts with one value for each group that it meets. Spreads them over their groups, the first of which
/// lacks `skipped` elements.
template <std::unsigned_integral T> struct spread_groups {
  template <simd_tag S> BRG_INLINE static void run(const row_pair& block, index group, index skipped) {
    const row_pair p = block;
    const index last = (p.columns + skipped - 1) / group;
    for (index r = 0; r < p.rows; ++r) {
      std::byte* row = p.to + r * p.to_stride;
      // Backwards, so that no value is overwritten before its turn.
      for (index g = last, end = p.columns; g >= 0; --g) {
        const index begin = most(g * group - skipped, 0);
        T value;
        std::memcpy(&value, row + g * size_of<T>, sizeof value);
        const vec<S, T> lanes = value;
        for_each_vector<vec<S, T>::size>(end - begin, [&](index i, auto count) BRG_LAMBDA {
          store_lanes<T>(row + (begin + i) * size_of<T>, lanes, count);
        });
        end = begin;
      }
    }
  }
};

/// Reads a block of `m` as `T` into rows `stride` elements apart. Only integers can be read as s32.
template <work_type T> void read(family f, const matrix& m, range rows, range columns, T* to, index stride) {
  if (rows.size == 0 || columns.size == 0) return;
  const index size = bytes_in(m.type->type);
  if (m.row_group > 1) {
    matrix one = m;
    one.row_group = 1;
    for (index r = 0; r < rows.size; ++r) {
      const index at = rows.begin + r;
      if (r > 0 && at % m.row_group != 0) std::copy_n(to + (r - 1) * stride, columns.size, to + r * stride);
      else read(f, one, {at / m.row_group, 1}, columns, to + r * stride, stride);
    }
  } else if (columns.size > 1 && (m.column_group > 1 || m.column == 0)) {
    const index group = m.column == 0 ? columns.end() : m.column_group;
    const index first = columns.begin / group, count = (columns.end() - 1) / group - first + 1;
    matrix one = m;
    one.column_group = 1;
    read(f, one, rows, {first, count}, to, stride);
    vectorised<spread_groups<code_of<T>>>(f, {nullptr, 0, bytes_of(to), stride * size_of<T>, rows.size, columns.size},
                                          group, columns.begin - first * group);
  } else if (const index c0 = columns.begin / m.column_group; m.type->type == dtype_of<T>) {
    m.type->gather(f, m.from(rows.begin, c0), {bytes_of(to), 0, stride, 1}, rows.size, columns.size);
  } else if (m.has_dense_rows(m.type->type)) {
    convert_to<T>(
        f, *m.type,
        {m.address(rows.begin, c0), m.row * size, bytes_of(to), stride * size_of<T>, rows.size, columns.size});
  } else {
    alignas(cache_line) std::byte held[staged_elements * 8];
    for_each_stage(m, rows.size, columns.size, [&](index r, index c, index height, index width) {
      m.type->gather(f, m.from(rows.begin + r, c0 + c), {held, 0, width, 1}, height, width);
      convert_to<T>(f, *m.type,
                    {held, width * size, bytes_of(to + r * stride + c), stride * size_of<T>, height, width});
    });
  }
}

/// The value of a tensor that is one element, however broadcast.
template <work_type T> std::optional<T> only_value(const tensor& t) {
  if (t.empty() || std::ranges::any_of(t.steps(), [](index stride) { return stride != 0; })) return {};
  T value = 0;
  read(family{}, matrix{t.data, t.type, t.offset}, {0, 1}, {0, 1}, &value, 0);
  return value;
}

/// Writes rows of `T`, `stride` elements apart, to a block of `m`. `T` is f32 or the type of `m`.
template <work_type T> void write(family f, const matrix& m, range rows, range columns, T* from, index stride) {
  const index size = bytes_in(m.type->type);
  if (m.type->type == dtype_of<T>) {
    m.type->scatter(f, {bytes_of(from), 0, stride, 1}, m.from(rows.begin, columns.begin), rows.size, columns.size);
  } else if (m.has_dense_rows(m.type->type)) {
    m.type->from_f32(
        f, {bytes_of(from), stride * 4, m.address(rows.begin, columns.begin), m.row * size, rows.size, columns.size});
  } else {
    alignas(cache_line) std::byte held[staged_elements * 8];
    for_each_stage(m, rows.size, columns.size, [&](index r, index c, index height, index width) {
      m.type->from_f32(f, {bytes_of(from + r * stride + c), stride * 4, held, width * size, height, width});
      m.type->scatter(f, {held, 0, width, 1}, m.from(rows.begin + r, columns.begin + c), height, width);
    });
  }
}

}  // namespace brg::detail::inline BRG_ABI
