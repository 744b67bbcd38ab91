// What a small call may be, to skip the planner, and the typed half of one that needs more than a kernel.
#pragma once

#include <brg/epilogue/epilogue.hpp>
#include <brg/kernel/info.hpp>

namespace brg::detail::inline BRG_ABI {

/// Extents, counts and strides up to these cannot overflow anything computed from them here.
inline constexpr index direct_extent = 1024;
inline constexpr index direct_stride = index{1} << 32;
/// A GEMM of more multiply-adds than this may gain from blocking or threads.
inline constexpr index direct_work = index{1} << 19;

/// More sums than this would leave the L1 cache between two steps.
inline constexpr index direct_sums = 4096;

BRG_INLINE bool within(index value, index low, index high) {
  return static_cast<std::size_t>(value) - static_cast<std::size_t>(low) <= static_cast<std::size_t>(high - low);
}

/// Long rows against few columns are better as dot products, which the general path arranges.
BRG_INLINE bool prefers_dots(index n, index k) { return n < 8 && k > 128; }

struct byte_span {
  std::uintptr_t begin, end;
};

BRG_INLINE bool apart(const byte_span& input, const byte_span& output) {
  return output.end - 1 - input.begin >= input.end - input.begin + (output.end - 1 - output.begin);
}

/// An output and the steps on the way there.
struct small_output {
  const sized_matrix& c;
  std::span<const erased_step<sized_matrix>> steps;
};

/// Products whose sums are of type `T`. Each function returns false, having written nothing, if the call is not small
/// or not plainly right. They are defined in gemm/small.hpp.
template <std::floating_point T> struct small_products {
  /// Does a call whose A and B are ready for the kernel.
  static bool finish(const kernel_info& kernel, kernel_call& call, const small_output& out, family f);
  /// First copies A and B to the stack, if their type or their layout is not the kernel's.
  static bool gemm(const sized_matrix& a, const sized_matrix& b, const method& how, const small_output& out,
                   const settings& s);
};

/// Calls `use(small_products, output)`.
template <element A, viewable C, step... Steps, class Use>
BRG_INLINE bool with_small_output(const C& given, const epilogue<Steps...>& steps, const Use& use) {
  const view c(given);
  const step_list<accumulator_of<A>, sizeof...(Steps), sized_matrix> list(steps, c.extents());
  return use(small_products<accumulator_of<A>>{}, small_output{sized_matrix_of<true>(c), list.steps()});
}

template <element A, viewable C, step... Steps>
[[gnu::noinline]] bool finish_small(const kernel_info& kernel, kernel_call& call, const C& c,
                                    const epilogue<Steps...>& steps, family f) {
  return with_small_output<A>(c, steps,
                              [&](auto small, const small_output& out) { return small.finish(kernel, call, out, f); });
}

}  // namespace brg::detail::inline BRG_ABI
