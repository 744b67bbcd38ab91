// Functions that exist once for each vector width.
#pragma once

#include <brg/isa/level.hpp>

namespace brg::detail {

/// Which of the vector families runs a call's element-wise code.
enum class family : char {};

inline constexpr int max_families = 4;

/// One function, compiled for each vector family.
template <class... Args> struct simd_function {
  void (*versions[max_families])(Args...) = {};
  BRG_INLINE void operator()(family f, Args... args) const { versions[static_cast<int>(f)](args...); }
  /// The same by comparisons, for a constant table and very little work: an indirect call can cost 2 ns more.
  BRG_INLINE void call_directly(family f, Args... args) const {
    if (f == family{1} && versions[1] != nullptr) versions[1](args...);
    else if (f > family{1} && versions[2] != nullptr) versions[2](args...);
    else versions[0](args...);
  }
  BRG_INLINE constexpr explicit operator bool() const { return versions[0] != nullptr; }
};

inline namespace BRG_ABI {

/// The parameter of a function that is a template only so that it costs no compile time until it is called.
template <class T>
concept lazy = std::is_void_v<T>;

/// The widest family that may run under `cap`. Defined in isa/tags.hpp.
template <lazy = void> family best_family(isa_level cap);

}  // namespace BRG_ABI
}  // namespace brg::detail
