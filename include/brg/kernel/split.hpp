// f32 on bf16 tiles. An f32 is exactly the sum of three bf16 pieces and an f16 of two, and the products of pieces that
// the tile loop leaves out are below 2^-24 of the whole.
//
// Tiles flush subnormals, and the pieces of an infinity are no numbers. So a row of A or a column of B that holds an
// extreme value gets pieces of zero, and its products are added by the vector loop. The choice is made for each row and
// each column by its own values, which keeps results the same however C is shared out.
#pragma once

#include <brg/kernel/tiles.hpp>

namespace brg::detail {

/// Room for the pieces of one block of A and one of B, and for a flag for each row and column that is extreme. A step
/// along K has its pieces one after another, and each word pairs values that are 16 apart.
struct split_block {
  std::byte *a, *b;
  u32 *extreme_rows, *extreme_columns;
  index a_stride, b_panel;
  piece_counts pieces;
};

/// Each takes the block as the vector loop would.
struct splitter {
  void (*split_a)(const kernel_call&, const split_block&);
  void (*split_b)(const kernel_call&, const split_block&);
  void (*multiply)(const kernel_call&, const split_block&);
};

inline namespace BRG_ABI {

/// Values along K in a tile of bf16.
inline constexpr index split_step = 2 * tile_side;

BRG_INLINE constexpr std::int8_t pieces_in(dtype type) { return type == dtype::f32 ? 3 : type == dtype::f16 ? 2 : 1; }

/// Stores the pieces of `low` and `high` in pairs, `step` bytes apart, and returns a mask of the extreme lanes. Between
/// 2^-51 and 2^51 no sum overflows, and what is flushed lies below the last place of its product.
template <simd_tag S>
BRG_INLINE words<S> split_pair(floats<S> low, floats<S> high, int pieces, std::byte* to, index step) {
  const auto extreme = [](const floats<S>& x) BRG_LAMBDA {
    const ints<S> size = magnitude_bits(x);
    return ((size > 0) & (size < (127 - 51) << 23)) | (size >= (127 + 51) << 23);
  };
  const words<S> mask = (extreme(low) | extreme(high)).template as<u32>();
  for (int i = 0; i < pieces; ++i) {
    const words<S> first = (to_bits(low) + 0x8000U) & 0xffff0000U, second = (to_bits(high) + 0x8000U) & 0xffff0000U;
    (first >> 16 | second).store(to + i * step);
    low = low - first.template as<float>();
    high = high - second.template as<float>();
  }
  return mask;
}

struct split_rows {
  template <simd_tag S> BRG_INLINE static void run(const kernel_call& call, const split_block& given) {
    const split_block to = given;
    const index k = call.k, step = to.pieces.a * cache_line;
    for (index r = 0; r < call.m; ++r) {
      std::byte *row = to.a + r * to.a_stride, *next = row;
      words<S> extreme = 0U;
      for (index i = 0; i < call.count; ++i) {
        const std::byte* from = call.a.row(i, r);
        const auto load = [&](index at) BRG_LAMBDA { return at < k ? floats<S>::load(from + at * 4, k - at) : 0.0F; };
        for (index at = 0; at < k; at += split_step, next += step)
          for (index lane = 0; lane < tile_side; lane += floats<S>::size)
            extreme = extreme | split_pair(load(at + lane), load(at + tile_side + lane), to.pieces.a, next + lane * 4,
                                           cache_line);
      }
      to.extreme_rows[r] = sum_of_lanes(extreme);
      if (to.extreme_rows[r] != 0) std::fill(row, next, std::byte{0});
    }
  }
};

struct split_panels {
  template <simd_tag S> BRG_INLINE static void run(const kernel_call& given_call, const split_block& given) {
    const kernel_call call = given_call;
    const split_block to = given;
    const index width = panel_width(), row = width * 4, tile = tile_side * row;
    const index columns = round_up(call.n, tile_side);
    std::fill_n(to.extreme_columns, columns, 0U);
    index bytes = 0;
    for (index i = 0; i < call.count; ++i)
      for (index first = 0; first < call.k; first += split_step, bytes += to.pieces.b * tile)
        for (index c = 0; c < columns; c += floats<S>::size) {
          const std::byte* from = call.b.first[i] + offset_in_panels(c, call.b.panel);
          const auto load = [&](index k) BRG_LAMBDA {
            return k < call.k && c < call.n ? floats<S>::load(from + k * call.b.stride, call.n - c) : 0.0F;
          };
          words<S> extreme = words<S>::load(to.extreme_columns + c);
          for (index j = 0; j < tile_side; ++j)
            extreme = extreme | split_pair(load(first + j), load(first + tile_side + j), to.pieces.b,
                                           to.b + offset_in_panels(c, to.b_panel) + bytes + j * row, tile);
          extreme.store(to.extreme_columns + c);
        }
    for (index c = 0; c < call.n; ++c)
      for (index at = 0; to.extreme_columns[c] != 0 && at < bytes; at += row)
        std::memset(to.b + offset_in_panels(c, to.b_panel) + at, 0, 4);
  }
};

/// The indices from `first` on, below `end`, whose flags are all set or all clear.
inline range run_from(const u32* flags, index first, index end) {
  index last = first + 1;
  while (last < end && (flags[last] != 0) == (flags[first] != 0)) ++last;
  return {first, last - first};
}

template <auto Tiles, auto Vectors> void multiply_split(const kernel_call& call, const split_block& from) {
  const index width = panel_width();
  kernel_call tiles = call;
  tiles.k = call.count * round_up(call.k, split_step), tiles.count = 1, tiles.pieces = from.pieces;
  tiles.a = {addresses_from(from.a, 0), from.a_stride};
  tiles.b = {addresses_from(from.b, 0), width * 4, from.b_panel};
  tiles.read_shared = shared::none;
  Tiles(tiles);
  for (range rows; rows.end() < call.m;) {
    rows = run_from(from.extreme_rows, rows.end(), call.m);
    const bool whole = from.extreme_rows[rows.begin] != 0;
    for (range columns; columns.end() < call.n;) {
      const index first = columns.end();
      // A run that starts inside a panel must end there.
      const index end = first % width == 0 ? call.n : least(round_up(first, width), call.n);
      columns = whole ? range{0, call.n} : run_from(from.extreme_columns, first, end);
      if (!whole && from.extreme_columns[first] == 0) continue;
      kernel_call part = call;
      part.m = rows.size, part.n = columns.size, part.accumulate = true, part.ahead = {};
      part.a.skip_rows(rows.begin);
      part.b.first.advance(offset_in_panels(first, call.b.panel));
      part.c += rows.begin * call.c_stride + first * 4;
      Vectors(part);
    }
  }
}

/// `Tiles` runs the tile loop on pieces, and `Vectors` the outer-product loop on f32.
template <isa_tag Isa, auto Tiles, auto Vectors>
inline constexpr splitter splitter_of{&Isa::template run<split_rows, const kernel_call&, const split_block&>,
                                      &Isa::template run<split_panels, const kernel_call&, const split_block&>,
                                      multiply_split<Tiles, Vectors>};

}  // namespace BRG_ABI
}  // namespace brg::detail
