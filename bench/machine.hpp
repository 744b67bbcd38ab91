// The CPU, and the most that it can compute.
#pragma once

#include <string>

#include "names.hpp"

namespace bench {

std::string cpu_model();

/// Whether Linux lists this flag for the CPU.
bool cpu_has(const std::string& flag);

struct peak {
  double rate = 0;  ///< Operations a second; 0 on a CPU without AVX2.
  std::string instruction;
};

/// Measures the fastest instruction at or below `cap` that multiplies `type` exactly, from registers, on all threads
/// at once. A method that does fewer multiplies (Winograd) or uses another unit (f32 on AMX) can exceed it.
peak measure_peak(precision type, int threads, isa cap);

}  // namespace bench
