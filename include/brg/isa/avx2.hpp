// AVX2 with FMA and F16C, and AVX-VNNI on top of it.
#pragma once

#include <brg/isa/atom.hpp>

#if defined(BRG_X64)
#include <immintrin.h>

namespace brg {
namespace isa::inline BRG_ABI {

struct avx2 {
  using self = avx2;
  static constexpr const char* name = "avx2";
  static constexpr isa_level level = isa_level::avx2;
  static constexpr int vector_bytes = 32;
  static constexpr int vector_registers = 16;
  static bool available() { return cpu().has(level); }

#define BRG_TARGET [[gnu::target("avx2,fma,f16c")]]
#include <brg/isa/lanes.inc>

  BRG_TARGET static floats fma(const floats& a, const floats& b, const floats& c) {
    return floats::of(_mm256_fmadd_ps(a.v, b.v, c.v));
  }
  BRG_TARGET static doubles fma(const doubles& a, const doubles& b, const doubles& c) {
    return doubles::of(_mm256_fmadd_pd(a.v, b.v, c.v));
  }
  // The kernels' products are assembly, which keeps each sum in one register. Given the choice, GCC moves them about.
  BRG_TARGET static void multiply_add(floats& c, const floats& a, const floats& b) {
    asm("vfmadd231ps %2, %1, %0" : "+x"(c.v) : "x"(a.v), "x"(b.v));
  }
  BRG_TARGET static void multiply_add(doubles& c, const doubles& a, const doubles& b) {
    asm("vfmadd231pd %2, %1, %0" : "+x"(c.v) : "x"(a.v), "x"(b.v));
  }
  /// Multiplies the signed 16-bit halves of each word and adds the two products to `c`.
  BRG_TARGET static void multiply_add(words& c, const words& a, const words& b) {
    words::native products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(c.v), "=&x"(products) : "x"(a.v), "x"(b.v));
  }
  BRG_TARGET static floats min(const floats& a, const floats& b) { return floats::of(_mm256_min_ps(a.v, b.v)); }
  BRG_TARGET static floats max(const floats& a, const floats& b) { return floats::of(_mm256_max_ps(a.v, b.v)); }
  BRG_TARGET static floats sqrt(const floats& x) { return floats::of(_mm256_sqrt_ps(x.v)); }
  BRG_TARGET static doubles sqrt(const doubles& x) { return doubles::of(_mm256_sqrt_pd(x.v)); }
  BRG_TARGET static floats nearest(const floats& x) { return floats::of(_mm256_round_ps(x.v, to_nearest)); }
  BRG_TARGET static doubles nearest(const doubles& x) { return doubles::of(_mm256_round_pd(x.v, to_nearest)); }

