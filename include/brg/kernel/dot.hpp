// The dot-product loop: the lanes run along K, so a B with contiguous columns is read once, where it lies.
#pragma once

#include <brg/kernel/call.hpp>
#include <brg/tensor/access.hpp>

namespace brg::detail::inline BRG_ABI {

/// Whole steps along K for one tile, whose registers of sums start as those in `from` and end in `to`.
struct dot_run {
  const std::byte* const* a;
  const std::byte* b;
  index b_stride, columns, k;
  /// Bytes from what is read of B to what is prefetched.
  index ahead;
  const std::byte* from;
  index from_step;
  std::byte* to;
};

/// `Rows` rows of A against `Columns` columns of B, which is of type `B`.
template <vector_atom Atom, element B, int Rows, int Columns> struct dot_tile {
  using reg = typename Atom::reg;
  using lane = typename reg::value_type;
  using a_type = typename Atom::a_type;
  /// Registers that one load of B fills.
  static constexpr int parts = one_of<a_type, float> && decodes_in_fours<B, typename reg::tag> ? 4 : 1;
  static constexpr int step = Atom::min_lanes * Atom::k_step * parts;

  template <simd_tag S> BRG_INLINE static void run(const dot_run& given) {
    const dot_run run = given;
    const std::byte *a[Rows], *b[Columns];
    BRG_UNROLL
    for (int r = 0; r < Rows; ++r) a[r] = run.a[r];
    // Past the edge the last column is done again.
    b[0] = run.b;
    BRG_UNROLL
    for (int c = 1; c < Columns; ++c) b[c] = b[c - 1] + (c < run.columns ? run.b_stride : 0);
    reg sums[Rows][Columns];
    BRG_UNROLL
    for (int i = 0; i < Rows * Columns; ++i) Atom::load(sums[i / Columns][i % Columns], run.from + i * run.from_step);
    for (index k = 0; k < run.k; k += step) {
      BRG_UNROLL
      for (int c = 0; c < Columns; ++c)
        // With fewer rows the loop runs at the pace of memory, which the hardware's prefetcher keeps best.
        if (Rows > 2) __builtin_prefetch(b[c] + k * size_of<B> + run.ahead, 0, 2);
      multiply<S>(sums, a, b, k);
    }
    BRG_UNROLL
    for (int i = 0; i < Rows * Columns; ++i) sums[i / Columns][i % Columns].store(run.to + i * S::vector_bytes);
  }

  /// One step along K. The operand with fewer registers is held and the other streams; decoding leaves room for
  /// neither.
  template <simd_tag S>
  BRG_INLINE static void multiply(reg (&sums)[Rows][Columns], const std::byte* const (&a)[Rows],
                                  const std::byte* const (&b)[Columns], index k) {
    if constexpr (parts > 1) {
      BRG_UNROLL
      for (int c = 0; c < Columns; ++c) {
        const words<S> x = load_dealt<S>(b[c] + k, all_lanes{});
        BRG_UNROLL
        for (int j = 0; j < parts * Rows; ++j)
          Atom::multiply_add(sums[j % Rows][c], reg::load(a[j % Rows] + (k + j / Rows * reg::size) * 4),
                             value_at<B>(x, j / Rows));
        forget_memory();
      }
    } else {
      reg from_a[Rows], from_b[Columns];
      BRG_UNROLL
      for (int j = 0; j < Rows * Columns; ++j) {
        const int r = Rows >= Columns ? j / Columns : j % Rows, c = Rows >= Columns ? j % Columns : j / Rows;
        if (r == 0) from_b[c] = load_b<S>(b[c] + k * size_of<B>);
        if (c == 0) Atom::load(from_a[r], a[r] + k * size_of<a_type>);
        Atom::multiply_add(sums[r][c], from_a[r], from_b[c]);
      }
    }
  }

  template <simd_tag S> BRG_INLINE static reg load_b(const std::byte* p) {
    if constexpr (one_of<a_type, float>) return load_floats<S, B>(p);
    else if constexpr (one_of<a_type, bf16>) return load_lanes<S, u16, u16>(p).template as<lane>();
    else return load_lanes<S, typename Atom::b_type, B>(p).template as<lane>();
  }
};

template <vector_atom Atom, element B, int Rows, int Columns> class dot_loop {
 public:
  static constexpr int k_step = dot_tile<Atom, B, 1, 1>::step;

  /// All but the products is here, and so compiled once for tiles of every height.
  template <simd_tag S> BRG_INLINE static void run(const kernel_call& call) {
    const index height = even_part(call.m, Rows, 1), width = columns_for(height);
    const index whole = round_down(call.k, k_step), rest = call.k - whole;
    constexpr index bytes = S::vector_bytes;
    alignas(bytes) std::byte zeros[bytes] = {}, padded[columns_for(1) * bytes], sums[Rows * Columns * bytes];
    for (index column = 0; column < call.n; column += width)
      for (index row = 0; row < call.m; row += height) {
        const index rows = least(height, call.m - row), columns = least(width, call.n - column);
        const auto tile = table[static_cast<std::size_t>(rows - 1)];
        const std::byte *a[Rows], *from = zeros;
        const auto multiply = [&](index i, index first, const std::byte* b, index stride, index k) BRG_LAMBDA {
          for (index r = 0; r < rows; ++r) a[r] = call.a.row(i, row + r) + first * size_of<typename Atom::a_type>;
          tile({a, b, stride, columns, k, row == 0 ? width * stride : 0, from, from == zeros ? 0 : bytes, sums});
          from = sums;
        };
        for (index i = 0; i < call.count; ++i) {
          const std::byte* b = call.b.first[i] + column * call.b.stride;
          for (index c = 0; rest > 0 && c < columns; ++c)
            vec<S, code_of<B>>::load_first(b + c * call.b.stride + whole * size_of<B>, rest).store(padded + c * bytes);
          multiply(i, 0, b, call.b.stride, whole);
          if (rest > 0) multiply(i, whole, padded, bytes, k_step);
        }
        for (index r = 0; r < rows; ++r) {
          auto* c = reinterpret_cast<lane*>(call.c + (row + r) * call.c_stride) + column;
          const std::byte* own = sums + r * columns_for(rows) * bytes;
          for (index j = 0; j < columns; ++j) {
            const lane total = sum_of_lanes(reg::load(own + j * bytes));
            c[j] = call.accumulate ? c[j] + total : total;
          }
        }
      }
  }

 private:
  using reg = typename Atom::reg;
  using lane = typename reg::value_type;

  /// Fewer rows take more columns, up to the eight streams that one core can keep in flight.
  static constexpr auto widths = [] {
    const bool few_registers = takes_small_tiles<typename Atom::isa> || dot_tile<Atom, B, 1, 1>::parts > 1;
    std::array<int, Rows> all{};
    for (int r = 0; r < Rows; ++r)
      all[r] = std::max(Columns, std::min(few_registers ? 4 : 8, (Rows * Columns - 1) / (r + 1)));
    return all;
  }();
  BRG_INLINE static constexpr int columns_for(index rows) { return widths[static_cast<std::size_t>(rows - 1)]; }

  static constexpr auto table = []<int... R>(std::integer_sequence<int, R...>) {
    return std::array{&Atom::isa::template run<dot_tile<Atom, B, R + 1, columns_for(R + 1)>, const dot_run&>...};
  }(std::make_integer_sequence<int, Rows>{});
};

}  // namespace brg::detail::inline BRG_ABI
