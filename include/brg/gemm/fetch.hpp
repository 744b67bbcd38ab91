// Brings blocks of A and B into the form that the kernel reads, in scratch or where they lie.
#pragma once

#include <brg/gemm/fold.hpp>

namespace brg::detail::inline BRG_ABI {

/// Zeroes the last step of each staged row, if its `k` values will not fill it.
inline void pad_rows(const plan& how, index rows, index k, std::byte* to, index stride) {
  const index size = bytes_in(how.kernel->a_type), whole = round_down(k, how.kernel->k_step);
  static constexpr std::byte zeros[4 * cache_line] = {};
  if (whole < k)
    vectorised<copy_rows>(how.simd, {zeros, 0, to + whole * size, stride, rows, how.kernel->k_step * size});
}

/// Converts rows of `a` to the kernel's type, and pads each to the kernel's step with zeros.
inline void stage_a(const plan& how, const matrix& a, range rows, range k, std::byte* to, index stride) {
  pad_rows(how, rows.size, k.size, to, stride);
  how.kernel->stage_a(how.simd, a, rows, k, to, stride);
}

/// Takes float zero points from staged rows of f32.
inline void subtract_zero_points(const plan& how, const matrix& zeros, range rows, range k, std::byte* staged,
                                 index stride) {
  float held[256];
  for (index r = 0; r < rows.size; ++r)
    for (index c = 0; c < k.size; c += std::ssize(held)) {
      const index count = least(std::ssize(held), k.size - c);
      read(how.simd, zeros, {rows.begin + r, 1}, {k.begin + c, count}, held, 0);
      float* row = reinterpret_cast<float*>(staged + r * stride) + c;
      for (index i = 0; i < count; ++i) row[i] -= held[i];
    }
}

template <bool Scales>
a_rows fetch_a(const plan& how, const product& p, range rows, const k_block& block, std::byte* scratch) {
  const stack& a = p.a.values;
  std::byte* staged = scratch + how.at.a;
  a_rows fetched{addresses_from(staged, how.a_step), how.a_stride};
  if (p.source != nullptr) {
    fetched = p.source->fetch(how, p, rows, block, scratch);
  } else if (!how.stages_a) {
    return {a.addresses_of(block.batch.begin, p.a_first + rows.begin, block.k.begin), a.bytes(a.row)};
  }
  for (index i = 0; i < block.batch.size; ++i)
    p.for_each_a_run(rows, [&](range run, index r) {
      std::byte* to = staged + i * how.a_step + r * how.a_stride;
      if (p.source == nullptr) stage_a(how, a[block.batch.begin + i], run, block.k, to, how.a_stride);
      if (Scales && p.a.zero && !is_integer(a.type->type))
        subtract_zero_points(how, p.a.zero[block.batch.begin + i], run, block.k, to, how.a_stride);
    });
  return fetched;
}

/// The panels of a packed B from a column and a word on.
inline b_panels packed_panels(const product& p, index first, index k, index column) {
  const dtype type = p.b.values.type->type;
  b_panels b{p.b.values.addresses_of(first, 0, 0), panel_row_bytes(type), p.b.panel};
  b.first.advance(column / panel_width() * p.b.panel + k / word_depth(type) * b.stride);
  return b;
}

/// B where it lies, from a block and a column on.
inline b_panels b_in_place(const kernel_info& kernel, const product& p, const k_block& block, index column) {
  if (p.b.panel != 0) return packed_panels(p, block.batch.begin, block.k.begin, column);
  const stack& b = p.b.values;
  return {b.addresses_of(block.batch.begin, block.k.begin, column),
          b.bytes(kernel.kind == loop::dot ? b.column : b.row), panel_row_bytes(b.type->type)};
}

/// The block as panels of B's own type, or as columns for the dot loop.
template <bool Scales>
b_panels stored_b(const plan& how, const product& p, const k_block& block, range columns, std::byte* scratch) {
  if (!how.packs_b) return b_in_place(*how.kernel, p, block, columns.begin);
  const stack& b = p.b.values;
  const dtype type = b.type->type;
  const index padded = how.padded(block.k.size), step = panel_bytes(type, padded);
  for (index i = 0; i < block.batch.size; ++i) {
    const panels to{scratch + how.at.packed_b + i * step, how.packed_panel};
    if (p.columns != nullptr) {
      const matrix gathered = p.columns->fetch({(block.batch.begin + i) * p.k + block.k.begin, block.k.size}, columns,
                                               scratch + how.at.raw_b);
      pack_block(how.simd, *p.how->packer, gathered, {0, block.k.size}, {0, columns.size}, to);
    } else if (!Scales || p.b.panel == 0) {
      pack_block(how.simd, *p.how->packer, b[block.batch.begin + i], block.k, columns, to);
    } else {
      const std::byte* first = packed_panels(p, block.batch.begin + i, 0, columns.begin).first[0];
      repack_block(how.simd, *p.how->packer, {const_cast<std::byte*>(first), p.b.panel}, block.k, columns.size, to);
    }
    pad_panels(type, block.k.size, padded, columns.size, to);
  }
  return {addresses_from(scratch + how.at.packed_b, step), panel_row_bytes(type), how.packed_panel};
}

/// One of B's parameters for a block, as f32.
inline group_values weight_parameter(const plan& how, const stack& parameter, const k_block& block, range columns,
                                     std::byte* room, float fallback) {
  auto* values = reinterpret_cast<float*>(room);
  const range groups = groups_in(how, block.k);
  const index stride = read_groups(how.simd, parameter ? parameter[block.batch.begin] : matrix{}, how.group, groups,
                                   columns, values, how.padded_columns(), fallback);
  for (index g = 0; g < (stride == 0 ? 1 : groups.size); ++g)
    std::fill(values + g * stride + columns.size, values + g * stride + round_up(columns.size, panel_width()),
              fallback);
  return {values, stride};
}

inline b_panels widened_rows(const plan& how, const product& p, const k_block& block, range columns, std::byte* room) {
  const index stride = odd_lines(round_up(columns.size, panel_width()) * 4), step = block.k.size * stride;
  for (index i = 0; i < block.batch.size; ++i)
    read(how.simd, p.b.values[block.batch.begin + i], block.k, columns, reinterpret_cast<float*>(room + i * step),
         stride / 4);
  return {addresses_from(room, step), stride, panel_row_bytes(dtype::f32)};
}

/// Sets the B of `call`, with its scales and zero points if the kernel takes them.
template <bool Scales>
void fetch_b(const plan& how, const product& p, const k_block& block, range columns, std::byte* scratch,
             kernel_call& call) {
  if (how.widens_rows) {
    call.b = widened_rows(how, p, block, columns, scratch + how.at.wide_b);
    return;
  }
  call.b = stored_b<Scales>(how, p, block, columns, scratch);
  const index padded = how.padded(block.k.size);
  if (how.dequantizes) {
    call.group = how.group != 0 ? how.group : round_up(padded, cache_line);
    call.scales = weight_parameter(how, how.scale_in_weights ? p.b.scale : stack{}, block, columns,
                                   scratch + how.at.weight_scales, 1);
    call.zeros = weight_parameter(how, p.b.zero, block, columns, scratch + how.at.weight_zeros, 0);
  }
  if (!how.widens_b) return;
  const dtype from = p.b.values.type->type, to = how.kernel->b_type;
  const index step = panel_bytes(to, round_up(padded, word_depth(from)));
  for (index i = 0; i < block.batch.size; ++i) {
    const panels wide{scratch + how.at.wide_b + i * step, how.wide_panel};
    widening job{{const_cast<std::byte*>(call.b.first[i]), call.b.panel}, wide, block.k.size, columns.size};
    widen_function widen = how.kernel->widen_b;
    if constexpr (Scales)
      if (how.dequantizes) {
        // Groups that cut through words are applied in a second pass, when a word is one value.
        const bool later = call.group % word_depth(from) != 0;
        if (later) widen(how.simd, job), job.from = wide;
        if (later || !widen) widen = vectorised<widen_panels<float, float>>;
        job.scales = call.scales, job.zeros = call.zeros, job.offsets = p.b.zero_is_offset;
        job.group = call.group, job.phase = how.group != 0 ? block.k.begin % how.group : 0;
      }
    widen(how.simd, job);
    // Past K a word's zeros may have been dequantised, and zeros of A do not cancel an infinite scale.
    pad_panels(to, to == dtype::s16 ? padded : block.k.size, padded, columns.size, wide);
  }
  call.b = {addresses_from(scratch + how.at.wide_b, step), panel_row_bytes(to), how.wide_panel};
}

}  // namespace brg::detail::inline BRG_ABI
