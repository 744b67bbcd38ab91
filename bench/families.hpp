// A family is one operation and type, on some suites, against some peers, with the ratio that brg aims for.
#pragma once

#include <string>
#include <vector>

#include "settings.hpp"
#include "shape.hpp"

namespace bench {

/// Geometric means of peer time over brg time; 0 where none is set.
struct goal {
  double with_amx = 0, without_amx = 0;
};

struct family {
  operation op;
  precision type;
  std::vector<std::string> suites;
  std::vector<library> peers;
  precision peer_type;  ///< The nearest type that the peers do well.
  goal aim;
  std::vector<shape> shapes = {};

  /// Such as "gemm f32 large".
  std::string title() const;
};

/// The families that the settings choose, with their shapes. Throws if there are none.
std::vector<family> select_families(const settings& s);

}  // namespace bench
