// Which of the newest x64 instructions this compiler and its assembler can spell.
#pragma once

#include <brg/base.hpp>
#include <brg/isa/target.hpp>

#if defined(BRG_X64)

// A compiler ships the header of an extension from the release that knows it: GCC 13 and Clang 16 for AMX-FP16, and
// GCC 15 and Clang 20 for AMX-FP8, AVX10.2 and MOVRS.
#if __has_include(<amxfp16intrin.h>)
#define BRG_AMX_FP16 1
#endif
#if __has_include(<amxfp8intrin.h>)
#define BRG_NEWEST_X64 1
#endif

// GCC leaves the work to whichever binutils are installed, so there the assembler itself skips what it does not know.
#if defined(__clang__)
#define BRG_FROM_BINUTILS(version, text) text
#else
#define BRG_FROM_BINUTILS(version, text) ".if .gasversion. >= " #version "\n\t" text "\n\t.else\n\tud2\n\t.endif"
#endif
#define BRG_NEWEST(text) BRG_FROM_BINUTILS(24400, text)

namespace brg::detail::inline BRG_ABI {

/// Whether what `BRG_FROM_BINUTILS` wraps for this version is in the program.
BRG_INLINE bool assembled([[maybe_unused]] int version) {
#if defined(__clang__)
  return true;
#else
  int own = 0;
  asm("movl $.gasversion., %0" : "=r"(own));
  return own >= version;
#endif
}

BRG_INLINE bool newest_assembled() { return assembled(24400); }

}  // namespace brg::detail::inline BRG_ABI
#endif
