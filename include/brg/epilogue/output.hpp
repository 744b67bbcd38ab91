// An output with its epilogue: takes blocks of results through the steps, quantises them and stores them.
#pragma once

#include <brg/epilogue/apply.hpp>

namespace brg::detail::inline BRG_ABI {

/// From real units to an output's codes, but for the rounding.
template <bool Offset> struct to_codes_step {
  std::tuple<old_output, old_output> operands() const;
  template <class V> BRG_INLINE V operator()(const V& x, const V& scale, const V& zero) const {
    if constexpr (Offset) return (x - zero) / scale;
    else return x / scale + zero;
  }
};
using quantize_step = to_codes_step<false>;

/// From codes to real units.
template <bool Offset> struct dequantize_step {
  std::tuple<old_output, old_output> operands() const;
  template <class V> BRG_INLINE V operator()(const V& x, const V& scale, const V& zero) const {
    if constexpr (Offset) return fma(x, scale, zero);
    else return (x - zero) * scale;
  }
};

/// Bytes of results that go through all steps together, so that they and the operands stay in the L1 cache.
inline constexpr index pass_bytes = 6144;
/// The most columns of such a pass, unless the rows are too few to fill it.
inline constexpr index pass_columns = 384;

/// Calls `body(block)` for the passes that make up `all`.
template <work_type T, std::invocable<step_block&> Body>
BRG_INLINE void for_each_pass(const step_block& all, int rank, const Body& body, index columns = pass_columns) {
  constexpr index elements = pass_bytes / size_of<T>;
  const index width = even_part(all.columns, most(columns, round_down(elements / most(all.rows, 1), 16)), 16);
  const index height = elements / width;
  site where = *all.where;
  for (index r = 0; r < all.rows; r += height)
    for (index c = 0; c < all.columns; c += width) {
      where.at[where.row_dim] = all.where->at[where.row_dim] + r * where.row_step;
      where.at[where.column_dim] = all.where->at[where.column_dim] + c;
      T* data = static_cast<T*>(all.data) + r * all.stride + c;
      step_block block{data, all.stride, least(height, all.rows - r), least(width, all.columns - c), &where, rank,
                       {},   {}};
      body(block);
    }
}

/// Reads blocks of tensors in the work type `T`, in place where they already have it.
template <work_type T> class block_reader {
 public:
  /// Makes the part of `t` that lies under `block` its operand `i`. An absent tensor reads as zeros.
  void fetch(family f, const tensor& t, step_block& block, int i) {
    T* held = held_[i];
    block.operands[i] = held;
    block.operand_strides[i] = 0;
    if (!t) {
      std::fill_n(held, block.columns, T{0});
      return;
    }
    window w = window_at(t, *block.where, block.rows, block.columns);
    if (const index group = w.of.row_group; group > 1 && w.rows.begin % group + w.rows.size <= group) {
      w.of.offset += w.rows.begin / group * std::exchange(w.of.row, 0);
      w.of.row_group = 1;
    }
    if (w.of.has_dense_rows(dtype_of<T>) && w.of.row_group == 1 && w.of.column_group == 1) {
      block.operands[i] = w.of.address(w.rows.begin, w.columns.begin);
      block.operand_strides[i] = w.of.row;
    } else {
      if (w.of.row != 0) block.operand_strides[i] = block.columns;
      read(f, w.of, {w.rows.begin, w.of.row == 0 ? 1 : w.rows.size}, w.columns, held, block.columns);
    }
  }

  /// Runs `Step`, whose operands are the scales and zero points of `o`, on `block`.
  template <step Step> void apply_parameters(family f, const operand& o, step_block block) {
    const Step step;
    fetch(f, o.scale, block, 0);
    fetch(f, o.zero, block, 1);
    vectorised<apply_step<Step, T>>(f, &step, block);
  }

  /// Turns the codes of `o` in `block` into real values.
  void dequantize(family f, const operand& o, const step_block& block) {
    if (o.zero_is_offset) apply_parameters<dequantize_step<true>>(f, o, block);
    else if (o.is_quantized()) apply_parameters<dequantize_step<false>>(f, o, block);
  }

  /// Fills `block` with the real values of `o`.
  void read_real(family f, const operand& o, const step_block& block) {
    const window w = window_at(o.values, *block.where, block.rows, block.columns);
    read(f, w.of, w.rows, w.columns, static_cast<T*>(block.data), block.stride);
    if constexpr (std::floating_point<T>) dequantize(f, o, block);
  }

 private:
  alignas(cache_line) T held_[max_step_operands][pass_bytes / sizeof(T)];
};

/// Unless `Scales`, the output is not quantised, and the code for that is not compiled.
template <work_type Sum, bool Scales = true> struct sums_of {};

class output {
 public:
  /// Checks `c`, and the steps' operands against it. `Sum` is the type of the results, and `scaled` says whether they
  /// are scaled on their way here.
  template <work_type Sum, bool Scales>
  output(const operand_names& names, const operand& c, std::span<const step_ref> steps, sums_of<Sum, Scales> /*sums*/,
         bool scaled)
      : c_(c), steps_(steps), finish_(finish_as<real_of<Sum>, Scales>) {
    check(names, dtype_of<Sum>, scaled);
    if constexpr (one_of<Sum, s32>)
      if (work_ == dtype::s32) finish_ = finish_as<s32, false>;
  }
  template <work_type Sum, std::size_t Capacity>
  output(const operand_names& names, const operand& c, const step_list<Sum, Capacity>& list, bool scaled)
      : output(names, c, list.steps(), sums_of<Sum>{}, scaled) {}

