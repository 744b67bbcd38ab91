#include "problem.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>

namespace bench {
namespace {

// A 64-bit linear congruential generator: filling the largest B must take far less time than multiplying by it.
struct generator {
  std::uint64_t state = 1;

  std::uint32_t bits(int count) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return static_cast<std::uint32_t>(state >> (64 - count));
  }

  float integer(int count, int lowest) { return static_cast<float>(static_cast<int>(bits(count)) + lowest); }
};

// A binary floating-point format narrower than f32, for zero and normal values only.
struct narrow_float {
  int exponent_bits, fraction_bits;

  constexpr std::uint32_t bias() const { return (1U << (exponent_bits - 1)) - 1; }

  float truncate(float value) const {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const bool normal = (bits >> 23 & 0xff) + bias() > 127;
    return normal ? std::bit_cast<float>(bits & ~0U << (23 - fraction_bits)) : 0;
  }

  std::uint32_t encode(float value) const {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = ((bits & 0x7fffffff) - ((127 - bias()) << 23)) >> (23 - fraction_bits);
    return value == 0 ? 0 : bits >> 31 << (exponent_bits + fraction_bits) | magnitude;
  }
};

constexpr narrow_float format_of(element kind) {
  switch (kind) {
    case element::bf16: return {8, 7};
    case element::f16: return {5, 10};
    case element::e4m3: return {4, 3};
    default: return {8, 23};
  }
}

std::vector<float> random_values(element kind, index count, generator& random) {
  std::vector<float> values(count);
  const narrow_float format = format_of(kind);
  // u8 stops at 127: without VNNI, oneDNN and MKL add pairs of products in 16 bits, and larger values would saturate.
  // brg then takes the same instruction; the survey of pairings has the speed for all 8 bits.
  if (kind == element::u8) std::ranges::generate(values, [&] { return random.integer(7, 0); });
  else if (kind == element::s8) std::ranges::generate(values, [&] { return random.integer(8, -128); });
  else if (kind == element::s4) std::ranges::generate(values, [&] { return random.integer(4, -8); });
  else std::ranges::generate(values, [&] { return format.truncate(random.integer(25, -(1 << 24)) * 0x1p-24F); });
  return values;
}

struct sizes {
  index a, b, c;
};

sizes sizes_of(operation op, const shape& extents) {
  if (const auto* g = std::get_if<gemm_shape>(&extents)) return {g->m * g->k, g->k * g->n, g->m * g->n};
  const auto& c = std::get<conv_shape>(extents);
  if (op == operation::conv) return {c.x_size(), c.f_size(), c.y_size()};
  if (op == operation::backward_weights) return {c.x_size(), c.y_size(), c.f_size()};
  return {c.y_size(), c.f_size(), c.x_size()};
}

template <class T>
  requires std::is_arithmetic_v<T>
void store(const std::vector<float>& values, void* to, std::invocable<float> auto code) {
  std::ranges::transform(values, static_cast<T*>(to), [&](float value) { return static_cast<T>(code(value)); });
}

void encode(const std::vector<float>& values, element kind, void* to) {
  const auto same = [](float value) { return value; };
  const auto narrow = [format = format_of(kind)](float value) { return format.encode(value); };
  switch (kind) {
    case element::f64: return store<double>(values, to, same);
    case element::f32: return store<float>(values, to, same);
    case element::bf16:
    case element::f16: return store<std::uint16_t>(values, to, narrow);
    case element::e4m3: return store<std::uint8_t>(values, to, narrow);
    case element::u8: return store<std::uint8_t>(values, to, same);
    case element::s8: return store<std::int8_t>(values, to, same);
    case element::s32: return store<std::int32_t>(values, to, same);
    case element::s4:
      for (std::size_t i = 0; i < values.size(); ++i) {
        std::uint8_t& pair = static_cast<std::uint8_t*>(to)[i / 2];
        const int nibble = static_cast<int>(values[i]) & 15;
        pair = i % 2 ? pair | nibble << 4 : nibble;
      }
  }
}

}  // namespace

element_types elements(precision type) {
  using enum element;
  switch (type) {
    case precision::f32: return {f32, f32, f32};
    case precision::f64: return {f64, f64, f64};
    case precision::bf16: return {bf16, bf16, f32};
    case precision::f16: return {f16, f16, f32};
    case precision::fp8: return {e4m3, e4m3, f32};
    case precision::int8: return {u8, s8, s32};
    default: return {bf16, s4, f32};
  }
}

problem::problem(operation op, precision type, const shape& extents, int threads)
    : op(op), type(type), extents(extents), threads(threads) {
  generator random;
  const sizes size = sizes_of(op, extents);
  a_values = random_values(elements(type).a, size.a, random);
  b_values = random_values(elements(type).b, size.b, random);
  c_size = size.c;
  if (op == operation::gelu) bias = random_values(element::f32, gemm().n, random);
  if (type != precision::int4) return;

  // Powers of two keep the dequantised weights exact in bf16.
  const gemm_shape& g = gemm();
  scales.resize((g.k + int4_group - 1) / int4_group * g.n);
  std::ranges::generate(scales, [&] { return std::ldexp(0.125F, -static_cast<int>(random.bits(2))); });
  b_codes_ = b_values;
  for (index k = 0; k < g.k; ++k)
    for (index n = 0; n < g.n; ++n)
      b_values[k * g.b_stride_k() + n * g.b_stride_n()] *= scales[k / int4_group * g.n + n];
}

void* problem::a(precision as) { return encoded(a_, elements(as).a, a_values); }

void* problem::b(precision as) { return encoded(b_, elements(as).b, as == precision::int4 ? b_codes_ : b_values); }

void* problem::c(precision as) {
  buffer& memory = c_[elements(as).c];
  if (!memory) memory = allocate(elements(as).c, c_size);
  return memory.get();
}

problem::buffer problem::allocate(element kind, index count) {
  constexpr index line = 64;
  const index element_bytes = kind == element::f64 ? 8 : 4;  // An upper bound; pages that stay untouched cost nothing.
  buffer memory(std::aligned_alloc(line, (count * element_bytes + line - 1) / line * line));
  if (!memory) throw std::bad_alloc();
  return memory;
}

void* problem::encoded(std::map<element, buffer>& copies, element kind, const std::vector<float>& values) {
  buffer& memory = copies[kind];
  if (!memory) {
    memory = allocate(kind, std::ssize(values));
    encode(values, kind, memory.get());
  }
  return memory.get();
}

}  // namespace bench
