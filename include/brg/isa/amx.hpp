// AMX tiles with bf16 and int8 products. The instructions are assembly because GCC 12's intrinsics take the tile
// number as text and do not declare the memory that they touch.
#pragma once

#include <brg/isa/avx512.hpp>

namespace brg {
inline namespace BRG_ABI {

/// The operand of LDTILECFG for eight tiles of 16 rows of 64 bytes.
struct alignas(64) tile_config {
  std::uint8_t palette = 1;
  std::uint8_t start_row = 0;
  std::uint8_t reserved[14] = {};
  std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};

/// All of a tile atom but `multiply_add`.
template <class Isa, class A, class B> struct tile_types {
  using isa = Isa;
  using a_type = A;
  using b_type = B;
};

}  // namespace BRG_ABI

#if defined(BRG_X64)
namespace isa::inline BRG_ABI {

struct amx : avx512_vnni {
  using base = avx512_bf16;
  static constexpr const char* name = "amx";
  static constexpr isa_level level = isa_level::amx;
  static bool available() { return cpu().has(level) && detail::amx_permitted(); }

  BRG_INLINE static void configure() {
    static constexpr tile_config config;
    asm volatile("ldtilecfg %0" : : "m"(config));
  }
  BRG_INLINE static void release() { asm volatile("tilerelease"); }

  template <int Tile> BRG_INLINE static void zero() { asm volatile("tilezero %%tmm%c0" : : "i"(Tile)); }
#define BRG_ROWS " (%1,%2,1), %%tmm%c0"
// NOLINTNEXTLINE(bugprone-macro-parentheses): asm takes only a literal
#define BRG_TILE_LOAD(text) asm volatile(text : : "i"(Tile), "r"(p), "r"(stride) : "memory")
  template <int Tile> BRG_INLINE static void load_tile(const std::byte* p, index stride) {
    BRG_TILE_LOAD("tileloadd" BRG_ROWS);
  }
  /// A load of data that will not be used again soon, which leaves the other operand in the L1 cache.
  template <int Tile> BRG_INLINE static void stream_tile(const std::byte* p, index stride) {
    BRG_TILE_LOAD("tileloaddt1" BRG_ROWS);
  }
#if defined(BRG_NEWEST_X64)
  static bool has_shared_tiles() { return cpu().has(cpu_extra::amx_movrs) && detail::newest_assembled(); }
  template <int Tile> BRG_INLINE static void load_shared_tile(const std::byte* p, index stride) {
    BRG_TILE_LOAD(BRG_NEWEST("tileloaddrs" BRG_ROWS));
  }
  template <int Tile> BRG_INLINE static void stream_shared_tile(const std::byte* p, index stride) {
    BRG_TILE_LOAD(BRG_NEWEST("tileloaddrst1" BRG_ROWS));
  }
#endif
#undef BRG_TILE_LOAD
#undef BRG_ROWS
  template <int Tile> BRG_INLINE static void store_tile(std::byte* p, index stride) {
    asm volatile("tilestored %%tmm%c0, (%1,%2,1)" : : "i"(Tile), "r"(p), "r"(stride) : "memory");
  }
};

}  // namespace isa::inline BRG_ABI

#define BRG_TILES " %%tmm%c2, %%tmm%c1, %%tmm%c0"
// NOLINTNEXTLINE(bugprone-macro-parentheses): asm takes only a literal
#define BRG_TILE_PRODUCT(text) asm volatile(text : : "i"(TileC), "i"(TileA), "i"(TileB))

template <> struct atom<isa::amx, bf16, bf16> : tile_types<isa::amx, bf16, bf16> {
  template <int TileC, int TileA, int TileB> BRG_INLINE static void multiply_add() {
    BRG_TILE_PRODUCT("tdpbf16ps" BRG_TILES);
  }
};

template <detail::int8 A, detail::int8 B> struct atom<isa::amx, A, B> : tile_types<isa::amx, A, B> {
  template <int TileC, int TileA, int TileB> BRG_INLINE static void multiply_add() {
    if constexpr (std::is_signed_v<A> && std::is_signed_v<B>) BRG_TILE_PRODUCT("tdpbssd" BRG_TILES);
    else if constexpr (std::is_signed_v<A>) BRG_TILE_PRODUCT("tdpbsud" BRG_TILES);
    else if constexpr (std::is_signed_v<B>) BRG_TILE_PRODUCT("tdpbusd" BRG_TILES);
    else BRG_TILE_PRODUCT("tdpbuud" BRG_TILES);
  }
};
#endif

}  // namespace brg
