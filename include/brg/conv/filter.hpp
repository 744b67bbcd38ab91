// Packs a filter in the form that its shape calls for. The form never depends on the image.
#pragma once

#include <brg/conv/winograd.hpp>

namespace brg::detail::inline BRG_ABI {

/// The kernel that multiplies Winograd's points, if the best one for many rows of this pairing works in f32.
inline const kernel_info* winograd_kernel(const method& how, const settings& s) {
  for (const listed_kernel& listed : how.kernels) {
    const kernel_info& k = *listed.info;
    if (listed.max_rows == any_rows && k.kind != loop::dot && k.kind != loop::split && k.level <= s.cap &&
        k.available())
      return k.a_type == dtype::f32 && k.b_type == dtype::f32 ? &k : nullptr;
  }
  return nullptr;
}

/// Refuses zero points that are no values of the type that they belong to: they could not stand for its padding.
inline void check_zero_range(const char* name, const operand& o, family f) {
  const codec& type = *o.values.type;
  if (!o.zero) return;
  const matrix_source zeros(o.zero, 0);
  for (index i = 0; i < zeros.count() * zeros.rows(); ++i)
    for (index c = 0; c < zeros.columns(); c += 64) {
      const range columns{c, least(64, zeros.columns() - c)};
      float given[64], kept[64];
      const matrix plane = zeros.plane(i / zeros.rows()), narrow{bytes_of(kept), &type, 0, 0, 1};
      read(f, {plane.data, plane.type, plane.offset, plane.row, plane.column}, {i % zeros.rows(), 1}, columns, given,
           0);
      write(f, narrow, {0, 1}, {0, columns.size}, given, 0);
      float back[64];
      read(f, narrow, {0, 1}, {0, columns.size}, back, 0);
      for (index j = 0; j < columns.size; ++j)
        if (given[j] != back[j])
          fail({name, " include ", decimal(given[j]), ", which is no value of ", name_of(type.type)});
    }
}

class filter_packer {
 public:
  /// `f` is `{OC, kernel..., C / groups}`. For the `adjoint` it maps OC to C.
  filter_packer(const operand& f, index groups, bool adjoint, dtype a, const method& how, sum_function summer,
                family simd)
      : b_(f), a_(a), adjoint_(adjoint), how_(how), rank_(f.values.rank), taps_(product_of(spatial(f.values.shape()))) {
    const tensor& t = f.values;
    geometry::check_kernel(spatial(t.shape()));
    if (t.extents[0] % groups != 0)
      fail({"the filter ", t.shape(), " has ", t.extents[0], " output channels, which ", groups,
            " groups do not divide"});
    const index first = t.extents[0] / groups, last = t.extents[rank_ - 1];
    shape_ = {groups, adjoint ? first : last, adjoint ? last : first};
    info_ = {adjoint ? filter_kind::deconv : filter_kind::conv, filter_form::taps, rank_, t.extents, groups};

    if (is_integer(a)) check_zero_range(f_names.zero, f, simd);
    for (const auto& [part, name] :
         {std::pair{&b_.values, f_names.values}, {&b_.scale, f_names.scale}, {&b_.zero, f_names.zero}})
      if (*part) as_matrices(name, *part, first);
    const bool along_k = varies(b_.scale, rank_ - 1) || varies(b_.zero, rank_ - 1);
    // Groups this narrow would leave most of a vector along N empty.
    if (groups > 1 && (shape_.inputs == 1 || (shape_.outputs < 16 && shape_.inputs <= 16)) &&
        taps_ * shape_.inputs <= max_channel_terms && !t.empty()) {
      info_.form = filter_form::channels;
      info_.scaled_early = varies(b_.scale, rank_ - 1) || b_.zero_is_offset;
      info_.narrow = !b_.zero && !info_.scaled_early && bits_in(t.type->type) < 32;
      bytes_ =
          sliding_row(shape_.output_channels()) *
          (taps_ * shape_.inputs * (info_.narrow || a == dtype::f64 ? bytes_in(t.type->type) : 4) + (b_.scale ? 4 : 0));
      return;
    }
    // So few channels would make each tap a very short K loop, or half of a tile's step.
    if (!adjoint && groups == 1 && taps_ > 1 && shape_.inputs * bytes_in(a) < (cpu().has(isa_level::amx) ? 48 : 32) &&
        taps_ * shape_.inputs <= max_folded && !along_k && !t.empty())
      fold_taps();
    packer_.emplace(b_, std::array{info_.form == filter_form::folded ? rank_ : 0, 0, 0}, how, summer, true);
    bytes_ = packer_->bytes();
  }
  filter_packer(const filter_packer&) = delete;
  filter_packer& operator=(const filter_packer&) = delete;
  ~filter_packer() = default;

