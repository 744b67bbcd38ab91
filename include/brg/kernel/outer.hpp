// The outer-product loop: a tile of C stays in vector registers while a column of A meets a row of B.
#pragma once

#include <brg/kernel/decoding.hpp>

namespace brg::detail::inline BRG_ABI {

/// The sums, all registers of the smaller operand, one of the larger, and what decoding takes.
template <vector_atom Atom> consteval int registers_for(int rows, int vectors) {
  return rows * vectors + std::min(rows, vectors) + 1 + (parts_of<Atom>() > 2 ? vectors + 1 : decodes<Atom> ? 1 : 0);
}

/// A run of tiles side by side.
struct strip {
  index row;
  index column;
  /// One past the last column. Only an edge tile reaches past it.
  index end;
  /// Where this strip's share of the lookahead starts, and how far it moves with each step.
  const std::byte* ahead;
  index pace;
  /// Bytes from a tile of C to the one that is prefetched meanwhile.
  index c_ahead = 0;
  /// The strip's height, which `overhangs` tiles may pass.
  index rows = 0;
};

/// For a `Plain` call, a copy that says so and that the stores to C cannot change. It lets the compiler set up a tile
/// in a few steps.
template <bool Plain>
BRG_INLINE std::conditional_t<Plain, kernel_call, const kernel_call&> simplified(const kernel_call& call) {
  if constexpr (!Plain) return call;  // NOLINT(bugprone-return-const-ref-from-parameter): it outlives the tile
  else
    return {0,
            0,
            call.k,
            1,
            {addresses_from(call.a.first[0], 0), call.a.stride},
            {addresses_from(call.b.first[0], 0), call.b.stride, call.b.panel},
            call.c,
            call.c_stride,
            call.accumulate};
}

/// Points `a` at `rows` rows of matrix `i`, the last as often as it takes. False if they are zeros and `skips` allows.
template <int Rows>
BRG_INLINE bool rows_of_a(const a_rows& all, index i, index row, index rows, bool skips, const std::byte* (&a)[Rows]) {
  if (all.table != nullptr) {
    const std::byte* const* entries = all.table + i * all.table_stride + row;
    index zeros = 0;
    while (skips && zeros < rows && entries[zeros] == all.zeros) ++zeros;
    if (zeros == rows) return false;
    BRG_UNROLL
    for (int r = 0; r < Rows; ++r) a[r] = entries[least(r, rows - 1)] + all.first.base;
  } else {
    a[0] = all.first[i] + row * all.stride;
    BRG_UNROLL
    for (int r = 1; r < Rows; ++r) a[r] = a[r - 1] + (r < rows ? all.stride : 0);
  }
  return true;
}

/// Tiles of `Rows` x `Vectors` registers. In an `Edge` tile the last register may be partly outside C. `Aligned` says
/// that each tile starts a panel or lies within one, and `RowMajor` that the panels lie side by side.
template <vector_atom Atom, int Rows, int Vectors, bool Edge, bool Aligned, tuning Tune, bool RowMajor = false>
struct outer_tiles {
  using reg = typename Atom::reg;
  static constexpr int parts = parts_of<Atom>();
  /// Rows past the strip's last repeat it and are not stored, so that one tile serves several heights.
  static constexpr bool overhangs = !RowMajor && (Edge || (decodes<Atom> && Rows > 2));
  static constexpr index word = sizeof(typename Atom::a_type) == 8 ? 8 : 4;
  /// Bytes of a row of A in one step along K.
  static constexpr index a_step = Atom::k_step * size_of<typename Atom::a_type>;
  /// Registers of B in a cache line.
  static constexpr int per_line = static_cast<int>(most(cache_line / (Atom::min_lanes * word), 1));

