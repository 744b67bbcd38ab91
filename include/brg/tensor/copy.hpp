// Moving a block of elements from one layout to another, by their size alone.
#pragma once

#include <atomic>
#include <brg/simd/load.hpp>
#include <brg/tensor/matrix.hpp>
#include <utility>

namespace brg::detail::inline BRG_ABI {

/// `columns` counts bytes.
struct copy_rows {
  template <simd_tag S> BRG_INLINE static void run(const row_pair& block) {
    const row_pair p = block;
    for (index r = 0; r < p.rows; ++r)
      for_each_vector<S::vector_bytes>(p.columns, [&](index i, auto count) BRG_LAMBDA {
        store_lanes<u8>(p.to + r * p.to_stride + i, load_lanes<S, u8, u8>(p.from + r * p.from_stride + i, count),
                        count);
      });
  }
};

/// Element (r, c) of the source becomes element (c, r) of the destination. Rows have at least 16 bytes.
template <std::unsigned_integral T> struct transpose_rows {
  /// Elements in 16 bytes.
  static constexpr int n = 16 / sizeof(T);
  static constexpr int rounds = std::countr_zero(unsigned{n});

  template <simd_tag S> BRG_INLINE static void run(const row_pair& block) {
    const row_pair p = block;
    using V = vec<S, T>;
    if (p.rows < V::size) {
      if constexpr (V::size > n) isa::portable::run<transpose_rows, const row_pair&>(block);
      else
        for (index r = 0; r < p.rows; ++r)
          for (index c = 0; c < p.columns; ++c)
            std::memcpy(p.to + c * p.to_stride + r * size_of<T>, p.from + r * p.from_stride + c * size_of<T>,
                        sizeof(T));
      return;
    }
    // The last strip and the last square start early instead of being short.
    for (index below = 0; below < p.rows; below += V::size)
      for (index next = 0; next < p.columns; next += n) {
        const index r = least(below, p.rows - V::size), c = least(next, p.columns - n);
        V x[n];
        BRG_UNROLL
        for (int i = 0; i < n; ++i)
          x[i] = S::load_quads(p.from + (r + i) * p.from_stride + c * size_of<T>, n * p.from_stride).template as<T>();
        BRG_UNROLL
        for (int round = 0; round < rounds; ++round) {
          V y[n];
          BRG_UNROLL
          for (int i = 0; i < n / 2; ++i) {
            y[2 * i] = zip<0>(x[i], x[i + n / 2]);
            y[2 * i + 1] = zip<1>(x[i], x[i + n / 2]);
          }
          BRG_UNROLL
          for (int i = 0; i < n; ++i) x[i] = y[i];
        }
        BRG_UNROLL
        for (int i = 0; i < n; ++i) x[i].store(p.to + (c + i) * p.to_stride + r * size_of<T>);
      }
  }
};

template <std::unsigned_integral T> void copy_elements(family f, strided from, strided to, index rows, index columns) {
  constexpr index size = sizeof(T);
  const auto transpose = [&] {
    std::swap(rows, columns);
    std::swap(from.row, from.column);
    std::swap(to.row, to.column);
  };
  if (columns == 1 || (from.column != 1 && from.row == 1 && rows > 1)) transpose();
  const std::byte* in = from.data + from.offset * size;
  std::byte* out = to.data + to.offset * size;
  if (from.column == 1 && to.column == 1) {
    vectorised<copy_rows>(f, {in, from.row * size, out, to.row * size, rows, columns * size});
  } else if (from.column == 1 && to.row == 1 && least(rows, columns) >= transpose_rows<T>::n) {
    vectorised<transpose_rows<T>>(f, {in, from.row * size, out, to.column * size, rows, columns});
  } else {
    if (columns < least(rows, 16)) transpose();
    for (index r = 0; r < rows; ++r) {
#pragma GCC unroll 4
      for (index c = 0; c < columns; ++c)
        std::memcpy(out + (r * to.row + c * to.column) * size, in + (r * from.row + c * from.column) * size, sizeof(T));
    }
  }
}

/// This and `set_nibble` are atomic, because the other half of the byte may belong to another thread.
BRG_INLINE std::byte nibble_at(const std::byte* data, index at) {
  const u8 both = __atomic_load_n(reinterpret_cast<const u8*>(data + (at >> 1)), __ATOMIC_RELAXED);
  return static_cast<std::byte>(both >> (at & 1) * 4 & 15);
}

inline void set_nibble(std::byte* data, index at, std::byte code) {
  const std::atomic_ref byte(*reinterpret_cast<u8*>(data + (at >> 1)));
  const int shift = static_cast<int>(at & 1) * 4;
  u8 old = byte.load(std::memory_order_relaxed);
  while (!byte.compare_exchange_weak(old,
                                     static_cast<u8>((old & 0xf0 >> shift) | (static_cast<int>(code) & 15) << shift),
                                     std::memory_order_relaxed)) {}
}

/// Between `pairs` bytes of two nibbles and twice as many bytes of one.
template <bool Split> struct move_nibbles {
  template <simd_tag S> BRG_INLINE static void run(const std::byte* from, std::byte* to, index pairs) {
    for_each_vector<words<S>::size>(pairs, [&](index i, auto count) BRG_LAMBDA {
      if constexpr (Split) {
        const words<S> x = load_lanes<S, u32, u8>(from + i, count);
        store_lanes<u16>(to + 2 * i, (x | x << 4) & 0x0f0fU, count);
      } else {
        const words<S> x = load_lanes<S, u32, u16>(from + 2 * i, count) & 0x0f0fU;
        store_lanes<u8>(to + i, x | x >> 4, count);
      }
    });
  }
};

/// Copies between 4-bit elements and `bytes`, which hold one each: out of the nibbles if `Split`, else into them.
template <bool Split> void copy_nibbles(family f, strided nibbles, strided bytes, index rows, index columns) {
  if (nibbles.column != 1 && nibbles.row == 1) {
    std::swap(rows, columns);
    std::swap(nibbles.row, nibbles.column);
    std::swap(bytes.row, bytes.column);
  }
  const auto one = [&](index r, index c) {
    const index at = nibbles.offset + r * nibbles.row + c * nibbles.column;
    std::byte& code = bytes.data[bytes.offset + r * bytes.row + c * bytes.column];
    if constexpr (Split) code = nibble_at(nibbles.data, at);
    else set_nibble(nibbles.data, at, code);
  };
  if (nibbles.column != 1) {
    for (index r = 0; r < rows; ++r)
      for (index c = 0; c < columns; ++c) one(r, c);
  } else if (bytes.column != 1) {
    constexpr index side = 64;
    std::byte held[side * side];
    for (index r = 0; r < rows; r += side)
      for (index c = 0; c < columns; c += side) {
        const index height = least(side, rows - r), width = least(side, columns - c);
        const strided part{bytes.data, bytes.offset + r * bytes.row + c * bytes.column, bytes.row, bytes.column};
        const strided dense{held, 0, side, 1};
        if constexpr (!Split) copy_elements<u8>(f, part, dense, height, width);
        copy_nibbles<Split>(f, {nibbles.data, nibbles.offset + r * nibbles.row + c, nibbles.row, 1}, dense, height,
                            width);
        if constexpr (Split) copy_elements<u8>(f, dense, part, height, width);
      }
  } else {
    for (index r = 0; r < rows; ++r) {
      const index at = nibbles.offset + r * nibbles.row, first = at & 1, pairs = (columns - first) / 2;
      std::byte* packed = nibbles.data + ((at + first) >> 1);
      std::byte* spread = bytes.data + bytes.offset + r * bytes.row + first;
      if (first == 1) one(r, 0);
      vectorised<move_nibbles<Split>>(f, Split ? packed : spread, Split ? spread : packed, pairs);
      if (first + 2 * pairs < columns) one(r, columns - 1);
    }
  }
}

}  // namespace brg::detail::inline BRG_ABI
