// The arithmetic of the software models. It decodes every format itself, and shares none of the library's code.
#include <algorithm>
#include <cmath>
#include <utility>

#include "avx10_model.hpp"

namespace test {
namespace {

using brg::dtype;
using brg::index;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

double float_value(unsigned code, int exponent_bits, int mantissa_bits) {
  const int top = (1 << exponent_bits) - 1, ones = (1 << mantissa_bits) - 1;
  const int exponent = static_cast<int>(code >> mantissa_bits) & top, mantissa = static_cast<int>(code) & ones;
  const auto power = static_cast<std::uint64_t>(1023 + std::max(exponent, 1) - top / 2 - mantissa_bits);
  double x = (exponent == 0 ? mantissa : mantissa + ones + 1) * std::bit_cast<double>(power << 52);
  // e4m3 spends only one code on NaN, and none on infinity.
  if (exponent == top && (exponent_bits != 4 || mantissa == ones)) x = mantissa == 0 ? HUGE_VAL : not_a_number;
  return (code >> (exponent_bits + mantissa_bits) & 1) != 0 ? -x : x;
}

/// Rounded to f32, with FTZ; for a value that is an f32 already, DAZ.
double flushed(double x) { return std::abs(x) < 0x1.ffffffp-127 ? std::copysign(0.0, x) : static_cast<float>(x); }

int values_in_word(dtype type) { return type == dtype::bf16 || type == dtype::f16 ? 2 : 4; }

/// Value `i` of a word, as a product takes it: only a subnormal bf16 counts as zero.
double operand(dtype type, std::uint32_t word, int i) {
  const unsigned code = values_in_word(type) == 2 ? word >> 16 * i & 0xffff : word >> 8 * i & 0xff;
  switch (type) {
    case dtype::bf16: return flushed(float_value(code, 8, 7));
    case dtype::f16: return float_value(code, 5, 10);
    case dtype::f8_e5m2: return float_value(code, 5, 2);
    case dtype::f8_e4m3: return float_value(code, 4, 3);
    case dtype::s8: return static_cast<std::int8_t>(code);
    default: return code;
  }
}

/// The values that meet in one sum.
struct terms {
  double values[64];
  int count = 0;
  void add(dtype type, std::uint32_t word) {
    for (int i = 0; i < values_in_word(type); ++i) values[count++] = operand(type, word, i);
  }
};

std::uint32_t f32_bits(double x) { return std::bit_cast<std::uint32_t>(static_cast<float>(x)); }

std::uint32_t integer_sum(std::uint32_t sum, const terms& a, const terms& b) {
  for (int i = 0; i < a.count; ++i) sum += static_cast<std::uint32_t>(static_cast<int>(a.values[i] * b.values[i]));
  return sum;
}

// A product of two 16-bit floats is exact in f64, and rounding a sum to f64 first never changes its nearest f32.
std::uint32_t pair_sum(std::uint32_t sum, const terms& a, const terms& b) {
  double halves[2] = {0, 0};
  for (int i = 0; i < a.count; ++i) halves[i % 2] = flushed(a.values[i] * b.values[i] + halves[i % 2]);
  return f32_bits(flushed(flushed(std::bit_cast<float>(sum)) + flushed(halves[0] + halves[1])));
}

/// The finite products are added exactly, as multiples of 2^-32, and rounded once.
std::uint32_t fp8_sum(std::uint32_t sum, const terms& a, const terms& b) {
  __extension__ using wide = __int128;
  wide exact = 0;
  double others = 0;
  for (int i = 0; i < a.count; ++i) {
    if (std::isfinite(a.values[i]) && std::isfinite(b.values[i]))
      exact += wide{static_cast<std::int64_t>(a.values[i] * 0x1p16)} * static_cast<std::int64_t>(b.values[i] * 0x1p16);
    else others += a.values[i] * b.values[i];
  }
  return f32_bits(flushed(std::bit_cast<float>(sum) + (static_cast<float>(exact) * 0x1p-32 + others)));
}

std::uint32_t word_at(const std::byte* row, index i) {
  std::uint32_t word = 0;
  std::memcpy(&word, row + 4 * i, 4);
  return word;
}

void require(bool condition, const char* fault) {
  if (!condition) throw tile_fault(fault);
}

}  // namespace

tile_unit& tile_unit::of_thread() {
  thread_local tile_unit unit;
  return unit;
}

void tile_unit::ldtilecfg(const brg::tile_config& config) {
  require(config.palette <= 1, "#GP: no such palette");
  if (config.palette == 0) return tilerelease();
  require(std::ranges::count(config.reserved, 0) == std::ssize(config.reserved), "#GP: a reserved byte is set");
  for (int i = 0; i < 16; ++i) {
    require(config.rows[i] <= (i < 8 ? 16 : 0) && config.row_bytes[i] <= (i < 8 ? 64 : 0), "#GP: a tile is too large");
    require((config.rows[i] == 0) == (config.row_bytes[i] == 0), "#GP: a tile has rows or columns, but not both");
  }
  std::memset(data_, 0, sizeof data_);
  config_ = config;
  ++configurations;
}

void tile_unit::tilerelease() { config_.palette = 0; }

void tile_unit::check(int tile) const {
  require(configured(), "#UD: the tiles are not configured");
  require(tile >= 0 && tile < 8 && config_.rows[tile] != 0, "#UD: the configuration has no such tile");
  require(config_.row_bytes[tile] % 4 == 0, "#UD: a row is not whole words");
}

void tile_unit::tilezero(int tile) {
  check(tile);
  std::memset(data_[tile], 0, sizeof data_[tile]);
  config_.start_row = 0;
}

void tile_unit::tileloadd(int tile, const std::byte* p, index stride) {
  check(tile);
  require(config_.start_row < config_.rows[tile], "#UD: the first row is past the last");
  for (index r = std::exchange(config_.start_row, 0); r < config_.rows[tile]; ++r)
    std::memcpy(data_[tile][r], p + r * stride, config_.row_bytes[tile]);
}

void tile_unit::tilestored(int tile, std::byte* p, index stride) const {
  check(tile);
  for (index r = config_.start_row; r < config_.rows[tile]; ++r)
    std::memcpy(p + r * stride, data_[tile][r], config_.row_bytes[tile]);
}

void tile_unit::tdp(dtype a_type, dtype b_type, int c, int a, int b) {
  for (const int tile : {c, a, b}) check(tile);
  require(c != a && c != b && a != b, "#UD: a tile is named twice");
  require(config_.rows[c] == config_.rows[a] && config_.row_bytes[c] == config_.row_bytes[b] &&
              config_.row_bytes[a] / 4 == config_.rows[b],
          "#UD: the shapes do not multiply");
  const auto add = brg::detail::is_integer(a_type) ? integer_sum : values_in_word(a_type) == 2 ? pair_sum : fp8_sum;
  const index depth = config_.rows[b], width = config_.row_bytes[c] / 4;
  terms columns[16];
  for (index k = 0; k < depth; ++k)
    for (index n = 0; n < width; ++n) columns[n].add(b_type, word_at(data_[b][k], n));
  for (index m = 0; m < config_.rows[c]; ++m) {
    terms row;
    for (index k = 0; k < depth; ++k) row.add(a_type, word_at(data_[a][m], k));
    for (index n = 0; n < width; ++n) {
      const std::uint32_t sum = add(word_at(data_[c][m], n), row, columns[n]);
      std::memcpy(data_[c][m] + 4 * n, &sum, 4);
    }
  }
}

std::uint32_t dot_lane(dtype a_type, dtype b_type, std::uint32_t sum, std::uint32_t a, std::uint32_t b) {
  terms x, y;
  x.add(a_type, a);
  y.add(b_type, b);
  if (a_type != dtype::f16) return integer_sum(sum, x, y);
  const double odd = flushed(x.values[1] * y.values[1] + flushed(std::bit_cast<float>(sum)));
  return f32_bits(flushed(x.values[0] * y.values[0] + odd));
}

std::uint8_t f16_to_fp8(dtype type, std::uint16_t half) {
  const double x = std::abs(float_value(half, 5, 10));
  const unsigned sign = half >> 8 & 0x80U, largest = type == dtype::f8_e5m2 ? 0x7b : 0x7e;
  if (std::isinf(x)) throw std::domain_error("an infinity reached the conversion to fp8");
  if (std::isnan(x)) return static_cast<std::uint8_t>(type == dtype::f8_e5m2 ? half >> 8 | 2U : sign | 0x7f);
  unsigned code = 0;
  for (; code < largest; ++code) {
    const double middle = (operand(type, code, 0) + operand(type, code + 1, 0)) / 2;
    if (x < middle || (x == middle && code % 2 == 0)) break;
  }
  return static_cast<std::uint8_t>(sign | code);
}

float e4m3_to_f32(std::uint8_t code) {
  const float x = std::abs(static_cast<float>(float_value(code, 4, 3)));
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) | std::uint32_t{code} >> 7 << 31);
}

std::uint8_t saturated_byte(dtype type, float x) {
  const float low = type == dtype::s8 ? -128 : 0;
  return static_cast<std::uint8_t>(std::isnan(x) ? 0 : static_cast<int>(std::nearbyint(std::clamp(x, low, low + 255))));
}

}  // namespace test
