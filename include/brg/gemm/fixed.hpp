// The outer-product loop with all extents known at compile time.
#pragma once

#include <brg/kernel/outer.hpp>

namespace brg::detail::inline BRG_ABI {

/// Row-major operands and the batch of a product of fixed shape. Strides are in bytes.
struct fixed_operands {
  index count, a_stride, a_step, b_stride, b_step, c_stride;
};

/// If `Dense`, there is one product and its rows have no gaps, so `layout` is not read.
template <std::floating_point T, index M, index N, index K, bool Dense> struct fixed_product {
  template <simd_tag S>
  BRG_INLINE static void run(const T* a, const T* b, T* c, bool accumulate, const fixed_operands* layout) {
    constexpr index size = sizeof(T), lanes = vec<S, T>::size, all = ceil_div(N, lanes);
    constexpr index vectors = even_part(all, S::vector_registers > 16 ? 4 : all % 2 == 0 && all % 3 != 0 ? 2 : 3, 1);
    const fixed_operands l = Dense ? fixed_operands{1, K * size, 0, N * size, 0, N * size} : *layout;
    const kernel_call call{M,
                           N,
                           K,
                           l.count,
                           {addresses_from(a, l.a_step), l.a_stride},
                           {addresses_from(b, l.b_step), l.b_stride, panel_width() * size},
                           bytes_of(c),
                           l.c_stride,
                           accumulate};
    constexpr index whole = round_down(N, vectors * lanes);
    if constexpr (whole > 0) columns<S, vectors, false>(call, 0, whole);
    if constexpr (whole < N) columns<S, ceil_div(N - whole, lanes), N % lanes != 0>(call, whole, N);
  }

  template <simd_tag S, int Vectors, bool Edge>
  BRG_INLINE static void columns(const kernel_call& call, index begin, index end) {
    // Rows at run-time strides each take an address register.
    constexpr index rows = even_part(
        M, least((S::vector_registers - Vectors - 1 - (Edge && S::vector_registers <= 16)) / Vectors, Dense ? 16 : 8),
        1);
    constexpr tuning tune{.unroll = K <= 8 ? static_cast<int>(K) : 4, .lookahead = false};
    for (index row = 0; row + rows <= M; row += rows)
      outer_tiles<atom<S, T, T>, rows, Vectors, Edge, false, tune, true>::template run<S>(
          call, {row, begin, end, nullptr, 0});
    if constexpr (M % rows != 0)
      outer_tiles<atom<S, T, T>, M % rows, Vectors, Edge, false, tune, true>::template run<S>(
          call, {round_down(M, rows), begin, end, nullptr, 0});
  }
};

}  // namespace brg::detail::inline BRG_ABI
