// Every tag of this architecture, and how element-wise code is compiled for each vector width and chosen.
#pragma once

#include <brg/isa/amx.hpp>
#include <brg/isa/avx2.hpp>
#include <brg/isa/avx512.hpp>
#include <brg/isa/portable.hpp>

namespace brg::detail {

template <class... T> struct type_list {};

/// Which of the vector families runs a call's element-wise code.
enum class family : char {};

inline constexpr int max_families = 3;

/// One function, compiled for each vector family.
template <class... Args> struct simd_function {
  void (*versions[max_families])(Args...) = {};
  BRG_INLINE void operator()(family f, Args... args) const { versions[static_cast<int>(f)](args...); }
  BRG_INLINE constexpr explicit operator bool() const { return versions[0] != nullptr; }
};

inline namespace BRG_ABI {

#if defined(BRG_X64)
using families = type_list<isa::portable, isa::avx2, isa::avx512>;
#else
using families = type_list<isa::portable>;
#endif

/// Columns in a panel of packed B.
BRG_INLINE constexpr index panel_width() { return 16; }

template <class Body, class... Args, simd_tag... S>
consteval simd_function<Args...> compile_for(type_list<S...> /*tags*/, void (* /*signature*/)(Args...)) {
  return {{&S::template run<Body, Args...>...}};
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
