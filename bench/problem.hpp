// One case's random operands, which every side reads, and the output, which every side writes.
#pragma once

#include <cstdlib>
#include <map>
#include <memory>
#include <vector>

#include "shape.hpp"

namespace bench {

enum class element { f64, f32, bf16, f16, e4m3, u8, s8, s4, s32 };

struct element_types {
  element a, b, c;
};

element_types elements(precision type);

/// Rows of B that share a scale, for int4 weights.
inline constexpr index int4_group = 128;

/// Operands are `a` and `b`, and the output is `c`. Images are NHWC and filters are {OC, KH, KW, IC / groups}.
///
///   operation               a   b   c
///   conv                    x   f   y
///   deconv, backward_data   y   f   x
///   backward_weights        x   y   f
///
/// The values are exact in `type` and in every wider one, so a peer that computes in a wider type has the same answer.
class problem {
 public:
  problem(operation op, precision type, const shape& extents, int threads);

  const operation op;
  const precision type;
  const shape extents;
  const int threads;
  std::vector<float> a_values, b_values;  ///< Real values, in memory order.
  std::vector<float> bias;                ///< {n}, for `gelu`.
  std::vector<float> scales;              ///< {groups, n}, for int4.
  index c_size = 0;

  const gemm_shape& gemm() const { return std::get<gemm_shape>(extents); }
  const conv_shape& conv() const { return std::get<conv_shape>(extents); }

  /// The operands and the output as a side of precision `as` holds them. They live as long as the problem.
  void* a(precision as);
  void* b(precision as);
  void* c(precision as);

 private:
  struct release {
    void operator()(void* memory) const { std::free(memory); }
  };
  using buffer = std::unique_ptr<void, release>;

  static buffer allocate(element kind, index count);
  static void* encoded(std::map<element, buffer>& copies, element kind, const std::vector<float>& values);

  std::vector<float> b_codes_;  // The s4 values, before their scales.
  std::map<element, buffer> a_, b_, c_;
};

}  // namespace bench
