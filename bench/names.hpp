// The benchmark's enumerations, and their names on the command line and in reports.
#pragma once

#include <array>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace bench {

using index = std::ptrdiff_t;

/// What is timed. `gelu` is a GEMM with bias and GELU; `fixed` is one with compile-time extents.
enum class operation { gemm, gelu, fixed, fresh, conv, deconv, backward_data, backward_weights };

/// The operands' types: int8 is u8 x s8, int4 is bf16 x s4 in groups, fp8 is e4m3, and the rest are one type for both.
enum class precision { f32, f64, bf16, f16, fp8, int8, int4 };

/// How a GEMM's B lies in memory.
enum class layout { packed, plain, nt };

enum class library { onednn, mkl, openblas, libxsmm };

/// The instruction sets to which all sides can be capped, lowest first.
enum class isa { avx2, avx2_vnni, avx512, avx512_vnni, avx512_bf16, amx };

constexpr auto names(operation) {
  return std::array{"gemm", "gelu", "fixed", "fresh", "conv", "deconv", "backward_data", "backward_weights"};
}
constexpr auto names(precision) { return std::array{"f32", "f64", "bf16", "f16", "fp8", "int8", "int4"}; }
constexpr auto names(layout) { return std::array{"packed", "plain", "nt"}; }
constexpr auto names(library) { return std::array{"onednn", "mkl", "openblas", "libxsmm"}; }
constexpr auto names(isa) { return std::array{"avx2", "avx2_vnni", "avx512", "avx512_vnni", "avx512_bf16", "amx"}; }

template <class E>
concept named = std::is_enum_v<E> && requires(E value) { names(value); };

template <named E> std::string name(E value) { return names(value)[static_cast<std::size_t>(value)]; }

/// The value with that name; throws an error that lists the known names.
template <named E> E parse(std::string_view word) {
  std::string known;
  for (int i = 0; const char* candidate : names(E{})) {
    if (word == candidate) return static_cast<E>(i);
    known.append(" ").append(candidate);
    ++i;
  }
  throw std::invalid_argument(std::string("'").append(word) + "' is not one of:" + known);
}

constexpr bool is_conv(operation op) { return op >= operation::conv; }

}  // namespace bench
