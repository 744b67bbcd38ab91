#include <cstdint>

#include "gemm.hpp"

namespace bench {

const registration int8_gemm{operation::gemm, precision::int8,
                             gemm_side<operands<std::uint8_t, std::int8_t, std::int32_t>>};

}  // namespace bench
