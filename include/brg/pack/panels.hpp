// Packing: from a matrix in any layout to panels of the same type.
#pragma once

#include <brg/function_ref.hpp>
#include <brg/pack/layout.hpp>
#include <brg/tensor/access.hpp>

namespace brg::detail {

/// Panels that are being written or converted, `stride` bytes apart. Their rows are dense.
struct panels {
  std::byte* data;
  index stride;
};

inline namespace BRG_ABI {

/// Panels an odd number of rows apart fall into different sets of the caches.
BRG_INLINE index panel_stride(dtype type, index bytes) {
  return (bytes / panel_row_bytes(type) | 1) * panel_row_bytes(type);
}

/// Puts dense rows, whose elements have whole bytes, into panels (`to` and `to_stride` of the block). What the last
/// word and the last panel have left over becomes zero.
template <int Bits> struct interleave_rows {
  using code = std::conditional_t<(Bits > 16), u32, std::conditional_t<Bits == 16, u16, u8>>;
  static constexpr int depth = std::max(32 / Bits, 1);
  /// f64 moves as twice as many words.
  static constexpr index spread = std::max(Bits / 32, 1);

  template <simd_tag S> BRG_INLINE static void run(const row_pair& block) {
    const row_pair p = block;
    const index width = panel_width() * spread, columns = p.columns * spread;
    for (index k = 0; k < p.rows; k += depth) {
      const std::byte* from = p.from + k * p.from_stride;
      std::byte* to = p.to + k / depth * width * 4;
      index c = 0;
      if (k + depth <= p.rows)
        for (; c + width <= columns; c += width, to += p.to_stride) {
          // Short runs far apart are too short for the hardware's prefetcher.
          for (index j = 0; j < depth; ++j)
            for (index line = 0; line < width * size_of<code>; line += cache_line)
              __builtin_prefetch(from + (j + 8) * p.from_stride + c * size_of<code> + line);
          for (index i = 0; i < width; i += words<S>::size)
            word<S>(from + (c + i) * size_of<code>, p.from_stride, depth, all_lanes{}).store(to + i * 4);
        }
      for (; c < columns; c += width, to += p.to_stride)
        for (index i = 0; i < width; i += words<S>::size) {
          const index count = least(columns - c - i, words<S>::size);
          word<S>(from + (c + i) * size_of<code>, p.from_stride, count > 0 ? p.rows - k : 0, count).store(to + i * 4);
        }
    }
  }

  template <simd_tag S, lane_count Count>
  BRG_INLINE static words<S> word(const std::byte* from, index stride, index rows, Count count) {
    words<S> x = 0U;
    const auto add = [&](int j) BRG_LAMBDA {
      const words<S> value = load_lanes<S, u32, code>(from + j * stride, count);
      x = x | (Bits == 4 ? value & 15U : value) << j * Bits;
    };
    if constexpr (std::same_as<Count, all_lanes>) {
      BRG_UNROLL
      for (int j = 0; j < depth; ++j) add(j);
    } else {
      for (int j = 0; j < least(rows, depth); ++j) add(j);
    }
    return x;
  }
};

/// The same for rows of 4-bit elements as they lie, two to a byte. It takes whole words and whole pairs of vectors.
struct interleave_nibbles {
  template <simd_tag S> BRG_INLINE static void run(const row_pair& block) {
    const row_pair p = block;
    constexpr int lanes = words<S>::size;
    constexpr u32 low = 0x0f0f0f0f;
    const index width = panel_width();
    [&]<int... I>(std::integer_sequence<int, I...>) BRG_LAMBDA {
      for (index k = 0; k < p.rows; k += 8)
        for (index c = 0; c < p.columns; c += 2 * lanes) {
          // A lane has two columns: of the even rows in one word, and of the odd rows in the other.
          words<S> pairs[2] = {0U, 0U};
          BRG_UNROLL
          for (int j = 0; j < 8; ++j)
            pairs[j % 2] = pairs[j % 2] | load_lanes<S, u32, u8>(p.from + (k + j) * p.from_stride + c / 2) << j / 2 * 8;
          const words<S> even = (pairs[0] & low) | (pairs[1] & low) << 4,
                         odd = (pairs[0] >> 4 & low) | (pairs[1] & ~low);
          const auto place = [&](index column) BRG_LAMBDA {
            return p.to + column / width * p.to_stride + (k / 8 * width + column % width) * 4;
          };
          words<S>::of(__builtin_shufflevector(even.v, odd.v, (I / 2 + I % 2 * lanes)...)).store(place(c));
          words<S>::of(__builtin_shufflevector(even.v, odd.v, ((I + lanes) / 2 + I % 2 * lanes)...))
              .store(place(c + lanes));
        }
    }(std::make_integer_sequence<int, lanes>{});
  }
};

template <element T> consteval row_function nibble_interleaver() {
  if constexpr (nibble<T>) return vectorised<interleave_nibbles>;
  else return {};
}

/// What packing needs to know of a type.
struct packer {
  const codec* type;
  row_function interleave;
  row_function transpose_words;
  /// Only for a 4-bit type.
  row_function interleave_pairs;
};

template <element T>
inline constexpr packer packer_of{&codec_table<const T>, vectorised<interleave_rows<bits_of<T>>>,
                                  vectorised<transpose_rows<std::conditional_t<sizeof(T) == 8, std::uint64_t, u32>>>,
                                  nibble_interleaver<T>()};

/// The block that `pack_gathered` asks for at a time.
inline constexpr index gathered_rows = 32;
inline constexpr index gathered_columns = 32;

/// Packs `k` x `n` values that `gather(rows, columns, to)` delivers piece by piece, with whole bytes for each.
inline void pack_gathered(family f, const packer& p, index k, index n, panels to,
                          function_ref<range, range, strided> gather) {
  const dtype type = p.type->type;
  const index width = most(gathered_columns, panel_width());
  const index height = gathered_rows * gathered_columns / width;
  alignas(cache_line) std::byte held[gathered_rows * gathered_columns * 8];
  for (index c = 0; c < n; c += width)
    for (index r = 0; r < k; r += height) {
      const range rows{r, least(height, k - r)}, columns{c, least(width, n - c)};
      gather(rows, columns, strided{held, 0, width, 1});
      p.interleave(f, {held, width * bytes_in(type), to.data + c / panel_width() * to.stride + panel_bytes(type, r),
                       to.stride, rows.size, columns.size});
    }
}

/// Fills the rows of the panels that lie between `k` values and `padded` ones with zeros.
inline void pad_panels(dtype type, index k, index padded, index n, panels to) {
  const index used = panel_bytes(type, k), rest = panel_bytes(type, padded) - used;
  for (index i = 0; rest > 0 && i < ceil_div(n, panel_width()); ++i)
    std::memset(to.data + i * to.stride + used, 0, static_cast<std::size_t>(rest));
}

/// Packs a block of `b`.
inline void pack_block(family f, const packer& p, const matrix& b, range k, range n, panels to) {
  const dtype type = p.type->type;
  const index depth = word_depth(type), width = panel_width();
  if (b.has_dense_rows(type))
    return p.interleave(f, {b.address(k.begin, n.begin), b.bytes(b.row), to.data, to.stride, k.size, n.size});
  if (b.row == 1 && k.size >= 4 * depth &&
      (bits_in(type) >= 8 || (b.from(k.begin, n.begin).offset | b.column) % 2 == 0)) {
    // The values of a word already lie together, so whole words are transposed.
    const index whole = k.size / depth;
    for (index c = 0; c < n.size; c += width) {
      std::byte* panel = to.data + c / width * to.stride;
      if (n.size - c < width) std::memset(panel, 0, static_cast<std::size_t>(whole * panel_row_bytes(type)));
      p.transpose_words(f, {b.address(k.begin, n.begin + c), b.bytes(b.column), panel, panel_row_bytes(type),
                            least(width, n.size - c), whole});
    }
    to.data += whole * panel_row_bytes(type);
    k = {k.begin + whole * depth, k.size - whole * depth};
  } else if (const index whole = round_down(n.size, most(width, 32));
             bits_in(type) == 4 && b.column == 1 && whole > 0 && k.size >= depth &&
             (b.from(k.begin, n.begin).offset | b.row) % 2 == 0) {
    const index rows = round_down(k.size, depth);
    p.interleave_pairs(f, {b.address(k.begin, n.begin), b.bytes(b.row), to.data, to.stride, rows, whole});
    pack_block(f, p, b, {k.begin, rows}, {n.begin + whole, n.size - whole},
               {to.data + whole / width * to.stride, to.stride});
    to.data += panel_bytes(type, rows);
    k = {k.begin + rows, k.size - rows};
  }
  pack_gathered(f, p, k.size, n.size, to, [&](range rows, range columns, strided held) {
    b.type->gather(f, b.from(k.begin + rows.begin, n.begin + columns.begin), held, rows.size, columns.size);
  });
}

/// Copies element `from` of `data` to element `to` of memory in which each has whole bytes.
BRG_INLINE void copy_element(int bits, const std::byte* data, index from, std::byte* held, index to) {
  if (bits == 4) held[to] = nibble_at(data, from);
  else if (bits == 8) held[to] = data[from];
  else if (bits == 16) std::memcpy(held + 2 * to, data + 2 * from, 2);
  else if (bits == 32) std::memcpy(held + 4 * to, data + 4 * from, 4);
  else std::memcpy(held + 8 * to, data + 8 * from, 8);
}

/// Packs again a block of panels that starts at any `k`, also in the middle of a word.
[[gnu::cold]] inline void repack_block(family f, const packer& p, panels from, range k, index n, panels to) {
  const dtype type = p.type->type;
  const index depth = word_depth(type), width = panel_width();
  pack_gathered(f, p, k.size, n, to, [&](range rows, range columns, strided held) {
    for (index r = 0; r < rows.size; ++r)
      for (index c = 0; c < columns.size; ++c) {
        const index row = k.begin + rows.begin + r, column = columns.begin + c;
        copy_element(bits_in(type), from.data + column / width * from.stride,
                     (row / depth * width + column % width) * depth + row % depth, held.data, r * held.row + c);
      }
  });
}

}  // namespace BRG_ABI
}  // namespace brg::detail
