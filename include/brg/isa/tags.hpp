// Every tag of this architecture, and how element-wise code is compiled for each vector width and chosen.
#pragma once

#include <brg/isa/amx_fp.hpp>
#include <brg/isa/avx10.hpp>
#include <brg/isa/avx2.hpp>
#include <brg/isa/portable.hpp>
#include <brg/isa/rvv_half.hpp>

namespace brg::detail {

template <class... T> struct type_list {};

/// Which of the vector families runs a call's element-wise code.
enum class family : char {};

inline constexpr int max_families = 4;

/// One function, compiled for each vector family.
template <class... Args> struct simd_function {
  void (*versions[max_families])(Args...) = {};
  BRG_INLINE void operator()(family f, Args... args) const { versions[static_cast<int>(f)](args...); }
  BRG_INLINE constexpr explicit operator bool() const { return versions[0] != nullptr; }
};

inline namespace BRG_ABI {

/// A vector family, and the tags that add atoms to it, best first.
template <class Family, class... Extensions> struct extended {};

// `families` go up, and the tags for kernels go down. A family whose `self` is an earlier one shares its code, and adds
// only conversions.
#if defined(BRG_NEWEST_X64)
using families = type_list<isa::portable, isa::avx2, isa::avx512, isa::avx10_2>;
using tile_tags = type_list<isa::amx_fp8, isa::amx_fp16, isa::amx>;
using vector_tags = type_list<extended<isa::avx512, isa::avx10_2, isa::avx512_bf16, isa::avx512_vnni>,
                              extended<isa::avx2, isa::avx2_vnni>, extended<isa::portable>>;
#elif defined(BRG_X64)
using families = type_list<isa::portable, isa::avx2, isa::avx512>;
#if defined(BRG_AMX_FP16)
using tile_tags = type_list<isa::amx_fp16, isa::amx>;
#else
using tile_tags = type_list<isa::amx>;
#endif
using vector_tags = type_list<extended<isa::avx512, isa::avx512_bf16, isa::avx512_vnni>,
                              extended<isa::avx2, isa::avx2_vnni>, extended<isa::portable>>;
#elif defined(BRG_RVV)
using families = type_list<isa::portable, isa::rvv_fixed>;
using tile_tags = type_list<>;
#if defined(BRG_RVV_HALF)
using vector_tags = type_list<extended<isa::rvv, isa::rvv_zvfbfwma, isa::rvv_zvfh>, extended<isa::portable>>;
#else
using vector_tags = type_list<extended<isa::rvv>, extended<isa::portable>>;
#endif
#else
using families = type_list<isa::portable>;
using tile_tags = type_list<>;
using vector_tags = type_list<extended<isa::portable>>;
#endif

template <class Body, class... Args, simd_tag... S>
consteval simd_function<Args...> compile_for(type_list<S...> /*tags*/, void (* /*signature*/)(Args...)) {
  return {{&S::self::template run<Body, Args...>...}};
}

/// `Body::run<S>` for every family `S`. `run` must be `BRG_INLINE`, as must all that it calls with vectors.
template <class Body>
inline constexpr auto vectorised =
    compile_for<Body>(families{}, static_cast<decltype(&Body::template run<isa::portable>)>(nullptr));

/// The widest family that may run under `cap`.
inline family best_family(isa_level cap) {
  return [cap]<simd_tag... S>(type_list<S...>) {
    return static_cast<family>((0 + ... + (S::level <= cap && S::available() ? 1 : 0)) - 1);
  }(families{});
}

}  // namespace BRG_ABI
}  // namespace brg::detail
