// The extents of one case, as a line of a suite gives them.
#pragma once

#include <string>
#include <variant>

#include "names.hpp"

namespace bench {

struct gemm_shape {
  index m, n, k;
  layout b = layout::plain;
  bool fresh = false;  ///< Stands for a call with each row count from 1 to m.

  index b_stride_k() const { return b == layout::nt ? 1 : n; }
  index b_stride_n() const { return b == layout::nt ? k : 1; }
};

/// A forward convolution with a square kernel. Its adjoints are described by the same shape.
struct conv_shape {
  index batch, ic, oc, h, w, kernel, stride, pad, groups;

  index out(index in) const { return (in + 2 * pad - kernel) / stride + 1; }
  index oh() const { return out(h); }
  index ow() const { return out(w); }
  index group_ic() const { return ic / groups; }
  index group_oc() const { return oc / groups; }
  index x_size() const { return batch * h * w * ic; }
  index y_size() const { return batch * oh() * ow() * oc; }
  index f_size() const { return oc * kernel * kernel * group_ic(); }
};

using shape = std::variant<gemm_shape, conv_shape>;

/// Reads a line of a suite; throws if it is malformed or describes no valid operation.
shape parse_shape(const std::string& line);

/// The line that `parse_shape` reads back.
std::string to_string(const shape& s);

/// The operation that the first word of the shape's line names.
operation default_operation(const shape& s);

/// Multiplications plus additions, by the direct method.
double operation_count(const shape& s);

}  // namespace bench
