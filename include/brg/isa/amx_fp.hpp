// AMX-FP16 and AMX-FP8. Both take subnormal operands at their value.
#pragma once

#include <brg/isa/amx.hpp>

#if defined(BRG_AMX_FP16)
namespace brg {
namespace isa::inline BRG_ABI {

struct amx_fp16 : amx {
  using base = amx;
  static constexpr const char* name = "amx_fp16";
  static constexpr isa_level level = isa_level::amx_fp16;
  static bool available() { return cpu().has(level) && detail::assembled(24000) && amx::available(); }
};

}  // namespace isa::inline BRG_ABI

template <> struct atom<isa::amx_fp16, f16, f16> : tile_types<isa::amx_fp16, f16, f16> {
  template <int TileC, int TileA, int TileB> BRG_INLINE static void multiply_add() {
    BRG_TILE_PRODUCT(BRG_FROM_BINUTILS(24000, "tdpfp16ps" BRG_TILES));
  }
};

}  // namespace brg
#endif

#if defined(BRG_NEWEST_X64)
namespace brg {
namespace isa::inline BRG_ABI {

struct amx_fp8 : amx_fp16 {
  using base = amx_fp16;
  static constexpr const char* name = "amx_fp8";
  static constexpr isa_level level = isa_level::amx_fp8;
  static bool available() { return cpu().has(level) && detail::newest_assembled() && amx::available(); }
};

}  // namespace isa::inline BRG_ABI

/// Intel calls e5m2 BF8 and e4m3 HF8. Where the two differ, the first letter is for A.
template <detail::fp8 A, detail::fp8 B> struct atom<isa::amx_fp8, A, B> : tile_types<isa::amx_fp8, A, B> {
  template <int TileC, int TileA, int TileB> BRG_INLINE static void multiply_add() {
    constexpr bool a_is_bf8 = std::same_as<A, f8_e5m2>, b_is_bf8 = std::same_as<B, f8_e5m2>;
    if constexpr (a_is_bf8 && b_is_bf8) BRG_TILE_PRODUCT(BRG_NEWEST("tdpbf8ps" BRG_TILES));
    else if constexpr (a_is_bf8) BRG_TILE_PRODUCT(BRG_NEWEST("tdpbhf8ps" BRG_TILES));
    else if constexpr (b_is_bf8) BRG_TILE_PRODUCT(BRG_NEWEST("tdphbf8ps" BRG_TILES));
    else BRG_TILE_PRODUCT(BRG_NEWEST("tdphf8ps" BRG_TILES));
  }
};

}  // namespace brg
#endif
