// `gemm`, `brgemm`, `pack` and the built-in steps, without the kernels and drivers behind them. A file that includes
// only this compiles quickly, and needs another with a `BRG_COMPILE` for each pairing of types that it multiplies.
#pragma once

#include <brg/epilogue/binary.hpp>
#include <brg/gemm/direct.hpp>

namespace brg {
namespace detail::inline BRG_ABI {

/// Checks and erases the operands of a GEMM, and calls `use(operands)`.
template <class List, dense_operand A, b_operand B, dense_operand C, step... Steps, std::invocable<gemm_operands> Use>
auto with_gemm_operands(const A& a, const B& b, const C& c, const epilogue<Steps...>& steps, const Use& use) {
  using a_type = value_of<A>;
  static_assert(rank_of<A> >= 2 && rank_of<C> >= 2 && rank_of<std::conditional_t<packed_operand<B>, A, B>> >= 2,
                "brg: A, B and C each need at least two extents");
  const method* swapped = nullptr;
  if constexpr (viewable<B>) {
    const method& how = kernels_for<List, a_type, value_of<B>>();
    swapped = std::same_as<value_of<B>, a_type> ? &how : how.swapped;
  }
  operand erased_a = operand_of(a_names, a);
  const weights& erased_b = weights_of<List, a_type>(b_names, b);
  const erased_output<a_type, sizeof...(Steps)> result(c_names, c, steps);
  return use({erased_a, erased_b, result.c, result.list.steps(), swapped});
}

template <class List, dense_operand A, b_operand B, dense_operand C, step... Steps>
[[gnu::noinline]] void run_gemm(const A& a, const B& b, const C& c, const epilogue<Steps...>& steps,
                                const options& given) {
  if (run_small<List>(a, b, c, steps, given)) return;
  with_gemm_operands<List>(a, b, c, steps, [&](const gemm_operands& x) {
    if constexpr (viewable<A> && viewable<B> && viewable<C>) drivers<value_of<A>>::plain_gemm(x, given);
    else drivers<value_of<A>>::gemm(x, given);
  });
}

/// A view with the layout of a batch's matrices and the address of one of them.
template <class Batch> decltype(auto) representative(const Batch& batch) {
  if constexpr (by_pointers<Batch>) {
    static const typename Batch::value_type none{};
    return view(batch.pointers.empty() ? &none : batch.pointers[0], batch.layout.extents(), batch.layout.strides());
  } else {
    return base_of(batch);
  }
}

template <class List, class A, class B, class C, step... Steps>
[[gnu::noinline]] void erase_brgemm(const A& a, const B& b, const C& c, const epilogue<Steps...>& steps,
                                    const options& given) {
  static_assert(dense_operand<base_type<A>> && b_operand<base_type<B>> && dense_operand<C>,
                "brg: these are no operands of a brgemm");
  static_assert(rank_of<base_type<A>> >= 2 && rank_of<C> == 2,
                "brg: brgemm takes A {count, m, k}, B {count, k, n} and C {m, n}");
  if constexpr (dense_operand<base_type<B>>)
    static_assert(rank_of<base_type<B>> >= 2, "brg: brgemm takes B {count, k, n}");
  using a_type = value_of<base_type<A>>;
  const operand erased_a = operand_of(a_names, representative(a));
  const weights& erased_b = weights_of<List, a_type>(b_names, representative(b));
  const erased_output<a_type, sizeof...(Steps)> result(c_names, c, steps);
  drivers<a_type>::brgemm(erased_a, batch_list(a), erased_b, batch_list(b), result.c, result.list.steps(), given);
}

template <class List, class A, class B, class C, step... Steps>
void brgemm_on(const A& a, const B& b, const C& c, const epilogue<Steps...>& steps, const options& given) {
  if (!run_directly<List, true>(a, b, c, steps, given)) erase_brgemm<List>(a, b, c, steps, given);
}

}  // namespace detail::inline BRG_ABI

inline namespace BRG_ABI {

/// `c = steps(a * b)`. Extents before the last two are a batch, which broadcasts as in NumPy. `List` may be a
/// `brg::kernels<...>` to use in place of the library's own.
template <class List = default_kernels, detail::dense_operand A, detail::b_operand B, detail::dense_operand C,
          step... Steps>
BRG_INLINE void gemm(const A& a, const B& b, const C& c, const epilogue<Steps...>& steps = {},
                     const options& given = {}) {
  if (detail::run_directly<List, false>(a, b, c, steps, given)) [[likely]]
    return;
  detail::run_gemm<List>(detail::as_held<A>(a), detail::as_held<B>(b), detail::as_held<C>(c), steps, given);
}

/// `c = steps(sum over i of a[i] * b[i])`, on the calling thread and without allocating. Each of `a` and `b` is a view
/// `{count, rows, columns}`, a `pointer_batch`, an `offset_batch` or one matrix for all; `b` may be packed.
template <class List = default_kernels, class A, class B, detail::dense_operand C, step... Steps>
BRG_INLINE void brgemm(const A& a, const B& b, const C& c, const epilogue<Steps...>& steps = {},
                       const options& given = {}) {
  detail::brgemm_on<List>(a, b, c, steps, given);
}

}  // namespace BRG_ABI
}  // namespace brg
