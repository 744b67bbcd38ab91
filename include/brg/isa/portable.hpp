// The baseline of the build (SSE2, NEON or scalar code), through xsimd.
#pragma once

#include <brg/isa/atom.hpp>
#include <cmath>
#include <xsimd/config/xsimd_config.hpp>

#if XSIMD_WITH_SSE2 || XSIMD_WITH_NEON64
#define BRG_XSIMD 1
#include <xsimd/xsimd.hpp>
#endif

namespace brg::isa::inline BRG_ABI {

struct portable {
  using self = portable;
  static constexpr const char* name = "portable";
  static constexpr isa_level level = isa_level::portable;
  static constexpr int vector_bytes = 16;
  static bool available() { return true; }

#if defined(BRG_X64)
  /// Without a fused multiply-add, one of the sixteen holds each product.
  static constexpr int vector_registers = 15;
#elif defined(BRG_RISCV)
  /// Each lane takes a scalar register. The budget still admits every block that x64 does.
  static constexpr int vector_registers = 15;
  static constexpr bool small_tiles = true;
#else
  static constexpr int vector_registers = 32;
#endif

#define BRG_TARGET
#include <brg/isa/lanes.inc>
// After lanes.inc, whose names it uses.
#include <brg/isa/generic.inc>
#undef BRG_TARGET

#if defined(BRG_LANE_BY_LANE)
  /// The compiler must not see that the lanes are equal.
  template <class T>
    requires std::is_arithmetic_v<T>
  static void splat(reg<T>& r, T x) {
    T same = x;
    if constexpr (std::integral<T>) asm("" : "+r"(same));
    else asm("" : "+f"(same));
    for (int i = 0; i < r.size; ++i) r.v[i] = i % 2 == 0 ? x : same;
  }
  template <bool Left, class T> static reg<T> shift(reg<T> x, int bits) {
    for (int i = 0; i < x.size; ++i) x.v[i] = static_cast<T>(Left ? x.v[i] << bits : x.v[i] >> bits);
    return x;
  }
#else
  /// Word by word: the wide load after a short `memcpy` would wait for its stores.
  static words load_words(const void* p, index count) {
    const auto word = [&](index i) BRG_LAMBDA {
      std::uint32_t x = 0;
      if (i < count) std::memcpy(&x, detail::bytes_of(p) + 4 * i, 4);
      return x;
    };
    return words::of(words::native{word(0), word(1), word(2), word(3)});
  }
#endif

  static words load_bytes(const void* p, index bytes) {
    words r = 0U;
    std::memcpy(&r.v, p, static_cast<std::size_t>(bytes));
    return r;
  }
  static void store_bytes(void* p, const words& x, index bytes) {
    // GCC expands a short copy of unknown size into a maze of branches.
    std::memcpy(p, &x.v, static_cast<std::size_t>(__builtin_constant_p(bytes) ? bytes : detail::as_base(bytes)));
  }

#if defined(BRG_XSIMD)
  template <std::floating_point T> static reg<T> fma(const reg<T>& a, const reg<T>& b, const reg<T>& c) {
    return reg<T>::of(xsimd::fma(batch_of(a), batch_of(b), batch_of(c)).data);
  }
  template <std::floating_point T> static reg<T> sqrt(const reg<T>& x) {
    return reg<T>::of(xsimd::sqrt(batch_of(x)).data);
  }
#if defined(__aarch64__)
  // xsimd 8 refines an estimate instead, which gives NaN for infinity.
  static floats sqrt(const floats& x) { return floats::of(vsqrtq_f32((float32x4_t)x.v)); }
#endif
#else
  template <std::floating_point T> static reg<T> fma(const reg<T>& a, const reg<T>& b, const reg<T>& c) {
    return reg<T>::of(a.v * b.v + c.v);
  }
  template <std::floating_point T> static reg<T> sqrt(reg<T> x) {
    for (int i = 0; i < x.size; ++i) x.v[i] = std::sqrt(x.v[i]);
    return x;
  }
#endif

  template <std::floating_point T> static reg<T> nearest(const reg<T>& x) {
    // Adding and subtracting 2^23 (2^52) rounds.
    using bits = typename reg<T>::mask;
    using lane = typename bits::value_type;
    const reg<T> big = 1 / std::numeric_limits<T>::epsilon();
    const bits no_sign = std::numeric_limits<lane>::max();
    const reg<T> absolute = (x.template as<lane>() & no_sign).template as<T>();
    const reg<T> rounded = opaque(absolute + big) - big;
    return select(absolute < big, (rounded.template as<lane>() | (x.template as<lane>() & ~no_sign)).template as<T>(),
                  x);
  }

#if defined(BRG_XSIMD)
 private:
#if defined(BRG_X64)
  using arch = xsimd::sse2;
#else
  using arch = xsimd::neon64;
#endif
  template <std::floating_point T> static xsimd::batch<T, arch> batch_of(const reg<T>& x) {
    return (typename xsimd::batch<T, arch>::register_type)x.v;
  }
#endif
};

}  // namespace brg::isa::inline BRG_ABI
