// The blocked loops of one task, and the sharing of tasks among threads.
#pragma once

#include <brg/gemm/fetch.hpp>
#include <brg/threads/parallel.hpp>

namespace brg::detail::inline BRG_ABI {

/// One box of one product, on one thread. Unless `Scales`, it has none of the code for scales and zero points.
template <work_type Sum, bool Scales> class task {
 public:
  task(const plan& how, const product& p, range rows, range columns, std::byte* scratch)
      : how_(how), p_(p), rows_(rows), columns_(columns), scratch_(scratch), folder_(how, p, rows, columns, scratch) {}

  void run() {
    k_block block = block_at(0, 0);
    for (first_ = true, last_ = false; !last_; first_ = false) {
      const k_block next =
          block.k.end() < p_.k ? block_at(block.batch.begin, block.k.end()) : block_at(block.batch.end(), 0);
      last_ = next.k.size == 0;
      kernel_call call{rows_.size,       0,  how_.kernel->kind == loop::dot ? block.k.size : how_.padded(block.k.size),
                       block.batch.size, {}, {},
                       nullptr,          0,  false};
      call.read_shared = how_.read_shared;
      if (block.k.size > 0) call.a = fetch_a<Scales>(how_, p_, rows_, block, scratch_);
      if (how_.splits && block.k.size > 0) how_.kernel->split->split_a(call, split_from(0));
      if constexpr (may_fold)
        if (how_.folds) folder_.start_a(block, call, first_, last_);
      for (index c = columns_.begin; c < columns_.end(); c += how_.block_columns) {
        const range columns{c, least(how_.block_columns, columns_.end() - c)};
        call.n = columns.size;
        if (block.k.size > 0) fetch_b<Scales>(how_, p_, block, columns, scratch_, call);
        if (how_.splits && block.k.size > 0) how_.kernel->split->split_b(call, split_from(0));
        if constexpr (may_fold)
          if (how_.folds) folder_.start_b(block, call, columns, first_, last_);
        call.ahead =
            columns.end() < columns_.end() ? lookahead_to(block, columns.end()) : lookahead_to(next, columns_.begin);
        multiply(block, call, columns);
      }
      block = next;
    }
  }

 private:
  /// Integer sums are also folded to correct a shift of A, to add a bias, and to become f32.
  static constexpr bool may_fold = Scales || one_of<Sum, s32>;

  /// Empty past the end, and if there is nothing to sum.
  k_block block_at(index i, index k) const {
    if (i >= p_.count || p_.k == 0) return {};
    index size = least(how_.depth, p_.k - k);
    if ((how_.in_pieces || how_.kernel->scales_groups) && how_.group > how_.depth)
      size = least(size, how_.group - k % how_.group);
    return {{i, least(how_.batch, p_.count - i)}, {k, size}};
  }

  /// The pieces for the task's rows from `row` on.
  split_block split_from(index row) const {
    const scratch_layout& at = how_.at;
    return {scratch_ + at.split_a + row * how_.split_stride,
            scratch_ + at.split_b,
            reinterpret_cast<u32*>(scratch_ + at.extreme_rows) + row,
            reinterpret_cast<u32*>(scratch_ + at.extreme_columns),
            how_.split_stride,
            how_.split_panel,
            how_.pieces};
  }

  /// Packed weights usually come from memory, so the kernel fetches their next block while it works on this one.
  lookahead lookahead_to(const k_block& block, index column) const {
    if (p_.b.panel == 0 || block.k.size == 0) return {};
    // With so many strips the first one's wait does not show, and the tiles run faster without.
    if (rows_.size > 96 * how_.kernel->rows) return {};
    if (takes_wide_tiles(*how_.kernel, rows_.size) && how_.kernel->kind != loop::tiles && !how_.widens_b) return {};
    const b_panels b = packed_panels(p_, block.batch.begin, block.k.begin, column);
    const index bytes = panel_bytes(p_.b.values.type->type, block.k.size);
    const bool adjoining = b.first.list == nullptr && b.first.step > 0 && b.first.step < b.panel;
    return {b.first[0], b.panel, bytes + (adjoining ? (block.batch.size - 1) * b.first.step : 0)};
  }

  /// All rows against one block of B, chunk by chunk.
  void multiply(const k_block& block, const kernel_call& whole, range columns) const {
    const bool finishes = last_ && (!how_.in_c || p_.out->has_steps(how_.first_step));
    const bool in_chunks = finishes || how_.in_pieces || (last_ && how_.folds);
    const index size = word_bytes(how_.kernel->a_type);
    for (index row = 0, rows = 0; row < rows_.size; row += rows) {
      rows = rows_.size - row;
      if (in_chunks && rows >= how_.chunk_rows + how_.kernel->rows) rows = how_.chunk_rows;
      kernel_call call = whole;
      call.m = rows;
      call.a.skip_rows(row);
      if (rows < rows_.size && call.ahead.first != nullptr) {
        call.ahead.first += whole.ahead.bytes * row / rows_.size;
        call.ahead.bytes = ceil_div(whole.ahead.bytes * rows, rows_.size);
      }
      call.c_stride = (how_.in_c ? p_.c.row : how_.result_stride()) * size;
      call.c = how_.in_c ? p_.c.address(rows_.begin + row, columns.begin) : scratch_ + how_.at.results;
      if (how_.keeps_sums) call.c += row * call.c_stride + (columns.begin - columns_.begin) * size;
      call.accumulate = !first_ || how_.first_step == 1;
      if (how_.splits && call.k > 0) how_.kernel->split->multiply(call, split_from(row));
      else if (!how_.in_pieces) run_kernel(call);
      if constexpr (Scales)
        if (how_.in_pieces) multiply_pieces(block, call, row);
      if constexpr (may_fold)
        if (last_ && how_.folds && !how_.in_pieces)
          folder_.fold({call.c, call.c_stride, call.c, call.c_stride, rows, columns.size}, row, 0, true);
      if (finishes) finish(call, rows_.begin + row, columns.begin);
    }
  }

  void multiply_pieces(const k_block& block, const kernel_call& whole, index row) const {
    const index pieces = folder_.pieces(block).size;
    for (index g = 0; g < pieces; ++g) {
      kernel_call call = whole;
      folder_.narrow(call, block, g);
      call.c = scratch_ + how_.at.partial;
      call.c_stride = how_.padded_columns() * 4;
      call.accumulate = false;
      call.ahead.bytes /= pieces;
      call.ahead.first += g * call.ahead.bytes;
      run_kernel(call);
      folder_.fold({call.c, call.c_stride, whole.c, whole.c_stride, call.m, call.n}, row, g, first_ && g == 0);
    }
  }

  void run_kernel(const kernel_call& call) const {
    if (call.k > 0) return how_.kernel->run(call);
    for (index r = 0; !call.accumulate && r < call.m; ++r)
      std::memset(call.c + r * call.c_stride, 0, static_cast<std::size_t>(call.n * word_bytes(how_.kernel->a_type)));
  }

  void finish(const kernel_call& call, index row, index column) const {
    const index stride = how_.in_c ? p_.c.row : how_.result_stride();
    for (index r = 0, run = 0; r < call.m; r += run) {
      run = call.m - r;
      const site where = p_.locate(row + r, column, run);
      p_.out->finish(how_.simd, {call.c + r * call.c_stride, stride, run, call.n, &where, 0, {}, {}}, how_.first_step,
                     how_.in_c);
    }
  }

  const plan& how_;
  const product& p_;
  range rows_, columns_;
  std::byte* scratch_;
  folder<Sum, Scales> folder_;
  bool first_ = true, last_ = false;
};

inline index tasks_in(const plan& how, const product& p) {
  return ceil_div(p.m, how.task_rows) * ceil_div(p.n, how.task_columns);
}

/// Does task `number` of a product whose sums are of type `Sum`.
template <work_type Sum, bool Scales = !one_of<Sum, double>>
void run_task(const plan& how, const product& p, index number, std::byte* scratch) {
  const index down = ceil_div(p.m, how.task_rows);
  task<std::conditional_t<one_of<Sum, s32>, s32, float>, Scales>(how, p, part_of(p.m, how.task_rows, number % down),
                                                                 part_of(p.n, how.task_columns, number / down), scratch)
      .run();
}

using task_function = void (*)(const plan&, const product&, index, std::byte*);

/// How `count` products of one shape are shared among threads.
struct schedule {
  plan how;
  division shares;
  int threads = 1;
  index tasks = 0;

