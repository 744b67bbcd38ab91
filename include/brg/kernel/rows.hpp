// The row loop: for one or two rows of A, a row-major B of a narrow type is widened as it is read, where it lies.
#pragma once

#include <brg/kernel/call.hpp>
#include <brg/simd/load.hpp>

namespace brg::detail::inline BRG_ABI {

/// Each row of A by itself, against `Vectors` registers of a row of B at a time.
template <vector_atom Atom, element B, int Vectors> struct row_loop {
  using reg = typename Atom::reg;
  using a_type = typename Atom::a_type;

  template <simd_tag S> BRG_INLINE static void run(const kernel_call& given) {
    const kernel_call call = given;
    index column = 0;
    for (; column + Vectors * reg::size <= call.n; column += Vectors * reg::size)
      tiles<S, Vectors>(call, column, all_lanes{});
    for (; column < call.n; column += reg::size) tiles<S, 1>(call, column, least(call.n - column, reg::size));
  }

  template <simd_tag S, int Width, lane_count Count>
  BRG_INLINE static void tiles(const kernel_call& call, index column, Count count) {
    using lane = typename reg::value_type;
    for (index row = 0; row < call.m; ++row) {
      reg sums[Width];
      BRG_UNROLL
      for (reg& sum : sums) Atom::zero(sum);
      for (index i = 0; i < call.count; ++i) {
        const auto* a = reinterpret_cast<const code_of<a_type>*>(call.a.row(i, row));
        const std::byte* b = call.b.first[i] + column * size_of<B>;
        for (index k = 0; k < call.k; ++k, b += call.b.stride) {
          code_of<a_type> code = 0;
          std::memcpy(&code, a + k, sizeof code);
          // An s16 is paired with 0, which cancels the high half of B's word.
          const reg from_a = words<S>(code).template as<lane>();
          BRG_UNROLL
          for (int v = 0; v < Width; ++v) Atom::multiply_add(sums[v], from_a, load_b<S, Width>(b, v, count));
        }
      }
      BRG_UNROLL
      for (int v = 0; v < Width; ++v) {
        std::byte* c = call.c + row * call.c_stride + (column + v * reg::size) * 4;
        store_lanes<lane>(c, call.accumulate ? sums[v] + load_lanes<S, lane, lane>(c, count) : sums[v], count);
      }
    }
  }

  template <simd_tag S, int Width, lane_count Count>
  BRG_INLINE static reg load_b(const std::byte* b, int v, Count count) {
    if constexpr (one_of<a_type, s16>) return load_ints<S, B>(b + v * reg::size, count).template as<u32>();
    else if constexpr (decodes_in_fours<B, S> && Width % 4 == 0)
      return value_at<B>(load_dealt<S>(b + v / 4 * S::vector_bytes, count), v % 4);
    else return load_floats<S, B>(b + v * reg::size * size_of<B>, count);
  }
};

}  // namespace brg::detail::inline BRG_ABI
