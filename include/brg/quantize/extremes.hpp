// The range of the finite values in each group of a tensor.
#pragma once

#include <brg/tensor/tiling.hpp>

namespace brg::detail::inline BRG_ABI {

/// The ranges of a block of groups, row by row. Both ends are maxima: `below` is that of the negated values.
struct extremes {
  /// Few enough to stay in the L1 cache beside a block of values.
  static constexpr index capacity = 1024;
  /// Both ends of a group that has no finite value.
  static constexpr float none = std::numeric_limits<float>::lowest();

  index rows, columns;
  alignas(cache_line) float above[capacity];
  alignas(cache_line) float below[capacity];

  explicit extremes(const tile_of& groups) : rows(groups.rows), columns(groups.columns) {
    std::fill_n(above, rows * columns, none);
    std::fill_n(below, rows * columns, none);
  }

  void merge(const extremes& other) {
    for (index i = 0; i < rows * columns; ++i) {
      above[i] = std::max(above[i], other.above[i]);
      below[i] = std::max(below[i], other.below[i]);
    }
  }
};

/// A block of values, whose rows and columns are counted from the start of the first group of an `extremes`.
struct grouped_block {
  const float* data;
  index stride;
  range rows, columns;
  index row_group, column_group;
};

struct widen_extremes {
  template <simd_tag S> BRG_INLINE static void run(const grouped_block& given, extremes& ends) {
    using V = floats<S>;
    const grouped_block b = given;
    const index first_column = b.columns.begin / b.column_group;
    for (index g = b.rows.begin / b.row_group; g * b.row_group < b.rows.end(); ++g) {
      const range rows = overlap_of(g, b.row_group, b.rows);
      float* above = ends.above + g * ends.columns;
      float* below = ends.below + g * ends.columns;
      const auto widen = [&](V& high, V& low, index c, auto count) BRG_LAMBDA {
        for (index r = rows.begin; r < rows.end(); ++r) {
          const V x = load_floats<S, float>(b.data + r * b.stride + c, count);
          const ints<S> counts = is_finite(x) & within<S>(count);
          high = max(select(counts, x, V(extremes::none)), high);
          low = max(select(counts, -x, V(extremes::none)), low);
        }
      };
      if (b.column_group == 1) {
        for_each_vector<V::size>(b.columns.size, [&](index c, auto count) BRG_LAMBDA {
          const index at = first_column + c;
          V high = load_floats<S, float>(above + at, count), low = load_floats<S, float>(below + at, count);
          widen(high, low, c, count);
          store_floats<float>(above + at, high, count);
          store_floats<float>(below + at, low, count);
        });
        continue;
      }
      for (index at = first_column; at * b.column_group < b.columns.end(); ++at) {
        const range columns = overlap_of(at, b.column_group, b.columns);
        V high = above[at], low = below[at];
        for_each_vector<V::size>(columns.size,
                                 [&](index c, auto count) BRG_LAMBDA { widen(high, low, columns.begin + c, count); });
        above[at] = largest_lane(high);
        below[at] = largest_lane(low);
      }
    }
  }

 private:
  /// The part of `block` that group `g` covers, counted from the start of the block.
  BRG_INLINE static range overlap_of(index g, index group, range block) {
    const index begin = most(g * group, block.begin);
    return {begin - block.begin, least((g + 1) * group, block.end()) - begin};
  }

  template <simd_tag S> BRG_INLINE static ints<S> within(all_lanes /*count*/) { return -1; }
  template <simd_tag S> BRG_INLINE static ints<S> within(index count) {
    return ~(ints<S>::load_first(lanes_set.data(), count) == 0);
  }
  static constexpr std::array<s32, 64> lanes_set = [] {
    std::array<s32, 64> all{};
    all.fill(1);
    return all;
  }();
};

}  // namespace brg::detail::inline BRG_ABI