  schedule(const product& p, index count, const settings& s, index budget = scratch_bytes) {
    choice chosen = s.batch_invariant ? choose_invariant(p, s.cap, budget == scratch_bytes) : choose(p, s.cap);
    threads = threads_for(s, cycles_for(p, *chosen.kernel) * static_cast<double>(count));
    take_shortcut(p, threads, chosen);
    how = planner(p, chosen, s.simd, budget).split(threads, count);
    // What is copied to scratch belongs to one thread.
    const shared wanted = s.cap >= isa_level::avx10_2 ? s.read_shared : shared::none;
    how.read_shared = shared_if((p.swapped ? has_b(wanted) : has_a(wanted)) && !how.stages_a,
                                (p.swapped ? has_a(wanted) : has_b(wanted)) && !how.packs_b && !how.widens_b);
    shares = {count,           p.m, p.n, chosen.kernel->rows, column_unit(*chosen.kernel), threads, how.task_rows,
              how.task_columns};
    tasks = tasks_in(how, p);
    threads = static_cast<int>(least(threads, tasks * count));
  }
};

/// Does `count` products of one shape. `with_product(i, use)` makes number `i` and returns what `use` gives for it.
template <std::invocable<index, void (*)(const product&)> Products>
schedule run_products(index count, const Products& with_product, const settings& s, task_function run_one) {
  const schedule work = with_product(0, [&](const product& p) { return schedule(p, count, s); });
  parallel(s, work.threads, count * work.tasks, work.how.at.bytes, [&](index item, std::byte* scratch) {
    with_product(item / work.tasks, [&](const product& p) { run_one(work.how, p, item % work.tasks, scratch); });
  });
  return work;
}

}  // namespace brg::detail::inline BRG_ABI
