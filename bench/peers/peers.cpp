#include "peers.hpp"

#include <algorithm>
#include <cstdlib>

namespace bench {
namespace {

// Each peer's word for a cap, in the order of `isa`.
struct cap_words {
  const char *onednn, *mkl, *openblas, *libxsmm;
};
constexpr std::array<cap_words, names(isa{}).size()> caps{{
    {"AVX2", "AVX2", "Haswell", "hsw"},
    {"AVX2_VNNI", "AVX2_E1", "Haswell", "hsw"},
    {"AVX512_CORE", "AVX512", nullptr, nullptr},
    {"AVX512_CORE_VNNI", "AVX512_E1", nullptr, nullptr},
    {"AVX512_CORE_BF16", "AVX512_E3", nullptr, nullptr},
    {"AVX512_CORE_AMX", "AVX512_E4", nullptr, nullptr},
}};

void set_variable(const char* variable, const char* value) { value ? setenv(variable, value, 1) : unsetenv(variable); }

}  // namespace

void prepare_peers(std::optional<isa> cap) {
  // Idle workers spin for about a millisecond (2^21 cycles for OpenBLAS) and then leave the cores to the next side.
  set_variable("KMP_BLOCKTIME", "1");
  set_variable("OPENBLAS_THREAD_TIMEOUT", "21");
  set_variable("OPENBLAS_L2_SIZE", nullptr);
  const cap_words words = cap ? caps[static_cast<std::size_t>(*cap)] : cap_words{};
  set_variable("ONEDNN_MAX_CPU_ISA", words.onednn);
  set_variable("MKL_ENABLE_INSTRUCTIONS", words.mkl);
  set_variable("OPENBLAS_CORETYPE", words.openblas);
  set_variable("LIBXSMM_TARGET", words.libxsmm);
}

std::string peer_versions() {
  return "oneDNN " + onednn_version() + ", MKL " + mkl_version() + ", " + openblas_version() + ", LIBXSMM " +
         libxsmm_version();
}

std::vector<side> peer_sides(problem& p, const std::vector<library>& libraries, precision as) {
  constexpr std::array adders{add_onednn, add_mkl, add_openblas, add_libxsmm};
  std::vector<side> sides;
  for (const library peer : libraries) {
    const std::size_t before = sides.size();
    adders[static_cast<std::size_t>(peer)](sides, p, as);
    if (peer != library::onednn || sides.size() > before || as == precision::f64) continue;
    if (std::ranges::count(libraries, library::mkl) == 0) add_mkl(sides, p, as);
    add_onednn(sides, p, precision::f32);
  }
  for (side& s : sides)
    if (s.type != p.type) s.name.append(":").append(name(s.type));
  return sides;
}

}  // namespace bench
