// Lets a program compile the kernels of a pairing once, in one file.
#pragma once

#include <brg/kernel/list.hpp>

namespace brg::detail::inline BRG_ABI {

template <element A, element B> const method& shipped_method() { return method_for<default_kernels, A, B>::value; }

}  // namespace brg::detail::inline BRG_ABI

/// At global scope, `BRG_KERNELS(A, B);` compiles the kernels for these types into this file, and
/// `extern BRG_KERNELS(A, B);` says that another file, built with the same -m flags, has them.
#define BRG_KERNELS(A, B) template const brg::detail::method& brg::detail::shipped_method<A, B>()
