// How a tag, two types, a block and policies become a kernel.
#pragma once

#include <brg/kernel/dot.hpp>
#include <brg/kernel/info.hpp>
#include <brg/kernel/outer.hpp>
#include <brg/kernel/rows.hpp>
#include <brg/kernel/split.hpp>
#include <brg/pack/widen.hpp>

namespace brg::detail::inline BRG_ABI {

template <class Isa, class A, class B>
concept has_atom = requires { sizeof(atom<Isa, A, B>); };

/// Every value of these types is a bf16.
template <class A, class B>
concept fits_bf16 = (one_of<A, bf16> || fp8<A>) && !one_of<B, float, f16>;

/// Every value of these types is an f16.
template <class A, class B>
concept fits_f16 = (one_of<A, f16> || fp8<A>) && !one_of<B, float, bf16>;

/// The best atom of `Isa`, or else of its bases, that multiplies A by B exactly, as a `type_identity`.
template <class Isa, element A, element B> consteval auto find_atom() {
  using b_byte = std::conditional_t<int8<B>, B, std::conditional_t<one_of<B, u4> && one_of<A, s8>, u8, s8>>;
  using flipped_a = std::conditional_t<one_of<A, s8>, u8, s8>;
  if constexpr (has_atom<Isa, A, B>) return std::type_identity<atom<Isa, A, B>>{};
  else if constexpr (int8<A> && has_atom<Isa, A, b_byte>) return std::type_identity<atom<Isa, A, b_byte>>{};
  else if constexpr (int8<A> && has_atom<Isa, flipped_a, b_byte>)
    return std::type_identity<atom<Isa, flipped_a, b_byte>>{};
  else if constexpr (int8<A> && has_atom<Isa, s16, s16>) return std::type_identity<atom<Isa, s16, s16>>{};
  else if constexpr (fits_bf16<A, B> && has_atom<Isa, bf16, bf16>) return std::type_identity<atom<Isa, bf16, bf16>>{};
  else if constexpr (fits_f16<A, B> && has_atom<Isa, f16, f16>) return std::type_identity<atom<Isa, f16, f16>>{};
  else if constexpr (real<A> && has_atom<Isa, float, float>) return std::type_identity<atom<Isa, float, float>>{};
  else if constexpr (requires { typename Isa::base; }) return find_atom<typename Isa::base, A, B>();
  else static_assert(sizeof(Isa) == 0, "brg: this tag has no atom for these types, and no base");
}

template <isa_tag Isa, element A, element B> using atom_for = typename decltype(find_atom<Isa, A, B>())::type;

/// The dot loop can load a B of this type for `Atom`.
template <class Atom, class B>
concept reads_columns =
    !nibble<B> && !one_of<typename Atom::b_type, f16> && (!one_of<typename Atom::b_type, bf16> || one_of<B, bf16>);

/// So can the row loop.
template <class Atom, class B>
concept reads_rows = (bits_of<B> == 8 || bits_of<B> == 16) && one_of<typename Atom::b_type, float, s16>;

/// The compiler's message shows the two numbers.
template <int RegistersNeeded, int RegistersAvailable> consteval void check_register_budget() {
  static_assert(RegistersNeeded <= RegistersAvailable,
                "brg: the block does not fit the registers: the budget is rows x vectors + min(rows, vectors) + 1");
}

template <vector_atom Atom, int Vectors> index columns_in() { return Vectors * Atom::lanes(); }
template <int Columns> index just() { return Columns; }

/// An atom may have a condition of its own.
template <isa_tag Isa, class Atom> bool all_available() {
  if (!Isa::available() || !Atom::isa::available()) return false;
  if constexpr (requires { Atom::available(); }) return Atom::available();
  else return true;
}

/// Dot products and decoding are written over `vec`, so on a tag with scalable atoms they run on its family.
template <isa_tag Isa, element A, element B, bool OverVec> consteval auto find_loop_atom() {
  if constexpr (OverVec && scalable_atom<atom_for<Isa, A, B>>) return find_atom<typename Isa::self, A, B>();
  else return find_atom<Isa, A, B>();
}

template <tile_atom Atom, class Block, tuning Tune> consteval auto tile_loop_for() {
  constexpr int rows = Block::rows, columns = Block::columns;
  static_assert(!Tune.dot && !Tune.decode && !Tune.rows,
                "brg: tiles take none of dot_products, decode_b and widen_rows");
  static_assert(rows % tile_side == 0 && columns % tile_side == 0, "brg: a block of tiles has sides of 16 or 32");
  check_register_budget<std::max(rows, columns) / tile_side, 2>();
  return tile_loop<Atom, rows / tile_side, columns / tile_side, Tune>{};
}

template <isa_tag Isa, element A, element B, class Block, tuning Tune> consteval kernel_info make_kernel_info() {
  using native = typename decltype(find_loop_atom<Isa, A, B, (Tune.dot || Tune.decode || Tune.rows)>())::type;
  using a_type = typename native::a_type;
  using b_type = typename native::b_type;
  constexpr int rows = Block::rows, columns = Block::columns;
  static_assert(rows >= 1 && columns >= 1, "brg: a block has at least one row and one column");
  kernel_info k{native::isa::name,
                Isa::level,
                all_available<Isa, native>,
                loop::outer,
                dtype_of<a_type>,
                dtype_of<b_type>,
                rows,
                just<columns>,
                1,
                false,
                false,
                nullptr,
                stage_rows<A, a_type, (one_of<a_type, s16> && !Tune.dot && !Tune.rows)>,
                {}};
  if constexpr (tile_atom<native>) {
    using chosen = decltype(tile_loop_for<native, Block, Tune>());
    k.kind = loop::tiles, k.k_step = chosen::k_step, k.run = chosen::run;
  } else if constexpr (Tune.dot) {
    static_assert(reads_columns<native, B>, "brg: dot_products cannot read this type of B");
    check_register_budget<registers_for<native>(rows, columns), native::registers>();
    using chosen = dot_loop<native, B, rows, columns>;
    k.kind = loop::dot, k.b_type = dtype_of<B>, k.k_step = chosen::k_step;
    k.run = &native::isa::template run<chosen, const kernel_call&>;
  } else if constexpr (Tune.rows) {
    static_assert(reads_rows<native, B>, "brg: widen_rows widens 8 or 16 bits, to f32 or to s16");
    static_assert(rows == 1 && columns % native::min_lanes == 0, "brg: widen_rows takes one row of whole registers");
    check_register_budget<registers_for<native>(1, columns / native::min_lanes), native::registers>();
    k.kind = loop::rows, k.b_type = dtype_of<B>;
    k.run = &native::isa::template run<row_loop<native, B, columns / native::min_lanes>, const kernel_call&>;
  } else {
    static_assert(columns % native::min_lanes == 0, "brg: a block's columns are a whole number of registers");
    constexpr int vectors = columns / native::min_lanes;
    k.columns = columns_in<native, vectors>;
    if constexpr (Tune.decode && !std::same_as<B, b_type>) {
      static_assert(one_of<b_type, float, s16>, "brg: decode_b widens to f32 or to s16");
      using decoder = decoding_atom<typename native::isa, B, b_type>;
      check_register_budget<registers_for<decoder>(rows, vectors), decoder::registers>();
      k.b_type = dtype_of<B>, k.k_step = decoder::k_step, k.decodes = true, k.scales_groups = decoder::scaled;
      k.columns = columns_in<decoder, vectors>, k.run = outer_loop<decoder, rows, vectors, Tune>::run;
    } else {
      check_register_budget<registers_for<native>(rows, vectors), native::registers>();
      k.k_step = one_of<a_type, s16> ? 4 : native::k_step;
      k.run = outer_loop<native, rows, vectors, Tune>::run;
    }
  }
  if constexpr (!Tune.dot && !Tune.rows && (one_of<b_type, bf16> || !std::same_as<B, b_type>))
    if (!k.decodes) k.widen_b = vectorised<widen_panels<B, b_type>>;
  return k;
}

/// The block and the tuning of the library's own outer-product kernel for an atom.
template <vector_atom Atom> struct usual_outer {
  static constexpr bool scalable = scalable_atom<Atom>;
  /// Where wider tags exist, the portable one serves few CPUs, and gets smaller loops that compile sooner.
  static constexpr bool lean = Atom::registers < 16 && std::same_as<typename Atom::isa, isa::portable>;
  static constexpr int vectors = scalable || takes_small_tiles<typename Atom::isa> ? 1 : Atom::registers > 16 ? 4 : 2;
  /// Clang spills a tile of integers that takes the last register, and their sums need no more to hide a latency.
  static constexpr int spare = on_clang && one_of<typename Atom::a_type, s16> && Atom::registers == 15 ? 1 : 0;
  static constexpr int rows = std::min(lean ? 4 : scalable ? 7 : 6, (Atom::registers - vectors - 1 - spare) / vectors);
  static constexpr int columns = vectors * Atom::min_lanes;
  static constexpr bool in_s16 = one_of<typename Atom::a_type, s16> && !scalable;
  /// Few CPUs have AVX-512 without VNNI, so they leave few rows of int8 to AVX2.
  static constexpr bool rare = in_s16 && Atom::isa::level == isa_level::avx512 && is_wanted(isa_level::avx2);
  /// Few rows of int8 have a kernel that decodes.
  static constexpr void apply(tuning& t) {
    t.unroll = lean ? 1 : t.unroll, t.prefetch_c = !lean, t.usual_rows = rare ? rows : in_s16 && vectors > 1 ? 3 : 1;
  }
};

/// A kernel with `bf16_pieces` is the usual f32 kernel of its tag, with a splitter and the block of the tiles.
template <isa_tag Isa, element A, element B, class Block, tuning Tune> consteval kernel_info make_split_info() {
  using tiles = atom_for<Isa, bf16, bf16>;
  using usual = usual_outer<atom_for<Isa, float, float>>;
  static_assert(real<A> && tile_atom<tiles>, "brg: bf16_pieces takes a tag with tiles, and an A of f32 or narrower");
  constexpr tuning plain = [] {
    tuning t;
    usual::apply(t);
    return t;
  }();
  constexpr kernel_info vectors = make_kernel_info<typename Isa::self, A, B, usual, plain>();
  using loop_of_tiles = decltype(tile_loop_for<tiles, Block, Tune>());
  kernel_info k = vectors;
  k.isa = tiles::isa::name, k.level = Isa::level, k.available = all_available<Isa, tiles>, k.kind = loop::split;
  k.rows = Block::rows, k.columns = just<Block::columns>;
  k.split = &splitter_of<typename Isa::self, loop_of_tiles::run, vectors.run>;
  return k;
}

}  // namespace brg::detail::inline BRG_ABI
