// Block sizes from cache sizes, and the layout of a thread's scratch.
//
// A task is a box of C. For each block along K it takes the box's rows of A, and then blocks of B that fit the L2
// cache; against each of those, strips of A pass through the L1 cache. Tasks share nothing and never wait.
#pragma once

#include <brg/gemm/choose.hpp>
#include <brg/gemm/division.hpp>
#include <brg/threads/memory.hpp>

namespace brg::detail::inline BRG_ABI {

/// Offsets into scratch.
struct scratch_layout {
  index a, raw_a, table, raw_b, packed_b, wide_b, results, partial, ones;
  index weight_scales, weight_zeros, a_scales, a_zeros, a_sums, b_scales, b_zeros, b_sums, bias;
  index split_a, split_b, extreme_rows, extreme_columns;
  index bytes;
};

struct plan : choice {
  family simd{};
  shared read_shared = shared::none;
  /// A block along K has `depth` values of each of `batch` matrices. Neither depends on the number of threads.
  index depth = 0, batch = 0;
  index task_rows = 0, task_columns = 0;
  index block_columns = 0;
  /// Rows for one call of the kernel.
  index chunk_rows = 0;
  bool stages_a = false, packs_b = false, widens_b = false;
  /// B is widened straight from its own rows, into rows of f32.
  bool widens_rows = false;
  /// The blocks are split into bf16 pieces, whose rows and panels are so many bytes apart.
  bool splits = false;
  piece_counts pieces;
  index split_stride = 0, split_panel = 0;
  /// Sums go through `fold` on their way to the epilogue.
  bool folds = false;
  /// Sums rest in C. If `first_step` is 1, the kernel adds them to its old values.
  bool in_c = false;
  std::size_t first_step = 0;
  /// Sums outlast a block along K, so a whole task's worth must be kept.
  bool keeps_sums = false;
  /// Bytes between rows of staged A and between its matrices, and between panels of B packed and widened.
  index a_stride = 0, a_step = 0, packed_panel = 0, wide_panel = 0;
  /// The most groups in a block along K.
  index groups = 1;
  scratch_layout at{};

  /// The operands go to the kernel as they are, in one block, and only steps on one chunk are left to do after it.
  bool is_one_call(const product& p) const {
    return !stages_a && !packs_b && !widens_b && !splits && !folds && !dequantizes && in_c &&
           (!p.out->has_steps(first_step) || (p.m <= chunk_rows && p.rows.dims == 1)) && p.k > 0 && p.k <= depth &&
           p.n <= block_columns && read_shared == shared::none;
  }
  index padded(index k) const { return round_up(k, kernel->k_step); }
  index padded_columns() const { return round_up(block_columns, panel_width()); }
  /// Elements between rows of sums in scratch.
  index result_stride() const { return odd_lines((keeps_sums ? task_columns : block_columns) * 4) / 4; }
  /// A chunk takes along a remainder of less than a strip.
  index most_chunk_rows() const { return least(task_rows, chunk_rows + kernel->rows); }
};

/// About the cycles that one core needs, to decide how many to use. Fewer than a few rows cost as much as reading B.
inline double cycles_for(const product& p, const kernel_info& kernel) {
  const index lanes = kernel.kind == loop::tiles || kernel.kind == loop::split ? 64
                      : kernel.level >= isa_level::avx512                      ? 32
                                                                               : 16;
  const auto rate = static_cast<double>(lanes) * (kernel.kind == loop::tiles ? 128 : 32) / bits_in(kernel.a_type);
  const auto m = static_cast<double>(p.m), n = static_cast<double>(p.n), k = static_cast<double>(p.k * p.count);
  return m * n * k / rate + (m * k + k * n * bits_in(p.b.values.type->type) / 32 + m * n) / 4;
}

/// Columns are cut where both a panel and a tile start.
inline index column_unit(const kernel_info& kernel) {
  return kernel.kind == loop::dot ? 8 * kernel.columns() : common_multiple(kernel.columns(), panel_width());
}

/// So few rows take several panels at a time, at the pace of memory, which the hardware's prefetcher keeps best.
inline bool takes_wide_tiles(const kernel_info& kernel, index rows) {
  return rows <= (kernel.decodes ? 2 : kernel.rows / 2);
}

class planner {
 public:
  /// `budget` is the scratch that a thread may use.
  planner(const product& p, const choice& chosen, family simd, index budget)
      : p_(p), kernel_(*chosen.kernel), b_(p.b.values.type->type), budget_(budget) {
    static_cast<choice&>(plan_) = chosen;
    plan_.simd = simd;
    route_operands();
    size_blocks();
    route_sums();
  }

