// The conversions of each element type, and its codec.
#pragma once

#include <brg/simd/bytes.hpp>
#include <brg/tensor/copy.hpp>

namespace brg::detail::inline BRG_ABI {

/// One of `From` and `To` is f32, or both are integers and `To` is s32. `Isa` may have instructions for it.
template <element From, element To, class Isa = void> struct convert_rows {
  template <simd_tag S> BRG_INLINE static void run(const row_pair& block) {
    const row_pair p = block;
    for (index r = 0; r < p.rows; ++r) {
      const std::byte* from = p.from + r * p.from_stride;
      std::byte* to = p.to + r * p.to_stride;
      if constexpr (one_of<double, From, To>) {
        // NOLINTBEGIN(modernize-use-using): GCC needs typedef
        typedef From narrow __attribute__((vector_size(S::vector_bytes / 8 * sizeof(From))));
        typedef To wide __attribute__((vector_size(S::vector_bytes / 8 * sizeof(To))));
        // NOLINTEND(modernize-use-using)
        for_each_vector<S::vector_bytes / 8>(p.columns, [&]<lane_count Count>(index i, Count count) BRG_LAMBDA {
          std::size_t lanes = S::vector_bytes / 8;
          if constexpr (std::same_as<Count, index>) lanes = static_cast<std::size_t>(count);
          narrow x{};
          std::memcpy(&x, from + i * size_of<From>, lanes * sizeof(From));
          wide y;
          convert_whole(y, x);
          std::memcpy(to + i * size_of<To>, &y, lanes * sizeof(To));
        });
      } else if constexpr (decodes_in_fours<From, S> && !converts_bytes<Isa, From, To>) {
        constexpr index lanes = floats<S>::size;
        for_each_vector<4 * lanes>(p.columns, [&]<lane_count Count>(index i, Count count) BRG_LAMBDA {
          const words<S> x = load_dealt<S>(from + i, count);
          const index left = std::same_as<Count, all_lanes> ? 4 * lanes : p.columns - i;
          BRG_UNROLL
          for (int j = 0; j < 4; ++j)
            if (j * lanes < left) value_at<From>(x, j).store(to + (i + j * lanes) * 4, left - j * lanes);
        });
      } else {
        for_each_vector<floats<S>::size>(p.columns, [&](index i, auto count) BRG_LAMBDA {
          if constexpr (integer<From> && integer<To>)
            store_lanes<s32>(to + i * 4, load_ints<S, From>(from + i * size_of<From>, count), count);
          else if constexpr (converts_bytes<Isa, From, To>)
            convert_bytes<Isa, From, To>(from + i * size_of<From>, to + i * size_of<To>, count);
          else store_floats<To>(to + i * size_of<To>, load_floats<S, From>(from + i * size_of<From>, count), count);
        });
      }
    }
  }
};

/// `convert_rows` for each family, with that family's own instructions where it has some.
template <element From, element To>
inline constexpr row_function row_converter = []<simd_tag... S>(type_list<S...>) {
  return row_function{{&compiled_as<S>::self::template run<
      convert_rows<From, To, std::conditional_t<converts_bytes<compiled_as<S>, From, To>, S, void>>,
      const row_pair&>...}};
}(families{});

template <element T> consteval codec make_codec() {
  using value = std::remove_const_t<T>;
  codec c{dtype_of<T>, nullptr, nullptr, {}, {}, {}};
  if constexpr (nibble<T>) {
    c.gather = copy_nibbles<true>;
    c.scatter = [](family f, strided from, strided to, index rows, index columns) {
      copy_nibbles<false>(f, to, from, rows, columns);
    };
  } else {
    c.gather = c.scatter = copy_elements<code_of<T>>;
  }
  if constexpr (!one_of<T, float>) c.to_f32 = row_converter<value, float>;
  if constexpr (small_integer<T>) c.to_s32 = vectorised<convert_rows<value, s32>>;
  if constexpr (!one_of<T, float> && !std::is_const_v<T>) c.from_f32 = row_converter<float, value>;
  return c;
}

template <element T> inline constexpr codec codec_table = make_codec<T>();
template <element T> const codec* codec_of() { return &codec_table<T>; }

}  // namespace brg::detail::inline BRG_ABI
