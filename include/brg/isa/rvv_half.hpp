// Zvfh and Zvfbfwma: f16 and bf16 multiplied into f32 sums as they are stored, on groups of four registers.
#pragma once

#include <brg/isa/rvv.hpp>

#if defined(BRG_RVV_HALF)
#define BRG_TARGET_F16 [[gnu::target("arch=+v,+zvfh")]]
#define BRG_TARGET_BF16 [[gnu::target("arch=+v,+zvfbfwma")]]

namespace brg {
namespace isa::inline BRG_ABI {

struct rvv_zvfh : rvv {
  using base = rvv;
  static constexpr const char* name = "rvv_zvfh";
  static bool available() { return cpu().has(cpu_extra::zvfh); }
};

struct rvv_zvfbfwma : rvv {
  using base = rvv;
  static constexpr const char* name = "rvv_zvfbfwma";
  static bool available() { return cpu().has(cpu_extra::zvfbfwma); }
};

}  // namespace isa::inline BRG_ABI

// Each declares its own sums, because a product is inlined only into a function that has its target.
template <> struct atom<isa::rvv_zvfh, f16, f16> : detail::rvv_atom<isa::rvv_zvfh, 4, f16, float> {
  template <int Rows, int Vectors, class Body> BRG_TARGET_F16 static void with_sums(const Body& body) {
    [[clang::always_inline]] rvv_atom::with_sums<Rows, Vectors>(body);
  }
  BRG_TARGET_F16 static void multiply_add(reg& c, const std::byte* a, const reg& b) {
    native& sum = group_of(c);
    sum = __riscv_vfwmacc(sum, scalar_at<_Float16>(a, 0), __riscv_vreinterpret_f16m2(halves_of<0>(b)), b.vl);
    sum = __riscv_vfwmacc(sum, scalar_at<_Float16>(a, 1), __riscv_vreinterpret_f16m2(halves_of<1>(b)), b.vl);
  }
};

template <> struct atom<isa::rvv_zvfbfwma, bf16, bf16> : detail::rvv_atom<isa::rvv_zvfbfwma, 4, bf16, float> {
  template <int Rows, int Vectors, class Body> BRG_TARGET_BF16 static void with_sums(const Body& body) {
    [[clang::always_inline]] rvv_atom::with_sums<Rows, Vectors>(body);
  }
  BRG_TARGET_BF16 static void multiply_add(reg& c, const std::byte* a, const reg& b) {
    native& sum = group_of(c);
    sum = __riscv_vfwmaccbf16(sum, scalar_at<__bf16>(a, 0), __riscv_vreinterpret_bf16m2(halves_of<0>(b)), b.vl);
    sum = __riscv_vfwmaccbf16(sum, scalar_at<__bf16>(a, 1), __riscv_vreinterpret_bf16m2(halves_of<1>(b)), b.vl);
  }
};

}  // namespace brg
#undef BRG_TARGET_F16
#undef BRG_TARGET_BF16
#endif