  /// The plan for `count` such products that are to give each of `threads` about the same work.
  plan split(index threads, index count = 1) const {
    plan how = plan_;
    cut(how, threads, count);
    // Threads that came back to parts of one row of C after every few steps would prefetch each other's lines away.
    if (how.task_columns < p_.n && few_rows() && p_.k > 4 * how.depth && how.first_step == 0)
      how.in_c = false, how.keeps_sums = true;
    const index rows = kernel_.rows, columns = column_unit(kernel_);
    for (lay_out(how); how.at.bytes > budget_; lay_out(how)) {
      if (how.task_rows > rows &&
          (how.task_rows * 2 >= how.task_columns || !how.keeps_sums || how.task_columns <= columns))
        how.task_rows = even_part(p_.m, how.task_rows * 3 / 4, rows) < how.task_rows
                            ? even_part(p_.m, how.task_rows * 3 / 4, rows)
                            : how.task_rows - rows;
      else if (how.task_columns > columns) how.task_columns = round_up(how.task_columns / 2, columns);
      else fail({"the kernel's block needs ", how.at.bytes, " bytes of scratch, and there are ", budget_});
    }
    return how;
  }

 private:
  /// A few rows of sums fit the L1 cache at any width. An output that is stored by columns wants its chunks tall.
  index widest() const {
    return p_.m <= 4 ? 4 * most_columns : p_.out->is_by_columns(p_.origin) && !few_rows() ? 128 : most_columns;
  }
  /// So few that fetching B takes about as long as multiplying it.
  bool few_rows() const { return p_.m <= 32; }
  bool b_is_row_major() const { return kernel_.kind != loop::dot && has_row_major_b(p_); }

  void route_operands() {
    const stack &a = p_.a.values, &b = p_.b.values;
    const bool cut = plan_.in_pieces && plan_.ragged(b_);
    plan_.widens_b = kernel_.b_type != b_ || (plan_.dequantizes && !kernel_.scales_groups);
    plan_.splits = kernel_.kind == loop::split && !p_.confined;
    plan_.pieces = {pieces_in(p_.a.zero ? dtype::f32 : a.type->type), pieces_in(plan_.dequantizes ? dtype::f32 : b_)};
    // Row-major f32 and f64 are read in place if that is done once or by few strips, or if they take so little of the
    // L2 cache, and fall into so many of its sets, that packing would not repay itself.
    const bool in_place =
        b_is_row_major() && word_depth(b_) == 1 && !plan_.widens_b &&
        (plan_.splits || p_.m <= 2 * kernel_.rows ||
         b.bytes(p_.k * most(magnitude(b.row), p_.n)) <= (b.bytes(b.row) % 1024 == 0 ? 1 : 5) * cpu().l1);
    plan_.widens_rows = plan_.widens_b && few_rows() && suits_widened_rows(p_, plan_);
    plan_.packs_b = p_.b.panel != 0 ? cut : !kernel_.reads_plain_b() && !in_place && !plan_.widens_rows;
    const index row_bytes = a.bytes(a.row);
    // Tile loads are slow from rows that straddle cache lines or share a set, which a copy mends if it is used often.
    const bool awkward =
        kernel_.kind == loop::tiles &&
        (p_.m % tile_side != 0 ||
         (p_.n > 64 && (row_bytes % 1024 == 0 ||
                        (a.addresses_of(0, 0, 0).base | static_cast<std::uintptr_t>(row_bytes)) % cache_line != 0)));
    plan_.stages_a = a.type->type != kernel_.a_type || (a.column != 1 && p_.k > 1) || p_.k % kernel_.k_step != 0 ||
                     cut || awkward || (p_.source != nullptr && (p_.source->copies || kernel_.kind == loop::tiles)) ||
                     p_.a_list || (p_.a.zero && !is_integer(a.type->type));
  }

