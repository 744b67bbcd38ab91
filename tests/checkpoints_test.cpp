// Weights packed straight from the bytes of checkpoints. Each test lays the bytes out as its format describes them, and
// reads them with the lines of docs/checkpoints.md.
#include <brg/gemm.hpp>
#include <cmath>

#include "calls.hpp"

namespace test {
namespace {

using brg::f16;
using brg::u4;
using brg::view;

constexpr index k = 256, n = 24;

int code(index row, index column, int codes = 16) {
  return static_cast<int>((row * 7 + column * 5 + row * column / 3) % codes);
}
float scale(index group, index column) { return std::ldexp(1.0F, static_cast<int>((group + 2 * column) % 3) - 1); }

struct file {
  std::vector<std::uint8_t> bytes;
  void add(int byte) { bytes.push_back(static_cast<std::uint8_t>(byte)); }
  void add_f16(float value) { add(f16(value).bits & 255), add(f16(value).bits >> 8); }
  /// A little-endian word whose nibble `i` is `nibble(i)`.
  template <class Nibble> void add_word(const Nibble& nibble) {
    for (int i = 0; i < 8; i += 2) add(nibble(i) | nibble(i + 1) << 4);
  }
  template <class T> const T* as(index skipped = 0) const { return reinterpret_cast<const T*>(bytes.data() + skipped); }
};

/// Each output's row is a run of blocks: `head`, then 16 bytes that hold values j and j + 16.
template <class Head> file gguf_nibbles(const Head& head) {
  file f;
  for (index c = 0; c < n; ++c)
    for (index r = 0; r < k; r += 32) {
      head(f, r / 32, c);
      for (index j = r; j < r + 16; ++j) f.add(code(j, c) | code(j + 16, c) << 4);
    }
  return f;
}

file group_scales() {
  file f;
  for (index i = 0; i < k / 128 * n; ++i) f.add_f16(scale(i / n, i % n));
  return f;
}

template <class Weight> void check(const brg::packed<float>& w, const Weight& weight) {
  const index depth = w.extents()[0], columns = w.extents()[1];
  for (const index m : {1, 40}) {
    const auto a = numbers(m * depth, 1);
    std::vector<float> c(m * columns);
    brg::gemm(view(a.data(), {m, depth}), w, view(c.data(), {m, columns}));
    CHECK(c == plain_product(m, columns, depth, view(a.data(), {m, depth}), weight));
  }
}

float with_zeros(index r, index c) { return static_cast<float>(code(r, c) - code(r / 128 + 3, c)) * scale(r / 128, c); }

}  // namespace

TEST_CASE("GGUF Q4_0") {
  const file f = gguf_nibbles([](file& to, index g, index c) { to.add_f16(scale(g, c)); });
  const index row = k / 32 * 18;
  check(brg::pack<float>(brg::quantized(brg::nested<3>(view(f.as<u4>(2), {k / 32, 2, 16, n}, {36, 1, 2, 2 * row})),
                                        view(f.as<f16>(), {k / 32, n}, {9, row / 2}), 8)),
        [](index r, index c) { return static_cast<float>(code(r, c) - 8) * scale(r / 32, c); });
}

TEST_CASE("GGUF Q4_1") {
  const file f = gguf_nibbles([](file& to, index g, index c) { to.add_f16(scale(g, c)), to.add_f16(-scale(c, g)); });
  const index row = k / 32 * 20;
  check(brg::pack<float>(brg::quantized(brg::nested<3>(view(f.as<u4>(4), {k / 32, 2, 16, n}, {40, 1, 2, 2 * row})),
                                        view(f.as<f16>(), {k / 32, n}, {10, row / 2}),
                                        brg::offset(view(f.as<f16>(2), {k / 32, n}, {10, row / 2})))),
        [](index r, index c) { return static_cast<float>(code(r, c)) * scale(r / 32, c) - scale(c, r / 32); });
}

TEST_CASE("GGUF Q8_0") {
  file f;
  for (index i = 0; i < n * k; ++i) {
    if (i % 32 == 0) f.add_f16(scale(i % k / 32, i / k));
    f.add(code(i % k, i / k, 255) - 127);
  }
  const index row = k / 32 * 34;
  check(brg::pack<float>(brg::quantized(brg::nested<2>(view(f.as<std::int8_t>(2), {k / 32, 32, n}, {34, 1, row})),
                                        view(f.as<f16>(), {k / 32, n}, {17, row / 2}))),
        [](index r, index c) { return static_cast<float>(code(r, c, 255) - 127) * scale(r / 32, c); });
}

TEST_CASE("GGUF MXFP4") {
  const file f = gguf_nibbles([](file& to, index g, index c) { to.add(127 + std::ilogb(scale(g, c))); });
  const index row = k / 32 * 17;
  check(brg::pack<float>(
            brg::quantized(brg::nested<3>(view(f.as<brg::f4_e2m1>(1), {k / 32, 2, 16, n}, {34, 1, 2, 2 * row})),
                           view(f.as<brg::e8m0>(), {k / 32, n}, {17, row}))),
        [](index r, index c) {
          constexpr std::array magnitudes{0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F, 4.0F, 6.0F};
          return magnitudes[code(r, c) % 8] * (code(r, c) < 8 ? 1.0F : -1.0F) * scale(r / 32, c);
        });
}

TEST_CASE("GPTQ, whose first format stores each zero point less one") {
  file weights, zeros;
  for (index i = 0; i < k / 8 * n; ++i) weights.add_word([&](int j) { return code(i / n * 8 + j, i % n); });
  for (index i = 0; i < k / 128 * n; i += 8) zeros.add_word([&](int j) { return code(i / n + 3, i % n + j); });
  const file scales = group_scales();
  const auto values = brg::nested<2>(view(weights.as<u4>(), {k / 8, 8, n}, {8 * n, 1, 8}));
  const view stored(zeros.as<u4>(), {k / 128, n});
  check(brg::pack<float>(brg::quantized(values, view(scales.as<f16>(), {k / 128, n}), stored)), with_zeros);
  std::vector<std::uint8_t> raised(k / 128 * n);
  for (index i = 0; i < std::ssize(raised); ++i) raised[i] = static_cast<std::uint8_t>(int(stored(i / n, i % n)) + 1);
  check(
      brg::pack<float>(brg::quantized(values, view(scales.as<f16>(), {k / 128, n}), view(raised.data(), {k / 128, n}))),
      [](index r, index c) { return with_zeros(r, c) - scale(r / 128, c); });
}

TEST_CASE("AWQ") {
  constexpr std::array order{0, 2, 4, 6, 1, 3, 5, 7};
  file weights, zeros;
  for (index i = 0; i < k * n; i += 8) weights.add_word([&](int j) { return code(i / n, i % n + order[j]); });
  for (index i = 0; i < k / 128 * n; i += 8) zeros.add_word([&](int j) { return code(i / n + 3, i % n + order[j]); });
  const file scales = group_scales();
  check(brg::pack<float>(brg::quantized(brg::nested<1>(view(weights.as<u4>(), {k, n / 8, 4, 2}, {n, 8, 1, 4})),
                                        view(scales.as<f16>(), {k / 128, n}),
                                        brg::nested<1>(view(zeros.as<u4>(), {k / 128, n / 8, 4, 2}, {n, 8, 1, 4})))),
        with_zeros);
}

TEST_CASE("ONNX MatMulNBits, with a short last block and an odd number of blocks") {
  const index depth = 300, columns = 7, size = 128, blocks = 3;
  file weights, zeros;
  std::vector<float> scales;
  for (index c = 0; c < columns; ++c) {
    for (index r = 0; r < blocks * size; r += 2) weights.add(code(r, c) | code(r + 1, c) << 4);
    for (index g = 0; g < blocks; g += 2) zeros.add(code(g + 3, c) | code(g + 4, c) << 4);
    for (index g = 0; g < blocks; ++g) scales.push_back(scale(g, c));
  }
  check(brg::pack<float>(brg::quantized(view(weights.as<u4>(), {depth, columns}, {1, blocks * size}),
                                        view(scales.data(), {blocks, columns}, {1, blocks}),
                                        view(zeros.as<u4>(), {blocks, columns}, {1, (blocks + 1) / 2 * 2}),
                                        brg::group{size, 1})),
        with_zeros);
}

TEST_CASE("fp8 in blocks of 128 x 128, the last ones short") {
  const index depth = 200, columns = 150;
  const auto weights = numbers<brg::f8_e4m3>(columns * depth, 2);
  const std::array scales{0.5F, 1.0F, 2.0F, 4.0F};
  const view stored(weights.data(), {columns, depth});
  check(brg::pack<float>(
            brg::quantized(stored.transposed(), view(scales.data(), {2, 2}).transposed(), brg::group{128, 128})),
        [&](index r, index c) { return float(stored(c, r)) * scales[c / 128 * 2 + r / 128]; });
}

}  // namespace test
