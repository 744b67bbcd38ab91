// A GEMM, batched or not, as products.
#pragma once

#include <brg/gemm/operands.hpp>

namespace brg::detail::inline BRG_ABI {

class gemm_job {
 public:
  /// Checks the shapes. `swapped` multiplies B's type by A's, where that may be done instead; it may be null,
  /// and unless it is B's own method it has only dot loops.
  gemm_job(operand& a, const weights& b, const output& out, const method* swapped, const settings& s)
      : a_(a), b_(&b), out_(out), c_(out.c().values), swapped_(swapped) {
    check_shapes();
    check_factors(a, b, out);
    check_inputs_apart(a, b, out);
    raise_rank(a_, c_.rank);
    if (b.values.rank < c_.rank) {
      raise_rank(raised_.emplace(b), c_.rank);
      b_ = &*raised_;
    }
    const int row = c_.rank - 2, column = c_.rank - 1;
    count_ = product_of(c_.shape().first(static_cast<std::size_t>(row)));
    stacked_ = count_ > 1 && can_stack();
    // C^T = B^T A^T is the same work. It suits a C stored by columns, and one with too few columns to fill a vector.
    const index m = c_.extents[row], n = c_.extents[column];
    const bool by_columns = n > 1 && c_.strides[column] != 1 && (c_.strides[row] == 1 || m == 1) && m > 1;
    const bool narrow =
        n <= (bits_in(a.values.type->type) == 8 && !is_integer(a.values.type->type) ? 4 : narrow_columns) &&
        m > 2 * n && a_.values.strides[column] == 1 && a_.values.extents[column] >= 64 + 4 * n;
    const bool long_vector = n == 1 && m > 1 && a_.values.strides[row] == 1;
    const bool wide = m <= narrow_columns && n > 2 * m && b_->values.strides[row] == 1;
    // All of that depends on the number of rows, and changes the order of a float sum.
    const bool may_swap = !stacked_ && !a.is_quantized() && !b.is_quantized() && out.accumulator_bias() == nullptr &&
                          (!s.batch_invariant || is_integer(a.values.type->type));
    if (may_swap && narrow && b.panel != 0) plan_unpacking();
    const bool wanted = narrow || (swapped_ == b.how && ((by_columns && !wide) || long_vector));
    if (!may_swap || b_->panel != 0 || !wanted) swapped_ = nullptr;
    first_ = at(0);
    if (stacked_) stack_rows();
    check_product(first_, a_);
  }

  bool empty() const { return c_.empty(); }
  schedule scheduled(const settings& s) const { return {first_, count_, s}; }

  void run(const settings& s, task_function run_one) {
    const call_log log(s);
    if (empty()) {
      if (log) log.print("gemm", {&a_.values, &b_->values, &c_}, family_name(s.simd), "none", 1);
      return;
    }
    if (unpacked_) unpack(s.simd);
    if (swapped_ == nullptr) first_.whole_a = &a_;
    const schedule work = scheduled(s);
    // Small products go to the threads in runs, so that taking the next costs little beside doing it.
    const index all = count_ * work.tasks, run = most(all / (16 * index{work.threads}), 1);
    parallel(s, work.threads, ceil_div(all, run), work.how.at.bytes, [&](index item, std::byte* scratch) {
      if (work.tasks == 1 && work.how.is_one_call(first_)) return run_calls(work.how, part_of(all, run, item));
      for (index i = item * run; i < least(all, (item + 1) * run); ++i) {
        if (i < work.tasks) {
          run_one(work.how, first_, i, scratch);
        } else {
          product p = at(i / work.tasks);
          p.a.sums.column_group = first_.a.sums.column_group;
          run_one(work.how, p, i % work.tasks, scratch);
        }
      }
    });
    if (log)
      log.print("gemm", {&a_.values, &b_->values, &c_}, work.how.kernel->isa, kernel_name(*work.how.kernel),
                work.threads);
  }

 private:
  /// Up to here, dot products along K beat vectors along N that are partly empty.
  static constexpr index narrow_columns = 12;

  /// A packed B of so few columns is one panel, mostly padding. Its columns are taken out again, for dot products.
  void plan_unpacking() {
    const tensor& b = b_->values;
    const dtype type = b.type->type;
    const index depth = round_up(b.extents[b.rank - 2], word_depth(type));
    if (count_ != 1 || empty() || type != a_.values.type->type || depth * narrow_columns * 8 > scratch_bytes) return;
    panel_ = {b.data + matrix{b.data, b.type}.bytes(b.offset), 0, panel_width(), 1};
    weights plain = *b_;
    plain.panel = 0, plain.sums = {};
    plain.values.data = unpacked_.emplace(scratch_bytes).data(), plain.values.offset = 0;
    plain.values.strides[b.rank - 2] = 1, plain.values.strides[b.rank - 1] = depth;
    b_ = &raised_.emplace(plain);
    swapped_ = b_->how;
  }

  void unpack(family f) const {
    const tensor& b = b_->values;
    const index words = b.strides[b.rank - 1] / word_depth(b.type->type);
    const auto copy = word_depth(b.type->type) == 1 ? b.type->gather : copy_elements<u32>;
    copy(f, panel_, {b.data, 0, 1, words}, words, b.extents[b.rank - 1]);
  }