  /// Values along K in a block, and the bytes of a block of B.
  struct block_limits {
    index depth, b_bytes;
  };

  block_limits limits_from_caches() const {
    const bool tiles = kernel_.kind == loop::tiles;
    const index a_size = bytes_in(kernel_.a_type), l1 = cpu().l1, l2 = cpu().l2;
    // As a rule, a strip of A takes half the L1 cache, and a block of B a little less of the L2 cache.
    const index strip = least(round_up(p_.m, tiles ? tile_side : 1), kernel_.rows) * a_size;
    const index depth = (tiles ? l1 * 2 / 3 : l1 / 2) / strip, b_bytes = l2 * 3 / 8;
    // Where each weight is read once, no block of B need stay in a cache.
    const auto streamed = [](index values) { return block_limits{values, values * most_columns * 8}; };
    if (plan_.splits) return {split_depth, b_bytes * 2 / plan_.pieces.b};
    if (kernel_.kind == loop::dot) return streamed(l2 / 4 / (least(p_.m, 16) * a_size));
    if ((plan_.packs_b && word_depth(b_) > 1 ? p_.m <= 12 : few_rows()) && b_is_row_major() &&
        p_.n > 4 * column_unit(kernel_))
      return {most(rows_of_b_at_once(), kernel_.k_step), b_bytes};
    if (takes_wide_tiles(kernel_, p_.m) && !plan_.packs_b && !plan_.widens_b) return streamed(depth);
    if (kernel_.kind != loop::outer || few_rows()) return {depth, b_bytes};
    // B flows through the L1 cache anyway. What counts is long sums, and a few tiles for each strip of A.
    return {least(depth * 3 / 2, l2 / 2 * 8 / bits_in(kernel_.b_type) / (4 * kernel_.columns())), l2 / 2};
  }

  /// For few rows of A, B's rows are read from end to end.
  index rows_of_b_at_once() const {
    const stack& b = p_.b.values;
    // At the pace of memory, the hardware can follow only a few at a time.
    if (p_.m <= 4) return !plan_.packs_b && b.bytes(p_.k * p_.n) > 8 * cpu().l2 ? 8 : 32;
    // Rows that are whole pages apart share a set of the L1 cache, which holds eight for the second strip.
    return !plan_.packs_b && !plan_.widens_b && p_.m <= 8 && b.bytes(b.row) % 4096 == 0 ? 8 : 64;
  }

