// The tile loop: up to 2 x 2 AMX tiles of C stay in registers while tiles of A and B pass through the other four.
#pragma once

#include <brg/kernel/info.hpp>
#include <brg/kernel/scope.hpp>
#include <brg/tensor/access.hpp>

namespace brg::detail::inline BRG_ABI {

/// The products of pieces that f32 accuracy needs, 0 being the leading piece. Each shares an operand with the one
/// before.
inline constexpr piece_counts piece_order[6]{{2, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 2}, {0, 0}};

/// Adds rows of f32 to others. `columns` counts bytes.
struct add_rows {
  template <simd_tag S> BRG_INLINE static void run(const row_pair& block) {
    const row_pair p = block;
    for (index r = 0; r < p.rows; ++r)
      for (index at = 0; at < p.columns; at += S::vector_bytes) {
        std::byte* to = p.to + r * p.to_stride + at;
        const index count = (p.columns - at) / 4;
        (floats<S>::load(p.from + r * p.from_stride + at) + floats<S>::load(to, count)).store(to, count);
      }
  }
};

template <tile_atom Atom, int RowTiles, int ColumnTiles, tuning Tune> class tile_loop {
  using isa = typename Atom::isa;

 public:
  static constexpr int k_step = cache_line / sizeof(typename Atom::a_type);

  /// Needs a `kernel_scope`.
  static void run(const kernel_call& call) {
    if (thread_tiles.release != &isa::release) {
      isa::configure();
      thread_tiles.release = &isa::release;
    }
    constexpr index height = RowTiles * tile_side, width = ColumnTiles * tile_side;
    // Each strip prefetches its share of the lookahead, a few lines with each step.
    const index share = call.ahead.bytes / ceil_div(call.m, height);
    const index lines = least(ceil_div(share, cache_line * call.count * call.k / k_step), max_lines);
    const std::byte* ahead = call.ahead.first;
    shared loads = shared::none;
    if constexpr (shares_tiles<isa>)
      if (isa::has_shared_tiles()) loads = either(Tune.read_shared, call.read_shared);
    for (index row = 0; row < call.m; row += height, ahead += share)
      for (index column = 0; column < call.n; column += width)
        tile(call, {row, column, ahead + offset_in_panels(column, call.ahead.panel), lines, loads},
             RowTiles == 2 && call.m - row > tile_side, ColumnTiles == 2 && call.n - column > tile_side);
  }

 private:
  /// More prefetches than this for a panel in one step would fill the buffers that the tile loads need.
  static constexpr index max_lines = 8;
  /// C is in registers 0 to 3.
  static constexpr int a_tile = 4, b_tile = 6;

  struct place {
    index row, column;
    const std::byte* ahead;
    index lines;
    shared loads = shared::none;
  };

  template <int I> BRG_INLINE static void load_a(const place& at, const std::byte* p, index stride) {
    if constexpr (shares_tiles<isa>)
      if (has_a(at.loads)) return isa::template load_shared_tile<a_tile + I>(p, stride);
    isa::template load_tile<a_tile + I>(p, stride);
  }

  // A strip of A serves every panel, so B is the operand that passes the L1 cache by.
  template <int I> BRG_INLINE static void load_b(const place& at, const std::byte* p, index stride) {
    if constexpr (shares_tiles<isa>)
      if (has_b(at.loads)) return isa::template stream_shared_tile<b_tile + I>(p, stride);
    isa::template stream_tile<b_tile + I>(p, stride);
  }

  /// A branch costs nothing beside a product of tiles, so one loop serves the edges too.
  static void tile(const kernel_call& call, place at, bool tall, bool wide) {
    const index rows = tall ? 2 * tile_side : tile_side, panels = wide ? 2 : 1;
    for_each_tile(tall, wide, [&]<int I>() BRG_LAMBDA { load_sums<I>(call, at); });
    for (index i = 0; i < call.count; ++i) {
      const index a_stride = call.a.stride, b_stride = call.b.stride, next = offset_in_panels(tile_side, call.b.panel),
                  ahead_panel = call.ahead.panel;
      const std::byte* a = call.a.first[i] + at.row * a_stride;
      const std::byte* b = call.b.first[i] + offset_in_panels(at.column, call.b.panel);
      const piece_counts pieces = Tune.split ? call.pieces : piece_counts{};
      const index b_tile_bytes = tile_side * b_stride;
      for (index k = call.k; k > 0; k -= k_step, a += pieces.a * cache_line, b += pieces.b * b_tile_bytes) {
        piece_counts held{-1, -1};
        for (int t = Tune.split ? 0 : 5; t < 6; ++t) {
          const piece_counts term = piece_order[t];
          if (term.a >= pieces.a || term.b >= pieces.b) continue;
          const std::byte *from_a = a + term.a * cache_line, *from_b = b + term.b * b_tile_bytes;
          const bool new_a = std::exchange(held.a, term.a) != term.a, new_b = std::exchange(held.b, term.b) != term.b;
          if (new_b) load_b<0>(at, from_b, b_stride);
          if (new_a) load_a<0>(at, from_a, a_stride);
          Atom::template multiply_add<0, a_tile, b_tile>();
          if (wide) {
            if (new_b) load_b<1>(at, from_b + next, b_stride);
            Atom::template multiply_add<1, a_tile, b_tile + 1>();
          }
          if (tall) {
            if (new_a) load_a<1>(at, from_a + tile_side * a_stride, a_stride);
            Atom::template multiply_add<2, a_tile + 1, b_tile>();
            if (wide) Atom::template multiply_add<3, a_tile + 1, b_tile + 1>();
          }
        }
        for (index line = 0; line < at.lines; ++line, at.ahead += cache_line)
          for (index p = 0; p < panels; ++p) __builtin_prefetch(at.ahead + p * ahead_panel, 0, 2);
        for (index line = 0; Tune.prefetch_b > 0 && line < tile_side * panels; ++line)
          __builtin_prefetch(b + (Tune.prefetch_b * tile_side + line / panels) * b_stride + line % panels * next);
        for (index r = 0; Tune.prefetch_a > 0 && r < rows; ++r)
          __builtin_prefetch(a + r * a_stride + Tune.prefetch_a * cache_line);
        if (Tune.prefetch_c_in_loop > 0 && k == Tune.prefetch_c_in_loop * k_step)
          prefetch_sums(call, at.row, at.column, rows, panels);
      }
      if (Tune.prefetch_c && i == 0) prefetch_sums(call, at.row, at.column + panels * tile_side, rows, panels);
    }
    for_each_tile(tall, wide, [&]<int I>() BRG_LAMBDA { store_sums<I>(call, at); });
  }

  template <class Body> BRG_INLINE static void for_each_tile(bool tall, bool wide, const Body& body) {
    body.template operator()<0>();
    if (wide) body.template operator()<1>();
    if (tall) body.template operator()<2>();
    if (tall && wide) body.template operator()<3>();
  }

  BRG_INLINE static void prefetch_sums(const kernel_call& call, index row, index column, index rows, index panels) {
    for (index r = row; r < row + rows; ++r)
      for (index p = 0; p < panels; ++p)
        __builtin_prefetch(call.c + r * call.c_stride + column * 4 + p * cache_line, 1);
  }

  /// The part of C that register `I` holds.
  struct sums {
    std::byte* first;
    index rows, bytes;
    sums(const kernel_call& call, const place& at, int tile) {
      const index row = at.row + tile / 2 * tile_side, column = at.column + tile % 2 * tile_side;
      first = call.c + row * call.c_stride + column * 4;
      rows = least(call.m - row, tile_side);
      bytes = least(call.n - column, tile_side) * 4;
    }
    bool whole() const { return rows == tile_side && bytes == cache_line; }
  };

  // A tile at the edge of C goes through a buffer, so that one configuration serves every shape. So does a sum of
  // pieces on its way to C's old values, which a tile would flush.
  template <int I> [[gnu::noinline]] static void load_sums(const kernel_call& call, const place& at) {
    if (!call.accumulate || Tune.split) return isa::template zero<I>();
    const sums part(call, at, I);
    if (part.whole()) return isa::template load_tile<I>(part.first, call.c_stride);
    alignas(cache_line) std::byte held[tile_side * cache_line] = {};
    isa::self::template run<copy_rows, const row_pair&>(
        {part.first, call.c_stride, held, cache_line, part.rows, part.bytes});
    isa::template load_tile<I>(held, cache_line);
  }

  template <int I> [[gnu::noinline]] static void store_sums(const kernel_call& call, const place& at) {
    const sums part(call, at, I);
    const bool adds = Tune.split && call.accumulate;
    if (part.whole() && !adds) return isa::template store_tile<I>(part.first, call.c_stride);
    alignas(cache_line) std::byte held[tile_side * cache_line];
    isa::template store_tile<I>(held, cache_line);
    const row_pair block{held, cache_line, part.first, call.c_stride, part.rows, part.bytes};
    if constexpr (Tune.split)
      if (adds) return isa::self::template run<add_rows, const row_pair&>(block);
    isa::self::template run<copy_rows, const row_pair&>(block);
  }
};

}  // namespace brg::detail::inline BRG_ABI
