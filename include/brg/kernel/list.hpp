// The one list of shipped kernels. Dispatch, the tests and the benchmark all read it.
#pragma once

#include <brg/kernel/kernel.hpp>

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

/// The kernels that a vector tag contributes, in blocks that fill its registers.
template <isa_tag Isa, element A, element B> struct vector_kernels {
  using native = atom_for<Isa, A, B>;
  static constexpr int vectors = native::registers > 16 ? 4 : 2;
  static constexpr int columns = vectors * native::min_lanes;
  static constexpr int rows = std::min(6, (native::registers - vectors - 1) / vectors);
  static constexpr bool widens = !std::same_as<typename native::b_type, B>;
  static constexpr bool can_decode =
      widens && (one_of<typename native::b_type, float> || (one_of<typename native::b_type, s16> && int8<B>));
  static constexpr bool can_dot = !nibble<B> && !(widens && one_of<typename native::b_type, bf16>);

  using dot =
      only_if<can_dot, for_rows<1, dot_rows,
                                kernel<Isa, A, B, block<4, std::min(6, (native::registers - 1) / 5)>, dot_products>>>;
  using decode = only_if<can_decode, for_rows<1, decode_rows, kernel<Isa, A, B, block<4, columns>, decode_b>>>;
  using outer = kernels<kernel<Isa, A, B, block<rows, columns>, prefetch_c>>;
  using all = decltype(dot{} + decode{} + outer{});
};

/// `List`, if `Isa` has an atom of its own for these types. A tag that adds nothing is not compiled.
template <isa_tag Isa, element A, element B, class List = typename vector_kernels<Isa, A, B>::all>
using if_own = std::conditional_t<std::same_as<typename atom_for<Isa, A, B>::isa, Isa>, List, kernels<>>;

template <isa_tag Isa, element A, element B>
using tile_kernels = if_own<Isa, A, B, kernels<for_rows<tile_rows, any_rows, kernel<Isa, A, B, block<32, 32>>>>>;

template <element A, element B> consteval auto list_kernels() {
  using portable = typename vector_kernels<isa::portable, A, B>::all;
#if defined(BRG_X64)
  using avx512 = vector_kernels<isa::avx512, A, B>;
  // Few rows of weights that are not bf16 already are better decoded straight to f32 than widened to bf16 first.
  constexpr bool decode_first = real<A> && !one_of<B, bf16>;
  using few_rows = decltype(typename avx512::dot{} + typename avx512::decode{});
  return tile_kernels<isa::amx, A, B>{} + std::conditional_t<decode_first, few_rows, kernels<>>{} +
         if_own<isa::avx512_bf16, A, B>{} + if_own<isa::avx512_vnni, A, B>{} +
         std::conditional_t<decode_first, kernels<>, few_rows>{} + typename avx512::outer{} +
         if_own<isa::avx2_vnni, A, B>{} + if_own<isa::avx2, A, B>{} + portable{};
#else
  return portable{};
#endif
}

}  // namespace detail::inline BRG_ABI

inline namespace BRG_ABI {

/// The library's kernels for these types, best first.
template <element A, element B> using shipped_kernels = decltype(detail::list_kernels<A, B>());

}  // namespace BRG_ABI

namespace detail::inline BRG_ABI {

template <class Kernel> consteval listed_kernel listing_of() {
  if constexpr (requires { Kernel::min_rows; }) return {&Kernel::info, Kernel::min_rows, Kernel::max_rows};
  else return {&Kernel::info, 0, any_rows};
}

template <class List, element A, element B> struct method_for : method_for<shipped_kernels<A, B>, A, B> {
  static_assert(std::same_as<List, default_kernels>, "brg: the template argument must be a brg::kernels<...>");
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
