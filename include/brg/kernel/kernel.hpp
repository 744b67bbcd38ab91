// The public kernel template, and lists of kernels.
#pragma once

#include <brg/epilogue/epilogue.hpp>
#include <brg/kernel/make.hpp>
#include <brg/options.hpp>

namespace brg {

/// An entry of a list that is preferred only for `Min` to `Max` rows of C.
template <index Min, index Max, class Kernel> struct for_rows : Kernel {
  static constexpr index min_rows = Min;
  static constexpr index max_rows = Max;
};

namespace detail {

inline namespace BRG_ABI {
/// Defined in light.hpp.
template <class List, class A, class B, class C, step... Steps>
void brgemm_on(const A& a, const B& b, const C& c, const epilogue<Steps...>& steps, const options& given);
}  // namespace BRG_ABI
}  // namespace detail

inline namespace BRG_ABI {

/// `atom_for<Isa, A, B>` is the atom that a kernel of that tag uses for those types.
using detail::atom_for;

/// A microkernel for operands of types `A` and `B`. It uses the best instruction that `Isa` has for them, and widens
/// them where it has none.
template <isa_tag Isa, element A, element B, class Block, kernel_policy... Policies> struct kernel {
  static_assert(pairing<A, B>, "brg: these types of A and B cannot be multiplied; see the table in docs/gemm.md");
  using a_type = A;
  using b_type = B;

  static constexpr detail::tuning tune = [] {
    detail::tuning t;
    (Policies::apply(t), ...);
    return t;
  }();
  static constexpr detail::kernel_info info = [] {
    if constexpr (tune.split) return detail::make_split_info<Isa, A, B, Block, tune>();
    else return detail::make_kernel_info<Isa, A, B, Block, tune>();
  }();

  /// True if this CPU has the tag, and the cap allows it.
  static bool supported() { return Isa::level <= detail::default_settings().cap && info.available(); }
  static std::string name() { return detail::kernel_name(info); }

  /// A `brgemm` on this kernel.
  template <class AOperand, class BOperand, class COperand, step... Steps>
  void operator()(const AOperand& a, const BOperand& b, const COperand& c, const epilogue<Steps...>& steps = {},
                  const options& given = {}) const {
    detail::brgemm_on<kernels<kernel>>(a, b, c, steps, given);
  }
};

}  // namespace BRG_ABI
}  // namespace brg