  BRG_TARGET static words load_words(const void* p, index count) {
    const __m256i wanted = _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)), lane_numbers());
    return words::of(_mm256_maskload_epi32(static_cast<const int*>(p), wanted));
  }
  BRG_TARGET static words load_bytes(const void* p, index bytes) {
    const words r = load_words(p, bytes >> 2);
    if ((bytes & 3) == 0) return r;
    const auto* end = static_cast<const std::uint8_t*>(p) + bytes;
    unsigned rest = 0;
    for (index i = 1; i <= (bytes & 3); ++i) rest = rest << 8 | end[-i];
    return r | (words::of(_mm256_cmpeq_epi32(_mm256_set1_epi32(static_cast<int>(bytes >> 2)), lane_numbers())) & rest);
  }
  // In pieces, because a masked store takes AMD's cores some twenty cycles.
  BRG_TARGET static void store_bytes(void* to, const words& x, index bytes) {
    auto* p = static_cast<char*>(to);
    if (bytes == vector_bytes) return x.store(p);
    __m128i rest = _mm256_castsi256_si128((__m256i)x.v);
    if ((bytes & 16) != 0) {
      _mm_storeu_si128((__m128i*)p, rest);
      rest = _mm256_extracti128_si256((__m256i)x.v, 1), p += 16;
    }
    if ((bytes & 8) != 0) {
      _mm_storel_epi64((__m128i*)p, rest);
      rest = _mm_srli_si128(rest, 8), p += 8;
    }
    if ((bytes & 4) != 0) {
      const int word = _mm_cvtsi128_si32(rest);
      std::memcpy(p, &word, 4);
      rest = _mm_srli_si128(rest, 4), p += 4;
    }
    for (index i = 0; i < (bytes & 3); ++i) p[i] = static_cast<char>(_mm_cvtsi128_si32(rest) >> 8 * i);
  }

  template <class To, class From> BRG_TARGET static reg<To> extend(const void* p) {
    const auto* from = static_cast<const __m128i*>(p);
    if constexpr (sizeof(To) == 2 && std::is_signed_v<From>)
      return reg<To>::of(_mm256_cvtepi8_epi16(_mm_loadu_si128(from)));
    else if constexpr (sizeof(To) == 2) return reg<To>::of(_mm256_cvtepu8_epi16(_mm_loadu_si128(from)));
    else if constexpr (sizeof(From) == 2) return reg<To>::of(_mm256_cvtepu16_epi32(_mm_loadu_si128(from)));
    else if constexpr (std::is_signed_v<From>) return reg<To>::of(_mm256_cvtepi8_epi32(_mm_loadl_epi64(from)));
    else return reg<To>::of(_mm256_cvtepu8_epi32(_mm_loadl_epi64(from)));
  }
  template <class To> BRG_TARGET static void truncate(void* p, const words& x) {
    if constexpr (sizeof(To) == 2) {
      _mm_storeu_si128(static_cast<__m128i*>(p), _mm256_castsi256_si128(split_halves(x)));
    } else {
      const __m256i low = _mm256_shuffle_epi8((__m256i)x.v, _mm256_set1_epi32(0x0c080400));
      _mm_storel_epi64(static_cast<__m128i*>(p),
                       _mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
    }
  }
  BRG_TARGET static words load_quads(const std::byte* p, index stride) {
    return words::of(_mm256_loadu2_m128i((const __m128i*)(p + stride), (const __m128i*)p));
  }

  /// A byte for each word of a register, at the start of each 16 bytes.
  BRG_TARGET static words load_repeated(const void* p) {
    return words::of(_mm256_broadcastq_epi64(_mm_loadl_epi64(static_cast<const __m128i*>(p))));
  }

  BRG_TARGET static floats load_f16(const void* p) {
    return floats::of(_mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(p))));
  }
  BRG_TARGET static void store_f16(void* p, const floats& x) {
    _mm_storeu_si128(static_cast<__m128i*>(p), _mm256_cvtps_ph(x.v, to_nearest));
  }
  /// The f16 in the low (0) or high (1) half of each word.
  BRG_TARGET static floats f16_half(const words& x, int half) {
    const __m256i both = split_halves(x);
    return floats::of(_mm256_cvtph_ps(half == 0 ? _mm256_castsi256_si128(both) : _mm256_extracti128_si256(both, 1)));
  }
  /// The same from memory, where taking the register's halves apart is free.
  BRG_TARGET static floats load_f16_half(const std::byte* p, int half) {
    const __m128i order = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    const __m128i first = _mm_shuffle_epi8(_mm_loadu_si128((const __m128i*)p), order);
    const __m128i second = _mm_shuffle_epi8(_mm_loadu_si128((const __m128i*)p + 1), order);
    return floats::of(
        _mm256_cvtph_ps(half == 0 ? _mm_unpacklo_epi64(first, second) : _mm_unpackhi_epi64(first, second)));
  }
  /// Within each 16 bytes, the byte of `x` that the low four bits of each of `i` name, or 0 if its top bit is set.
  BRG_TARGET static words shuffle_bytes(const words& x, const words& i) {
    return words::of(_mm256_shuffle_epi8((__m256i)x.v, (__m256i)i.v));
  }
  /// Entry `i` of a table of one register, modulo its lanes.
  BRG_TARGET static floats permute(const float* table, const words& i) {
    return floats::of(_mm256_permutevar8x32_ps(_mm256_loadu_ps(table), (__m256i)i.v));
  }

 private:
  static constexpr int to_nearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;

  BRG_TARGET static __m256i lane_numbers() { return _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7); }
  /// The low halves of all words, then the high halves.
  BRG_TARGET static __m256i split_halves(const words& x) {
    const __m128i order = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    return _mm256_permute4x64_epi64(_mm256_shuffle_epi8((__m256i)x.v, _mm256_broadcastsi128_si256(order)), 0xd8);
  }
#undef BRG_TARGET
};

#define BRG_TARGET [[gnu::target("avx2,fma,f16c,avxvnni")]]

struct avx2_vnni : avx2 {
  using base = avx2;
  static constexpr const char* name = "avx2_vnni";
  static constexpr isa_level level = isa_level::avx2_vnni;
  static bool available() { return cpu().has(level); }

  template <class Body, class... Args> BRG_TARGET [[gnu::flatten, gnu::noinline]] static void run(Args... args) {
    Body::template run<self>(args...);
  }
};

}  // namespace isa::inline BRG_ABI

/// VPDPBUSD multiplies unsigned by signed bytes, whichever operand each is.
template <detail::int8 A, detail::int8 B>
  requires(!std::same_as<A, B>)
struct atom<isa::avx2_vnni, A, B> : vec_atom<isa::avx2_vnni, A, B, std::uint32_t> {
  using reg = isa::avx2::words;
  BRG_TARGET static void multiply_add(reg& c, const reg& a, const reg& b) {
    const reg& u = std::is_signed_v<A> ? b : a;
    const reg& s = std::is_signed_v<A> ? a : b;
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(c.v) : "x"(u.v), "x"(s.v));
  }
};
#undef BRG_TARGET

namespace detail::inline BRG_ABI {
/// No tag for users: its products saturate, unless kernel/shortcut.hpp rules that out.
struct avx2_saturating : isa::avx2 {};
}  // namespace detail::inline BRG_ABI

/// Three instructions for 32 products, where pairs of s16 take four.
template <detail::int8 A, detail::int8 B>
  requires(!std::same_as<A, B>)
struct atom<detail::avx2_saturating, A, B> : vec_atom<detail::avx2_saturating, A, B, std::uint32_t> {
  using reg = isa::avx2::words;
  /// One register holds the products on their way, and one the ones that add them up.
  static constexpr int registers = isa::avx2::vector_registers - 2;
  [[gnu::target("avx2")]] static void multiply_add(reg& c, const reg& a, const reg& b) {
    const reg& u = std::is_signed_v<A> ? b : a;
    const reg& s = std::is_signed_v<A> ? a : b;
    reg::native pairs;
    asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
        : "+x"(c.v), "=&x"(pairs)
        : "x"(u.v), "x"(s.v), "x"(_mm256_set1_epi16(1)));
  }
};

}  // namespace brg
#endif
