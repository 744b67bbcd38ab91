// Small calls that go straight to a kernel: a few comparisons and one indirect call. Whatever is not plainly right and
// ready for the kernel is left to the general path, which has the full checks and the messages.
#pragma once

#include <brg/epilogue/basic.hpp>
#include <brg/gemm/erase.hpp>
#include <brg/gemm/small_call.hpp>
#include <brg/kernel/scope.hpp>

namespace brg::detail::inline BRG_ABI {

/// A batch of matrices with contiguous rows. Strides are in bytes.
struct direct_operand {
  index count, rows, columns, stride;
  addresses first;
  byte_span bytes;
  bool usable;
  index panel = 0;
};

template <element T, std::size_t Rank, class Shape> BRG_INLINE direct_operand direct_of(const view<T, Rank, Shape>& v) {
  index rows = v.extent(Rank - 2), columns = v.extent(Rank - 1);
  if constexpr (requires { Shape::values; }) rows = Shape::values[Rank - 2], columns = Shape::values[Rank - 1];
  const index count = Rank == 3 ? v.extent(0) : 1, step = Rank == 3 ? v.stride(0) : 0, stride = v.stride(Rank - 2);
  const bool usable = within(rows, 1, direct_extent) && within(columns, 1, direct_extent) &&
                      within(count, 1, direct_stride >> 12) && within(stride, 0, direct_stride) &&
                      within(step, 0, direct_stride) && v.stride(Rank - 1) == 1 && v.data() != nullptr;
  // These may wrap if it is not usable. A branch around them would keep the strides of a fixed shape from being
  // constants.
  const auto bytes = [](index times, index elements) BRG_LAMBDA {
    return static_cast<std::uintptr_t>(times) * static_cast<std::uintptr_t>(elements) * sizeof(T);
  };
  const addresses first = addresses_from(v.data(), static_cast<index>(bytes(1, step)));
  const std::uintptr_t size =
      bytes(count, step) - bytes(1, step) + bytes(rows, stride) - bytes(1, stride) + bytes(1, columns);
  return {count, rows, columns, static_cast<index>(bytes(1, stride)), first, {first.base, first.base + size}, usable};
}

template <element T> BRG_INLINE direct_operand direct_of(const pointer_batch<T>& batch) {
  const T* first = batch.pointers.empty() ? nullptr : batch.pointers[0];
  direct_operand o = direct_of(view(first, batch.layout.extents(), batch.layout.strides()));
  o.count = std::ssize(batch.pointers);
  o.first = {0, bytes_of(batch.pointers.data()), 1};
  o.bytes = {};
  for (const T* p : batch.pointers) o.usable &= p != nullptr;
  return o;
}

template <element A> BRG_INLINE direct_operand direct_of(const packed_view<A>& b) {
  const weights& w = b.matrices();
  const tensor& t = w.values;
  const matrix all{t.data, t.type, t.offset};
  return {t.rank == 3 ? t.extents[0] : 1,
          t.extents[t.rank - 2],
          t.extents[t.rank - 1],
          panel_row_bytes(t.type->type),
          addresses_from(all.address(0, 0), t.rank == 3 ? all.bytes(t.strides[0]) : 0),
          {},
          t.rank <= 3 && !w.scale && !t.empty(),
          w.panel};
}

template <class Base> BRG_INLINE direct_operand direct_of(const offset_batch<Base>& batch) {
  direct_operand o = direct_of(batch.base);
  if (batch.offsets.empty()) return {};
  const auto [low, high] = std::ranges::minmax(batch.offsets);
  if constexpr (packed_operand<Base>) {
    o.usable = o.usable && batch.base.extents().size() == 3 && low >= 0 && high < o.count;
  } else {
    o.usable = o.usable && low >= -direct_stride && high <= direct_stride;
    o.first.step = size_of<value_of<Base>>;
    o.bytes.begin += static_cast<std::uintptr_t>(low) * sizeof(value_of<Base>);
    o.bytes.end += static_cast<std::uintptr_t>(high) * sizeof(value_of<Base>);
  }
  o.count = std::ssize(batch.offsets);
  o.first.list = bytes_of(batch.offsets.data());
  return o;
}

/// The first kernel of `how` that may run, if it takes A and B as they are; else null.
template <bool Shipped>
BRG_INLINE const kernel_info* direct_kernel(const method& how, dtype a, dtype b, const settings& s, index m, index k,
                                            index work) {
  for (const listed_kernel& listed : how.kernels) {
    const kernel_info& kernel = *listed.info;
    const bool tiles = kernel.kind == loop::tiles;
    if (!s.allows(kernel.level) || kernel.reads_plain_b() || kernel.kind == loop::split || m < listed.min_rows ||
        m > listed.max_rows)
      continue;
    if ((tiles && Shipped && !worth_tiles(kernel, k, static_cast<double>(work))) ||
        ((kernel.level >= isa_level::avx10_2 || !Shipped) && !kernel.available()))
      continue;
    const bool ready = kernel.a_type == a && kernel.b_type == b && !kernel.scales_groups &&
                       (k & (kernel.k_step - 1)) == 0 && (!tiles || m % tile_side == 0);
    return ready ? &kernel : nullptr;
  }
  return nullptr;
}

template <class V>
concept fixed_view = requires { V::shape_type::values; };

/// The kernels for views of fixed shape. Defined in gemm/fixed.hpp.
template <class A, class B, class C> struct fixed_call;

template <class A, class B, class C> consteval void check_fixed_call() {
  static_assert(
      requires { sizeof(fixed_call<A, B, C>); }, "brg: a fixed shape compiles its own kernel: include <brg/gemm.hpp>");
}

/// `steps` is the epilogue, or null if the kernel's own sums are the result.
template <class List, bool Reduces, class A, class B, class C, class Steps = std::nullptr_t>
BRG_INLINE bool try_direct(const settings& s, const A& given_a, const B& given_b, const C& given_c, bool accumulate,
                           const Steps& steps = nullptr) {
  constexpr bool finishes = !std::is_null_pointer_v<Steps>;
  using a_type = value_of<base_type<A>>;
  constexpr bool shipped = std::same_as<List, default_kernels>;
  // NOLINTNEXTLINE(misc-const-correctness): GCC would keep const ones in memory
  direct_operand a = direct_of(given_a), b = direct_of(given_b), c = direct_of(given_c);
  if (!(a.usable && b.usable && c.usable && a.count == b.count && a.rows == c.rows && a.columns == b.rows &&
        b.columns == c.columns && c.stride >= c.columns * size_of<value_of<C>> && apart(a.bytes, c.bytes) &&
        apart(b.bytes, c.bytes)))
    return false;
  const index work = c.rows * c.columns * a.columns;
  if ((!Reduces && work > direct_work) || (finishes && c.rows * c.columns > direct_sums)) return false;
  if constexpr (fixed_view<A> && fixed_view<B> && fixed_view<C> && shipped && !finishes) {
    check_fixed_call<A, B, C>();
    if constexpr (A::shape_type::values.back() > 0 && C::shape_type::values[0] > 0 && C::shape_type::values[1] > 0)
      fixed_call<A, B, C>::run(s, a, b, c, accumulate);
  } else {
    if (!Reduces && prefers_dots(c.columns, a.columns)) return false;
    const method* how = nullptr;
    dtype stored = dtype_of<a_type>;
    if constexpr (packed_operand<base_type<B>>) {
      stored = base_of(given_b).type();
      how = &method_of<List, a_type>(b_names, base_of(given_b).erased());
    } else {
      how = &kernels_for<List, a_type, a_type>();
    }
    const kernel_info* kernel =
        direct_kernel<shipped>(*how, dtype_of<a_type>, stored, s, c.rows, a.columns, work * a.count);
    if (kernel == nullptr || (accumulate && !may_start_from_c(*kernel, dtype_of<a_type>, stored))) return false;
    kernel_call call{c.rows,
                     c.columns,
                     a.columns,
                     a.count,
                     {a.first, a.stride},
                     {b.first, b.stride, b.panel != 0 ? b.panel : panel_width() * size_of<a_type>},
                     reinterpret_cast<std::byte*>(c.first.base),
                     c.stride,
                     accumulate};
    if constexpr (finishes) {
      const kernel_scope scope;
      return finish_small<a_type>(*kernel, call, given_c, steps, s.simd);
    } else if (packed_operand<base_type<B>> && kernel->kind == loop::tiles) {
      const kernel_scope scope;
      kernel->run(call);
    } else {
      kernel->run(call);
    }
  }
  return true;
}

BRG_INLINE bool allows_direct(const options& given, const settings& s, bool exact) {
  // One branch for the usual call, which sets none of these.
  const int any = int{given.verbose.has_value()} | int{given.max_isa.has_value()} | int{given.read_shared.has_value()} |
                  int{given.batch_invariant.has_value()} | int{s.verbose} | int{s.batch_invariant} |
                  static_cast<int>(s.read_shared);
  return within(given.threads, 0, max_threads) &&
         (__builtin_expect(any == 0, 1) ||
          (!given.verbose.value_or(s.verbose) && given.max_isa.value_or(s.cap) == s.cap &&
           given.read_shared.value_or(s.read_shared) == shared::none &&
           (exact || !given.batch_invariant.value_or(s.batch_invariant))));
}

/// A mdspan as a view, and anything else as it is. A copy of a view for the general path lets the original stay in
/// registers on the direct one.
template <class T> using as_held = std::conditional_t<viewable<T>, held_as<T>, const T&>;

template <class T, int MaxRank>
concept plain_matrices = viewable<T> && rank_of<T> >= 2 && rank_of<T> <= MaxRank;

/// Whether a kernel may be able to take A and B as they are.
template <class A, class B, int Rank>
concept direct_factors =
    plain_matrices<A, Rank> &&
    (std::derived_from<B, packed_view<value_of<A>>> ||
     (plain_matrices<B, Rank> && std::floating_point<value_of<A>> && std::same_as<value_of<B>, value_of<A>>));

/// Whether the kernel's own sums may be the result.
template <class A, class C, class... Steps>
concept needs_only_kernel = std::same_as<typename view_of<C>::element_type, accumulator_of<value_of<A>>> &&
                            sizeof...(Steps) <= 1 && (std::same_as<Steps, accumulate_step> && ...);

/// Whether `small_products` can take the sums of this A to this C.
template <class A, class C>
concept small_result = plain_matrices<C, 2> && !integer<value_of<A>> && output_for<value_of<C>, value_of<A>> &&
                       !std::is_const_v<typename view_of<C>::element_type>;

/// Does the call and returns true, if it is one for the direct path. `Reduces` is true for a brgemm.
template <class List, bool Reduces, class A, class B, class C, step... Steps>
BRG_INLINE bool run_directly(const A& a, const B& b, const C& c, const epilogue<Steps...>& steps,
                             const options& given) {
  using plain_a = base_type<A>;
  constexpr bool fixed_batch = !Reduces && fixed_view<A> && fixed_view<B> && fixed_view<C> && plain_matrices<C, 3> &&
                               !plain_matrices<C, 2> && std::same_as<List, default_kernels>;
  if constexpr (direct_factors<plain_a, base_type<B>, (Reduces || fixed_batch ? 3 : 2)> &&
                (fixed_batch || plain_matrices<C, 2>)) {
    const settings& s = default_settings();
    if (!allows_direct(given, s, integer<value_of<plain_a>>)) return false;
    if constexpr (packed_operand<B> && !Reduces)
      if (b.extents().size() != 2) return false;
    if constexpr (needs_only_kernel<plain_a, C, Steps...>) {
      double beta = 0;
      if constexpr (sizeof...(Steps) == 1) beta = std::get<0>(steps.steps).beta;
      if (beta != 0 && beta != 1) return false;
      if constexpr (fixed_batch) {
        check_fixed_call<A, B, C>();
        return fixed_call<A, B, C>::try_batch(a, b, c, beta == 1, given);
      } else {
        if constexpr (viewable<A> && viewable<B>)
          if (view(c).stride(1) != 1)
            return try_direct<List, Reduces>(s, view(b).transposed(), view(a).transposed(), view(c).transposed(),
                                             beta == 1);
        return try_direct<List, Reduces>(s, as_held<A>(a), as_held<B>(b), view(c), beta == 1);
      }
    } else if constexpr (small_result<plain_a, C> && (Reduces || packed_operand<B>)) {
      return try_direct<List, Reduces>(s, as_held<A>(a), as_held<B>(b), view(c), false, steps);
    }
  }
  return false;
}

/// The same for a GEMM whose A or B may have to be copied first.
template <class List, class A, class B, class C, step... Steps>
BRG_INLINE bool run_small(const A& a, const B& b, const C& c, const epilogue<Steps...>& steps, const options& given) {
  if constexpr (plain_matrices<A, 2> && plain_matrices<B, 2> && std::same_as<List, default_kernels> &&
                requires { requires small_result<A, C> && pairing<value_of<A>, value_of<B>>; }) {
    const settings& s = default_settings();
    const view extents(c);
    return allows_direct(given, s, false) && within(extents.extent(0), 1, direct_extent) &&
           within(extents.extent(1), 1, direct_extent) && extents.extent(0) * extents.extent(1) <= direct_sums &&
           with_small_output<value_of<A>>(c, steps, [&](auto small, const small_output& out) {
             return small.gemm(sized_matrix_of(view(a)), sized_matrix_of(view(b)),
                               kernels_for<List, value_of<A>, value_of<B>>(), out, s);
           });
  }
  return false;
}

}  // namespace brg::detail::inline BRG_ABI
