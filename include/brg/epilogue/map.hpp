// A step made of the caller's scalar function.
#pragma once

#include <brg/epilogue/apply.hpp>

namespace brg {
namespace detail::inline BRG_ABI {

/// Braces refuse a narrowing conversion. A generic function takes no braces at all, and narrows nothing.
template <class F, class T, class... Rest>
concept narrows = requires(const F& f, Rest... rest) { f({}, rest...); } &&
                  !requires(const F& f, T x, Rest... rest) { f({x}, rest...); };

using all_indices = std::span<const index>;

/// Apart from the step, so that the message comes once and not for every vector width.
template <class F, std::floating_point T> consteval void check_map_parameter() {
  static_assert(!narrows<F, T> && !narrows<F, T, index, index> && !narrows<F, T, all_indices>,
                "brg: the parameter of this map would narrow the value");
}

template <std::copy_constructible F> struct map_step {
  static constexpr bool uses_coordinates = !std::invocable<const F&, float> && !std::invocable<const F&, double>;
  F f;

  template <simd_tag S, std::floating_point T> BRG_INLINE void apply_to_block(const step_block& block) const {
    check_map_parameter<F, T>();
    const site& where = *block.where;
    for (index r = 0; r < block.rows; ++r) {
      T* row = static_cast<T*>(block.data) + r * block.stride;
      if constexpr (std::invocable<const F&, T>) {
        // A loop of constant length over a local array is one that compilers vectorise at -O2.
        constexpr index lanes = vec<S, T>::size;
        index c = 0;
        for (; c + lanes <= block.columns; c += lanes) {
          T held[lanes];
          vec<S, T>::load(row + c).store(held);
          for (T& x : held) x = static_cast<T>(f(T{x}));
          vec<S, T>::load(held).store(row + c);
        }
        for (; c < block.columns; ++c) row[c] = static_cast<T>(f(T{row[c]}));
      } else {
        coordinates at = where.at;
        at[where.row_dim] += r * where.row_step;
        for (index c = 0; c < block.columns; ++c, ++at[where.column_dim]) {
          if constexpr (std::invocable<const F&, T, index, index>)
            row[c] = static_cast<T>(f(T{row[c]}, block.rank > 1 ? at[block.rank - 2] : 0, index{at[block.rank - 1]}));
          else row[c] = static_cast<T>(f(T{row[c]}, all_indices(at.data(), static_cast<std::size_t>(block.rank))));
        }
      }
    }
  }
};

}  // namespace detail::inline BRG_ABI

inline namespace BRG_ABI {

/// Replaces each value by `f(value)`, `f(value, row, column)` or `f(value, std::span<const index> coordinates)`. `f` is
/// called once for each element of the output, from any thread.
template <std::copy_constructible F> epilogue<detail::map_step<F>> map(F f) { return epilogue(detail::map_step<F>{f}); }

}  // namespace BRG_ABI
}  // namespace brg