  void size_blocks() {
    const index a_size = bytes_in(kernel_.a_type), unit = column_unit(kernel_);
    const bool tight = budget_ < scratch_bytes && (plan_.stages_a || plan_.packs_b || plan_.widens_b ||
                                                   plan_.group != 0 || p_.source != nullptr || plan_.invariant);
    const index b_bits = bits_in(kernel_.b_type);
    auto [depth, b_bytes] = limits_from_caches();
    if (plan_.invariant) depth = invariant_depth / a_size;
    if (tight) {
      b_bytes = budget_ / (plan_.dequantizes ? 8 : 4);
      depth = least(depth, least(b_bytes * 8 / b_bits / unit, budget_ / 8 / (kernel_.rows * a_size)));
    }
    // Blocks start where a word of B and a step of any kernel do.
    const index step = most(most(plan_.splits ? split_step : kernel_.k_step, word_depth(b_)),
                            least(std::bit_floor(static_cast<std::size_t>(most(depth, 1))), 16));
    plan_.depth = even_part(p_.k, depth, step);
    if (const index g = plan_.group; g != 0) {
      // So many groups at most, to bound the room for their parameters.
      const index most_groups = tight ? 2 : 32;
      if (plan_.in_pieces && plan_.ragged(b_)) plan_.depth = least(plan_.depth, g);
      else if (!plan_.in_pieces && !kernel_.scales_groups)
        plan_.depth = least(plan_.depth, round_up(most_groups * g, step));
      else if (g <= plan_.depth) plan_.depth = least(plan_.depth / g, most_groups) * g;
      plan_.groups = ceil_div(plan_.depth, g) + 1;
    }
    const index k = plan_.padded(least(plan_.depth, most(p_.k, 1)));
    plan_.batch = plan_.group != 0 || p_.k > plan_.depth
                      ? 1
                      : even_part(p_.count, most(depth / (plan_.splits ? round_up(k, split_step) : k), 1), 1);
    const index columns = b_bytes * 8 / b_bits / ((plan_.splits ? round_up(k, split_step) : k) * plan_.batch);
    plan_.block_columns = most(round_down(least(columns, tight ? 2 * unit : widest()), unit), unit);
    plan_.a_step = k * a_size;
    plan_.a_stride = odd_lines(plan_.a_step * plan_.batch);
    const index steps = ceil_div(k, split_step) * plan_.batch;
    plan_.split_stride = odd_lines(steps * plan_.pieces.a * cache_line);
    plan_.split_panel = panel_stride(dtype::bf16, panel_bytes(dtype::bf16, steps * plan_.pieces.b * split_step));
    plan_.packed_panel = panel_stride(b_, panel_bytes(b_, k) * plan_.batch);
    plan_.wide_panel =
        panel_stride(kernel_.b_type, panel_bytes(kernel_.b_type, round_up(k, word_depth(b_))) * plan_.batch);
  }

  void route_sums() {
    const output& out = *p_.out;
    const bool integers = is_integer(p_.a.values.type->type);
    plan_.folds = plan_.in_pieces || p_.a.scale || (p_.b.scale && !plan_.scale_in_weights) ||
                  (integers && (plan_.a_shift != 0 || out.accumulator_bias() != nullptr || out.work() != dtype::s32));
    // Scales and conversions must not reach C's old values; corrections that only add to the sums may.
    const bool adds_only = !plan_.folds || (out.work() == dtype::s32 && !plan_.in_pieces);
    // Whether sums can rest in C may depend on its rows, so an invariant sum always meets the old value last.
    const std::size_t first =
        out.starts_by_adding() && adds_only && !plan_.invariant && may_start_from_c(kernel_, p_.a.values.type->type, b_)
            ? 1
            : 0;
    plan_.in_c = p_.c && (p_.c.column == 1 || p_.n == 1) && out.can_hold_results(first) &&
                 (!integers || out.work() == dtype::s32);
    plan_.first_step = plan_.in_c ? first : 0;
    plan_.keeps_sums = !plan_.in_c && (p_.k > plan_.depth || p_.count > plan_.batch ||
                                       (plan_.group != 0 && p_.k > plan_.group &&
                                        (plan_.in_pieces || kernel_.scales_groups) && plan_.depth % plan_.group != 0));
  }

  /// Cuts C into boxes. Cutting the rows repeats the work on B for each box, and cutting the columns that on A.
  void cut(plan& how, index threads, index count) const {
    // What fetching one value costs, counted in multiply-adds.
    const double per_step = kernel_.kind == loop::tiles ? 4 : 1, depth = static_cast<double>(most(p_.k * p_.count, 1));
    // Threads that write parts of one row of C also prefetch each other's lines away, once for the whole K. Each part
    // of a row of B starts the hardware's prefetcher anew.
    const box_costs costs{per_step * ((how.stages_a ? 8 : 3) + 4096 / depth),
                          per_step * (how.packs_b || how.widens_b ? 10 : 5),
                          per_step * (32 * task_cycles / depth + (b_is_row_major() ? 1024 : 0)), few_rows()};
    index rows = how.stages_a ? 2 * cpu().l2 / how.a_stride : p_.m;
    // Pieces of A share the L2 cache with those of B.
    if (how.splits) rows = least(rows, cpu().l2 * 3 / 8 / how.split_stride);
    if (p_.source != nullptr) rows = least(rows, most_gathered_rows);
    division d{count, p_.m, p_.n, kernel_.rows, column_unit(kernel_), threads};
    divide(d, costs, rows);
    // Staged rows are used once for each block of B. If that is the only one they can stay in the caches: the more
    // easily, the less there is to do to B for each box.
    const bool b_ready = p_.k <= how.depth && p_.count <= how.batch && !how.packs_b && !how.widens_b;
    if (how.stages_a && d.task_columns <= how.block_columns)
      divide(d, costs, least(rows, cpu().l2 / (b_ready ? 8 : 2) / how.a_stride));
    how.task_rows = d.task_rows;
    how.task_columns = d.task_columns;
  }