  /// No other function stands between this and the tag's, because GCC optimises the whole tile again for each.
  template <class S>
  BRG_INLINE static void run(const kernel_call& given, const strip& given_strip, reg (&&sums)[Rows][Vectors] = {}) {
    const kernel_call& call = simplified<Tune.plain>(given);
    const std::conditional_t<Tune.plain, strip, const strip&> s = given_strip;
    for (index column = s.column; column < s.end; column += Vectors * Atom::lanes()) {
      const index width = panel_width(), lanes = Atom::lanes(), rows = overhangs ? s.rows : Rows;
      const index last = least(s.end - column - (Vectors - 1) * lanes, lanes);
      const index panel = static_cast<index>(static_cast<std::size_t>(column) / static_cast<std::size_t>(width));
      const index skipped =
          Aligned && (panels_scale || Vectors * Atom::min_lanes % 16 != 0) ? column - panel * width : 0;
      const index within = Aligned ? 0 : column - panel * width;
      index offsets[Vectors];
      BRG_UNROLL
      for (int v = 0; v < Vectors; ++v)
        offsets[v] = RowMajor ? (within + v * lanes) * word : offset_in_panels(within + v * lanes, call.b.panel, word);
      std::byte* c = call.c + s.row * call.c_stride + column * word;
      if constexpr (Tune.prefetch_c && !Edge) {
        const std::byte* row = c + s.c_ahead;
        BRG_UNROLL
        for (int r = 0; r < Rows; ++r, row += call.c_stride) prefetch_row(row = as_base(row));
      }
      const std::byte* ahead = s.ahead + panel * call.ahead.panel;
      const index steps = static_cast<index>(static_cast<std::size_t>(call.k) / Atom::k_step), stride = call.b.stride;
      clear(sums);
      for (index i = 0; i < call.count; ++i) {
        const std::byte* a[Rows];
        if (!rows_of_a(call.a, i, s.row, rows, !scales_groups<Atom>, a)) continue;
        const std::byte* b = call.b.first[i] + panel * call.b.panel + skipped * word;
        // Without scales, all of K is one group.
        for (index g = 0, at = 0; scales_groups<Atom> ? at < steps : g == 0; ++g) {
          const index end = scales_groups<Atom> ? least(at + call.group / Atom::k_step, steps) : steps;
          const float* zeros = scales_groups<Atom> ? call.zeros.first + g * call.zeros.stride + column : nullptr;
          if constexpr (Tune.unroll > 1) {
            for (int c_row = 0; at + Tune.unroll <= end; at += Tune.unroll) {
              if constexpr (Tune.prefetch_c_in_loop > 0)
                if (end - at <= Tune.prefetch_c_in_loop && c_row < Rows) prefetch_row(c + c_row++ * call.c_stride);
              BRG_UNROLL
              for (int u = 0; u < Tune.unroll; ++u, b += stride) {
                prefetch(a, (at + u) * a_step, u, b, stride, offsets, ahead, call.ahead.panel, s.pace);
                step(sums, a, (at + u) * a_step, b, offsets, last, zeros);
              }
            }
            // For a fixed K, GCC 12 warns of overflow in the next loop unless it sees that it is empty.
            if (RowMajor && end % Tune.unroll == 0) break;
          }
          for (; at < end; ++at, b += stride) {
            if constexpr (Tune.unroll == 1 && !Edge)
              prefetch(a, at * a_step, 0, b, stride, offsets, ahead, call.ahead.panel, s.pace);
            step(sums, a, at * a_step, b, offsets, last, zeros);
          }
          if constexpr (scales_groups<Atom>) {
            const float* scales = call.scales.first + g * call.scales.stride + column;

            // A compiler that fused this with the addition in only some tiles would make bits depend on the tiling.
            for_each_sum([&](int r, int v)
                             BRG_LAMBDA { sums[r][v] = opaque(sums[r][v] * reg::load(scales + v * lanes)); });
            store(sums, c, call.c_stride, rows, last, call.accumulate || i > 0 || g > 0);
            clear(sums);
          }
        }
      }
      if constexpr (!scales_groups<Atom>) store(sums, c, call.c_stride, rows, last, call.accumulate);
    }
  }

  /// One step along K: `sums[r][v] += a[r] * b[v]`. The operand with fewer registers is held and the other streams.
  BRG_INLINE static void step(reg (&sums)[Rows][Vectors], const std::byte* const (&a)[Rows], index at,
                              const std::byte* b, const index (&offsets)[Vectors], index last, const float* zeros) {
    constexpr int width = word_by_word<Atom> ? 1 : Vectors;
    BRG_UNROLL
    for (int pass = 0; pass < Vectors / width * parts; ++pass) {
      const int part = pass % parts, first = pass / parts * width;
      if (first > 0 && part == 0) forget_memory();
      typename Atom::a_reg from_a[Rows];
      reg from_b[Vectors];
      BRG_UNROLL
      for (int i = 0; i < Rows * width; ++i) {
        const int r = Rows >= width ? i / width : i % Rows, v = first + (Rows >= width ? i % width : i / Rows);
        if (r == 0) {
          if constexpr (decodes<Atom>)
            Atom::decode(from_b[v], b + offsets[v], part,
                         integer<typename Atom::b_type> && zeros != nullptr ? zeros + v * Atom::lanes() : zeros);
          // Only f32 and f64 are read where the caller has them; other panels are padded.
          else if (Edge && Atom::k_step == 1 && v == Vectors - 1) Atom::load(from_b[v], b + offsets[v], last);
          else if constexpr (has_b(Tune.shared_loads)) Atom::isa::load_shared(from_b[v], b + offsets[v]);
          else Atom::load(from_b[v], b + offsets[v]);
        }
        if (v == first) {
          if constexpr (has_a(Tune.shared_loads)) Atom::isa::broadcast_shared(from_a[r], a[r] + at + part * word);
          else Atom::broadcast(from_a[r], a[r] + at + part * word);
        }
        Atom::multiply_add(sums[r][v], from_a[r], from_b[v]);
      }
    }
    if constexpr (scalable_atom<Atom>) for_each_sum([&](int r, int v) BRG_LAMBDA { Atom::settle(sums[r][v]); });
  }