  const channel_shape& shape() const { return shape_; }
  index bytes() const { return bytes_; }

  /// Whether Winograd's method could serve some image. With few channels its transforms outweigh its products; with
  /// very many a task's tiles outgrow its scratch.
  bool suits_winograd(const settings& s) const {
    const std::span<const index> kernel = spatial(info_.shape());
    return info_.form == filter_form::taps && taps_ == 9 && kernel.size() >= 2 && kernel.back() == 3 &&
           kernel.end()[-2] == 3 && shape_.groups == 1 && !b_.is_quantized() && shape_.inputs >= 16 &&
           shape_.outputs >= 16 && shape_.inputs <= 2048 && s.winograd && winograd_kernel(how_, s) != nullptr;
  }

  /// With fewer channels, the large tile's transforms bring its error near 2.5 times a plain loop's. The baseline may
  /// have no fused multiply-add.
  bool suits_large_tiles(const settings& s) const { return shape_.inputs >= (s.simd == family{} ? 64 : 32); }

  /// Adds the transformed filter for tiles of `outputs` x `outputs`.
  void add_winograd(index outputs) {
    winograd_[outputs / 4] = bytes_;
    bytes_ += ceil_div(shape_.outputs, panel_width()) * winograd_panel(outputs);
  }

  /// Adds the transformed filters that any image under `g` may want. The small tile is for few channels, and for images
  /// that have too few large ones to repay reading a large filter from memory.
  void offer_winograd(const geometry& g, const settings& s) {
    const auto is_one = [](index value) { return value == 1; };
    if (!suits_winograd(s) || !std::ranges::all_of(g.stride, is_one) || !std::ranges::all_of(g.dilation, is_one))
      return;
    if (suits_large_tiles(s)) add_winograd(4);
    if (!suits_large_tiles(s) || 36 * 4 * shape_.inputs * shape_.outputs > 4 * cpu().l2) add_winograd(2);
  }

  /// A filter that is `kept` for many calls is worth a further pass, to see whether it is finite.
  weights pack(std::byte* memory, const settings& s, bool kept = true) const {
    weights w = packer_ ? packer_->pack(memory, s) : weights{{{nullptr, b_.values.type}, {}, {}, {}}, &how_};
    w.filter = info_;
    w.filter.finite =
        is_integer(a_) || (packer_ && taps_ > 1 && a_ != dtype::f64 && !b_.is_quantized() && kept && is_finite(s.simd));
    if (!packer_ && a_ == dtype::f64) pack_channels<double>(memory, s.simd, w.filter);
    else if (!packer_) pack_channels<float>(memory, s.simd, w.filter);
    if (winograd_[0] != 0 || winograd_[1] != 0) pack_winograd(memory, s, w.filter);
    return w;
  }

  /// Whether the scales change any value.
  bool is_scaled() const { return detail::is_scaled(b_); }

 private:
  static bool varies(const tensor& t, int d) { return t && t.strides[d] != 0; }

