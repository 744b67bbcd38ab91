// From the typed operands of a public call to checked, erased ones. This is all of a call that depends on its types.
#pragma once

#include <brg/batch.hpp>
#include <brg/epilogue/epilogue.hpp>

namespace brg::detail::inline BRG_ABI {

template <class T>
concept b_operand = dense_operand<T> || packed_operand<T>;

template <class List> struct first_of;
template <class First, class... Rest> struct first_of<kernels<First, Rest...>> {
  using type = First;
};

/// Plain weights for an A of type `A`, to be multiplied by the kernels of `List`.
template <class List, element A, dense_operand B> weights weights_of(const operand_names& names, const B& b) {
  return {operand_of(names, b), &kernels_for<List, A, value_of<B>>()};
}

/// How the kernels of `List` multiply packed weights.
template <class List, element A> BRG_INLINE const method& method_of(const operand_names& names, const weights& w) {
  if constexpr (std::same_as<List, default_kernels>) {
    return *w.how;
  } else {
    using wanted = typename first_of<List>::type::b_type;
    if (w.values.type->type != dtype_of<wanted>)
      fail({names.values, " holds packed ", name_of(w.values.type->type), ", but the kernels are for ",
            name_of(dtype_of<wanted>)});
    return kernels_for<List, A, wanted>();
  }
}

template <class List, element A, packed_operand B>
std::conditional_t<std::same_as<List, default_kernels>, const weights&, weights> weights_of(const operand_names& names,
                                                                                            const B& b,
                                                                                            bool filter = false) {
  if (!std::same_as<typename B::a_type, A>)
    fail({names.values, " was packed for ", name_of(dtype_of<typename B::a_type>), ", but is multiplied by ",
          name_of(dtype_of<A>)});
  const weights& w = filter ? b.erased() : b.matrices();
  if constexpr (std::same_as<List, default_kernels>) return w;
  else return {w, &method_of<List, A>(names, w), w.panel, w.filter};
}

inline coordinates extents_of(operand& c, index groups) {
  if (groups >= 0) raise_rank(c, c.values.rank + 1);
  coordinates extents = c.values.extents;
  if (groups >= 0) extents[0] = groups;
  return extents;
}

/// The output and the steps of a call with an A of type `A`. It refers to both.
template <element A, std::size_t Steps> struct erased_output {
  /// With `groups`, the output gets a first extent of 1, which is that many for the operands of the steps.
  template <dense_operand C, step... Given>
  erased_output(const operand_names& names, const C& given, const epilogue<Given...>& steps, index groups = -1)
      : c(operand_of<true>(names, given)),
        extents(extents_of(c, groups)),
        list(steps, std::span(extents).first(c.values.shape().size())) {
    static_assert(output_for<value_of<C>, A>,
                  "brg: this product cannot be stored in that type; see the table in docs/gemm.md");
  }

  operand c;
  coordinates extents;
  step_list<accumulator_of<A>, Steps> list;
};

/// The list of a batch, if it has one.
struct batch_list {
  const std::byte* entries = nullptr;
  index size = -1;
  bool pointers = false;

  template <class Batch> explicit batch_list(const Batch& batch) {
    if constexpr (by_pointers<Batch>)
      entries = bytes_of(batch.pointers.data()), size = std::ssize(batch.pointers), pointers = true;
    if constexpr (by_offsets<Batch>) entries = bytes_of(batch.offsets.data()), size = std::ssize(batch.offsets);
  }
};

/// The operands of a GEMM, each checked by itself. `swapped` is as for `gemm_job`.
struct gemm_operands {
  operand& a;
  const weights& b;
  const operand& c;
  std::span<const step_ref> steps;
  const method* swapped;
};

/// Defined in gemm/drivers.hpp. The members are not inline, so that an `extern template` keeps them from being
/// compiled.
template <element A> struct drivers {
  static void gemm(const gemm_operands& x, const options& given);
  /// The same for views without scales, which compiles sooner.
  static void plain_gemm(const gemm_operands& x, const options& given);
  static void brgemm(const operand& a, const batch_list& a_list, const weights& b, const batch_list& b_list,
                     const operand& c, std::span<const step_ref> steps, const options& given);
};

}  // namespace brg::detail::inline BRG_ABI
