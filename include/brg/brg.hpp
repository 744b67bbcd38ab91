// All of brg.
#pragma once

#include <brg/brgemm.hpp>
#include <brg/conv.hpp>
#include <brg/convert.hpp>
#include <brg/gemm.hpp>
#include <brg/grouped_gemm.hpp>
#include <brg/quantize.hpp>
#include <brg/quantizing.hpp>