  BRG_INLINE static void prefetch(const std::byte* const (&a)[Rows], index at, int u, const std::byte* b, index stride,
                                  const index (&offsets)[Vectors], const std::byte*& ahead, index ahead_panel,
                                  index pace) {
    if constexpr (Tune.prefetch_a > 0) {
      BRG_UNROLL
      for (int r = u; r < Rows; r += Tune.unroll) __builtin_prefetch(a[r] + at + Tune.prefetch_a * a_step);
    }
    BRG_UNROLL
    for (int v = 0; v < Vectors; v += per_line) {
      if constexpr (Tune.prefetch_b > 0) __builtin_prefetch(b + offsets[v] + Tune.prefetch_b * stride);
      if (Tune.lookahead && !Tune.plain && u % 2 == 0)
        __builtin_prefetch(ahead + v * Atom::min_lanes / 16 * ahead_panel + v * Atom::min_lanes % 16 * word, 0, 2);
    }
    if (u % 2 == 0) ahead += u + 1 < Tune.unroll ? 2 * pace : pace;
  }

  /// The last byte of each line's worth: in a row that straddles lines, the tile before has fetched the first.
  BRG_INLINE static void prefetch_row(const std::byte* c) {
    BRG_UNROLL
    for (int v = Vectors; v > 0; v -= per_line) __builtin_prefetch(c + v * Atom::lanes() * word - 1, 1);
  }

  template <std::invocable<int, int> Body> BRG_INLINE static void for_each_sum(const Body& body) {
    BRG_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) body(i / Vectors, i % Vectors);
  }

  BRG_INLINE static void clear(reg (&sums)[Rows][Vectors]) {
    BRG_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) Atom::zero(sums[i / Vectors][i % Vectors]);
  }

  BRG_INLINE static void store(reg (&sums)[Rows][Vectors], std::byte* c, index stride, index rows, index last,
                               bool accumulate) {
    std::byte* row = c;
    if (accumulate) {
      BRG_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        const int r = i / Vectors, v = i % Vectors;
        reg old;
        if (r > 0 && v == 0) row = as_base(row + (r < rows ? stride : 0));
        if (Edge && v == Vectors - 1) Atom::load(old, row + v * Atom::lanes() * word, last);
        else Atom::load(old, row + v * Atom::lanes() * word);
        Atom::add(sums[r][v], old);
      }
    }
    BRG_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      const int r = i / Vectors, v = i % Vectors;
      if (r > 0 && v == 0) {
        if (r == rows) return;
        c = as_base(c + stride);
      }
      if (Edge && v == Vectors - 1) Atom::store(c + v * Atom::lanes() * word, sums[r][v], last);
      else Atom::store(c + v * Atom::lanes() * word, sums[r][v]);
    }
  }
};

/// The same `Tiles` on the sums that a scalable atom declares.
template <scalable_atom Atom, int Rows, int Vectors, class Tiles> struct scalable_tiles {
  template <class S> BRG_INLINE static void run(const kernel_call& call, const strip& s) {
    Atom::template with_sums<Rows, Vectors>([&](auto& sums)
                                                BRG_LAMBDA { Tiles::template run<S>(call, s, std::move(sums)); });
  }
};

