// When int8 may be multiplied by an instruction that adds two products in 16 bits. That saturates beyond 32767, which
// 4-bit weights cannot reach, and nor can activations of 7 bits, as quantisers make them for CPUs without VNNI.
#pragma once

#include <brg/tensor/access.hpp>
#include <brg/tensor/operand.hpp>

namespace brg::detail::inline BRG_ABI {

/// False also if the rows of `t`, which holds bytes, are not contiguous and evenly spaced.
template <lazy = void> bool has_seven_bits(const tensor& t) {
  std::array<std::array<index, 2>, max_rank> nest{};
  index rows = 1, columns = t.extents[t.rank - 1];
  for (int d = 0; d < t.rank - 1; ++d) nest[d] = {t.extents[d], t.strides[d]}, rows *= t.extents[d];
  const std::optional<index> stride = merged_stride(std::span(nest).first(static_cast<std::size_t>(t.rank - 1)));
  if (!stride || t.strides[t.rank - 1] != 1) return false;
  if (*stride == columns) columns *= std::exchange(rows, 1);
  // In runs, so that data of 8 bits cost only the first.
  constexpr index run = 1024;
  for (index r = 0; r < rows; ++r)
    for (index c = 0; c < columns; c += run) {
      using S = isa::portable;
      vec<S, u8> any = u8{0};
      for_each_vector<S::vector_bytes>(least(run, columns - c), [&](index i, auto count) BRG_LAMBDA {
        any = any | load_lanes<S, u8, u8>(t.data + t.offset + r * *stride + c + i, count);
      });
      if (sum_of_lanes(any.as<u32>() >> 7 & 0x01010101U) != 0) return false;
    }
  return true;
}

/// The same for an A of u8 and, if it is `padded` as a convolution's is, for its zero point.
template <lazy L = void> bool allows_saturating(const operand& a, bool padded) {
  if (padded && a.zero) {
    const std::optional<s32> padding = only_value<s32>(a.zero);
    if (!padding || *padding > 127) return false;
  }
  return has_seven_bits<L>(a.values);
}

}  // namespace brg::detail::inline BRG_ABI
