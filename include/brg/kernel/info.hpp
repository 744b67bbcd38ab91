// Kernels, and lists of them, as a call sees them.
#pragma once

#include <brg/kernel/call.hpp>
#include <brg/tensor/matrix.hpp>

namespace brg {

/// Kernels in order of preference. A call takes the first that the CPU supports and that can do the work.
template <class... Kernels> struct kernels {};

/// Stands for the library's own list for the types of a call.
struct default_kernels {};

namespace detail {

struct operand;
struct splitter;
struct widening;
inline namespace BRG_ABI {
struct packer;
}  // namespace BRG_ABI

using widen_function = simd_function<const widening&>;
/// Puts a block of A into dense rows of a kernel's type, `stride` bytes apart.
using stage_function = void (*)(family, const matrix& a, range rows, range k, std::byte* to, index stride);

struct kernel_info {
  const char* isa;
  isa_level level;
  bool (*available)();
  loop kind;
  /// The types that the loop reads.
  dtype a_type, b_type;
  int rows;
  index (*columns)();
  int k_step;
  bool decodes;
  /// It takes scales, and zero points if B is an integer.
  bool scales_groups;
  void (*run)(const kernel_call&);
  stage_function stage_a;
  /// Converts B to `b_type`. It is set if that differs from B's own, or is bf16.
  widen_function widen_b;
  const splitter* split = nullptr;

  /// It reads B where the caller has it, and takes no panels.
  BRG_INLINE bool reads_plain_b() const { return kind == loop::dot || kind == loop::rows; }
};

struct listed_kernel {
  const kernel_info* info;
  index min_rows, max_rows;
};

/// How to multiply one pairing of types.
struct method {
  std::span<const listed_kernel> kernels;
  const detail::packer* packer;
  /// A faster kernel whose products may saturate, or null; and, unless B's type rules that out, the check of A.
  const kernel_info* shortcut = nullptr;
  bool (*allows_shortcut)(const operand& a, bool padded) = nullptr;
  /// For int8 of mixed signs, the dot loops that multiply B by A. Their other loops would double the compile time.
  const method* swapped = nullptr;
};

inline namespace BRG_ABI {

/// Rows of a tile register, and words in each.
inline constexpr index tile_side = 16;

template <class List, element A, element B> struct method_for;

/// Defined in kernel/instances.hpp. Not inline, so that an `extern template` keeps its kernels from being compiled.
template <element A, element B> const method& shipped_method();

template <class List, element A, element B> BRG_INLINE const method& kernels_for() {
  static_assert(pairing<A, B>, "brg: these types of A and B cannot be multiplied; see the table in docs/gemm.md");
  // Clang would go on, and repeat the message for every kernel.
  if constexpr (!pairing<A, B>) __builtin_unreachable();
  else if constexpr (std::same_as<List, default_kernels>) return shipped_method<A, B>();
  else return method_for<List, A, B>::value;
}

/// Configuring the tiles and filling their pipeline takes some hundred cycles, and a step is as long for any K.
BRG_INLINE bool worth_tiles(const kernel_info& kernel, index k, double multiply_adds) {
  return k * 4 >= kernel.k_step && multiply_adds >= 8192;
}

/// Adding up the lanes of each sum takes as long as a few steps.
BRG_INLINE bool worth_dots(const kernel_info& kernel, index m, index k) { return k >= 2 * kernel.k_step + 4 * m; }

/// Tiles flush a subnormal f32 sum. Products of f16 or fp8 never give one, but C's old values may hold one, and only
/// bf16 operands are allowed to lose it.
BRG_INLINE bool may_start_from_c(const kernel_info& k, dtype a, dtype b) {
  return k.kind != loop::tiles || is_integer(a) || a == dtype::bf16 || b == dtype::bf16;
}

/// For example `avx2.outer.f32xf32.6x16`.
[[gnu::cold]] inline std::string kernel_name(const kernel_info& k) {
  constexpr std::array names{"outer", "tiles", "dot", "pieces", "rows"};
  const char* kind = k.decodes ? "decode" : names[static_cast<std::size_t>(k.kind)];
  return join({k.isa, ".", kind, ".", name_of(k.a_type), "x", name_of(k.b_type), ".", k.rows, "x", k.columns()});
}

}  // namespace BRG_ABI
}  // namespace detail
}  // namespace brg
