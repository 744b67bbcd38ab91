// Feature decoding, from register values in place of this CPU's.
#include <brg/isa/tags.hpp>

#include "catch.hpp"

namespace test {
namespace {

using brg::detail::decode, brg::detail::riscv_registers, brg::detail::x64_registers;

/// The names before the first comma.
template <class Registers> std::string features(const Registers& r) {
  const std::string text = to_string(decode(r));
  return text.substr(0, text.find(','));
}

// Read from the CPU models of these names in QEMU and Bochs.
constexpr x64_registers nehalem{0x80982201, 0, 0, 0, 0, 0, 0, 0, 0};
constexpr x64_registers haswell{0xfed83203, 0x3a9, 0, 0, 0, 0, 0, 0, 0x7};
constexpr x64_registers skylake_x{0x7ffaf3bf, 0xd19f27eb, 0, 0, 0, 0, 0, 0, 0xe7};
constexpr x64_registers icelake{0x7ffaf3bf, 0xf0bf27eb, 0x405f5e, 0xbc000110, 0, 0, 0, 0, 0x2e7};
constexpr x64_registers sapphire_rapids{0x7ffef3bf, 0xf1bf27eb, 0x98415ffe, 0xffd04430, 0x1c30, 0, 0, 0, 0x602e7};

/// Sapphire Rapids with the documented bits of every later extension.
constexpr x64_registers newest = [] {
  x64_registers r = sapphire_rapids;
  r.leaf7_1_eax |= 1U << 21 | 1U << 31;
  r.leaf7_1_edx |= 1U << 19 | 1U << 21;
  r.leaf1e_1_eax = 1U << 4 | 1U << 8;
  r.leaf24_ebx = 0x70002;
  r.xcr0 |= 1U << 19;
  return r;
}();

const std::string up_to_bf16 = "portable avx2 avx2_vnni avx512 avx512_vnni avx512_bf16";

x64_registers without_state(int bit) {
  x64_registers r = newest;
  r.xcr0 &= ~(std::uint64_t{1} << bit);
  return r;
}

x64_registers without(std::uint32_t x64_registers::* word, int bit) {
  x64_registers r = newest;
  r.*word &= ~(1U << bit);
  return r;
}

constexpr std::uint64_t imafdc = 0x112d, with_v = imafdc | 1U << 21;
constexpr std::uint64_t probe_v = 1U << 2, probe_zvfh = 1U << 30, probe_zvfbfwma = std::uint64_t{1} << 54;

}  // namespace

TEST_CASE("each generation of x64 has its tags") {
  CHECK(features(x64_registers{}) == "portable");
  CHECK(features(nehalem) == "portable");
  CHECK(features(haswell) == "portable avx2");
  CHECK(features(skylake_x) == "portable avx2 avx512");
  CHECK(features(icelake) == "portable avx2 avx512 avx512_vnni");
  CHECK(features(sapphire_rapids) == up_to_bf16 + " amx");
  CHECK(features(newest) == up_to_bf16 + " avx10_2 amx amx_fp16 amx_fp8 apx movrs amx_movrs");
}

TEST_CASE("a feature needs the operating system to save its registers") {
  for (const int bit : {1, 2}) CHECK(features(without_state(bit)) == "portable apx movrs");
  CHECK(features(without(&x64_registers::leaf1_ecx, 27)) == "portable apx movrs");
  for (const int bit : {5, 6, 7}) CHECK(features(without_state(bit)) == "portable avx2 avx2_vnni apx movrs");
  for (const int bit : {17, 18}) CHECK(features(without_state(bit)) == up_to_bf16 + " avx10_2 apx movrs");
  CHECK(!decode(without_state(19)).has(brg::cpu_extra::apx));
}

TEST_CASE("a tag needs every extension that its code uses") {
  using enum brg::isa_level;
  for (const int bit : {12, 28, 29}) CHECK(!decode(without(&x64_registers::leaf1_ecx, bit)).has(avx2));
  for (const int bit : {16, 17, 30, 31}) CHECK(!decode(without(&x64_registers::leaf7_ebx, bit)).has(avx512));
  for (const int bit : {22, 24, 25}) CHECK(!decode(without(&x64_registers::leaf7_edx, bit)).has(amx));
  CHECK(!decode(without(&x64_registers::leaf7_1_edx, 19)).has(avx10_2));
  CHECK(!decode(without(&x64_registers::leaf1e_1_eax, 4)).has(amx_fp8));
  x64_registers r = newest;
  r.leaf24_ebx = 0x70001;
  CHECK(!decode(r).has(avx10_2));
  r.leaf24_ebx = 3;
  CHECK(decode(r).has(avx10_2));
}

TEST_CASE("RISC-V vectors need the kernel's word and a unit of version 1.0") {
  CHECK(features(riscv_registers{{}, imafdc}) == "portable");
  CHECK(features(riscv_registers{{}, with_v, 0xc0, 16}) == "portable rvv");
  CHECK(features(riscv_registers{probe_v | probe_zvfh, with_v, 0xc0, 32}) == "portable rvv zvfh");
  CHECK(features(riscv_registers{probe_v | probe_zvfbfwma, with_v, 0xc0, 32}) == "portable rvv zvfbfwma");
  CHECK(decode(riscv_registers{probe_v, with_v, 0xc0, 32}).vector_bits == 256);
  // The draft 0.7.1 sets VILL, or ignores the bits of the policies.
  CHECK(features(riscv_registers{{}, with_v, std::uint64_t{1} << 63, 0}) == "portable");
  CHECK(features(riscv_registers{{}, with_v, 0, 16}) == "portable");
  // The hardware has V, but it is off for this process; and the reverse claim.
  CHECK(features(riscv_registers{probe_v | probe_zvfh, imafdc, 0xc0, 16}) == "portable");
  CHECK(features(riscv_registers{0, with_v, 0xc0, 16}) == "portable");
}

TEST_CASE("panels grow with VLEN, up to 1024 bits") {
  const auto width = [](std::uint64_t vlen) {
    return brg::detail::panel_width_for(decode(riscv_registers{{}, with_v, 0xc0, vlen / 8}));
  };
  CHECK(std::array{width(0), width(128), width(256), width(1024), width(16384)} ==
        std::array<brg::index, 5>{16, 16, 32, 128, 128});
}

TEST_CASE("cache sizes that cannot be true are replaced") {
  const auto sizes = [](brg::index l1, brg::index l2) {
    const brg::cpu_info info = brg::detail::with_caches({}, l1, l2);
    return std::pair<int, int>(info.l1 >> 10, info.l2 >> 10);
  };
  CHECK(sizes(0, 0) == std::pair(32, 512));
  CHECK(sizes(-1, -1) == std::pair(32, 512));
  CHECK(sizes(48 << 10, 2 << 20) == std::pair(48, 2048));
  CHECK(sizes(1 << 30, 1 << 30) == std::pair(128, 4096));
}

}  // namespace test
