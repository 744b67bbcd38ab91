// How packed weights lie in memory.
#pragma once

#include <brg/kernel/info.hpp>
#include <brg/tensor/operand.hpp>

namespace brg::detail {

enum class filter_kind : char { none, conv, deconv };
enum class filter_form : char {
  taps,      ///< a matrix for each group and tap
  folded,    ///< one matrix, whose K runs through the taps
  channels,  ///< for the channel-wise loop
};

/// What a packed filter has besides its matrices.
struct filter_info {
  filter_kind kind = filter_kind::none;
  filter_form form = filter_form::taps;
  int rank = 0;
  coordinates extents{};
  index groups = 1;
  /// The channel-wise form, without its zero points. Its scales are in the weights if `scaled_early`. `sliding_weights`
  /// is the same memory, if the sliding loop can take the groups.
  const std::byte* channel_weights = nullptr;
  const float *sliding_weights = nullptr, *channel_scales = nullptr;
  bool scaled_early = false;
  /// That form has the filter's own type, and each call widens it to f32.
  bool narrow = false;
  /// Every weight is known to be finite, so taps that meet only padding can be left out.
  bool finite = false;
  /// Transformed for Winograd's small and large tile, and the exponent of the largest tap.
  std::array<const std::byte*, 2> winograd{};
  int largest_exponent = 0;

  BRG_INLINE std::span<const index> shape() const { return {extents.data(), static_cast<std::size_t>(rank)}; }
};

BRG_INLINE constexpr const char* packed_by(filter_kind kind) {
  return kind == filter_kind::none   ? "pack(matrix)"
         : kind == filter_kind::conv ? "pack(filter, geometry)"
                                     : "pack_deconv";
}

/// A B as a call takes it: plain, or packed in memory that someone else owns. If packed, `values` has the extents of
/// the original, and strides that lead to each matrix of a batch.
struct weights : operand {
  const method* how = nullptr;
  /// Bytes between panels; 0 if not packed.
  index panel = 0;
  filter_info filter{};
};

inline namespace BRG_ABI {

/// Values along K in a word.
BRG_INLINE constexpr index word_depth(dtype type) { return most(8 >> doublings_in(type), 1); }
BRG_INLINE constexpr index word_bytes(dtype type) { return type == dtype::f64 ? 8 : 4; }
BRG_INLINE index panel_row_bytes(dtype type) { return panel_width() * word_bytes(type); }
/// Bytes of one panel that hold `k` values of each column.
BRG_INLINE index panel_bytes(dtype type, index k) { return ceil_div(k, word_depth(type)) * panel_row_bytes(type); }

/// Packed K is padded with zeros to the deepest step of any kernel that reads words of several values.
inline constexpr index k_padding = 64;

}  // namespace BRG_ABI
}  // namespace brg::detail
