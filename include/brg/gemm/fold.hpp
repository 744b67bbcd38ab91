// Folding: zero points and scales applied to sums.
//
// With A = a - za and B = b - zb over k values, the sum of A * B is that of a * b, less za times b's column sum, less
// zb times (a's row sum - k * za). In wrapping s32 arithmetic that is exact whenever the true result fits.
#pragma once

#include <brg/gemm/plan.hpp>

namespace brg::detail::inline BRG_ABI {

/// Each array has an entry for each row or each column, or is null.
struct fold_terms {
  const float *a_scales, *b_scales;
  const s32 *a_zeros, *b_sums, *b_zeros, *a_sums, *bias;
};

struct folding {
  row_pair block;
  fold_terms terms;
  bool accumulate;
};

template <class From, class To> struct fold_sums {
  template <simd_tag S> BRG_INLINE static void run(const folding& given) {
    const auto [p, t, accumulate] = given;
    for (index r = 0; r < p.rows; ++r) {
      const floats<S> a_scale = t.a_scales != nullptr ? t.a_scales[r] : 1.0F;
      const words<S> a_zero = static_cast<u32>(t.b_sums != nullptr ? t.a_zeros[r] : 0);
      const words<S> a_sum = static_cast<u32>(t.b_zeros != nullptr ? t.a_sums[r] : 0);
      fold_row<S>(p.from + r * p.from_stride, p.to + r * p.to_stride, p.columns, t, a_scale, a_zero, a_sum, accumulate);
    }
  }

  template <simd_tag S>
  BRG_INLINE static void fold_row(const std::byte* from, std::byte* to, index columns, const fold_terms& t,
                                  const floats<S>& a_scale, const words<S>& a_zero, const words<S>& a_sum,
                                  bool accumulate) {
    for_each_vector<words<S>::size>(columns, [&](index c, auto count) BRG_LAMBDA {
      const auto load = [&](const void* p) BRG_LAMBDA { return load_lanes<S, u32, u32>(p, count); };
      words<S> x = load(from + c * 4);
      if constexpr (one_of<From, s32>) {
        if (t.b_sums != nullptr) x = x - a_zero * load(t.b_sums + c);
        if (t.b_zeros != nullptr) x = x - a_sum * load(t.b_zeros + c);
        if (t.bias != nullptr) x = x + load(t.bias + c);
      }
      if constexpr (one_of<To, s32>) {
        store_lanes<u32>(to + c * 4, accumulate ? x + load(to + c * 4) : x, count);
      } else {
        floats<S> y =
            (one_of<From, s32> ? x.template as<s32>().template to<float>() : x.template as<float>()) * a_scale;
        if (t.b_scales != nullptr) y = y * load(t.b_scales + c).template as<float>();
        store_lanes<float>(to + c * 4, accumulate ? y + load(to + c * 4).template as<float>() : y, count);
      }
    });
  }
};

/// Adds the sum of each row of a call's A, whose type is `T`, to `sums`.
template <class T> struct sum_rows {
  template <simd_tag S> BRG_INLINE static void run(const kernel_call& call, s32* sums) {
    const words<S> ones = 0x00010001U;
    for (index r = 0; r < call.m; ++r) {
      words<S> sum = 0U;
      for (index i = 0; i < call.count; ++i)
        for_each_vector<S::vector_bytes>(call.k * size_of<T>, [&](index at, auto count) BRG_LAMBDA {
          const words<S> x = load_lanes<S, u8, u8>(call.a.row(i, r) + at, count).template as<u32>();
          if constexpr (one_of<T, s16>) S::multiply_add(sum, x, ones);
          else
            S::multiply_add(
                sum, (byte_pair<T>(x, 0).template as<u16>() + byte_pair<T>(x, 1).template as<u16>()).template as<u32>(),
                ones);
        });
      sums[r] = static_cast<s32>(static_cast<u32>(sums[r]) + sum_of_lanes(sum));
    }
  }
};

/// Reads the rows `groups` of a parameter whose rows run along K, counting K in units of `group`. A parameter that is
/// constant along K gives one row, and an absent one a row of `fallback`. Returns the stride between the rows.
template <work_type T>
index read_groups(family f, matrix parameter, index group, range groups, range across, T* to, index stride,
                  T fallback) {
  if (!parameter) {
    std::fill_n(to, across.size, fallback);
    return 0;
  }
  if (parameter.row == 0) groups = {0, 1};
  parameter.row_group = parameter.row == 0 ? 1 : parameter.row_group / group;
  read(f, parameter, groups, across, to, stride);
  return parameter.row == 0 ? 0 : stride;
}

/// The groups that a block along K touches.
inline range groups_in(const plan& how, range k) {
  if (how.group == 0 || k.size == 0) return {0, 1};
  return {k.begin / how.group, (k.end() - 1) / how.group - k.begin / how.group + 1};
}

/// Gathers the terms for the blocks of one task, and folds its sums. `Sum` is their type. Unless `Scales`, the operands
/// have neither scales nor zero points.
template <class Sum, bool Scales> class folder {
 public:
  folder(const plan& how, const product& p, range rows, range columns, std::byte* scratch)
      : how_(how), p_(p), rows_(rows), columns_(columns), scratch_(scratch) {}

  /// Before the blocks of B that meet one of A. `call` has that block of A.
  void start_a(const k_block& block, const kernel_call& call, bool first, bool last) {
    const range groups = pieces(block);
    const index i = block.batch.begin, stride = how_.task_rows;
    if (Scales && p_.a.scale && folds_now(last))
      a_scales_ = read_a(p_.a.scale[i], groups, array<float>(how_.at.a_scales));
    if constexpr (one_of<Sum, s32>) {
      if (!has_a_zeros() && !p_.b.zero) return;
      s32* zeros = array<s32>(how_.at.a_zeros);
      a_zeros_ = read_a(Scales && p_.a.zero ? p_.a.zero[i] : matrix{}, groups, zeros);
      for (index g = 0; how_.a_shift != 0 && g < (a_zeros_ == 0 ? 1 : groups.size); ++g)
        for (index r = 0; r < rows_.size; ++r) zeros[g * stride + r] = plus(zeros[g * stride + r], how_.a_shift, 1);
      if constexpr (Scales)
        if (p_.b.zero) sum_a(block, call, first);
    }
  }

  /// Before the chunks that meet one block of B. `call` has both blocks.
  void start_b(const k_block& block, const kernel_call& call, range columns, bool first, bool last) {
    const range groups = pieces(block);
    const index i = block.batch.begin, stride = how_.padded_columns();
    columns_now_ = columns;
    if constexpr (one_of<Sum, s32>)
      if (has_a_zeros()) sum_b(block, call, first);
    if (!folds_now(last)) return;
    if (scales_b())
      b_scales_ = read_groups(how_.simd, p_.b.scale[i], how_.group, groups, columns, array<float>(how_.at.b_scales),
                              stride, 1.0F);
    if constexpr (one_of<Sum, s32>) {
      if (Scales && p_.b.zero)
        b_zeros_ =
            read_groups(how_.simd, p_.b.zero[i], how_.group, groups, columns, array<s32>(how_.at.b_zeros), stride, 0);
      if (const tensor* bias = p_.out->accumulator_bias()) {
        index run = 1;
        const window w = window_at(*bias, p_.locate(0, columns.begin, run), 1, columns.size);
        read(how_.simd, w.of, w.rows, w.columns, array<s32>(how_.at.bias), 0);
      }
    }
  }

  /// Folds piece `g` of the block, for the task's rows from `row` on. The first fold of each sum is told so.
  void fold(const row_pair& block, index row, index g, bool first) const {
    fold_terms t{};
    if (p_.a.scale) t.a_scales = array<float>(how_.at.a_scales) + g * a_scales_ + row;
    if (scales_b()) t.b_scales = array<float>(how_.at.b_scales) + g * b_scales_;
    if constexpr (one_of<Sum, s32>) {
      if (has_a_zeros()) t.a_zeros = array<s32>(how_.at.a_zeros) + g * a_zeros_ + row, t.b_sums = b_sums(g);
      if (p_.b.zero)
        t.a_sums = array<s32>(how_.at.a_sums) + g * how_.task_rows + row,
        t.b_zeros = array<s32>(how_.at.b_zeros) + g * b_zeros_;
      if (first && p_.out->accumulator_bias() != nullptr) t.bias = array<s32>(how_.at.bias);
      if (p_.out->work() == dtype::s32) return vectorised<fold_sums<s32, s32>>(how_.simd, {block, t, !first});
    }
    vectorised<fold_sums<Sum, float>>(how_.simd, {block, t, !first});
  }

  range pieces(const k_block& block) const { return how_.in_pieces ? groups_in(how_, block.k) : range{0, 1}; }

  /// Narrows a call on a whole block to its piece `g`, and returns how many values along K that has.
  index narrow(kernel_call& call, const k_block& block, index g) const {
    if (!how_.in_pieces) return block.k.size;
    const index skipped = g * how_.group, size = least(how_.group, block.k.size - skipped);
    call.k = how_.padded(size);
    call.a.first.advance(skipped * bytes_in(how_.kernel->a_type));
    call.b.first.advance(skipped / word_depth(how_.kernel->b_type) * call.b.stride);
    if (how_.kernel->scales_groups)
      call.scales.first += g * call.scales.stride, call.zeros.first += g * call.zeros.stride;
    return size;
  }

 private:
  template <class T> T* array(index offset) const { return reinterpret_cast<T*>(scratch_ + offset); }
  template <work_type T> index read_a(const matrix& parameter, range groups, T* to) const {
    index stride = 0;
    p_.for_each_a_run(rows_, [&](range run, index r) {
      stride = read_groups(how_.simd, parameter.transposed(), how_.group, groups, run, to + r, how_.task_rows, T{0});
    });
    return stride;
  }
  static s32 plus(s32 sum, index value, index times) {
    return static_cast<s32>(static_cast<u32>(sum) + static_cast<u32>(value) * static_cast<u32>(times));
  }
  bool folds_now(bool last) const { return last || how_.in_pieces; }
  bool has_a_zeros() const { return p_.a.zero || how_.a_shift != 0; }
  bool scales_b() const { return Scales && p_.b.scale && !how_.scale_in_weights; }
  s32* b_sums(index g) const {
    return array<s32>(how_.at.b_sums) +
           (how_.in_pieces ? g * how_.padded_columns() : columns_now_.begin - columns_.begin);
  }

  /// Sums that came with an operand serve if each piece is a whole number of their groups. `sums` has K along its rows.
  bool usable(const matrix& sums) const {
    if (!sums || !how_.in_pieces) return static_cast<bool>(sums);
    if (sums.row == 0) return how_.group >= p_.k && how_.depth >= p_.k;
    return how_.group <= how_.depth && how_.group % sums.row_group == 0;
  }

  /// Adds to `to` the given sums of the groups that start within `k`.
  void add_given(matrix sums, range k, range across, s32* to) const {
    const index group = sums.row == 0 ? p_.k : std::exchange(sums.row_group, 1);
    s32 held[256];
    for (index g = ceil_div(k.begin, group); g * group < k.end(); ++g)
      for (index i = 0; i < across.size; i += std::ssize(held)) {
        const index count = least(std::ssize(held), across.size - i);
        read(how_.simd, sums, {g, 1}, {across.begin + i, count}, held, 0);
        const fold_terms none{};
        vectorised<fold_sums<s32, s32>>(how_.simd, {{bytes_of(held), 0, bytes_of(to + i), 0, 1, count}, none, true});
      }
  }

  /// For each piece and row: the sum of A's values less their zero point.
  void sum_a(const k_block& block, const kernel_call& whole, bool first) const {
    const bool given = usable(p_.a.sums.transposed());
    for (index g = 0; g < pieces(block).size; ++g) {
      s32* sums = array<s32>(how_.at.a_sums) + g * how_.task_rows;
      const s32* zeros = array<s32>(how_.at.a_zeros) + g * a_zeros_;
      kernel_call call = whole;
      const range k{block.k.begin + g * how_.group, narrow(call, block, g)};
      if (first || how_.in_pieces) std::fill_n(sums, rows_.size, 0);
      if (k.size == 0) continue;
      const dtype type = how_.kernel->a_type;
      if (given)
        for (index i = block.batch.begin; i < block.batch.end(); ++i)
          p_.for_each_a_run(rows_, [&](range run, index r) { add_given(p_.a.sums[i].transposed(), k, run, sums + r); });
      else if (type == dtype::s16) vectorised<sum_rows<s16>>(how_.simd, call, sums);
      else if (type == dtype::s8) vectorised<sum_rows<s8>>(how_.simd, call, sums);
      else vectorised<sum_rows<u8>>(how_.simd, call, sums);
      for (index r = 0; r < rows_.size; ++r)
        sums[r] = plus(sums[r], (given ? how_.a_shift : 0) - index{zeros[r]}, k.size * block.batch.size);
    }
  }

  /// For each piece and column: the sum of B's values. Where packing has not left them, the kernel multiplies by ones.
  void sum_b(const k_block& block, const kernel_call& whole, bool first) const {
    const bool given = Scales && usable(p_.b.sums);
    std::byte* ones = scratch_ + how_.at.ones;
    if (!given && first) {
      if (how_.kernel->a_type == dtype::s16) std::fill_n(array<s16>(how_.at.ones), how_.a_step / 2, s16{1});
      else std::fill_n(ones, how_.a_step, std::byte{1});
    }
    for (index g = 0; g < pieces(block).size; ++g) {
      kernel_call call = whole;
      const range k{block.k.begin + g * how_.group, narrow(call, block, g)};
      if (first || how_.in_pieces) std::fill_n(b_sums(g), columns_now_.size, 0);
      if (k.size == 0) continue;
      if (given) {
        for (index i = block.batch.begin; i < block.batch.end(); ++i)
          add_given(p_.b.sums[i], k, columns_now_, b_sums(g));
      } else {
        call.m = 1, call.a = {addresses_from(ones, 0)}, call.c = bytes_of(b_sums(g)), call.accumulate = true,
        call.ahead = {};
        how_.kernel->run(call);
      }
    }
  }

  const plan& how_;
  const product& p_;
  range rows_, columns_, columns_now_;
  std::byte* scratch_;
  /// Strides between the pieces of each array.
  index a_scales_ = 0, a_zeros_ = 0, b_scales_ = 0, b_zeros_ = 0;
};

}  // namespace brg::detail::inline BRG_ABI
