// Filling the scales and zero points of an operand from the values that it is to hold.
#pragma once

#include <brg/quantize/scheme.hpp>
#include <brg/tensor/operand.hpp>
#include <brg/threads/parallel.hpp>

namespace brg::detail::inline BRG_ABI {

class calibration {
 public:
  /// `zero` is absent, or has the granularity of `scale`.
  calibration(const settings& s, const scheme& rule, const tensor& from, const tensor& scale, const tensor& zero)
      : settings_(s), rule_(rule), from_(from), scale_(scale), zero_(zero) {
    joint_extents joint(from);
    joint.include(scale);
    joint.include(zero);
    extents_ = from.empty() ? joint.separate() : joint.merged();
    coordinates counts;
    for (int d = 0; d < max_rank; ++d) {
      group_[d] = scale.strides[d] == 0 ? extents_[d] : scale.groups[d];
      counts[d] = scale.strides[d] == 0 ? 1 : ceil_div(extents_[d], group_[d]);
    }
    // From here on their coordinates count groups.
    scale_.groups = zero_.groups = tensor{}.groups;
    const int c = innermost(from, extents_), r = innermost(from, extents_, c);
    const index width = std::clamp<index>(counts[c], 1, extremes::capacity);
    // An item of this many values repays handing it out.
    constexpr index item_values = 32768;
    const index row_values = most(least(width * group_[c], extents_[c]) * group_[r], 1);
    items_ = {{{}, r, c}, counts, std::clamp<index>(item_values / row_values, 1, extremes::capacity / width), width};
  }

  void run() const {
    if (scale_.empty()) return;
    double values = 1;
    for (const index extent : extents_) values *= static_cast<double>(extent);
    const int threads = threads_for(settings_, values / 2);
    const index items = items_.count();
    if (items >= threads) {
      parallel(settings_, threads, items, scratch_size, [&](index i, std::byte* scratch) {
        extremes ends(items_[i]);
        scan(items_[i], 0, 1, scratch, ends);
        settle(items_[i], ends);
      });
      return;
    }
    // The groups are too few to go round, so the threads share each. Maxima are the same in any order.
    for (index i = 0; i < items; ++i) {
      extremes all(items_[i]);
      std::atomic_flag merging;
      parallel(settings_, threads, threads, scratch_size, [&](index part, std::byte* scratch) {
        extremes ends(items_[i]);
        scan(items_[i], part, threads, scratch, ends);
        while (merging.test_and_set(std::memory_order_acquire)) spin_pause();
        all.merge(ends);
        merging.clear(std::memory_order_release);
      });
      settle(items_[i], all);
    }
  }

 private:
  static constexpr index scratch_size = tile_elements * size_of<float>;

  /// Widens `ends` by one of `parts` shares of the values in `groups`.
  void scan(const tile_of& groups, index part, index parts, std::byte* scratch, extremes& ends) const {
    const int r = groups.where.row_dim, c = groups.where.column_dim;
    site origin = groups.where;
    coordinates box;
    for (int d = 0; d < max_rank; ++d) {
      origin.at[d] *= group_[d];
      box[d] = least(group_[d] * (d == r ? groups.rows : d == c ? groups.columns : 1), extents_[d] - origin.at[d]);
    }
    const tiling tiles = tiles_of(origin, box);
    const index count = tiles.count();
    const range share = part_of(count, ceil_div(count, parts), part);
    for (index i = share.begin; i < share.end(); ++i) {
      const tile_of tile = tiles[i];
      const window w = window_at(from_, tile.where, tile.rows, tile.columns);
      auto* data = reinterpret_cast<float*>(scratch);
      const bool in_place = w.of.has_dense_rows(dtype::f32);
      if (in_place) data = reinterpret_cast<float*>(w.of.address(w.rows.begin, w.columns.begin));
      else read(settings_.simd, w.of, w.rows, w.columns, data, tile.columns);
      vectorised<widen_extremes>(settings_.simd,
                                 {data,
                                  in_place ? w.of.row : tile.columns,
                                  {w.rows.begin - origin.at[r], tile.rows},
                                  {w.columns.begin - origin.at[c], tile.columns},
                                  group_[r],
                                  group_[c]},
                                 ends);
    }
  }

  void settle(const tile_of& groups, extremes& ends) const {
    vectorised<choose_parameters>(settings_.simd, rule_, ends);
    const auto store = [&](const tensor& t, float* values) {
      const window w = window_at(t, groups.where, groups.rows, groups.columns);
      write(settings_.simd, w.of, w.rows, w.columns, values, groups.columns);
    };
    store(scale_, ends.above);
    if (zero_) store(zero_, ends.below);
  }

  const settings& settings_;
  scheme rule_;
  const tensor& from_;
  tensor scale_, zero_;
  coordinates extents_{}, group_{};
  /// Blocks of groups.
  tiling items_{};
};

}  // namespace brg::detail::inline BRG_ABI
