// What a kernel loop is asked to do, and how one is tuned.
#pragma once

#include <brg/options.hpp>
#include <cstring>

namespace brg {
namespace detail {

/// Where the matrices of a batch are: number `i` is at `base + (list ? list[i] : i) * step`. A list of pointers has
/// step 1, and a base that is just an offset.
struct addresses {
  std::uintptr_t base = 0;
  const std::byte* list = nullptr;
  index step = 0;

  BRG_INLINE const std::byte* operator[](index i) const {
    if (list != nullptr) std::memcpy(&i, list + i * size_of<index>, sizeof i);
    return reinterpret_cast<const std::byte*>(base +
                                              static_cast<std::uintptr_t>(i) * static_cast<std::uintptr_t>(step));
  }
  BRG_INLINE void advance(index bytes) { base += static_cast<std::uintptr_t>(bytes); }
};

BRG_INLINE addresses addresses_from(const void* first, index step) {
  return {reinterpret_cast<std::uintptr_t>(first), nullptr, step};
}

/// Rows of A in the kernel's own type, each contiguous.
struct a_rows {
  addresses first;
  index stride = 0;
  /// If set, row `r` of matrix `i` is `first.base` bytes after `table[i * table_stride + r]`. Not for the tile loop.
  const std::byte* const* table = nullptr;
  index table_stride = 0;
  /// An entry of the table whose row adds nothing to any sum, if there is one.
  const std::byte* zeros = nullptr;

  BRG_INLINE const std::byte* row(index i, index r) const {
    return table != nullptr ? table[i * table_stride + r] + first.base : first[i] + r * stride;
  }
  BRG_INLINE void skip_rows(index rows) {
    if (table != nullptr) table += rows;
    else first.advance(rows * stride);
  }
};

/// B is in panels of `panel_width()` columns. A row of a panel has one word for each column, and a word holds as many
/// values along K as fit 32 bits (or one f64). Row-major f32 and f64 are such panels too. For the dot loop, B is
/// instead one contiguous run for each column, `stride` apart, and for the row loop one for each row.
struct b_panels {
  addresses first;
  index stride = 0;
  index panel = 0;
};

/// Bytes from the start of panels that are `panel` apart to a column of words.
BRG_INLINE index offset_in_panels(index column, index panel, index word = 4) {
  const auto at = static_cast<std::size_t>(column), width = static_cast<std::size_t>(panel_width());
  return static_cast<index>(at / width) * panel + static_cast<index>(at % width) * word;
}

/// Memory that the caller will want next: `bytes` from the start of each of as many panels as this call has.
struct lookahead {
  const std::byte* first = nullptr;
  index panel = 0;
  index bytes = 0;
};

/// One f32 for each column and each K group, padded to whole panels.
struct group_values {
  const float* first = nullptr;
  index stride = 0;
};

/// How many bf16 values stand for one of A and one of B.
struct piece_counts {
  std::int8_t a = 1, b = 1;
};

/// C (+)= the sum of `count` products of m x k by k x n. Strides are in bytes. `m` and `n` are positive, and `k` is a
/// multiple of the kernel's step; the dot loop takes any `k` if A is padded with zeros to that step. The tile loop
/// reads A's rows in whole sixteens.
struct kernel_call {
  index m, n, k, count;
  a_rows a;
  b_panels b;
  std::byte* c;
  index c_stride;
  bool accumulate;
  lookahead ahead{};
  /// For a kernel that decodes quantised weights.
  index group = 0;
  group_values scales{}, zeros{};
  shared read_shared = shared::none;
  piece_counts pieces{};

  // As an aggregate GCC would clear it with `rep stos`, which takes as long as a small product.
  BRG_INLINE kernel_call(index rows, index columns, index depth, index matrices, a_rows left, b_panels right,
                         std::byte* to, index stride, bool adds)
      : m(rows), n(columns), k(depth), count(matrices), a(left), b(right), c(to), c_stride(stride), accumulate(adds) {}
};

/// `split` is the outer-product loop with tiles that can stand in for it.
enum class loop : char { outer, tiles, dot, split, rows };

/// What a kernel's policies add up to. Distances count steps along K, and 0 turns a prefetch off.
struct tuning {
  int unroll = 4;
  int prefetch_a = 0;
  int prefetch_b = 0;
  bool prefetch_c = false;
  int prefetch_c_in_loop = 0;
  /// There is one matrix in the batch, its rows are evenly spaced, and there is no lookahead.
  bool plain = false;
  bool lookahead = true;
  /// Lower strips are rare, and are left to the tiles for the edge.
  int usual_rows = 1;
  bool decode = false;
  bool dot = false;
  bool rows = false;
  bool split = false;
  shared read_shared = shared::none;
  /// Set by the loop, in the versions of a tile that use the read-shared loads.
  shared shared_loads = shared::none;
};

}  // namespace detail

/// The tile of C that a kernel keeps in registers. `Columns` is a whole number of registers.
template <int Rows, int Columns> struct block {
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
};

/// Steps along K in one pass of the full tile's loop; 4 by default.
template <int Steps> struct unroll {
  static_assert(Steps >= 1 && Steps <= 32, "brg: unroll takes 1 to 32 steps");
  static constexpr void apply(detail::tuning& t) { t.unroll = Steps; }
};
/// Prefetches each row of A this many steps ahead.
template <int Steps> struct prefetch_a {
  static constexpr void apply(detail::tuning& t) { t.prefetch_a = Steps; }
};
/// Prefetches B this many steps ahead.
template <int Steps> struct prefetch_b {
  static constexpr void apply(detail::tuning& t) { t.prefetch_b = Steps; }
};
/// Prefetches a tile of C for writing before its K loop.
struct prefetch_c {
  static constexpr void apply(detail::tuning& t) { t.prefetch_c = true; }
};
/// Prefetches a tile of C from inside its K loop, one row a pass, from this many steps before the end.
template <int Steps> struct prefetch_c_in_loop {
  static constexpr void apply(detail::tuning& t) { t.prefetch_c_in_loop = Steps; }
};
/// Reads these operands in full tiles with MOVRS where the CPU has it, as `options.read_shared` does for one call.
template <shared Operands> struct read_shared {
  static constexpr void apply(detail::tuning& t) { t.read_shared = detail::either(t.read_shared, Operands); }
};
/// Widens B in registers as it is loaded, instead of once for each block. For few rows.
struct decode_b {
  static constexpr void apply(detail::tuning& t) { t.decode = true; }
};
/// Takes dot products along K, straight from a B whose columns are contiguous. The block then counts single columns.
struct dot_products {
  static constexpr void apply(detail::tuning& t) { t.dot = true; }
};

/// Widens a plain, row-major B of 8 or 16 bits as it is read, again for each row of A. The block has one row.
struct widen_rows {
  static constexpr void apply(detail::tuning& t) { t.rows = true; }
};

/// Multiplies f32 and f16 on bf16 tiles, as exact pieces. The block is one of tiles.
struct bf16_pieces {
  static constexpr void apply(detail::tuning& t) { t.split = true; }
};

template <class P>
concept kernel_policy = requires(detail::tuning& t) { P::apply(t); };

}  // namespace brg
