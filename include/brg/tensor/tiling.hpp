// Walking a tensor of any rank as a list of two-dimensional blocks.
#pragma once

#include <brg/tensor/access.hpp>
#include <brg/tensor/tensor.hpp>

namespace brg::detail::inline BRG_ABI {

/// The extents over which several tensors are walked together. Where an extent only continues another in all of them,
/// the two can be one: the inner one grows, the outer one becomes 1, and every stride keeps its meaning.
class joint_extents {
 public:
  explicit joint_extents(const tensor& t) : extents_(t.extents), rank_(t.rank) {
    std::fill(extents_.begin() + rank_, extents_.end(), 1);
    continuing_.fill(~0U);
    include(t);
  }

  void include(const tensor& t) {
    for (int inner = 0; t && inner < rank_; ++inner) {
      const index group = t.groups[inner];
      const bool whole = group == 1 || extents_[inner] % group == 0;
      const index next = t.strides[inner] * (group == 1 ? extents_[inner] : extents_[inner] / group);
      for (int outer = 0; outer < rank_; ++outer)
        if (!whole || t.groups[outer] != 1 || t.strides[outer] != next) continuing_[inner] &= ~(1U << outer);
    }
  }

  /// Entries beyond the rank are 1.
  const coordinates& separate() const { return extents_; }
  coordinates merged() const {
    coordinates extents = extents_;
    // The extent that the outermost part of each merged one had at first.
    std::array<int, max_rank> last{0, 1, 2, 3, 4, 5, 6, 7};
    for (int inner = 0; inner < rank_; ++inner)
      for (int outer = 0; extents[inner] > 1 && outer < rank_; ++outer)
        if (outer != inner && extents[outer] > 1 && (continuing_[last[inner]] >> outer & 1) != 0) {
          extents[inner] *= std::exchange(extents[outer], 1);
          last[inner] = last[outer];
          outer = -1;
        }
    return extents;
  }

 private:
  coordinates extents_;
  int rank_;
  /// For each extent, a bit for each one that continues it.
  std::array<unsigned, max_rank> continuing_{};
};

/// The extent other than `except` along which `t` has its shortest steps, preferring those in which it moves at all.
inline int innermost(const tensor& t, const coordinates& extents, int except = -1) {
  const auto length = [&](int d) {
    return extents[d] == 1 ? max_elements + 2 : t.strides[d] == 0 ? max_elements + 1 : magnitude(t.strides[d]);
  };
  int best = except == 0 ? 1 : 0;
  for (int d = 0; d < t.rank; ++d)
    if (d != except && length(d) <= length(best)) best = d;
  return best;
}

/// One block of a tiling.
struct tile_of {
  site where;
  index rows, columns;
};

/// A box of coordinates, cut into blocks of `height` x `width` along the two extents of `origin`.
struct tiling {
  site origin;
  coordinates extents;
  index height, width;

  index count() const {
    index blocks = 1;
    for (int d = 0; d < max_rank; ++d) blocks *= along(d);
    return blocks;
  }

  /// Consecutive blocks lie side by side, then below each other.
  tile_of operator[](index i) const {
    const int r = origin.row_dim, c = origin.column_dim;
    tile_of block{origin, 0, 0};
    const auto place = [&](int d) {
      const index blocks = extents[d] > size(d) ? along(d) : 1;
      const range part = part_of(extents[d], size(d), blocks > 1 ? std::exchange(i, i / blocks) % blocks : 0);
      block.where.at[d] += part.begin;
      return part.size;
    };
    block.columns = place(c);
    block.rows = place(r);
    for (int d = max_rank - 1; d >= 0; --d)
      if (d != r && d != c) place(d);
    return block;
  }

 private:
  index size(int d) const { return d == origin.column_dim ? width : d == origin.row_dim ? height : 1; }
  index along(int d) const { return size(d) == 1 ? extents[d] : ceil_div(extents[d], size(d)); }
};

/// Elements in a block. In f32 it takes half of a small L1 cache.
inline constexpr index tile_elements = 4096;

/// Blocks of at most `tile_elements` that are `width` wide, or wider if there are too few rows to fill them.
inline tiling tiles_of(const site& origin, const coordinates& extents, index width = tile_elements) {
  const index rows = most(extents[origin.row_dim], 1), columns = most(extents[origin.column_dim], 1);
  width = least(columns, most(width, round_down(tile_elements / rows, 64)));
  const index height = tile_elements / width;
  // Whole strips of rows suit the transposing copies.
  return {origin, extents, height < 16 ? height : round_down(height, 16), width};
}

}  // namespace brg::detail::inline BRG_ABI
