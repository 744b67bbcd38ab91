// The dot-product loop: the lanes run along K, so a B with contiguous columns is read once, where it lies.
#pragma once

#include <brg/kernel/call.hpp>
#include <brg/tensor/access.hpp>

namespace brg::detail::inline BRG_ABI {

/// `Rows` rows of A against `Columns` columns of B, which is of type `B`.
template <vector_atom Atom, element B, int Rows, int Columns> struct dot_tile {
  using reg = typename Atom::reg;
  using lane = typename reg::value_type;
  using a_type = typename Atom::a_type;
  /// Registers that one load of B fills.
  static constexpr int parts = one_of<a_type, float> && decodes_in_fours<B, typename reg::tag> ? 4 : 1;
  static constexpr int step = Atom::min_lanes * Atom::k_step * parts;

  template <simd_tag S> BRG_INLINE static void run(const kernel_call& call, index row, index column) {
    const index columns = least(call.n - column, Columns);
    reg sums[Rows][Columns];
    BRG_UNROLL
    for (int i = 0; i < Rows * Columns; ++i) Atom::zero(sums[i / Columns][i % Columns]);
    for (index i = 0; i < call.count; ++i) {
      const std::byte *a[Rows], *b[Columns];
      BRG_UNROLL
      for (int r = 0; r < Rows; ++r) a[r] = call.a.row(i, row + r);
      // Past the edge the last column is done again, and not stored.
      BRG_UNROLL
      for (int c = 0; c < Columns; ++c) b[c] = call.b.first[i] + (column + least(c, columns - 1)) * call.b.stride;
      const index ahead = row == 0 ? Columns * call.b.stride : 0;
      for_each_vector<step>(call.k, [&](index k, auto count) BRG_LAMBDA {
        BRG_UNROLL
        for (int c = 0; c < Columns; ++c)
          // With fewer rows the loop runs at the pace of memory, which the hardware's prefetcher keeps best.
          if (Rows > 2) __builtin_prefetch(b[c] + k * size_of<B> + ahead, 0, 2);
        multiply<S>(sums, a, b, k, count);
      });
    }
    lane held[Rows * Columns][reg::size];
    BRG_UNROLL
    for (int i = 0; i < Rows * Columns; ++i) sums[i / Columns][i % Columns].store(held[i]);
    for (index r = 0; r < Rows; ++r) {
      auto* c = reinterpret_cast<lane*>(call.c + (row + r) * call.c_stride) + column;
      for (index j = 0; j < columns; ++j) {
        const lane total = sum_of_lanes(reg::load(held[r * Columns + j]));
        c[j] = call.accumulate ? c[j] + total : total;
      }
    }
  }

  /// One step along K. The operand with fewer registers is held and the other streams; decoding leaves room for
  /// neither.
  template <simd_tag S, lane_count Count>
  BRG_INLINE static void multiply(reg (&sums)[Rows][Columns], const std::byte* const (&a)[Rows],
                                  const std::byte* const (&b)[Columns], index k, Count count) {
    if constexpr (parts > 1) {
      BRG_UNROLL
      for (int c = 0; c < Columns; ++c) {
        const words<S> x = load_dealt<S>(b[c] + k, count);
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
        if (r == 0) from_b[c] = load_b<S>(b[c] + k * size_of<B>, count);
        if (c == 0) Atom::load(from_a[r], a[r] + k * size_of<a_type>);
        Atom::multiply_add(sums[r][c], from_a[r], from_b[c]);
      }
    }
  }

  template <simd_tag S, lane_count Count> BRG_INLINE static reg load_b(const std::byte* p, Count count) {
    if constexpr (one_of<a_type, float>) return load_floats<S, B>(p, count);
    else if constexpr (one_of<a_type, bf16>) return load_lanes<S, u16, u16>(p, count).template as<lane>();
    else return load_lanes<S, typename Atom::b_type, B>(p, count).template as<lane>();
  }
};

template <vector_atom Atom, element B, int Rows, int Columns> class dot_loop {
 public:
  static constexpr int k_step = dot_tile<Atom, B, 1, 1>::step;

  static void run(const kernel_call& call) {
    const index height = even_part(call.m, Rows, 1), width = columns_for(static_cast<int>(height));
    for (index column = 0; column < call.n; column += width)
      for (index row = 0; row < call.m; row += height) {
        // A shorter last strip has a wider tile, which must stop where the others do.
        kernel_call part = call;
        part.n = least(call.n, column + width);
        table[static_cast<std::size_t>(least(height, call.m - row) - 1)](part, row, column);
      }
  }

 private:
  /// Fewer rows take more columns, up to the eight streams that one core can keep in flight.
  static constexpr int columns_for(int rows) {
    const bool few_registers = takes_small_tiles<typename Atom::isa> || dot_tile<Atom, B, 1, 1>::parts > 1;
    return std::max(Columns, std::min(few_registers ? 4 : 8, (Rows * Columns - 1) / rows));
  }

  static constexpr auto table = []<int... R>(std::integer_sequence<int, R...>) {
    return std::array{
        &Atom::isa::template run<dot_tile<Atom, B, R + 1, columns_for(R + 1)>, const kernel_call&, index, index>...};
  }(std::make_integer_sequence<int, Rows>{});
};

}  // namespace brg::detail::inline BRG_ABI
