// Matrix multiplication.
#pragma once

#include <brg/brgemm.hpp>
#include <brg/gemm/compiled.hpp>

namespace brg::inline BRG_ABI {

/// How a GEMM would be done.
struct gemm_plan {
  /// The tag, and for example `avx2.outer.f32xf32.6x16`: tag, loop, the types that it reads, and its block.
  std::string isa, kernel;
  int threads = 1;
  /// The box of C that a thread takes at a time, and the block of B that it keeps in its cache.
  index task_rows = 0, task_columns = 0, block_depth = 0, block_columns = 0;
  /// Bytes of scratch for each thread.
  index scratch = 0;
};

/// Checks a call as `gemm` would, and says how it would run. It reads and writes no matrix.
template <class List = default_kernels, detail::dense_operand A, detail::b_operand B, detail::dense_operand C>
gemm_plan plan_gemm(const A& a, const B& b, const C& c, const options& given = {}) {
  const detail::settings s = detail::resolve(given);
  return detail::with_gemm_operands<List>(a, b, c, epilogue<>{}, [&](const detail::gemm_operands& x) -> gemm_plan {
    const detail::output out = detail::output_of<detail::value_of<A>>(x.a, x.b, x.c, x.steps);
    const detail::gemm_job job(x.a, x.b, out, x.swapped, s);
    if (job.empty()) return {detail::family_name(s.simd), "none"};
    const detail::schedule work = job.scheduled(s);
    const detail::plan& how = work.how;
    return {how.kernel->isa,   detail::kernel_name(*how.kernel),
            work.threads,      how.task_rows,
            how.task_columns,  how.depth,
            how.block_columns, how.at.bytes};
  });
}

}  // namespace brg::inline BRG_ABI
