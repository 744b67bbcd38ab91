// Packs a whole operand, with its scales, zero points and column sums.
#pragma once

#include <brg/gemm/product.hpp>
#include <brg/threads/parallel.hpp>

namespace brg::detail::inline BRG_ABI {

inline index padded_depth(dtype type, index k) {
  return word_depth(type) == 1 ? k : round_up(k, least(k_padding, 16 * word_depth(type)));
}

/// Sums of the integers in each column of one panel, over `rows` rows of words.
template <small_integer T> struct sum_columns {
  template <simd_tag S> BRG_INLINE static void run(const std::byte* panel, index rows, s32* sums) {
    for (index lane = 0; lane < panel_width(); lane += words<S>::size) {
      words<S> sum = 0U;
      for (index r = 0; r < rows; ++r) {
        const words<S> x = words<S>::load(panel + (r * panel_width() + lane) * 4);
        BRG_UNROLL
        for (int j = 0; j < 32 / bits_of<T>; ++j) sum = sum + integer_at<T>(x, j).template as<u32>();
      }
      sum.store(sums + lane);
    }
  }
};

using sum_function = simd_function<const std::byte*, index, s32*>;

template <element A, element B> consteval sum_function column_summer() {
  if constexpr (int8<A> && small_integer<B>) return vectorised<sum_columns<B>>;
  else return {};
}

/// Sets the first `rank` coordinates to those of entry `number` of `extents`, in row-major order.
inline void unravel(index number, const coordinates& extents, int rank, coordinates& at) {
  for (int d = rank - 1; d >= 0; number /= extents[d--]) at[d] = number % extents[d];
}

inline index product_of(std::span<const index> extents) {
  return std::accumulate(extents.begin(), extents.end(), index{1}, std::multiplies<>{});
}

/// The matrices of a tensor: its last two extents, or for a nested one the extents before and after `split`.
class matrix_source {
 public:
  matrix_source(const tensor& t, int split) : t_(t), split_(split), extents_(t, split) {}

  const logical_extents& extents() const { return extents_; }
  index rows() const { return extents_.values[extents_.rank - 2]; }
  index columns() const { return extents_.values[extents_.rank - 1]; }
  index count() const {
    return product_of(std::span<const index>(extents_).first(static_cast<std::size_t>(extents_.rank - 2)));
  }

  void pack(family f, const packer& p, index number, range columns, panels to) const {
    if (split_ == 0) return pack_block(f, p, plane(number), {0, rows()}, columns, to);
    pack_gathered(f, p, rows(), columns.size, to, [&](range r, range c, strided held) {
      gather(f, number, r, {columns.begin + c.begin, c.size}, held);
    });
  }

  /// Takes at most `gathered_rows * gathered_columns` elements.
  void gather(family f, index number, range rows, range columns, strided to) const {
    if (split_ == 0)
      return t_.type->gather(f, plane(number).from(rows.begin, columns.begin), to, rows.size, columns.size);
    index across[gathered_rows * gathered_columns];
    for (index c = 0; c < columns.size; ++c) across[c] = offset(columns.begin + c, split_, t_.rank);
    const int bits = bits_in(t_.type->type);
    for (index r = 0; r < rows.size; ++r) {
      const index down = t_.offset + offset(rows.begin + r, 0, split_);
      for (index c = 0; c < columns.size; ++c) copy_element(bits, t_.data, down + across[c], to.data, r * to.row + c);
    }
  }

  matrix plane(index number) const {
    site where{{}, t_.rank - 2, t_.rank - 1};
    unravel(number, t_.extents, t_.rank - 2, where.at);
    // Entries of the tensor itself are meant here, not the values that they are spread over.
    for (int d = 0; d < t_.rank - 2; ++d) where.at[d] *= t_.groups[d];
    return t_.plane(where);
  }

 private:
  index offset(index number, int first, int end) const {
    index sum = 0;
    for (int d = end - 1; d > first; number /= t_.extents[d--]) sum += number % t_.extents[d] * t_.strides[d];
    return sum + number * t_.strides[first];
  }

