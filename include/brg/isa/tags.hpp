// Every tag of this architecture, and how element-wise code is compiled for each vector width and chosen.
#pragma once

#include <brg/isa/amx_fp.hpp>
#include <brg/isa/avx10.hpp>
#include <brg/isa/avx2.hpp>
#include <brg/isa/family.hpp>
#include <brg/isa/portable.hpp>
#include <brg/isa/rvv_half.hpp>

namespace brg::detail {

template <class... T> struct type_list {};

inline namespace BRG_ABI {

/// A vector family, and the tags that add atoms to it, best first.
template <class Family, class... Extensions> struct extended {};

template <class... First, class... Second>
consteval type_list<First..., Second...> operator+(type_list<First...> /*first*/, type_list<Second...> /*second*/) {
  return {};
}

/// Whether the kernels of a tag are compiled. `BRG_TAGS` lists those that are, besides the portable one.
consteval bool is_wanted([[maybe_unused]] isa_level level) {
#if defined(BRG_TAGS)
  using enum isa_level;
  for (const isa_level listed : {portable, BRG_TAGS})
    if (listed == level) return true;
  return false;
#else
  return true;
#endif
}

template <isa_tag... Isa>
using wanted =
    decltype((type_list<>{} + ... + std::conditional_t<is_wanted(Isa::level), type_list<Isa>, type_list<>>{}));

/// A family with those of its extensions that are wanted. It comes along if any of them does.
template <isa_tag Family, isa_tag... Isa> consteval auto with_extensions(type_list<Isa...> /*tags*/) {
  return std::conditional_t<is_wanted(Family::level) || sizeof...(Isa) != 0, type_list<extended<Family, Isa...>>,
                            type_list<>>{};
}
template <isa_tag Family, isa_tag... Extensions>
inline constexpr auto family_of = with_extensions<Family>(wanted<Extensions...>{});

// `families` go up, and the tags for kernels go down. A family whose `self` is an earlier one shares its code, and adds
// only conversions.
#if defined(BRG_NEWEST_X64)
using families = type_list<isa::portable, isa::avx2, isa::avx512, isa::avx10_2>;
using tile_tags = wanted<isa::amx_fp8, isa::amx_fp16, isa::amx>;
using vector_tags = decltype(family_of<isa::avx512, isa::avx10_2, isa::avx512_bf16, isa::avx512_vnni> +
                             family_of<isa::avx2, isa::avx2_vnni> + family_of<isa::portable>);
#elif defined(BRG_X64)
using families = type_list<isa::portable, isa::avx2, isa::avx512>;
#if defined(BRG_AMX_FP16)
using tile_tags = wanted<isa::amx_fp16, isa::amx>;
#else
using tile_tags = wanted<isa::amx>;
#endif
using vector_tags = decltype(family_of<isa::avx512, isa::avx512_bf16, isa::avx512_vnni> +
                             family_of<isa::avx2, isa::avx2_vnni> + family_of<isa::portable>);
#elif defined(BRG_RVV)
using families = type_list<isa::portable, isa::rvv_fixed>;
using tile_tags = type_list<>;
#if defined(BRG_RVV_HALF)
using vector_tags = decltype(family_of<isa::rvv, isa::rvv_zvfbfwma, isa::rvv_zvfh> + family_of<isa::portable>);
#else
using vector_tags = decltype(family_of<isa::rvv> + family_of<isa::portable>);
#endif
#else
using families = type_list<isa::portable>;
using tile_tags = type_list<>;
using vector_tags = type_list<extended<isa::portable>>;
#endif

/// The tag of the shortcut for int8, if there is one.
#if defined(BRG_X64)
using saturating_tags = wanted<avx2_saturating>;
#else
using saturating_tags = type_list<>;
#endif

/// The family whose code runs in place of `S`: itself, or if it is left out the best one below it.
template <simd_tag S, class Best, class... Extensions, class... Others>
consteval auto stand_in(type_list<extended<Best, Extensions...>, Others...> /*tags*/) {
  if constexpr (Best::level > S::level) return stand_in<S>(type_list<Others...>{});
  else return std::type_identity<std::conditional_t<is_wanted(S::level), S, typename Best::self>>{};
}
template <simd_tag S> using compiled_as = typename decltype(stand_in<S>(vector_tags{}))::type;

template <class Body, class... Args, simd_tag... S>
consteval simd_function<Args...> compile_for(type_list<S...> /*tags*/, void (* /*signature*/)(Args...)) {
  return {{&compiled_as<S>::self::template run<Body, Args...>...}};
}

/// `Body::run<S>` for every family `S`. `run` must be `BRG_INLINE`, as must all that it calls with vectors.
template <class Body>
inline constexpr auto vectorised =
    compile_for<Body>(families{}, static_cast<decltype(&Body::template run<isa::portable>)>(nullptr));

template <lazy> family best_family(isa_level cap) {
  return [cap]<simd_tag... S>(type_list<S...>) {
    return static_cast<family>((0 + ... + (S::level <= cap && S::available() ? 1 : 0)) - 1);
  }(families{});
}

}  // namespace BRG_ABI
}  // namespace brg::detail
