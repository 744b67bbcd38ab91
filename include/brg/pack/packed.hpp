// Handles to packed weights, and the calls that make them.
#pragma once

#include <brg/pack/layout.hpp>
#include <brg/threads/memory.hpp>

namespace brg {

/// Packed weights, or a block of them, in memory that someone else owns. They serve an A of type `A`, of any number of
/// rows, from any thread, within this process.
template <element A> class packed_view {
 public:
  using a_type = A;

  packed_view() = default;
  BRG_INLINE explicit packed_view(const detail::weights& erased) : erased_(erased) {}

  /// False for a default-constructed one.
  BRG_INLINE explicit operator bool() const { return erased_.how != nullptr; }
  /// Those of the view that was packed: a batch, if any, then K and N.
  BRG_INLINE std::span<const index> extents() const {
    return erased_.filter.rank != 0 ? erased_.filter.shape() : erased_.values.shape();
  }
  BRG_INLINE dtype type() const { return erased().values.type->type; }

  /// Entry `i` of the first extent of a batch.
  BRG_INLINE packed_view operator[](index i) const {
    if (extents().size() < 3 || i < 0 || i >= extents()[0])
      detail::fail({"packed B: no entry ", i, " in a batch of ", extents()});
    detail::weights w = matrices();
    for (detail::tensor* t : w.parts()) {
      if (!*t) continue;
      t->offset += i / t->groups[0] * t->strides[0];
      --t->rank;
      for (detail::coordinates* list : {&t->extents, &t->strides, &t->groups})
        std::shift_left(list->begin(), list->end(), 1);
    }
    return packed_view(w);
  }

  /// Rows `k_begin` up to `k_end` and columns `n_begin` up to `n_end`. Rows are cut at multiples of 64 and columns
  /// start at multiples of `panel_columns()`; neither may start inside a group of scales or zero points.
  BRG_INLINE packed_view slice(index k_begin, index k_end, index n_begin, index n_end) const {
    detail::weights w = matrices();
    const int k = w.values.rank - 2, n = k + 1;
    const bool inside = 0 <= k_begin && k_begin <= k_end && k_end <= w.values.extents[k] && 0 <= n_begin &&
                        n_begin <= n_end && n_end <= w.values.extents[n];
    bool whole = k_begin % detail::k_padding == 0 && (k_end % detail::k_padding == 0 || k_end == w.values.extents[k]) &&
                 n_begin % panel_columns() == 0;
    for (const detail::tensor* t : {&w.scale, &w.zero})
      whole = whole && (!*t || (k_begin % t->groups[k] == 0 && n_begin % t->groups[n] == 0));
    if (!inside || !whole)
      detail::fail(
          {"packed B: rows ", k_begin, " to ", k_end, " and columns ", n_begin, " to ", n_end, " of ", extents(),
           inside ? " cut a group, or are not at multiples of 64 rows and panel_columns()" : " are out of range"});
    if (w.sums && (k_begin % w.sums.groups[k] != 0 || (k_end % w.sums.groups[k] != 0 && k_end != w.values.extents[k])))
      w.sums = {};
    for (detail::tensor* t : {&w.scale, &w.zero, &w.sums})
      if (*t) t->offset += k_begin / t->groups[k] * t->strides[k] + n_begin / t->groups[n] * t->strides[n];
    w.values.data += n_begin / panel_columns() * w.panel + detail::panel_bytes(type(), k_begin);
    w.values.extents[k] = k_end - k_begin;
    w.values.extents[n] = n_end - n_begin;
    return packed_view(w);
  }

  /// 16, or on RISC-V the f32 lanes of four registers.
  BRG_INLINE static index panel_columns() { return detail::panel_width(); }

  BRG_INLINE const detail::weights& erased() const {
    if (!*this) detail::fail({"B is a brg::packed that holds no weights"});
    return erased_;
  }

  /// The same, if it is no filter.
  BRG_INLINE const detail::weights& matrices() const {
    if (erased().filter.rank != 0)
      detail::fail({"B was packed by ", detail::packed_by(erased_.filter.kind), ", but this call needs ",
                    detail::packed_by({})});
    return erased_;
  }

 private:
  detail::weights erased_;
};

/// Packed weights that own their memory. They never change, so copies share it.
template <element A> class packed : public packed_view<A> {
 public:
  packed() = default;
  BRG_INLINE packed(const detail::weights& erased, detail::aligned_bytes memory, index bytes)
      : packed_view<A>(erased), memory_(std::move(memory)), bytes_(bytes) {}
  // No move: a moved-from one would point to memory that it does not keep.
  packed(const packed&) = default;
  packed& operator=(const packed&) = default;
  ~packed() = default;

  BRG_INLINE index bytes() const { return bytes_; }

 private:
  std::shared_ptr<std::byte[]> memory_;
  index bytes_ = 0;
};

namespace detail::inline BRG_ABI {

template <class T>
concept packed_operand = requires(const T& b) { b.erased(); };
template <class T>
concept packable = dense_operand<T> || nested_matrix<T>;

/// Weights that are about to be packed. `splits` are those of the nested parts among values, scales and zero points.
struct unpacked : operand {
  std::array<int, 3> splits;
};

template <packable B> unpacked unpacked_of(const B& b) {
  static_assert(rank_of<B> >= 2, "brg: B needs at least two extents");
  std::array<int, 3> splits{split_of<B>(), 0, 0};
  if constexpr (is_quantized<B>)
    splits = {split_of<decltype(b.values)>(), split_of<decltype(b.scales)>(), split_of<decltype(b.zeros)>()};
  return {operand_of<false, true>(b_names, b), splits};
}

/// Defined in pack.hpp.
template <element A, element B> struct packing {
  /// Checks `b`, and gives the room that it needs from an address that is a multiple of 64.
  static index bytes(const unpacked& b);
  static weights pack(const unpacked& b, std::byte* memory, const settings& s);
};

}  // namespace detail::inline BRG_ABI

inline namespace BRG_ABI {

/// Packs `b`, with its scales and zero points, for an A of type `A`. The weights keep their own type and size.
template <element A, detail::packable B> packed<A> pack(const B& b, const options& given = {}) {
  const detail::settings s = detail::resolve(given);
  using packing = detail::packing<A, detail::value_of<B>>;
  const detail::unpacked erased = detail::unpacked_of(b);
  const index bytes = packing::bytes(erased);
  detail::aligned_bytes memory = detail::allocate(bytes);
  const detail::weights w = packing::pack(erased, memory.get(), s);
  return packed<A>(w, std::move(memory), bytes);
}

/// The bytes that `pack_into` needs for `b`, at any alignment.
template <element A, detail::packable B> std::size_t packed_size(const B& b) {
  const index bytes = detail::packing<A, detail::value_of<B>>::bytes(detail::unpacked_of(b));
  return static_cast<std::size_t>(bytes + detail::cache_line - 1);
}

/// As `pack`, in the caller's `memory` of `size` bytes. It allocates nothing.
template <element A, detail::packable B>
packed_view<A> pack_into(const B& b, void* memory, std::size_t size, const options& given = {}) {
  const detail::settings s = detail::resolve(given);
  using packing = detail::packing<A, detail::value_of<B>>;
  const detail::unpacked erased = detail::unpacked_of(b);
  const index bytes = packing::bytes(erased), needed = bytes + detail::cache_line - 1;
  if (size < static_cast<std::size_t>(needed))
    detail::fail({"pack_into: the memory has ", size, " bytes, and B needs ", needed});
  const char* name = "the memory of pack_into";
  detail::check_apart(name, detail::tensor_of(name, view(static_cast<const std::uint8_t*>(memory), {needed})),
                      detail::b_names, erased);
  std::align(detail::cache_line, static_cast<std::size_t>(bytes), memory, size);
  return packed_view<A>(packing::pack(erased, static_cast<std::byte*>(memory), s));
}

}  // namespace BRG_ABI
}  // namespace brg