  void lay_out(plan& how) const {
    const index unit = column_unit(kernel_), word = word_bytes(kernel_.a_type);
    how.block_columns = even_part(how.task_columns, plan_.block_columns, unit);
    const index chunk_bytes = least(cpu().l1 * 3 / 4, budget_ / 8);
    how.chunk_rows = most(round_down(chunk_bytes / (how.block_columns * word), kernel_.rows), kernel_.rows);
    const index panels = how.padded_columns() / panel_width();
    const index rows = kernel_.kind == loop::tiles ? round_up(how.task_rows, tile_side) : how.task_rows;
    const index per_column = how.padded_columns() * 4, pieces = how.in_pieces ? how.groups : 1;
    arena memory;
    scratch_layout& at = how.at;
    at.a = memory.take(how.stages_a ? (rows + 1) * how.a_stride : 0);
    at.raw_a = memory.take(p_.source != nullptr ? (how.stages_a ? rows + 1 : 1) * how.a_stride : 0);
    at.raw_b = memory.take(
        p_.columns != nullptr ? (how.depth + 1) * round_up(how.block_columns * bytes_in(b_), cache_line) : 0);
    at.table = memory.take(p_.source != nullptr ? rows * how.batch * size_of<index> : 0);
    at.packed_b = memory.take(how.packs_b ? panels * how.packed_panel : 0);
    at.wide_b = memory.take(how.widens_b ? (panels + (how.widens_rows ? 1 : 0)) * how.wide_panel : 0);
    at.results = memory.take(
        how.in_c ? 0 : (how.keeps_sums ? how.task_rows : how.most_chunk_rows()) * how.result_stride() * word);
    at.weight_scales = memory.take(how.dequantizes ? how.groups * per_column : 0);
    at.weight_zeros = memory.take(how.dequantizes ? how.groups * per_column : 0);
    if (how.splits) {
      at.split_a = memory.take(rows * how.split_stride);
      at.split_b = memory.take(panels * how.split_panel);
      at.extreme_rows = memory.take(rows * 4);
      at.extreme_columns = memory.take(per_column);
    }
    if (how.folds) {
      at.partial = memory.take(how.in_pieces ? how.most_chunk_rows() * per_column : 0);
      at.ones = memory.take(how.a_step);
      for (index* offset : {&at.a_scales, &at.a_zeros, &at.a_sums}) *offset = memory.take(pieces * how.task_rows * 4);
      for (index* offset : {&at.b_scales, &at.b_zeros}) *offset = memory.take(pieces * per_column);
      at.b_sums = memory.take(how.in_pieces ? pieces * per_column : how.task_columns * 4);
      at.bias = memory.take(per_column);
    }
    at.bytes = memory.used;
  }

  /// Bytes of a row of A in a block along K, where that may not depend on the rows: six rows fill half an L1 cache.
  static constexpr index invariant_depth = 2560;
  /// Values along K in a block of pieces: enough to hide the adding of each tile's sums to C.
  static constexpr index split_depth = 512;
  /// Wider blocks gain nothing, and would push a chunk of sums out of the L1 cache.
  static constexpr index most_columns = 1024;
  /// Enough for a block of B to repay its fetching, while the pixels and their sums stay in the caches.
  static constexpr index most_gathered_rows = 384;

  const product& p_;
  const kernel_info& kernel_;
  dtype b_;
  index budget_;
  plan plan_;
};

}  // namespace brg::detail::inline BRG_ABI
