// The one list of shipped kernels. Dispatch, the tests and the benchmark all read it.
#pragma once

#include <brg/kernel/kernel.hpp>
#include <brg/kernel/shortcut.hpp>

namespace brg {
namespace detail::inline BRG_ABI {

template <class... First, class... Second>
consteval kernels<First..., Second...> operator+(kernels<First...> /*first*/, kernels<Second...> /*second*/) {
  return {};
}

template <bool Wanted, class... Kernels> using only_if = std::conditional_t<Wanted, kernels<Kernels...>, kernels<>>;

inline constexpr index any_rows = std::numeric_limits<index>::max();

/// Up to here, reading a B with contiguous columns where it lies beats transposing it into panels.
inline constexpr index dot_rows = 16;
/// Up to here, widening B again for each strip beats widening it once into a buffer.
inline constexpr index decode_rows = 8;
/// Below this, most of a tile's sixteen rows would be idle, and vectors already keep up with memory.
inline constexpr index tile_rows = 5;

/// From here on, multiplying pieces saves more than splitting B costs.
inline constexpr index split_rows_from = 32;

template <isa_tag Isa, element A, element B, class Usual = usual_outer<atom_for<Isa, A, B>>>
using usual_kernel = kernel<Isa, A, B, block<Usual::rows, Usual::columns>, Usual>;

/// The kernels that a vector tag contributes, in blocks that fill its registers.
template <isa_tag Isa, element A, element B> struct vector_kernels {
  using native = atom_for<Isa, A, B>;
  using usual = usual_outer<native>;
  static constexpr bool scalable = usual::scalable, lean = usual::lean;
  static constexpr int vectors = usual::vectors;
  static constexpr bool widens = !std::same_as<typename native::b_type, B>;
  /// The four parts of a word of nibbles would not fit RISC-V's registers as s16.
  static constexpr bool can_decode =
      widens && (one_of<typename native::b_type, float> ||
                 (one_of<typename native::b_type, s16> && (int8<B> || !takes_small_tiles<Isa>)));

  /// The tables that decode e4m3 take registers too.
  static constexpr int dot_columns = std::min(6, (native::registers - (one_of<B, f8_e4m3> ? 6 : 1)) / 5);
  /// A lean tile has one row, and so decodes B again for each.
  static constexpr index dotted_rows = !lean ? dot_rows : one_of<B, f16> || fp8<B> ? 1 : 6;
  using dot_block = std::conditional_t<lean, block<1, 4>, block<4, dot_columns>>;
  using dot = only_if<!scalable && !usual::rare && reads_columns<native, B>,
                      for_rows<1, dotted_rows, kernel<Isa, A, B, dot_block, dot_products>>>;
  /// The cheaper B is to widen, the more strips may each do so. 16 bits take one instruction, and the usual tile; other
  /// types take a tall and narrow one, which decodes each register once for all rows.
  static constexpr index decoded_rows = vectors == 1                         ? decode_rows
                                        : one_of<B, bf16> || int8<A>         ? 3 * decode_rows
                                        : one_of<B, f16>                     ? 18
                                        : one_of<B, f8_e4m3> && vectors == 2 ? 6
                                                                             : decode_rows;
  using decode_block = std::conditional_t<one_of<B, bf16, f16> && vectors != 1, block<usual::rows, usual::columns>,
                                          block<lean || vectors == 1 ? 4 : 8, (vectors + 1) / 2 * native::min_lanes>>;
  using decode = only_if<!scalable && !usual::rare && can_decode,
                         for_rows<1, decoded_rows, kernel<Isa, A, B, decode_block, decode_b>>>;
  /// Each row of A reads B again, which is worth it for two only where widening takes one instruction.
  using plain_rows =
      only_if<!scalable && !lean && reads_rows<native, B>,
              for_rows<1, bits_of<B> / 8,
                       kernel<Isa, A, B, block<1, (takes_small_tiles<Isa> ? 4 : 8) * native::min_lanes>, widen_rows>>>;
  using few_rows = decltype(dot{} + decode{});
  using outer = kernels<std::conditional_t<usual::rare, for_rows<decoded_rows + 1, any_rows, usual_kernel<Isa, A, B>>,
                                           usual_kernel<Isa, A, B>>>;
  using all = decltype(few_rows{} + outer{});
};

/// `Isa` has an atom of its own for these types. A tag that adds nothing is not compiled.
template <class Isa, class A, class B>
concept serves = std::same_as<typename atom_for<Isa, A, B>::isa, Isa>;

/// Types that bf16 holds are widened to it, which takes only shifts, and not to f16.
template <class Isa, class A, class B>
concept serves_tiles = serves<Isa, A, B> && !(fits_bf16<A, B> && one_of<typename atom_for<Isa, A, B>::a_type, f16>);

/// `Isa` brings the bf16 tiles, and has none for these types.
template <class Isa, class A, class B>
concept splits = real<A> && has_atom<Isa, bf16, bf16> && !serves<Isa, A, B>;

template <element A, element B, isa_tag... Isa> consteval auto tile_kernels(type_list<Isa...> /*tags*/) {
  using whole = block<32, 32>;
  return (only_if<serves_tiles<Isa, A, B>, for_rows<tile_rows, any_rows, kernel<Isa, A, B, whole>>>{} + ... +
          (only_if<splits<Isa, A, B>, for_rows<split_rows_from, any_rows, kernel<Isa, A, B, whole, bf16_pieces>>>{} +
           ... + kernels<>{}));
}

template <element A, element B, isa_tag Family, isa_tag... Isa>
consteval auto family_kernels(extended<Family, Isa...> /*tags*/) {
  constexpr auto added =
      (std::conditional_t<serves<Isa, A, B>, typename vector_kernels<Isa, A, B>::all, kernels<>>{} + ... + kernels<>{});
  constexpr typename vector_kernels<typename Family::self, A, B>::few_rows few_rows;
  constexpr typename vector_kernels<typename Family::self, A, B>::plain_rows plain_rows;
  constexpr typename vector_kernels<Family, A, B>::outer outer;
  // Few rows of weights that are not bf16 already are better decoded straight to f32 than widened to 16 bits first.
  // Scalable atoms bring no dot loop of their own.
  if constexpr ((real<A> && !one_of<B, bf16>) || vector_kernels<Family, A, B>::scalable)
    return plain_rows + few_rows + added + outer;
  else return plain_rows + added + few_rows + outer;
}

template <element A, element B, class Tiles, class... Families>
consteval auto list_kernels(Tiles tiles, type_list<Families...> /*vectors*/) {
  return (tile_kernels<A, B>(tiles) + ... + family_kernels<A, B>(Families{}));
}

}  // namespace detail::inline BRG_ABI

inline namespace BRG_ABI {

/// The library's kernels for these types, best first.
template <element A, element B>
using shipped_kernels = decltype(detail::list_kernels<A, B>(detail::tile_tags{}, detail::vector_tags{}));

}  // namespace BRG_ABI

namespace detail::inline BRG_ABI {

template <class Kernel> consteval listed_kernel listing_of() {
  if constexpr (requires { Kernel::min_rows; }) return {&Kernel::info, Kernel::min_rows, Kernel::max_rows};
  else return {&Kernel::info, 0, any_rows};
}

template <class... Kernels> consteval auto only_dots(kernels<Kernels...> /*all*/) {
  return (only_if<Kernels::tune.dot, Kernels>{} + ...);
}

template <element A, element B, isa_tag... Isa>
consteval method with_extras(method how, type_list<Isa...> /*saturating*/) {
  if constexpr (int8<A> && int8<B> && !std::same_as<A, B>)
    how.swapped = &method_for<decltype(only_dots(shipped_kernels<B, A>{})), B, A>::value;
  if constexpr ((one_of<A, u8> && one_of<B, s8>) || (int8<A> && nibble<B>))
    ((how.shortcut = &usual_kernel<Isa, A, B>::info), ...);
  if constexpr (one_of<A, u8> && one_of<B, s8>) how.allows_shortcut = allows_saturating<>;
  return how;
}

template <class List, element A, element B> struct method_for {
  static_assert(std::same_as<List, default_kernels>, "brg: the template argument must be a brg::kernels<...>");
  static constexpr method value = with_extras<A, B>(method_for<shipped_kernels<A, B>, A, B>::value, saturating_tags{});
};

template <class... Kernels, element A, element B> struct method_for<kernels<Kernels...>, A, B> {
  static_assert(sizeof...(Kernels) > 0, "brg: the list of kernels is empty");
  static_assert(((std::same_as<typename Kernels::a_type, A> && std::same_as<typename Kernels::b_type, B>) && ...),
                "brg: a kernel of the list is for other types than the operands");
  static constexpr std::array<listed_kernel, sizeof...(Kernels)> listed{listing_of<Kernels>()...};
  static constexpr method value{listed, &packer_of<B>};
};

}  // namespace detail::inline BRG_ABI
}  // namespace brg
