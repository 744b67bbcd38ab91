// A brgemm as one product.
#pragma once

#include <brg/gemm/operands.hpp>

namespace brg::detail::inline BRG_ABI {

/// Sets up one side of the product, checks its list, and returns the size of its batch.
inline index set_batch(factor& to, const operand_names& names, const operand& o, index panel, const batch_list& list,
                       const tensor& c) {
  const tensor& t = o.values;
  if (t.rank > 3) fail({"brgemm: ", names.values, " has extents ", t.shape(), ", but a batch has one extent"});
  set_factor(to, o, {{}, t.rank - 2, t.rank - 1}, t.rank - 3);
  to.panel = panel;
  if (list.size < 0) {
    if (panel == 0) check_apart(c_names.values, c, names, o);
    return t.rank == 3 ? t.extents[0] : 1;
  }
  if (t.rank != (panel != 0 ? 3 : 2))
    fail({"brgemm: the base of ", names.values, "'s offsets has extents ", t.shape(),
          ", and must be a matrix or a packed batch"});
  for (stack* part : {&to.values, &to.scale, &to.zero, &to.sums}) part->list = list.entries;
  to.values.pointers = list.pointers;
  if (panel == 0) to.values.step = 1;
  for (index i = 0; i < list.size; ++i) {
    index entry = 0;
    std::memcpy(&entry, list.entries + i * size_of<index>, sizeof entry);
    if (list.pointers) {
      if (entry == 0 && !t.empty()) fail({"brgemm: pointer ", i, " of ", names.values, " is null"});
    } else if (panel != 0 ? entry < 0 || entry >= t.extents[0] : entry < -max_elements || entry > max_elements) {
      fail({"brgemm: offset ", i, " of ", names.values, " is ", entry, ", which is out of range for ", t.shape()});
    } else if (panel == 0) {
      tensor one = t;
      one.offset += entry;
      check_apart(c_names.values, c, names.values, one);
    }
  }
  return list.size;
}

inline void run_brgemm(const operand& a, const batch_list& a_list, const weights& b, const batch_list& b_list,
                       const output& out, settings s, task_function run_one) {
  const call_log log(s);
  const tensor& c = out.c().values;
  product p;
  const index a_count = set_batch(p.a, a_names, a, 0, a_list, c),
              b_count = set_batch(p.b, b_names, b, b.panel, b_list, c);
  const std::span<const index> a_shape = a.values.shape().last(2), b_shape = b.values.shape().last(2);
  if (a_shape[1] != b_shape[0] || c.extents[0] != a_shape[0] || c.extents[1] != b_shape[1])
    fail({"brgemm: matrices of A ", a_shape, " times matrices of B ", b_shape, " do not give C ", c.shape()});
  // A single matrix, given as such, meets every one of the other side.
  const bool a_single = a_count == 1 && a_list.size < 0, b_single = b_count == 1 && b_list.size < 0;
  if (a_count != b_count && !a_single && !b_single) fail({"brgemm: A has ", a_count, " matrices, but B has ", b_count});
  p.m = c.extents[0], p.n = c.extents[1], p.k = a_shape[1], p.count = a_single ? b_count : a_count;
  p.how = b.how;
  p.confined = true;
  p.out = &out;
  p.c = c.plane(p.origin);
  check_factors(a, b, out);
  check_product(p, a);
  if (c.empty()) return;
  s.threads = 1;
  const schedule work(p, 1, s, stack_scratch_bytes);
  parallel(s, 1, work.tasks, work.how.at.bytes, [&](index i, std::byte* scratch) { run_one(work.how, p, i, scratch); });
  if (log) log.print("brgemm", {&a.values, &b.values, &c}, work.how.kernel->isa, kernel_name(*work.how.kernel), 1);
}

}  // namespace brg::detail::inline BRG_ABI