  void check_shapes() const {
    const tensor &a = a_.values, &b = b_->values;
    const auto extent = [](const tensor& t, int from_end) {
      return from_end <= t.rank ? t.extents[t.rank - from_end] : 1;
    };
    if (extent(a, 1) != extent(b, 2))
      fail({"A ", a.shape(), " has ", extent(a, 1), " columns, but B ", b.shape(), " has ", extent(b, 2), " rows"});
    const int rank = std::max({a.rank, b.rank, c_.rank});
    coordinates wanted{};
    wanted[rank - 2] = extent(a, 2);
    wanted[rank - 1] = extent(b, 1);
    for (int d = 3; d <= rank; ++d) {
      if (extent(a, d) != extent(b, d) && extent(a, d) != 1 && extent(b, d) != 1)
        fail({"the batches of A ", a.shape(), " and B ", b.shape(), " do not broadcast"});
      wanted[rank - d] = extent(a, d) == 1 ? extent(b, d) : extent(a, d);
    }
    const std::span<const index> shape(wanted.data(), static_cast<std::size_t>(rank));
    if (!same(shape, c_.shape()))
      fail({"C has extents ", c_.shape(), ", but A ", a.shape(), " times B ", b.shape(), " has ", shape});
  }

  /// The stride between all rows of the batch in `t`, if they are evenly spaced.
  [[gnu::noinline]] std::optional<index> row_stride(const tensor& t) const {
    std::array<std::array<index, 2>, max_rank> nest{};
    for (int d = 0; d < c_.rank - 1; ++d) {
      if (t.groups[d] != 1) return std::nullopt;
      nest[d] = {c_.extents[d], t.strides[d]};
    }
    return merged_stride(std::span(nest).first(static_cast<std::size_t>(c_.rank - 1)));
  }

  /// With one B for all, the batch can be one product of all its rows, which reads B once.
  bool can_stack() const {
    if (c_.rank - 1 > std::ssize(row_map{}.counts) || empty()) return false;
    for (const tensor* t : {&b_->values, &b_->scale, &b_->zero, out_.accumulator_bias()})
      for (int d = 0; t != nullptr && d < c_.rank - 2; ++d)
        if (t->strides[d] != 0) return false;
    bool even = true;
    for (const tensor* t : a_.parts()) even = even && (!*t || row_stride(*t));
    return even;
  }

  void stack_rows() {
    product& p = first_;
    p.m *= std::exchange(count_, 1);
    p.rows.dims = c_.rank - 1;
    std::copy_n(c_.extents.begin(), p.rows.dims, p.rows.counts.begin());
    p.rows.steps.fill(1);
    const std::array<stack*, 4> parts{&p.a.values, &p.a.scale, &p.a.zero, &p.a.sums};
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i]->row = row_stride(*a_.parts()[i]).value_or(0);
    if (const std::optional<index> stride = row_stride(c_)) p.c.row = *stride;
    else p.c = {};
  }

  /// Products that are each one call of the kernel differ only in three addresses.
  void run_calls(const plan& how, range products) const {
    const kernel_info& kernel = *how.kernel;
    const product& p = first_;
    const tensor& a = swapped_ != nullptr ? b_->values : a_.values;
    const tensor& b = swapped_ != nullptr ? a_.values : b_->values;
    const stack& rows = p.a.values;
    const kernel_call first{p.m,
                            p.n,
                            p.k,
                            1,
                            {rows.addresses_of(0, 0, 0), rows.bytes(rows.row)},
                            b_in_place(kernel, p, {}, 0),
                            p.c.address(0, 0),
                            p.c.bytes(p.c.row),
                            how.first_step == 1};
    const int rank = c_.rank - 2;
    const bool finishes = out_.has_steps(how.first_step);
    site where = p.origin;
    coordinates& at = where.at;
    unravel(products.begin, c_.extents, rank, at);
    kernel_call call = first;
    for (index i = 0; i < products.size; ++i) {
      index in_a = 0, in_b = 0, in_c = 0;
      for (int d = 0; d < rank; ++d)
        in_a += at[d] * a.strides[d], in_b += at[d] * b.strides[d], in_c += at[d] * c_.strides[d];
      call.a.first.base = first.a.first.base + static_cast<std::uintptr_t>(p.a.values.bytes(in_a));
      call.b.first.base = first.b.first.base + static_cast<std::uintptr_t>(p.b.values.bytes(in_b));
      call.c = first.c + p.c.bytes(in_c);
      kernel.run(call);
      if (finishes) out_.finish(how.simd, {call.c, p.c.row, p.m, p.n, &where, 0, {}, {}}, how.first_step, true);
      for (int d = rank - 1; d >= 0 && ++at[d] == c_.extents[d]; --d) at[d] = 0;
    }
  }

  product at(index number) const {
    const int row = c_.rank - 2, column = c_.rank - 1;
    product p;
    p.m = c_.extents[row], p.n = c_.extents[column], p.k = a_.values.extents[column];
    p.how = b_->how;
    p.out = &out_;
    p.origin = {{}, row, column};
    if (number > 0) unravel(number, c_.extents, row, p.origin.at);
    set_factor(p.a, a_, p.origin, -1);
    set_factor(p.b, *b_, p.origin, -1);
    p.b.panel = b_->panel;
    p.c = c_.plane(p.origin);
    if (swapped_ != nullptr) {
      p.how = swapped_;
      p.swapped = true;
      std::swap(p.m, p.n);
      p.a.values = std::exchange(p.b.values, p.a.values.transposed()).transposed();
      p.c = p.c.transposed();
      std::swap(p.origin.row_dim, p.origin.column_dim);
    }
    return p;
  }

  operand& a_;
  const weights* b_;
  std::optional<weights> raised_;
  std::optional<temporary> unpacked_;
  strided panel_{};
  const output& out_;
  const tensor& c_;
  const method* swapped_;
  index count_ = 1;
  bool stacked_ = false;
  product first_;
};

}  // namespace brg::detail::inline BRG_ABI
