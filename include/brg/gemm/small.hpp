// Small products that are transposed, have steps or are narrow: one call of a kernel, with copies on the stack.
#pragma once

#include <brg/gemm/small_call.hpp>
#include <brg/tensor/access.hpp>

namespace brg::detail::inline BRG_ABI {

/// Stack for A and B, and for the sums and the operands of the steps. Beyond that, planning takes little of a call.
inline constexpr index small_input_bytes = 20 << 10, small_output_bytes = 20 << 10;
/// With more multiply-adds than this, a narrow type may gain from instructions of its own.
inline constexpr index small_narrow_work = index{1} << 15;

/// Empty if the matrix is not one for a small call.
[[gnu::noinline]] inline byte_span span_of(const sized_matrix& m) {
  if (!(within(m.rows, 1, direct_extent) && within(m.columns, 1, direct_extent) && within(m.row, 0, direct_stride) &&
        within(m.column, 0, direct_stride) && m.data != nullptr))
    return {};
  const auto begin = reinterpret_cast<std::uintptr_t>(m.data);
  return {begin, begin + static_cast<std::uintptr_t>(m.bytes((m.rows - 1) * m.row + (m.columns - 1) * m.column + 1))};
}

inline bool is_small_input(const sized_matrix& m, const byte_span& output) {
  const byte_span own = span_of(m);
  return own.begin != own.end && apart(own, output);
}

template <std::floating_point T>
bool small_products<T>::finish(const kernel_info& kernel, kernel_call& call, const small_output& out, family f) {
  const sized_matrix& c = out.c;
  const byte_span written = span_of(c);
  const bool distinct =
      (c.column == 1 && (c.row >= c.columns || c.rows == 1)) || ((c.row == 1 || c.rows == 1) && c.column >= c.rows);
  if (written.begin == written.end || !distinct) return false;
  bool in_c = c.has_dense_rows(dtype_of<T>);
  call.accumulate = in_c && !out.steps.empty() && out.steps[0].adds_output && kernel.kind != loop::tiles;
  const auto steps = out.steps.subspan(call.accumulate ? 1 : 0);
  index copies = 0;
  for (const auto& step : steps) {
    index own = 0;
    for (const sized_matrix& o : std::span(step.operands, static_cast<std::size_t>(step.operand_count))) {
      if (!o) in_c = false;
      else if (!is_small_input(o, written) || (o.rows != 1 && o.rows != c.rows) ||
               (o.columns != 1 && o.columns != c.columns))
        return false;
      const sized_matrix& read = o ? o : c;
      if (!read.has_dense_rows(dtype_of<T>) || read.columns != c.columns) own += read.rows * c.columns;
    }
    copies = most(copies, own);
  }
  alignas(cache_line) T room[small_output_bytes / sizeof(T)];
  const index sums = in_c ? 0 : c.rows * c.columns;
  if ((call.accumulate && !in_c) || sums + copies > std::ssize(room)) return false;
  const site where;
  step_block block{
      in_c ? reinterpret_cast<T*>(c.data) : room, in_c ? c.row : c.columns, c.rows, c.columns, &where, 2, {}, {}};
  call.c = static_cast<std::byte*>(block.data), call.c_stride = block.stride * size_of<T>;
  kernel.run(call);
  for (const auto& step : steps) {
    T* copy = room + sums;
    for (int i = 0; i < step.operand_count; ++i) {
      sized_matrix o = step.operands[i] ? step.operands[i] : c;
      block.operands[i] = o.data, block.operand_strides[i] = o.row;
      if (o.has_dense_rows(dtype_of<T>) && o.columns == c.columns) continue;
      if (o.columns == 1) o.column = 0;
      read(f, o, {0, o.rows}, {0, c.columns}, copy, c.columns);
      block.operands[i] = copy, block.operand_strides[i] = o.rows == 1 ? 0 : c.columns;
      copy += o.rows * c.columns;
    }
    step.real(f, step.self, block);
  }
  if (!in_c) write(f, c, {0, c.rows}, {0, c.columns}, room, c.columns);
  return true;
}

template <std::floating_point T>
bool small_products<T>::gemm(const sized_matrix& a, const sized_matrix& b, const method& how, const small_output& out,
                             const settings& s) {
  const index m = a.rows, n = b.columns, k = a.columns;
  const byte_span written = span_of(out.c);
  if (!is_small_input(a, written) || !is_small_input(b, written) || b.rows != k || out.c.rows != m ||
      out.c.columns != n)
    return false;
  const bool narrow = a.type->type != dtype_of<T> || b.type->type != dtype_of<T>;
  if (m * n * k > (narrow ? small_narrow_work : direct_work) || prefers_dots(n, k)) return false;
  for (const listed_kernel& listed : how.kernels) {
    const kernel_info& kernel = *listed.info;
    const bool dots = kernel.kind == loop::dot;
    if (!s.allows(kernel.level) || kernel.a_type != dtype_of<T> || m > listed.max_rows ||
        !(dots ? b.row == 1 && worth_dots(kernel, m, k) : kernel.kind == loop::outer && kernel.b_type == dtype_of<T>) ||
        (kernel.level >= isa_level::avx10_2 && !kernel.available()))
      continue;
    alignas(cache_line) T room[small_input_bytes / sizeof(T)];
    const index depth = (k + kernel.k_step - 1) & -kernel.k_step;
    const index a_size = a.has_dense_rows(dtype_of<T>) && depth == k ? 0 : m * depth;
    const index b_size = dots || b.has_dense_rows(dtype_of<T>) ? 0 : k * n;
    if (a_size + b_size > std::ssize(room) || b.bytes(k * n) > 4 * small_input_bytes) return false;
    kernel_call call{m,
                     n,
                     k,
                     1,
                     {addresses_from(a.data, 0), a.bytes(a.row)},
                     {addresses_from(b.data, 0), b.bytes(dots ? b.column : b.row), panel_width() * size_of<T>},
                     nullptr,
                     0,
                     false};
    if (b_size > 0) {
      read(s.simd, b, {0, k}, {0, n}, room, n);
      call.b.first = addresses_from(room, 0), call.b.stride = n * size_of<T>;
    }
    if (a_size > 0) {
      if (depth != k) std::fill_n(room + b_size, a_size, T{0});
      read(s.simd, a, {0, m}, {0, k}, room + b_size, depth);
      call.a = {addresses_from(room + b_size, 0), depth * size_of<T>};
    }
    return finish(kernel, call, out, s.simd);
  }
  return false;
}

}  // namespace brg::detail::inline BRG_ABI