  const operand& c() const { return c_; }
  /// The type of the blocks that `finish` takes.
  dtype work() const { return work_; }
  /// What to add to integer sums before the scales, if anything.
  const tensor* accumulator_bias() const { return accumulator_bias_; }
  /// True if the first step just adds the old output.
  bool starts_by_adding() const { return !steps_.empty() && steps_[0].adds_output; }
  /// True if results may rest in C before step `first` runs: it has their type, and no step from there on reads it.
  bool can_hold_results(std::size_t first) const {
    return c_.values.type->type == work_ && !c_.is_quantized() && first >= steps_reading_c_;
  }
  std::span<const step_ref> steps() const { return steps_; }
  bool has_steps(std::size_t first) const { return first < steps_.size(); }

  bool is_by_columns(const site& where) const {
    return c_.values.strides[where.row_dim] == 1 && c_.values.strides[where.column_dim] > 1;
  }
  bool uses_coordinates() const { return uses_coordinates_; }
  /// Calls `body(tensor)` for all that `finish` reads or writes.
  template <std::invocable<const tensor&> Body> void for_each_tensor(const Body& body) const {
    for (const tensor* t : {&c_.values, &c_.scale, &c_.zero})
      if (*t) body(*t);
    for (const step_ref& step : steps_)
      for (const tensor& t : step.operands)
        if (t) body(t);
  }

  /// Takes `block` through the steps from `first` on and stores it, unless it is `in_place` in C.
  void finish(family f, const step_block& block, std::size_t first, bool in_place) const {
    finish_(*this, f, block, first, in_place);
  }

 private:
  void check(const operand_names& names, dtype sum, bool scaled) {
    check_distinct(names.values, c_.values);
    check_apart(names.values, c_.values, names.scale, c_.scale);
    check_apart(names.values, c_.values, names.zero, c_.zero);
    if (c_.zero_is_offset) fail({names.values, " takes zero points, not an offset"});
    bool exact = sum == dtype::s32 && !scaled && c_.values.type->type == dtype::s32 && !c_.is_quantized();
    for (const step_ref& step : steps_) {
      uses_coordinates_ |= step.uses_coordinates;
      exact = exact && (step.exact || step.before_scales);
      if (step.before_scales && std::exchange(accumulator_bias_, step.operands) != nullptr)
        fail({"an epilogue takes one accumulator_bias"});
      for (const tensor& t : std::span(step.operands, static_cast<std::size_t>(step.operand_count))) {
        exact = exact && (!t || is_integer(t.type->type));
        if (!t || (same_elements(t, c_.values) && !step.before_scales))
          steps_reading_c_ = static_cast<std::size_t>(&step - steps_.data()) + 1;
        else check_apart(names.values, c_.values, "an operand of the epilogue", t);
      }
    }
    work_ = exact || sum == dtype::f64 ? sum : dtype::f32;
  }

  template <work_type T, bool Scales>
  static void finish_as(const output& self, family f, const step_block& all, std::size_t first, bool in_place) {
    const operand& c = self.c_;
    block_reader<T> reader, old_reader;
    alignas(cache_line) T old[pass_bytes / sizeof(T)];
    const auto pass = [&](step_block& block) BRG_LAMBDA {
      const site& where = *block.where;
      for (const step_ref& step : self.steps_.subspan(first)) {
        if (step.before_scales) continue;
        for (int i = 0; i < step.operand_count; ++i) {
          if (step.operands[i] || !Scales || !c.is_quantized()) {
            reader.fetch(f, step.operands[i] ? step.operands[i] : c.values, block, i);
          } else if constexpr (Scales) {
            old_reader.read_real(f, c, {old, block.columns, block.rows, block.columns, &where, block.rank, {}, {}});
            block.operands[i] = old;
            block.operand_strides[i] = block.columns;
          }
        }
        (one_of<T, s32> ? step.exact : step.real)(f, step.self, block);
      }
      if (in_place) return;
      if constexpr (Scales && one_of<T, float>)
        if (c.is_quantized()) reader.template apply_parameters<quantize_step>(f, c, block);
      const window w = window_at(c.values, where, block.rows, block.columns);
      write(f, w.of, w.rows, w.columns, static_cast<T*>(block.data), block.stride);
    };
    for_each_pass<T>(all, c.values.rank, pass, self.is_by_columns(*all.where) ? 32 : pass_columns);
  }

  const operand& c_;
  std::span<const step_ref> steps_;
  void (*finish_)(const output&, family, const step_block&, std::size_t, bool);
  const tensor* accumulator_bias_ = nullptr;
  /// One past the last step that reads C.
  std::size_t steps_reading_c_ = 0;
  dtype work_ = dtype::f32;
  bool uses_coordinates_ = false;
};

}  // namespace brg::detail::inline BRG_ABI
