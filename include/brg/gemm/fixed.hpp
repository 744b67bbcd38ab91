// The outer-product loop with all extents known at compile time.
#pragma once

#include <brg/gemm/direct.hpp>
#include <brg/kernel/outer.hpp>
#include <brg/threads/parallel.hpp>

namespace brg::detail::inline BRG_ABI {

/// Row-major operands and the batch of a product of fixed shape. Strides are in bytes.
struct fixed_operands {
  index count, a_stride, a_step, b_stride, b_step, c_stride;
};

/// `total` cut into the fewest parts of at most `limit`: `longer` of them have `size + 1`, and the others `size`.
struct shares {
  index size, longer;
  constexpr shares(index total, index limit)
      : size(total / ceil_div(total, limit)), longer(total % ceil_div(total, limit)) {}
};

/// If `Dense`, there is one product and its rows have no gaps, so `layout` is not read.
template <std::floating_point T, index M, index N, index K, bool Dense> struct fixed_product {
  template <simd_tag Given>
  BRG_INLINE static void run(const T* a, const T* b, T* c, bool accumulate, const fixed_operands* layout) {
    // Rows of just the narrowest register take that, with the instructions of the given tag, and need no masks.
    using S = std::conditional_t<N * size_of<T> == isa::portable::vector_bytes, isa::portable, Given>;
    constexpr index size = sizeof(T), lanes = vec<S, T>::size, all = ceil_div(N, lanes);
    constexpr shares across(all, S::vector_registers > 16 ? 4 : all % 2 == 0 && all % 3 != 0 ? 2 : 3);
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
    // The wider tiles come first, and one of the others takes the edge.
    constexpr index wide = across.longer * (across.size + 1) * lanes,
                    edge = N % lanes != 0 ? (all - across.size) * lanes : N;
    if constexpr (wide > 0) columns<S, across.size + 1, false>(call, 0, wide);
    if constexpr (wide < edge) columns<S, across.size, false>(call, wide, edge);
    if constexpr (edge < N) columns<S, across.size, true>(call, edge, N);
  }

  template <simd_tag S, int Vectors, bool Edge>
  BRG_INLINE static void columns(const kernel_call& call, index begin, index end) {
    // Rows at run-time strides each take an address register.
    constexpr shares down(
        M, least((S::vector_registers - Vectors - 1 - (Edge && S::vector_registers <= 16)) / Vectors, Dense ? 16 : 8));
    constexpr tuning tune{.unroll = K <= 8 ? static_cast<int>(K) : 4, .lookahead = false};
    constexpr index tall = down.longer * (down.size + 1);
    if constexpr (tall > 0)
      for (index row = 0; row < tall; row += down.size + 1)
        outer_tiles<atom<S, T, T>, down.size + 1, Vectors, Edge, false, tune, true>::template run<S>(
            call, {row, begin, end, nullptr, 0});
    for (index row = tall; row < M; row += down.size)
      outer_tiles<atom<S, T, T>, down.size, Vectors, Edge, false, tune, true>::template run<S>(
          call, {row, begin, end, nullptr, 0});
  }
};

template <class A, class B, class C> struct fixed_call {
  BRG_INLINE static void run(const settings& s, const direct_operand& a, const direct_operand& b,
                             const direct_operand& c, bool accumulate) {
    using T = value_of<C>;
    constexpr index m = C::shape_type::values[0], n = C::shape_type::values[1], k = A::shape_type::values.back();
    const auto pointer = [](const direct_operand& o) BRG_LAMBDA { return reinterpret_cast<T*>(o.first.base); };
    const auto multiply = [&]<bool Dense>(const fixed_operands* layout) BRG_LAMBDA {
      using product = fixed_product<T, m, n, k, Dense>;
      // A row that fits a narrower register gains nothing from a wider one.
      vectorised<product>.call_directly(n * size_of<T> <= 32 ? std::min(s.simd, family{1}) : s.simd, pointer(a),
                                        pointer(b), pointer(c), accumulate, layout);
    };
    if constexpr (A::rank == 2)
      if (a.stride == k * size_of<T> && b.stride == n * size_of<T> && c.stride == n * size_of<T>)
        return multiply.template operator()<true>(nullptr);
    const fixed_operands layout{a.count, a.stride, a.first.step, b.stride, b.first.step, c.stride};
    multiply.template operator()<false>(&layout);
  }

  /// A batch of products of fixed shape, each on the kernel for that shape. One A or one B may serve all.
  static bool try_batch(const A& given_a, const B& given_b, const C& given_c, bool accumulate, const options& given) {
    using T = value_of<C>;
    constexpr index count = C::shape_type::values[0], m = C::shape_type::values[1], n = C::shape_type::values[2],
                    k = A::shape_type::values.back();
    if constexpr (m * n * k > 0 && m * n * k <= direct_work) {
      const direct_operand a = direct_of(given_a), b = direct_of(given_b), c = direct_of(given_c);
      if (!(a.usable && b.usable && c.usable && most(a.count, b.count) == count &&
            (a.count == b.count || least(a.count, b.count) == 1) && a.rows == m && b.rows == k && b.columns == n &&
            c.stride >= n * size_of<T> && c.first.step >= m * c.stride && apart(a.bytes, c.bytes) &&
            apart(b.bytes, c.bytes)))
        return false;
      const settings s = resolve(given);
      const int threads =
          threads_for(s, static_cast<double>(count) * (static_cast<double>(m * n * k * size_of<T>) / 64 + 16));
      const index run = ceil_div(count, threads == 1 ? 1 : 8 * threads);
      parallel(s, threads, ceil_div(count, run), 0, [&](index item, std::byte* /*scratch*/) {
        const auto entry = [](direct_operand o, index i) BRG_LAMBDA {
          o.first.advance(o.count > 1 ? i * o.first.step : 0);
          o.count = 1;
          return o;
        };
        const range own = part_of(count, run, item);
        for (index i = own.begin; i < own.end(); ++i)
          fixed_call<view<T, 2, fixed_extents<m, k>>, view<T, 2, fixed_extents<k, n>>,
                     view<T, 2, fixed_extents<m, n>>>::run(s, entry(a, i), entry(b, i), entry(c, i), accumulate);
      });
      return true;
    }
    return false;
  }
};

}  // namespace brg::detail::inline BRG_ABI
