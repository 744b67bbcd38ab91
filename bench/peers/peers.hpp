// The libraries that brg races.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "../side.hpp"

namespace bench {

/// Sets the environment that the peers read when they start, so it comes before any other use of them.
void prepare_peers(std::optional<isa> cap);

std::string peer_versions();

/// The sides of these libraries in precision `as`. Where oneDNN has only reference code for that, or none, MKL and
/// oneDNN's f32 stand in. A side whose precision is not the problem's has it in its name.
std::vector<side> peer_sides(problem& p, const std::vector<library>& libraries, precision as);

// Each library adds its ways of running the problem in precision `as`, which may be none.
void add_onednn(std::vector<side>& sides, problem& p, precision as);
void add_mkl(std::vector<side>& sides, problem& p, precision as);
void add_openblas(std::vector<side>& sides, problem& p, precision as);
void add_libxsmm(std::vector<side>& sides, problem& p, precision as);

std::string onednn_version();
std::string mkl_version();
std::string openblas_version();
std::string libxsmm_version();

}  // namespace bench
