// Checks of a call's erased operands against each other.
#pragma once

#include <brg/gemm/driver.hpp>
#include <brg/gemm/erase.hpp>
#include <brg/pack.hpp>
#include <brg/verbose.hpp>

namespace brg::detail::inline BRG_ABI {

inline void check_inputs_apart(const operand& a, const weights& b, const output& out) {
  check_apart(c_names.values, out.c().values, a_names, a);
  if (b.panel == 0) check_apart(c_names.values, out.c().values, b_names, b);
}

/// Refuses what is wrong with any product of these operands, whatever its shape.
inline void check_factors(const operand& a, const weights& b, const output& out) {
  const tensor& c = out.c().values;
  check_zero_points(a, b);
  if (const tensor* bias = out.accumulator_bias(); bias != nullptr && bias->strides[c.rank - 2] != 0)
    fail({"accumulator_bias has extents ", bias->shape(), ", and must be the same in every row"});
}

/// Refuses an accumulator bias whose units would change along K, and sums of A that fit no groups.
inline void check_product(product& p, const operand& a) {
  if (p.out->accumulator_bias() != nullptr &&
      k_group_of(p, p.a.scale, p.a.scale.column, 1) + k_group_of(p, p.b.scale, p.b.scale.row, 1) != 0)
    fail({"accumulator_bias needs scales that are constant along K; use bias, in real units"});
  if (!a.sums) return;
  const index group = p.b.zero && p.b.zero.row != 0 ? p.b.zero.row_group : most(p.k, 1);
  coordinates wanted = a.values.extents;
  wanted[a.values.rank - 1] = ceil_div(p.k, group);
  const std::span<const index> shape(wanted.data(), a.sums.shape().size());
  if (!same(a.sums.shape(), shape) && p.k > 0)
    fail({"A's sums have extents ", a.sums.shape(), ", but B's zero points need ", shape});
  p.a.sums.column_group = group;
}

/// An `erased_output`, checked and ready to take results.
template <element A, std::size_t Steps> struct typed_output : erased_output<A, Steps> {
  template <dense_operand C, step... Given>
  typed_output(const operand_names& names, const C& given, const epilogue<Given...>& steps, bool scaled,
               index groups = -1)
      : erased_output<A, Steps>(names, given, steps, groups), out(names, this->c, this->list, scaled) {}

  output out;
};

/// Whether an operand's scales change any value. Plain ones, as carriers of zero points, leave integer sums exact.
inline bool is_scaled(const operand& o) { return o.scale && only_value<float>(o.scale) != 1.0F; }

}  // namespace brg::detail::inline BRG_ABI