  const tensor& t_;
  int split_;
  logical_extents extents_;
};

/// A dense row-major tensor of `extents`, yet without memory.
inline tensor dense_tensor(const codec* type, const logical_extents& extents) {
  tensor t{nullptr, type, 0, extents.rank, extents.values};
  index size = 1;
  for (int d = t.rank - 1; d >= 0; size *= t.extents[d--]) t.strides[d] = t.extents[d] == 1 ? 0 : size;
  return t;
}

inline index dense_bytes(const tensor& t) { return ceil_div(product_of(t.shape()) * bits_in(t.type->type), 8); }

/// Copies scales or zero points, in their own type, to the dense tensor `to`.
inline void copy_parameters(family f, const matrix_source& from, const tensor& to) {
  constexpr index room = gathered_rows * gathered_columns;
  alignas(cache_line) std::byte held[room * 8];
  const index rows = from.rows(), columns = from.columns(), width = least(most(columns, 1), 128), height = room / width;
  for (index i = 0; i < from.count(); ++i)
    for (index r = 0; r < rows; r += height)
      for (index c = 0; c < columns; c += width) {
        const range down{r, least(height, rows - r)}, across{c, least(width, columns - c)};
        from.gather(f, i, down, across, {held, 0, width, 1});
        to.type->scatter(f, {held, 0, width, 1}, {to.data, (i * rows + r) * columns + c, columns, 1}, down.size,
                         across.size);
      }
}

/// Where the parts of a packed operand go, and the work of putting them there.
class weight_packer {
 public:
  /// `splits` are those of the nested parts among values, scales and zero points. If `adjoining`, each panel runs
  /// through all matrices of the batch, as suits those that are summed.
  weight_packer(const operand& b, std::array<int, 3> splits, const method& how, sum_function summer,
                bool adjoining = false)
      : values_(b.values, splits[0]),
        scale_(b.scale, splits[1]),
        zero_(b.zero, splits[2]),
        summer_(summer),
        type_(b.values.type->type) {
    const logical_extents& extents = values_.extents();
    const int rank = extents.rank;
    const index k = values_.rows(), count = values_.count(), panels = ceil_div(values_.columns(), panel_width());
    if (static_cast<double>(padded_depth(type_, k) + 8) * static_cast<double>(panels * panel_width()) *
            static_cast<double>(count) >
        max_elements)
      fail({"B is too large to pack: extents ", {extents}});
    const index depth = panel_bytes(type_, padded_depth(type_, k));
    result_.how = &how;
    result_.zero_is_offset = b.zero_is_offset;
    result_.panel = panel_stride(type_, adjoining ? depth * count : depth);
    step_ = adjoining ? depth : panels * result_.panel;
    result_.values = dense_tensor(b.values.type, extents);
    index step = step_ * 8 / bits_in(type_);
    for (int d = rank - 3; d >= 0; step *= extents.values[d--])
      result_.values.strides[d] = extents.values[d] == 1 ? 0 : step;
    arena memory;
    memory.take(adjoining ? panels * result_.panel : count * step_);
    const auto place = [&](tensor& t, const tensor& like, const logical_extents& own) {
      t = dense_tensor(like.type, own);
      t.groups = like.groups;
      return memory.take(dense_bytes(t));
    };
    if (b.scale) offsets_[0] = place(result_.scale, b.scale, scale_.extents());
    if (b.zero) offsets_[1] = place(result_.zero, b.zero, zero_.extents());
    if (summer) {
      // One sum for each column and each group of B's parameters, if those are whole words.
      const auto k_group = [&](const tensor& t) { return t && t.strides[rank - 2] != 0 ? t.groups[rank - 2] : 0; };
      const index group = common_divisor(k_group(result_.scale), k_group(result_.zero));
      sum_group_ = group != 0 && group % 32 == 0 ? group : most(k, 1);
      tensor like{nullptr, codec_of<const s32>()};
      like.groups[rank - 2] = sum_group_;
      logical_extents own = extents;
      own.values[rank - 2] = ceil_div(k, sum_group_);
      offsets_[2] = place(result_.sums, like, own);
    }
    bytes_ = memory.used;
  }

  /// The room that `pack` needs from an address that is a multiple of 64.
  index bytes() const { return bytes_; }

  weights pack(std::byte* memory, const settings& s) const {
    weights w = result_;
    w.values.data = memory;
    w.scale.data = memory + offsets_[0];
    w.zero.data = memory + offsets_[1];
    w.sums.data = memory + offsets_[2];
    if (w.scale) copy_parameters(s.simd, scale_, w.scale);
    if (w.zero) copy_parameters(s.simd, zero_, w.zero);
    // Wide enough to read rows in long runs, and to give threads few items.
    const index n = values_.columns(), width = round_up(256, panel_width()), across = ceil_div(n, width);
    const int threads = threads_for(s, static_cast<double>(bytes_) / 4);
    parallel(s, threads, values_.count() * across, 0, [&](index item, std::byte* /*scratch*/) {
      const index i = item / across, k = values_.rows();
      const range columns = part_of(n, width, item % across);
      const panels to{memory + i * step_ + columns.begin / panel_width() * w.panel, w.panel};
      if (k > 0) values_.pack(s.simd, *w.how->packer, i, columns, to);
      pad_panels(type_, k, padded_depth(type_, k), columns.size, to);
      if (w.sums) add_up(s.simd, to, columns, reinterpret_cast<s32*>(w.sums.data) + i * ceil_div(k, sum_group_) * n);
    });
    return w;
  }

 private:
  void add_up(family f, panels from, range columns, s32* sums) const {
    const index k = values_.rows(), n = values_.columns(), width = panel_width();
    s32 held[staged_elements];
    for (index c = 0; c < columns.size; c += width)
      for (index g = 0; g * sum_group_ < k; ++g) {
        const range part = part_of(k, sum_group_, g);
        summer_(f, from.data + c / width * from.stride + panel_bytes(type_, part.begin),
                ceil_div(part.size, word_depth(type_)), held);
        std::copy_n(held, least(width, columns.size - c), sums + g * n + columns.begin + c);
      }
  }

  matrix_source values_, scale_, zero_;
  sum_function summer_;
  dtype type_;
  weights result_;
  /// Bytes between the matrices of the batch.
  index step_ = 0;
  index sum_group_ = 1;
  std::array<index, 3> offsets_{};
  index bytes_ = 0;
};

}  // namespace brg::detail::inline BRG_ABI
