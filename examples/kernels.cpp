#include "kernels.hpp"

BRG_KERNELS(float, float);
BRG_KERNELS(brg::bf16, brg::bf16);
BRG_KERNELS(std::uint8_t, std::int8_t);
BRG_DRIVERS(float);
