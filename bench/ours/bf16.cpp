#include "gemm.hpp"

namespace bench {

const registration bf16_gemm{operation::gemm, precision::bf16, gemm_side<operands<brg::bf16>>};

}  // namespace bench
