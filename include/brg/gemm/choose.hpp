// Which kernel does a product, and where its scales and zero points are applied.
#pragma once

#include <brg/gemm/product.hpp>
#include <cfenv>

namespace brg::detail::inline BRG_ABI {

/// Scales and zero points are applied in one of two places: to the weights as they are widened (float sums only), or
/// to the sums, which is called folding. If those that are folded vary along K, each piece of K in which they are
/// constant is summed and folded by itself.
struct choice {
  const kernel_info* kernel = nullptr;
  /// No parameter changes within this many values along K; 0 if none changes at all.
  index group = 0;
  bool dequantizes = false;
  bool scale_in_weights = false;
  bool in_pieces = false;
  /// A's values are raised by this much for an instruction that wants the other signedness.
  int a_shift = 0;
  /// The order of each sum must not depend on the number of rows.
  bool invariant = false;

  /// Groups cut through the kernel's steps or the words of B.
  bool ragged(dtype b) const {
    return group % most(in_pieces || kernel->scales_groups ? kernel->k_step : 1, word_depth(b)) != 0;
  }
};

/// The group along K of a parameter whose K runs along `stride`, or 0 if it is constant over the whole sum.
inline index k_group_of(const product& p, const stack& parameter, index stride, index group) {
  if (!parameter) return 0;
  if (stride != 0) return group;
  return parameter.step != 0 && p.count > 1 ? round_up(p.k, cache_line) : 0;
}

inline bool has_row_major_b(const product& p) {
  return p.b.panel == 0 && p.columns == nullptr && (p.b.values.column == 1 || p.n == 1);
}

/// How `kernel` would do the product, if it can.
inline bool try_kernel(const product& p, const kernel_info& kernel, choice& c) {
  const dtype a = p.a.values.type->type, b = p.b.values.type->type;
  c = {&kernel};
  if (is_integer(a) && kernel.a_type != a && kernel.a_type != dtype::s16) c.a_shift = a == dtype::s8 ? 128 : -128;
  if (kernel.kind == loop::dot && (p.b.panel != 0 || (p.b.values.row != 1 && p.k > 1 && p.count > 0) ||
                                   p.source != nullptr || p.columns != nullptr))
    return false;
  if (kernel.kind == loop::rows && !has_row_major_b(p) && p.k * p.count > 0) return false;
  if (!p.a.scale && !p.b.scale) {
    c.dequantizes = kernel.scales_groups;
    return true;
  }
  const index a_scale = k_group_of(p, p.a.scale, p.a.scale.column, p.a.scale.column_group);
  const index a_zero = is_integer(a) ? k_group_of(p, p.a.zero, p.a.zero.column, p.a.zero.column_group) : 0;
  const index b_scale = k_group_of(p, p.b.scale, p.b.scale.row, p.b.scale.row_group);
  const index b_zero = k_group_of(p, p.b.zero, p.b.zero.row, p.b.zero.row_group);
  c.group = common_divisor(common_divisor(a_scale, a_zero), common_divisor(b_scale, b_zero));
  if (is_integer(a)) {
    c.in_pieces = c.group != 0;
    return !kernel.reads_plain_b() || !c.in_pieces;
  }
  const bool in_f32 = kernel.a_type == dtype::f32;
  // Only under bf16 activations may dequantised weights be rounded to bf16, and only with groups of whole words.
  const bool may_dequantize = kernel.scales_groups || (in_f32 && !kernel.decodes && !kernel.reads_plain_b()) ||
                              (kernel.widen_b && a == dtype::bf16 && c.group % word_depth(b) == 0);
  c.scale_in_weights = may_dequantize && p.b.scale && (kernel.scales_groups || b_scale != 0 || p.b.zero_is_offset);
  c.dequantizes = kernel.scales_groups || c.scale_in_weights || p.b.zero;
  c.in_pieces = a_scale != 0 || (b_scale != 0 && !c.scale_in_weights);
  if ((p.a.zero && !in_f32) || (c.dequantizes && !may_dequantize)) return false;
  if (kernel.scales_groups)
    return !c.ragged(b) && (!p.b.zero || (is_integer(b) && is_integer(p.b.zero.type->type) && !p.b.zero_is_offset));
  return (!kernel.reads_plain_b() && kernel.kind != loop::split) || !c.in_pieces;
}

/// Whether B's rows could be converted to f32 as they lie, in one pass, where packing and widening take two.
inline bool suits_widened_rows(const product& p, const choice& c) {
  return has_row_major_b(p) && c.kernel->a_type == dtype::f32 && !p.b.zero && !p.b.scale && !c.in_pieces;
}

/// Whether a kernel that can do the product is also a good one for its shape.
inline bool suits(const product& p, const listed_kernel& listed, const choice& c) {
  const kernel_info& kernel = *listed.info;
  if (p.m < listed.min_rows || p.m > listed.max_rows || (c.in_pieces && c.ragged(p.b.values.type->type))) return false;
  if (kernel.decodes && p.m > 4 && suits_widened_rows(p, c)) return false;
  if (kernel.kind == loop::dot) return worth_dots(kernel, p.m, p.k);
  if (kernel.kind == loop::rows) return p.n >= kernel.columns();
  const double work = static_cast<double>(p.m * p.n) * static_cast<double>(p.k * p.count);
  // Pieces are under twice as fast, which splitting A for few columns or padding a short K would use up. Tiles know
  // only one way to round.
  if (kernel.kind == loop::split)
    return !p.confined && p.n >= listed.min_rows && 4 * p.k >= 3 * round_up(p.k, split_step) && work >= 0x1p21 &&
           std::fegetround() == FE_TONEAREST;
  return kernel.kind != loop::tiles || worth_tiles(kernel, p.k, work);
}

/// The first kernel that suits the product, or else the first that can do it.
inline choice choose(const product& p, isa_level cap) {
  choice c;
  for (const bool particular : {true, false})
    for (const listed_kernel& listed : p.how->kernels)
      // Availability comes last, because asking for AMX changes the process.
      if (listed.info->level <= cap && try_kernel(p, *listed.info, c) && (!particular || suits(p, listed, c)) &&
          listed.info->available())
        return c;
  std::string names;
  for (const listed_kernel& listed : p.how->kernels) {
    const bool runs = listed.info->level <= cap && listed.info->available();
    append(names, {" ", listed.info->isa, runs ? " (cannot take these operands)" : " (not supported)"});
  }
  fail({"no kernel of the list can run under the cap ", name_of(cap), " on this CPU:", names});
}

/// Replaces the choice by the shortcut of the product's method, if that is faster and gives the same sums.
inline void take_shortcut(const product& p, int threads, choice& c) {
  const method& how = *p.how;
  if (how.shortcut == nullptr || c.kernel->level != how.shortcut->level || c.kernel->kind != loop::outer || c.invariant)
    return;
  // One thread looks at A while the others wait, so each needs enough columns. The order in which pieces are folded
  // must not depend on that.
  const bool wanted = how.allows_shortcut == nullptr
                          ? !c.kernel->decodes
                          : !c.in_pieces && p.n >= 16 * index{threads} && p.whole_a != nullptr &&
                                how.allows_shortcut(*p.whole_a, p.source != nullptr);
  if (choice other; wanted && try_kernel(p, *how.shortcut, other)) c = other;
}

/// As `choose`, such that a row is summed in one way among any number of rows. If `may_vary`, the blocks along K will
/// be the same for every vector kernel.
inline choice choose_invariant(const product& p, isa_level cap, bool may_vary) {
  const choice usual = choose(p, cap);
  const bool integers = is_integer(p.a.values.type->type);
  if (integers && !usual.in_pieces) return usual;
  const auto for_rows = [&](index rows) {
    product other = p;
    other.m = rows;
    // A packed B keeps out the dot and row loops, which add in orders of their own.
    other.b.panel = 1;
    return choose(other, cap);
  };
  choice c = for_rows(256);
  // Weights that are scaled as they are decoded are so for any number of rows: of the two losses that is the smaller.
  const bool scaled = !integers && p.b.scale;
  const choice few = for_rows(scaled ? 1 : p.m);
  // f16 is decoded into two sums for each column.
  const bool alike = few.kernel->decodes && few.kernel->b_type != dtype::f16 &&
                     few.kernel->a_type == c.kernel->a_type && few.kernel->level == c.kernel->level;
  // Otherwise decoding changes only where B is widened, and no sum.
  if (alike && (scaled || (may_vary && !few.ragged(p.b.values.type->type) && (integers || !p.a.scale)))) c = few;
  c.invariant = true;
  return c;
}

}  // namespace brg::detail::inline BRG_ABI
