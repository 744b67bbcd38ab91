// Atoms for the outer-product loop that read B in the type in which it is stored.
#pragma once

#include <brg/kernel/call.hpp>
#include <brg/tensor/access.hpp>

namespace brg::detail::inline BRG_ABI {

/// An atom that widens B as it loads it. Each word then gives `parts` registers, and each part takes a word of A.
template <simd_tag S, element B, class Compute> struct decoding_atom : atom<S, Compute, Compute> {
  using reg = typename atom<S, Compute, Compute>::reg;
  using b_type = B;
  static constexpr int k_step = 32 / bits_of<B>;
  static constexpr int parts = one_of<Compute, float> ? k_step : k_step / 2;
  /// Decoding takes so many registers that each word is best used up before the next is loaded.
  static constexpr bool word_by_word = decodes_in_fours<B, S>;
  /// The sums of each K group are scaled, and whole zero points are taken from integers.
  static constexpr bool scaled = one_of<Compute, float> && bits_of<B> <= 8;

  BRG_INLINE static void decode(reg& r, const std::byte* p, int part, const float* zeros) {
    if constexpr (one_of<Compute, s16> && nibble<B>) r = nibble_pair<B>(words<S>::load(p), part);
    else if constexpr (one_of<Compute, s16>) r = byte_pair<B>(words<S>::load(p), part);
    else if constexpr (integer<B>) r = value_less<B>(words<S>::load(p), part, reg::load(zeros));
    else r = value_at<B>(words<S>::load(p), part);
  }
};

template <int Half> constexpr int half_of_pair(int i, int lanes) { return (2 * i + Half) % lanes; }
constexpr int first_of_pair(int i, int lanes) { return i % 2 == 0 ? i / 2 : lanes; }

/// f16 is converted in the order in which it lies, so a column has two lanes, one for each value of its word. They are
/// added when the sums are stored. RISC-V converts by arithmetic, in any order, and gains nothing from that.
template <simd_tag S>
  requires(!takes_small_tiles<S>)
struct decoding_atom<S, f16, float> : atom<S, float, float> {
  using reg = floats<S>;
  using b_type = f16;
  static constexpr int k_step = 2, parts = 1, min_lanes = reg::size / 2;
  static constexpr bool scaled = false;

  BRG_INLINE static constexpr index lanes() { return min_lanes; }
  BRG_INLINE static void decode(reg& r, const std::byte* p, int /*part*/, const float* /*zeros*/) {
    r = load_floats<S, f16>(p);
  }
  BRG_INLINE static void broadcast(reg& r, const std::byte* p) {
    vec<S, double> pairs;
    // The pair is aligned only as a float.
    vec_atom<S, float, float, double>::broadcast(pairs, p);
    r = pairs.template as<float>();
  }
  BRG_INLINE static void load(reg& r, const std::byte* p, index count = min_lanes) {
    r = rearranged<first_of_pair>(reg::load_first(p, count), reg(0.0F));
  }
  BRG_INLINE static void store(std::byte* p, const reg& r, index count = min_lanes) {
    (rearranged<half_of_pair<0>>(r, r) + rearranged<half_of_pair<1>>(r, r)).store_first(p, count);
  }
};

template <class Atom>
concept decodes = requires { Atom::parts; };
template <class Atom>
concept scales_groups = Atom::scaled;
template <class Atom>
concept word_by_word = Atom::word_by_word;

template <vector_atom Atom> consteval int parts_of() {
  if constexpr (decodes<Atom>) return Atom::parts;
  else return 1;
}

}  // namespace brg::detail::inline BRG_ABI
