// All of brg.
#pragma once

#include <brg/brgemm.hpp>
#include <brg/gemm.hpp>
#include <brg/grouped_gemm.hpp>
