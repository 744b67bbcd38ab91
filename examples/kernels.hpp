// Declares that kernels.cpp has these kernels. The build puts it before each example, so that they are compiled once.
#pragma once

#include <brg/gemm.hpp>

extern BRG_KERNELS(float, float);
extern BRG_KERNELS(brg::bf16, brg::bf16);
extern BRG_KERNELS(std::uint8_t, std::int8_t);
extern BRG_DRIVERS(float);
