// The entries to the drivers of `gemm` and `brgemm`, which a program can compile once, in one file.
#pragma once

#include <brg/gemm/batched.hpp>
#include <brg/gemm/reduced.hpp>
#include <brg/gemm/small.hpp>

namespace brg::detail::inline BRG_ABI {

template <element A, bool Scales = true>
output output_of(const operand& a, const operand& b, const operand& c, std::span<const step_ref> steps) {
  return {c_names, c, steps, sums_of<accumulator_of<A>, Scales>{}, Scales && (is_scaled(a) || is_scaled(b))};
}

template <element A, bool Scales> void run_gemm_job(const gemm_operands& x, const options& given) {
  const settings s = resolve(given);
  const output out = output_of<A, Scales>(x.a, x.b, x.c, x.steps);
  gemm_job(x.a, x.b, out, x.swapped, s).run(s, run_task<accumulator_of<A>, Scales>);
}

template <element A> void drivers<A>::gemm(const gemm_operands& x, const options& given) {
  run_gemm_job<A, !one_of<A, double>>(x, given);
}

template <element A> void drivers<A>::plain_gemm(const gemm_operands& x, const options& given) {
  run_gemm_job<A, false>(x, given);
}

template <element A>
void drivers<A>::brgemm(const operand& a, const batch_list& a_list, const weights& b, const batch_list& b_list,
                        const operand& c, std::span<const step_ref> steps, const options& given) {
  run_brgemm(a, a_list, b, b_list, output_of<A>(a, b, c, steps), resolve(given), run_task<accumulator_of<A>>);
}

}  // namespace brg::detail::inline BRG_ABI

/// As `BRG_KERNELS`, for the blocking, threading and checks of `gemm` and `brgemm` on an A of this type.
#define BRG_DRIVERS(A) template struct brg::detail::drivers<A>
