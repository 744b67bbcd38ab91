// The batch-reduce GEMM, for the caller's own inner loops.
#pragma once

#include <brg/gemm/drivers.hpp>
#include <brg/gemm/fixed.hpp>
#include <brg/light.hpp>
#include <brg/steps.hpp>
