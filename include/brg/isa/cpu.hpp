// What the CPU can do and the operating system allows.
#pragma once

#include <unistd.h>

#include <brg/isa/level.hpp>
#include <brg/once.hpp>
#include <cstdint>
#include <optional>

#if defined(BRG_X64)
#include <cpuid.h>
#include <sys/syscall.h>
#elif defined(BRG_RVV)
#include <sys/auxv.h>
#endif

namespace brg {

/// Extensions that are no level of their own.
enum class cpu_extra : char { apx, movrs, amx_movrs, zvfh, zvfbfwma };

struct cpu_info {
  std::uint32_t levels = 1;
  std::uint32_t extras = 0;
  /// Data cache sizes of one core, in bytes. The defaults stand in for a CPU that does not tell.
  index l1 = index{32} << 10;
  index l2 = index{512} << 10;
  /// VLEN on RISC-V, or 0.
  index vector_bits = 0;

  BRG_INLINE constexpr bool has(isa_level level) const { return (levels >> static_cast<int>(level) & 1) != 0; }
  BRG_INLINE constexpr bool has(cpu_extra extra) const { return (extras >> static_cast<int>(extra) & 1) != 0; }
  BRG_INLINE constexpr void set(isa_level level, bool on) { levels |= (on ? 1U : 0U) << static_cast<int>(level); }
  BRG_INLINE constexpr void set(cpu_extra extra, bool on) { extras |= (on ? 1U : 0U) << static_cast<int>(extra); }
};

namespace detail::inline BRG_ABI {

/// The CPUID words that matter, named by leaf, subleaf and register, and XCR0. A leaf that the CPU lacks is zero.
struct x64_registers {
  std::uint32_t leaf1_ecx = 0, leaf7_ebx = 0, leaf7_ecx = 0, leaf7_edx = 0, leaf7_1_eax = 0, leaf7_1_edx = 0;
  std::uint32_t leaf1e_1_eax = 0, leaf24_ebx = 0;
  std::uint64_t xcr0 = 0;
};

constexpr bool has_bits(std::uint64_t word, std::initializer_list<int> bits) {
  bool all = true;
  for (const int bit : bits) all = all && (word >> bit & 1) != 0;
  return all;
}

[[gnu::cold]] constexpr cpu_info decode(const x64_registers& r) {
  using enum isa_level;
  cpu_info cpu;
  // FMA, OSXSAVE, AVX and F16C; AVX2; the state of the XMM and YMM registers.
  cpu.set(avx2, has_bits(r.leaf1_ecx, {12, 27, 28, 29}) && has_bits(r.leaf7_ebx, {5}) && has_bits(r.xcr0, {1, 2}));
  cpu.set(avx2_vnni, cpu.has(avx2) && has_bits(r.leaf7_1_eax, {4}));
  // F, DQ, BW and VL; the state of the mask and ZMM registers.
  cpu.set(avx512, cpu.has(avx2) && has_bits(r.leaf7_ebx, {16, 17, 30, 31}) && has_bits(r.xcr0, {5, 6, 7}));
  cpu.set(avx512_vnni, cpu.has(avx512) && has_bits(r.leaf7_ecx, {11}));
  cpu.set(avx512_bf16, cpu.has(avx512_vnni) && has_bits(r.leaf7_1_eax, {5}));
  cpu.set(avx10_2, cpu.has(avx512_bf16) && has_bits(r.leaf7_1_edx, {19}) && (r.leaf24_ebx & 0xff) >= 2);
  cpu.set(amx, cpu.has(avx512_vnni) && has_bits(r.leaf7_edx, {22, 24, 25}) && has_bits(r.xcr0, {17, 18}));
  cpu.set(amx_fp16, cpu.has(amx) && has_bits(r.leaf7_1_eax, {21}));
  cpu.set(amx_fp8, cpu.has(amx_fp16) && has_bits(r.leaf1e_1_eax, {4}));
  cpu.set(cpu_extra::apx, has_bits(r.leaf7_1_edx, {21}) && has_bits(r.xcr0, {19}));
  cpu.set(cpu_extra::movrs, has_bits(r.leaf7_1_eax, {31}));
  cpu.set(cpu_extra::amx_movrs, cpu.has(amx) && has_bits(r.leaf1e_1_eax, {8}));
  return cpu;
}

/// What Linux and the vector unit tell on RISC-V.
struct riscv_registers {
  /// `riscv_hwprobe`'s word of extensions, if the kernel has that call.
  std::optional<std::uint64_t> extensions;
  std::uint64_t hwcap = 0;
  /// VTYPE and VL after asking for all lanes of e8, m1, ta, ma. Zero where neither of the above claims V.
  std::uint64_t vtype = 0, vl = 0;
};

/// e8, m1, ta, ma. The draft 0.7.1, whose boards claim V too, has other fields there and refuses it or drops them.
inline constexpr std::uint64_t probed_vtype = 0xc0;

/// HWCAP has the last word, because only it shows that V was switched off for this process.
constexpr bool claims_vectors(const riscv_registers& r) {
  return has_bits(r.hwcap, {'V' - 'A'}) && (!r.extensions || has_bits(*r.extensions, {2}));
}

constexpr cpu_info decode(const riscv_registers& r) {
  cpu_info cpu;
  if (!claims_vectors(r) || r.vtype != probed_vtype || r.vl < 16) return cpu;
  cpu.set(isa_level::rvv, true);
  cpu.vector_bits = static_cast<index>(r.vl) * 8;
  cpu.set(cpu_extra::zvfh, has_bits(r.extensions.value_or(0), {30}));
  cpu.set(cpu_extra::zvfbfwma, has_bits(r.extensions.value_or(0), {54}));
  return cpu;
}

/// Takes the cache sizes that are plausible: a virtual machine may report 0.
constexpr cpu_info with_caches(cpu_info cpu, index l1, index l2) {
  if (l1 >= index{16} << 10) cpu.l1 = least(l1, index{128} << 10);
  if (l2 >= index{128} << 10) cpu.l2 = least(l2, index{4} << 20);
  return cpu;
}

#if defined(BRG_X64)

// CPUID costs tens of microseconds in a virtual machine, so only the leaves that can matter are read.
[[gnu::cold]] inline cpu_info detect_features() {
  x64_registers r;
  unsigned a = 0, b = 0, c = 0, d = 0;
  const auto last_leaf = static_cast<unsigned>(__get_cpuid_max(0, nullptr));
  const auto read = [&](unsigned leaf, unsigned subleaf, bool wanted) {
    a = b = c = d = 0;
    if (wanted && leaf <= last_leaf) __cpuid_count(leaf, subleaf, a, b, c, d);
  };
  read(1, 0, true);
  r.leaf1_ecx = c;
  if (has_bits(c, {27})) {
    asm volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    r.xcr0 = std::uint64_t{d} << 32 | a;
  }
  read(7, 0, true);
  r.leaf7_ebx = b, r.leaf7_ecx = c, r.leaf7_edx = d;
  read(7, 1, a >= 1);
  r.leaf7_1_eax = a, r.leaf7_1_edx = d;
  read(0x1e, 1, has_bits(r.leaf7_1_eax, {21}));
  r.leaf1e_1_eax = a;
  read(0x24, 0, has_bits(r.leaf7_1_edx, {19}));
  r.leaf24_ebx = b;
  return decode(r);
}

/// Asks Linux, once, for the tile registers. It refuses a process that has a small signal stack.
inline bool amx_permitted() {
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  static constinit once<bool> granted;
  return granted.get([] { return syscall(SYS_arch_prctl, request_permission, tile_data) == 0; });
}

#elif defined(BRG_RVV)

[[gnu::target("arch=+v"), gnu::noinline]] inline void probe_vectors(riscv_registers& r) {
  asm volatile("vsetvli %0, zero, e8, m1, ta, ma\n\tcsrr %1, vtype" : "=r"(r.vl), "=r"(r.vtype) : : "vl", "vtype");
}

inline cpu_info detect_features() {
  constexpr long hwprobe = 258, extensions_key = 4;
  riscv_registers r;
  r.hwcap = getauxval(AT_HWCAP);
  std::int64_t pair[2] = {extensions_key, 0};
  if (syscall(hwprobe, pair, 1UL, 0UL, nullptr, 0UL) == 0 && pair[0] == extensions_key)
    r.extensions = static_cast<std::uint64_t>(pair[1]);
  if (claims_vectors(r)) probe_vectors(r);
  return decode(r);
}

#else

inline cpu_info detect_features() { return {}; }

#endif

}  // namespace detail::inline BRG_ABI

inline namespace BRG_ABI {

/// This CPU's features, before any cap.
inline const cpu_info& cpu() {
  static constinit detail::once<cpu_info> info;
  return info.get([] {
    return detail::with_caches(detail::detect_features(), sysconf(_SC_LEVEL1_DCACHE_SIZE),
                               sysconf(_SC_LEVEL2_CACHE_SIZE));
  });
}

/// For example `portable avx2, L1 32 KiB, L2 512 KiB`.
inline std::string to_string(const cpu_info& info) {
  constexpr std::array extras{"apx", "movrs", "amx_movrs", "zvfh", "zvfbfwma"};
  std::string text = detail::isa_names[0];
  for (std::size_t i = 1; i < detail::isa_names.size(); ++i)
    if (info.has(static_cast<isa_level>(i))) text.append(" ").append(detail::isa_names[i]);
  for (std::size_t i = 0; i < extras.size(); ++i)
    if (info.has(static_cast<cpu_extra>(i))) text.append(" ").append(extras[i]);
  if (info.vector_bits != 0) text += detail::join({", VLEN ", info.vector_bits});
  return detail::join({text, ", L1 ", info.l1 >> 10, " KiB, L2 ", info.l2 >> 10, " KiB"});
}

}  // namespace BRG_ABI

namespace detail::inline BRG_ABI {

/// Columns in a panel of packed B: the f32 lanes of four RISC-V registers, or else 16. Of registers beyond 1024 bits
/// only that many are used, which bounds every buffer that holds a row of a panel.
constexpr index panel_width_for(const cpu_info& info) { return least(most(info.vector_bits, 128), 1024) / 8; }

#if defined(BRG_RVV)
inline constexpr bool panels_scale = true;
// Out of line and `const`, so that a kernel asks once, before it has sums that a call would make it save.
[[gnu::const, gnu::noinline]] inline index panel_width() noexcept { return panel_width_for(cpu()); }
#else
inline constexpr bool panels_scale = false;
BRG_INLINE constexpr index panel_width() { return panel_width_for({}); }
#endif

}  // namespace detail::inline BRG_ABI
}  // namespace brg
