// The names of the instruction sets, in the order in which a cap ranks them.
#pragma once

#include <strings.h>

#include <array>
#include <brg/error.hpp>

namespace brg {

/// A cap allows its own level and those before it.
enum class isa_level : char {
  portable,
  avx2,
  avx2_vnni,
  avx512,
  avx512_vnni,
  avx512_bf16,
  avx10_2,
  amx,
  amx_fp16,
  amx_fp8,
  rvv
};

namespace detail {
inline constexpr std::array isa_names{"portable", "avx2", "avx2_vnni", "avx512",  "avx512_vnni", "avx512_bf16",
                                      "avx10_2",  "amx",  "amx_fp16",  "amx_fp8", "rvv"};
inline constexpr isa_level no_cap = isa_level::rvv;

BRG_INLINE constexpr std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}
}  // namespace detail

BRG_INLINE constexpr const char* name_of(isa_level level) { return detail::isa_names[static_cast<std::size_t>(level)]; }

inline namespace BRG_ABI {

/// The level with this name, whatever its letter case and the spaces around it. `source` names it in an error.
[[gnu::cold]] inline isa_level parse_isa(std::string_view name, std::string_view source = "parse_isa") {
  const std::string_view word = detail::trimmed(name);
  std::string known;
  for (std::size_t i = 0; i < detail::isa_names.size(); ++i) {
    const char* candidate = detail::isa_names[i];
    if (word.size() == std::strlen(candidate) && strncasecmp(word.data(), candidate, word.size()) == 0)
      return static_cast<isa_level>(i);
    detail::append(known, {" ", candidate});
  }
  detail::fail({source, ": \"", name, "\" is not one of", known});
}

}  // namespace BRG_ABI
}  // namespace brg