/// Covers C with tiles of at most `Rows` x `Vectors` registers, strip by strip.
template <vector_atom Atom, int Rows, int Vectors, tuning Tune> class outer_loop {
 public:
  static void run(const kernel_call& call) {
    const index width = Vectors * Atom::lanes();
    strip s{0, 0, 0, call.ahead.first, 0};
    // A short K loop ends before its own tile of C could arrive, so it asks for the one below.
    if (call.k * call.count < 64 * Atom::k_step) s.c_ahead = Rows * call.c_stride;

    index share = 0;
    if (s.ahead == nullptr) {
      s.ahead = call.b.first[0];
    } else {
      share = call.ahead.bytes / ceil_div(call.m, Rows);
      s.pace = ceil_div(share, call.count * ceil_div(call.k, Atom::k_step));
    }
    for (; s.row < call.m; s.row += s.rows, s.ahead += share) {
      // Two strips of half height keep more sums in flight than a full one and a sliver.
      const index left = call.m - s.row;
      s.rows = left <= Rows ? left : left < 2 * Rows ? (left + 1) / 2 : Rows;
      const versions& of_height = table[static_cast<std::size_t>(s.rows - 1)];
      s.column = 0;
      s.end = (call.n / width & -of_height.factor) * width;
      if (s.end > 0) whole_version(call, s.rows, of_height)(call, s);
      s.column = std::exchange(s.end, round_down(call.n, width));
      if (s.column < s.end) of_height.edge.back()(call, s);
      s.column = std::exchange(s.end, call.n);
      if (s.column < s.end) of_height.edge[static_cast<std::size_t>((s.end - s.column - 1) / Atom::lanes())](call, s);
    }
  }

 private:
  using function = void (*)(const kernel_call&, const strip&);
  /// The tiles for one height of strip. `whole` is `factor` times as wide as the block.
  struct versions {
    index factor;
    function whole;
    std::array<function, Vectors> edge;
  };

  /// A strip of few rows has registers to spare, and needs wider tiles to hide the latency of its sums.
  static consteval int wide_factor(int rows) {
    const int most_sums = takes_small_tiles<typename Atom::isa> ? 2 : Rows;
    for (const int factor : {8, 4, 2}) {
      const int vectors = Vectors * factor;
      // Words of more than two values stay in registers while they are decoded.
      const bool fits = parts_of<Atom>() > 2 ? rows * factor <= most_sums && 4 * vectors <= Atom::registers + 1
                                             : vectors <= 8 && registers_for<Atom>(rows, vectors) <= Atom::registers;
      if (fits && (rows * factor <= Rows || (decodes<Atom> && rows < Rows && !takes_small_tiles<typename Atom::isa>)))
        return factor;
    }
    return 1;
  }

  /// Every tile costs compile time, so those that overhang come in even heights only.
  static consteval int even_height(int rows) { return std::min((rows + 1) / 2 * 2, Rows); }
  /// A step takes the latency of one multiply-add at least, so a lower tile than this would save little.
  static consteval int edge_height(int rows, int vectors) {
    return even_height(std::max(rows, scalable_atom<Atom> ? 1 : 18 / vectors / 2 * 2));
  }

  /// Only the full tile is unrolled as asked: that is where the time goes, and the others are many to compile.
  template <int R, int V, bool Edge, shared Loads = shared::none, bool Plain = false>
  static consteval function version() {
    constexpr tuning tune = [] {
      tuning t = Tune;
      if (Edge) return tuning{.unroll = 1};
      t.plain = Plain;
      if (decodes<Atom> || R < Rows) t.unroll = 1, t.prefetch_c = false;
      t.shared_loads = Loads;
      t.lookahead = t.lookahead && !scalable_atom<Atom>;
      return t;
    }();
    constexpr int columns = (Edge ? Vectors : V) * Atom::min_lanes;
    constexpr bool aligned =
        scalable_atom<Atom> ? columns % 16 == 0 : 16 % columns == 0 || (columns % 16 == 0 && !panels_scale);
    using tiles = outer_tiles<Atom, R, V, Edge, aligned, tune>;
    if constexpr (scalable_atom<Atom>)
      return &Atom::isa::template run<scalable_tiles<Atom, R, V, tiles>, const kernel_call&, const strip&>;
    else return &Atom::isa::template run<tiles, const kernel_call&, const strip&>;
  }

  BRG_INLINE static function whole_version(const kernel_call& call, index rows, const versions& of_height) {
    if constexpr (shares_vectors<typename Atom::isa> && !decodes<Atom>) {
      const shared wanted = either(Tune.read_shared, call.read_shared);
      if (wanted != shared::none && rows == Rows && Atom::isa::has_shared_vectors())
        return wanted == shared::a   ? version<Rows, Vectors, false, shared::a>()
               : wanted == shared::b ? version<Rows, Vectors, false, shared::b>()
                                     : version<Rows, Vectors, false, shared::both>();
    }
    if constexpr (!decodes<Atom> && Tune.unroll > 1)
      if (rows == Rows && call.count == 1 && call.a.table == nullptr && call.ahead.first == nullptr)
        return version<Rows, Vectors, false, shared::none, true>();
    return of_height.whole;
  }

  template <int R, int... V> static consteval versions versions_of(std::integer_sequence<int, V...> /*vectors*/) {
    constexpr int height = decodes<Atom> && R > 2 ? even_height(R) : R;
    constexpr std::array<function, Vectors> edge{version<edge_height(R, V + 1), V + 1, true>()...};
    if constexpr (R < Tune.usual_rows) return {1, edge.back(), edge};
    else return {wide_factor(height), version<height, Vectors * wide_factor(height), false>(), edge};
  }

  static constexpr std::array<versions, Rows> table = []<int... R>(std::integer_sequence<int, R...>) {
    return std::array{versions_of<R + 1>(std::make_integer_sequence<int, Vectors>{})...};
  }(std::make_integer_sequence<int, Rows>{});
};

}  // namespace brg::detail::inline BRG_ABI
