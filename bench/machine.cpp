#include "machine.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <barrier>
#include <cstdint>
#include <fstream>
#include <thread>
#include <vector>

#include "race.hpp"

namespace bench {
namespace {

std::string cpu_info(const std::string& field) {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);)
    if (line.starts_with(field)) return line.substr(std::min(line.find(':') + 2, line.size()));
  return {};
}

// A loop over twelve independent accumulators, enough for three units of latency four. It is assembly so that no
// compiler can spill or fold it, and the assembler's .irp repeats the step with \r as the accumulator's number.
constexpr int accumulators = 12;
#define BENCH_VECTOR_LOOP(step)                                                                                   \
  [](index trips) {                                                                                               \
    asm volatile("vzeroall\n.p2align 6\n1:\n.irp r,0,1,2,3,4,5,6,7,8,9,10,11\n" step                              \
                 "\n.endr\ndec %0\njnz 1b\nvzeroupper"                                                            \
                 : "+r"(trips)                                                                                    \
                 :                                                                                                \
                 : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
                   "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                                                  \
  }
#define BENCH_MULTIPLY_ADD(op, reg) BENCH_VECTOR_LOOP(op " %%" reg "14, %%" reg "15, %%" reg "\\r")
#define BENCH_WIDEN_ADD(reg) \
  BENCH_VECTOR_LOOP("vpmaddwd %%" reg "14, %%" reg "15, %%" reg "13\nvpaddd %%" reg "13, %%" reg "\\r, %%" reg "\\r")

// Eight tiles of 16 rows of 64 bytes.
struct alignas(64) tile_config {
  std::uint8_t palette = 1, reserved[15] = {};
  std::uint16_t bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr tile_config full_tiles;

// The same twelve steps a trip, over six accumulator tiles.
#define BENCH_TILE_LOOP(op)                                                      \
  [](index trips) {                                                              \
    asm volatile("ldtilecfg %1\n1:\n.irp r,0,1,2,3,4,5,0,1,2,3,4,5\n" op         \
                 " %%tmm6, %%tmm7, %%tmm\\r\n.endr\ndec %0\njnz 1b\ntilerelease" \
                 : "+r"(trips)                                                   \
                 : "m"(full_tiles)                                               \
                 : "cc");                                                        \
  }

struct probe {
  const char* instruction;
  precision type;
  isa level;
  const char* flag;
  int operations;  // Of one step.
  void (*loop)(index trips);
};

const probe probes[] = {
    {"AVX2 FMA", precision::f64, isa::avx2, "avx2", 8, BENCH_MULTIPLY_ADD("vfmadd231pd", "ymm")},
    {"AVX2 FMA", precision::f32, isa::avx2, "avx2", 16, BENCH_MULTIPLY_ADD("vfmadd231ps", "ymm")},
    {"AVX2 vpmaddwd", precision::int8, isa::avx2, "avx2", 32, BENCH_WIDEN_ADD("ymm")},
    {"AVX2 vpmaddubsw", precision::int8, isa::avx2, "avx2", 64,
     BENCH_VECTOR_LOOP("vpmaddubsw %%ymm14, %%ymm15, %%ymm13\nvpmaddwd %%ymm13, %%ymm14, %%ymm13\nvpaddd %%ymm13, "
                       "%%ymm\\r, %%ymm\\r")},
    {"AVX-VNNI", precision::int8, isa::avx2_vnni, "avx_vnni", 64, BENCH_MULTIPLY_ADD("%{vex%} vpdpbusd", "ymm")},
    {"AVX-512 FMA", precision::f64, isa::avx512, "avx512f", 16, BENCH_MULTIPLY_ADD("vfmadd231pd", "zmm")},
    {"AVX-512 FMA", precision::f32, isa::avx512, "avx512f", 32, BENCH_MULTIPLY_ADD("vfmadd231ps", "zmm")},
    {"AVX-512 vpmaddwd", precision::int8, isa::avx512, "avx512bw", 64, BENCH_WIDEN_ADD("zmm")},
    {"AVX-512 VNNI", precision::int8, isa::avx512_vnni, "avx512_vnni", 128, BENCH_MULTIPLY_ADD("vpdpbusd", "zmm")},
    {"AVX-512 BF16", precision::bf16, isa::avx512_bf16, "avx512_bf16", 64, BENCH_MULTIPLY_ADD("vdpbf16ps", "zmm")},
    {"AMX", precision::bf16, isa::amx, "amx_bf16", 2 * 16 * 16 * 32, BENCH_TILE_LOOP("tdpbf16ps")},
    {"AMX", precision::int8, isa::amx, "amx_int8", 2 * 16 * 16 * 64, BENCH_TILE_LOOP("tdpbusd")},
};

bool serves(const probe& p, precision type) {
  if (type == precision::f64 || type == precision::int8) return p.type == type;
  const bool fits_bf16 = type != precision::f32 && type != precision::f16;
  return p.type == precision::f32 || (p.type == precision::bf16 && fits_bf16);
}

bool may_use_tiles() {
  constexpr int request_permission = 0x1023, tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}

double best_rate(const probe& p, int threads) {
  constexpr int attempts = 7;
  const index trips = p.level == isa::amx ? 150'000 : 5'000'000;  // About 10 ms, so that the barriers cost nothing.
  std::barrier together(threads);
  const auto attempt = [&] {
    together.arrive_and_wait();
    return seconds_of([&] {
      p.loop(trips);
      together.arrive_and_wait();
    });
  };
  std::vector<std::jthread> others;
  for (int t = 1; t < threads; ++t)
    others.emplace_back([&] {
      for (int i = 0; i < attempts; ++i) attempt();
    });
  double fastest = attempt();
  for (int i = 1; i < attempts; ++i) fastest = std::min(fastest, attempt());
  return static_cast<double>(trips) * accumulators * p.operations * threads / fastest;
}

}  // namespace

std::string cpu_model() { return cpu_info("model name"); }

bool cpu_has(const std::string& flag) {
  static const std::string flags = std::string(" ") + cpu_info("flags").append(" ");
  return flags.find(std::string(" ").append(flag).append(" ")) != std::string::npos;
}

peak measure_peak(precision type, int threads, isa cap) {
  peak best;
  for (const probe& p : probes) {
    if (!serves(p, type) || p.level > cap || !cpu_has(p.flag)) continue;
    if (p.level == isa::amx && !may_use_tiles()) continue;
    if (const double rate = best_rate(p, threads); rate > best.rate) best = {rate, p.instruction};
  }
  return best;
}

}  // namespace bench