  /// From `{OC, kernel..., C}` to `{groups, kernel..., K, N}`.
  void as_matrices(const char* name, tensor& t, index per_group) const {
    for (int d = 1; &t != &b_.values && d < rank_ - 1; ++d)
      if (t.extents[d] != 1) fail({name, " have extents ", t.shape(), ", and must be the same for every tap"});
    split_channels(name, t, 0, shape_.groups, per_group);
    if (&t == &b_.values) t.extents[0] = shape_.groups, t.extents[1] = per_group;
    for (coordinates* list : {&t.extents, &t.strides, &t.groups}) {
      for (int d = 2; d < t.rank; ++d) std::swap((*list)[d - 1], (*list)[d]);
      if (adjoint_) std::swap((*list)[t.rank - 2], (*list)[t.rank - 1]);
    }
  }

  /// The values become a nested matrix whose K is all but their last extent.
  void fold_taps() {
    info_.form = filter_form::folded;
    for (tensor* t : {&b_.scale, &b_.zero}) {
      if (!*t) continue;
      for (coordinates* list : {&t->extents, &t->strides, &t->groups})
        std::shift_left(list->begin(), list->end(), t->rank - 2);
      t->rank = 2;
    }
  }

  matrix tap_of(const tensor& t, index group, index tap) const {
    site where{{group}, rank_ - 1, rank_};
    for (int d = rank_ - 2; d >= 1; tap /= b_.values.extents[d--]) where.at[d] = tap % b_.values.extents[d];
    return t.plane(where);
  }

  bool is_finite(family f) const {
    float held[staged_elements];
    const float* all = held;
    s32 largest = 0;
    for (index i = 0; i < shape_.groups * taps_; ++i) {
      matrix m = tap_of(b_.values, i / taps_, i % taps_);
      index rows = shape_.inputs, columns = shape_.outputs;
      if (m.column != 1) m = m.transposed(), std::swap(rows, columns);
      if (rows * columns == 0) continue;
      for_each_stage(m, rows, columns, [&](index r, index c, index height, index width) {
        s32 own = 0;
        read(f, m, {r, height}, {c, width}, held, width);
        vectorised<measure_pixels>(f, &all, 1, height * width, &own);
        largest = std::max(largest, own);
      });
    }
    return largest < 0x7f800000;
  }

  /// Tap after tap, without the zero points, and then the scales.
  template <std::floating_point T> void pack_channels(std::byte* memory, family f, filter_info& info) const {
    const index all = shape_.output_channels(), tap_size = shape_.inputs * sliding_row(all);
    std::memset(memory, 0, static_cast<std::size_t>(bytes_));
    T* values = reinterpret_cast<T*>(memory);
    const dtype type = b_.values.type->type;
    auto* late_scales =
        reinterpret_cast<float*>(memory + taps_ * tap_size * (info.narrow ? bytes_in(type) : size_of<T>));
    // With one output a group, the groups themselves run along the lanes.
    const bool by_group = shape_.outputs == 1;
    const auto fetch = [&](const tensor& t, index channel, index count, index tap, auto* to) {
      matrix m = tap_of(t, by_group ? 0 : channel / shape_.outputs, tap);
      if (by_group) m.column = t.strides[0], m.column_group = t.groups[0];
      const index first = by_group ? channel : channel % shape_.outputs;
      if (info.narrow && &t == &b_.values)
        m.type->gather(f, m.from(0, first), {bytes_of(to), 0, channel_block, 1}, shape_.inputs, count);
      else read(f, m, {0, shape_.inputs}, {first, count}, to, channel_block);
    };
    for (index channel = 0, count = 0; channel < all; channel += count) {
      // The buffers hold 16 inputs of a block of channels, or one input of 16 blocks.
      count = least((shape_.inputs == 1 ? 16 : 1) * channel_block,
                    by_group ? all - channel : shape_.outputs - channel % shape_.outputs);
      float zeros[16 * channel_block] = {}, scales[16 * channel_block] = {};
      if (b_.zero) fetch(b_.zero, channel, count, 0, zeros);
      if (b_.scale) fetch(b_.scale, channel, count, 0, scales);
      if (b_.scale) std::copy_n(scales, count, late_scales + channel);
      for (index tap = 0; tap < taps_; ++tap) {
        T held[16 * channel_block];
        fetch(b_.values, channel, count, tap, held);
        if (shape_.inputs == 1 && (info.narrow || !b_.scale)) {
          const index size = info.narrow ? bytes_in(type) : size_of<T>;
          std::memcpy(memory + (tap * tap_size + channel) * size, held, static_cast<std::size_t>(count * size));
          continue;
        }
        for (index input = 0; input < shape_.inputs; ++input)
          for (index c = 0, i = input * channel_block; c < count; ++c, ++i) {
            const index at = tap * tap_size + channel_weight_at(shape_, channel + c, input);
            if (info.narrow) copy_element(bits_in(type), bytes_of(held), i, memory, at);
            else if (!b_.scale) values[at] = held[i];
            else if (b_.zero_is_offset) values[at] = held[i] * scales[i] + zeros[i];
            else values[at] = (held[i] - zeros[i]) * (info.scaled_early ? scales[i] : 1);
          }
      }
    }
    if constexpr (one_of<T, float>) info.sliding_weights = shape_.rotates() ? values : nullptr;
    info.channel_weights = memory;
    info.channel_scales = is_scaled() && !info.scaled_early ? late_scales : nullptr;
  }

  index winograd_panel(index outputs) const {
    return panel_stride(dtype::f32, (outputs + 2) * (outputs + 2) * panel_bytes(dtype::f32, shape_.inputs));
  }

  /// Leaves the transformed filter out if some value is not finite, or so large or small that the transform could
  /// leave f32's range.
  void pack_winograd(std::byte* memory, const settings& s, filter_info& info) const {
    const index width = panel_width(), inputs = shape_.inputs, height = most(512 / width, 1);
    std::atomic<s32> largest{0};
    parallel(
        s, threads_for(s, 64.0 * static_cast<double>(inputs * shape_.outputs)), ceil_div(shape_.outputs, width), 0,
        [&](index panel, std::byte* /*scratch*/) {
          float taps[9][512] = {};
          for (index first = 0; first < inputs; first += height) {
            const range rows{first, least(height, inputs - first)};
            for (index t = 0; t < 9; ++t)
              read(s.simd, tap_of(b_.values, 0, adjoint_ ? 8 - t : t), rows, part_of(shape_.outputs, width, panel),
                   taps[t], width);
            const float* all = taps[0];
            s32 own = 0;
            vectorised<measure_pixels>(s.simd, &all, 1, 9 * 512, &own);
            for (s32 seen = largest; seen < own && !largest.compare_exchange_weak(seen, own);) {}
            for (const index outputs : {2, 4}) {
              if (winograd_[outputs / 4] == 0) continue;
              float* to = reinterpret_cast<float*>(memory + winograd_[outputs / 4] + panel * winograd_panel(outputs)) +
                          first * width;
              (outputs == 4 ? vectorised<transform_filter<4>>
                            : vectorised<transform_filter<2>>)(s.simd, all, 512, rows.size * width, to, inputs * width);
            }
          }
        });
    info.largest_exponent = (largest >> 23) - 127;
    for (const std::size_t i : {0U, 1U})
      if (winograd_[i] != 0 && std::abs(info.largest_exponent) <= 96) info.winograd[i] = memory + winograd_[i];
  }

  operand b_;
  dtype a_;
  bool adjoint_;
  const method& how_;
  int rank_;
  index taps_;
  channel_shape shape_{};
  filter_info info_;
  std::optional<weight_packer> packer_;
  /// Offsets of the transformed filters for the small and the large tile; 0 if there is none.
  std::array<index, 2> winograd_{};
  index bytes_ = 0;
};

}  // namespace brg::detail::inline BRG_ABI
