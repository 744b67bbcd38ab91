// The public calls, as users write them.
#include <brg/brgemm.hpp>
#include <brg/gemm.hpp>
#include <brg/grouped_gemm.hpp>
#include <brg/quantizing.hpp>
#include <cmath>

#include "calls.hpp"

namespace test {
namespace {

using brg::view;

template <class T, index M, index N, index K> void check_fixed() {
  const auto a = numbers<T>(2 * M * K, 1), b = numbers<T>(2 * K * N, 2);
  const auto first = plain_product<T>(M, N, K, view(a.data(), {M, K}), view(b.data(), {K, N}));
  const auto second = plain_product<T>(M, N, K, view(a.data() + M * K, {M, K}), view(b.data() + K * N, {K, N}));
  for (const brg::isa_level cap : caps()) {
    const brg::scoped_options capped({.max_isa = cap});
    const guarded<T> x(M * K), y(K * N), c(M * N);
    std::copy_n(a.begin(), M * K, x.begin());
    std::copy_n(b.begin(), K * N, y.begin());
    const view result(c.data(), brg::fixed<M, N>);
    brg::gemm(view(x.data(), brg::fixed<M, K>), view(y.data(), brg::fixed<K, N>), result);
    CHECK(std::ranges::equal(c, first));
    brg::brgemm(view(a.data(), brg::fixed<2, M, K>), view(b.data(), brg::fixed<2, K, N>), result, brg::accumulate());
    for (index i = 0; i < M * N; ++i) REQUIRE(c[i] == 2 * first[i] + second[i]);
    const guarded<T> both(2 * M * N);
    const view batch(both.data(), brg::fixed<2, M, N>);
    brg::gemm(view(a.data(), brg::fixed<2, M, K>), view(b.data(), brg::fixed<2, K, N>), batch);
    for (index i = 0; i < M * N; ++i) REQUIRE((both[i] == first[i] && both[M * N + i] == second[i]));
    brg::gemm(view(a.data(), brg::fixed<1, M, K>), view(b.data(), brg::fixed<2, K, N>, {0, N, 1}), batch,
              brg::accumulate());
    for (index i = 0; i < M * N; ++i) REQUIRE(both[M * N + i] == first[i] + second[i]);
  }
}

}  // namespace

TEST_CASE("fixed shapes are right under each cap") {
  check_fixed<float, 1, 3, 2>();
  check_fixed<float, 13, 29, 11>();
  check_fixed<double, 8, 8, 8>();
}

TEST_CASE("brgemm takes strides, pointers and offsets, and plain or packed B") {
  const index count = 3, m = GENERATE(5, 16), n = 19, k = GENERATE(7, 32);
  const auto a = numbers<brg::bf16>(count * m * k, 3), b = numbers<brg::bf16>(count * k * n, 4);
  const auto wide_a = numbers(count * m * k, 3), wide_b = numbers(count * k * n, 4);
  const auto expected = plain_product(
      m, n, count * k, [&](index r, index p) { return a[(p / k * m + r) * k + p % k]; },
      view(b.data(), {count * k, n}));
  const auto check = [&]<class T>(const std::vector<T>& x, const std::vector<T>& y) {
    const view all_a(x.data(), {count, m, k}), all_b(y.data(), {count, k, n});
    const std::vector<const T*> a_pointers{all_a[2].data(), all_a[0].data(), all_a[1].data()},
        b_pointers{all_b[2].data(), all_b[0].data(), all_b[1].data()};
    const indices a_offsets{m * k, -m * k, 0}, b_offsets{2 * k * n, 0, k * n}, order{2, 0, 1};
    const brg::packed<T> packed = brg::pack<T>(all_b);
    const auto gives = [&](const auto& from_a, const auto& from_b) {
      std::vector<float> c(m * n, NAN);
      brg::brgemm(from_a, from_b, view(c.data(), {m, n}));
      return c;
    };
    const brg::kernel_scope scope;
    CHECK(gives(all_a, all_b) == expected);
    CHECK(gives(all_a, packed) == expected);
    CHECK(gives(brg::pointer_batch(a_pointers, {m, k}), brg::offset_batch(all_b[0], b_offsets)) == expected);
    CHECK(gives(brg::offset_batch(all_a[1], a_offsets), brg::pointer_batch(b_pointers, {k, n}, {n, 1})) == expected);
    CHECK(gives(brg::pointer_batch(a_pointers, {m, k}), brg::offset_batch(packed, order)) == expected);
    CHECK(gives(brg::pointer_batch(std::vector<const T*>{}, {m, k}), brg::offset_batch(packed, indices{})) ==
          std::vector<float>(m * n));
    CHECK_REFUSED(gives(all_a, brg::offset_batch(packed, indices{0, 3, 1})), "offset 1 of B is 3");
    CHECK_REFUSED(gives(all_a.slice(0, 0, 2), all_b), "A has 2 matrices, but B has 3");
    CHECK_REFUSED(gives(brg::pointer_batch(std::vector<const T*>{x.data(), nullptr, x.data()}, {m, k}), packed),
                  "pointer 1 of A is null");
  };
  check(a, b);
  check(wide_a, wide_b);
}

TEST_CASE("a custom kernel runs alone and under the driver, with every policy") {
  using odd = brg::kernel<brg::isa::portable, float, float, brg::block<3, 12>, brg::unroll<3>, brg::prefetch_a<16>,
                          brg::prefetch_b<8>, brg::prefetch_c, brg::prefetch_c_in_loop<12>>;
  const index m = 31, n = 53, k = 47;
  const auto a = numbers(m * k, 5), b = numbers(k * n, 6);
  const view x(a.data(), {m, k}), y(b.data(), {k, n});
  std::vector<float> alone(m * n), driven(m * n);
  REQUIRE(odd::supported());
  odd{}(x, y, view(alone.data(), {m, n}));
  brg::gemm<brg::kernels<odd>>(x, brg::pack<float>(y), view(driven.data(), {m, n}),
                               brg::map([](float v, index r, index c) { return v + static_cast<float>(100 * r + c); }));
  CHECK(alone == plain_product(m, n, k, x, y));
  for (index i = 0; i < m * n; ++i)
    REQUIRE(driven[i] == alone[i] + static_cast<float>(std::div(i, n).quot * 100 + i % n));
  CHECK(brg::plan_gemm<brg::kernels<odd>>(x, y, view(alone.data(), {m, n})).kernel == "portable.outer.f32xf32.3x12");
}

TEST_CASE("weights packed into the caller's memory can be sliced by blocks") {
  const index m = 3, n = 3 * brg::packed_view<float>::panel_columns() + 5, k = 200, column = n - 5;
  const auto a = numbers<std::uint8_t>(m * k, 7, 0, 255);
  const auto b = numbers<std::int8_t>(k * n, 8, -128, 127);
  const view x(a.data(), {m, k});
  const view y(b.data(), {k, n});
  const std::size_t size = brg::packed_size<std::uint8_t>(y);
  const guarded<std::byte> memory(static_cast<index>(size));
  const auto w = brg::pack_into<std::uint8_t>(y, memory.data(), size);
  std::vector<std::int32_t> c(m * 5);
  brg::gemm(brg::quantized(x.slice(1, 64, k), 1, 9), w.slice(64, k, column, n), view(c.data(), {m, 5}));
  CHECK(c == plain_product<std::int32_t>(
                 m, 5, k - 64, [&](index r, index p) { return x(r, p + 64) - 9; }, y.slice({64, column}, {k - 64, 5})));
  CHECK_REFUSED(w.slice(10, k, 0, n), "multiples of 64");
  CHECK_REFUSED(brg::pack_into<std::uint8_t>(y, memory.data(), size - 1), "B needs " + std::to_string(size));
}

TEST_CASE("packed weights need nothing but their own memory, which copies keep alive") {
  const index m = 2, n = 19, k = 64;
  const auto a = numbers(m * k, 18);
  const view x(a.data(), {m, k});
  std::vector<float> expected, c(m * n);
  brg::packed<float> copy;
  {
    const guarded<std::int8_t> b(k * n);
    const guarded<float> scales(2 * n);
    std::ranges::copy(numbers<std::int8_t>(k * n, 19), b.begin());
    std::ranges::copy(numbers(2 * n, 20), scales.begin());
    expected = plain_product(m, n, k, x, [&](index p, index j) { return b[p * n + j] * scales[p / 32 * n + j]; });
    const brg::packed<float> first =
        brg::pack<float>(brg::quantized(view(b.data(), {k, n}), view(scales.data(), {2, n})));
    copy = first;
  }
  brg::gemm(x, copy, view(c.data(), {m, n}), brg::accumulate());
  CHECK(c == expected);
  STATIC_REQUIRE(!std::is_trivially_copyable_v<brg::packed<float>>);
}

TEST_CASE("no awkward shape or 16-bit type falls back on narrower vectors") {
  const guarded<float> memory(3 << 20);
  const auto check = [&]<class T>(T /*type*/, index m, index n, index k, index b_row, index b_column) {
    const view<const T, 2> a(reinterpret_cast<T*>(&memory[0]), {m, k}, {1024, 1}),
        b(reinterpret_cast<T*>(&memory[1 << 20]), {k, n}, {b_row, b_column});
    const brg::gemm_plan plan = brg::plan_gemm(a, b, view(&memory[2 << 20], {m, n}));
    INFO(text({m, n, k}) << " on " << plan.kernel);
    CHECK((plan.isa == "portable") == (caps().size() == 1));
  };
  for (const indices& s : {indices{2, 512, 512}, {512, 17, 512}, {512, 2, 512}, {512, 512, 2}, {256, 256, 256}})
    for (const auto& [row, column] : {std::pair<index, index>{1024, 1}, {1, 1024}})
      check(1.0F, s[0], s[1], s[2], row, column), check(brg::bf16{}, s[0], s[1], s[2], row, column);
}

TEST_CASE("grouped_gemm multiplies each group of rows by its own expert") {
  const index groups = 4, tokens = 23, n = 21, k = 18;
  const auto a = numbers(tokens * k, 9), b = numbers(groups * k * n, 10), biases = numbers(groups * n, 11);
  const view x(a.data(), {tokens, k});
  const view experts(b.data(), {groups, k, n}), bias(biases.data(), {groups, 1, n});
  const auto expect = [&](const std::vector<int>& offsets, const std::vector<int>& rows) {
    std::vector<float> c(tokens * n);
    for (index g = 0; g < groups; ++g)
      for (index i = offsets[g]; i < offsets[g + 1]; ++i) {
        const auto row = plain_product(1, n, k, x.slice(0, rows[i], rows[i] + 1), experts[g]);
        for (index j = 0; j < n; ++j) c[rows[i] * n + j] += row[j] + bias(g, 0, j);
      }
    return c;
  };
  std::vector<float> c(tokens * n);
  const view y(c.data(), {tokens, n});
  SECTION("in order, with an empty group") {
    std::vector<int> rows(tokens);
    std::iota(rows.begin(), rows.end(), 0);
    const std::vector offsets{0, 1, 1, 18, 23};
    brg::grouped_gemm(x, experts, y, offsets, brg::bias(bias));
    CHECK(c == expect(offsets, rows));
    CHECK_REFUSED(brg::grouped_gemm(x, experts, y, std::vector{0, 5, 3, 18, 23}, brg::bias(bias)),
                  "group 1 has rows 5 to 3");
    CHECK_REFUSED(brg::grouped_gemm(x, experts, y, std::vector{0, 23}, brg::bias(bias)), "4 groups need 5 offsets");
  }
  SECTION("by index, where a token may go to several experts") {
    std::vector<brg::packed<float>> packed(groups);
    for (index g = 0; g < groups; ++g) packed[g] = brg::pack<float>(experts[g]);
    std::vector rows{22, 3, 7, 3, 0, 22, 9, 1, 2, 5, 7};
    const std::vector offsets{0, 3, 10, 10, 11};
    const auto run = [&] {
      brg::grouped_gemm(brg::indexed_rows(x, rows), packed, brg::indexed_rows(y, rows), offsets,
                        brg::bias(bias) | brg::accumulate());
    };
    run();
    CHECK(c == expect(offsets, rows));
    rows[4] = 3;
    CHECK_REFUSED(run(), "writes row 3 of C twice");
    rows[4] = 23;
    CHECK_REFUSED(run(), "row index 4 of A is 23");
  }
}

TEST_CASE("with batch_invariant a row has the same bits alone, in a batch and in a group") {
  const index m = 12, n = GENERATE(1, 20), k = GENERATE(40, 700);
  dice random(2);
  std::vector<float> a(m * k), b(k * n), whole(m * n), other(m * n);
  for (auto* values : {&a, &b}) std::ranges::generate(*values, [&] { return static_cast<float>(random.uniform()); });
  const view<const float, 2> x(a.data(), {m, k}), w(b.data(), {k, n}, {1, k});
  const view y(other.data(), {m, n});
  const brg::scoped_options invariant({.batch_invariant = true});
  brg::gemm(x, w, view(whole.data(), {m, n}));
  for (index r = 0; r < m; ++r) brg::gemm(x.slice(0, r, r + 1), w, y.slice(0, r, r + 1));
  CHECK(other == whole);
  std::ranges::fill(other, NAN);
  // Every third row makes a matrix, so that the batch cannot be stacked.
  brg::gemm(view(x.data(), {3, 4, k}, {k, 3 * k, 1}), w, view(y.data(), {3, 4, n}, {n, 3 * n, 1}));
  CHECK(other == whole);
  std::ranges::fill(other, NAN);
  const view<const float, 3> no_bias(nullptr, {1, 1, n});
  brg::grouped_gemm(x, view(w.data(), {3, k, n}, {0, 1, k}), y, std::vector{0, 1, 3, 12}, brg::bias(no_bias));
  CHECK(other == whole);
  const brg::packed<float> packed = brg::pack<float>(w);
  brg::gemm(x.slice(0, 0, 2), packed, y.slice(0, 0, 2), brg::accumulate(0));
  CHECK(other == whole);
  // Sums can rest in the rows of one matrix, but not in those of a batch that are unevenly spaced.
  const view<const float, 3> stacked(x.data(), {3, 4, k});
  const view<float, 3> uneven(y.data(), {3, 4, n}, {n, 3 * n, 1}), singly(whole.data(), {3, 4, n}, {n, 3 * n, 1});
  brg::gemm(stacked, packed, uneven, brg::accumulate());
  for (index i = 0; i < 3; ++i) brg::gemm(stacked[i], packed, singly[i], brg::accumulate());
  CHECK(other == whole);
}

TEST_CASE("integer sums are exact") {
  const index k = 100000;
  const std::vector<std::uint8_t> a(k, 255);
  std::vector<std::int8_t> b(k, 127);
  const auto product = [&](const auto& x, index depth, const auto& steps) {
    std::int32_t c = 1;
    brg::gemm(x, view(b.data(), {depth, 1}), view(&c, {1, 1}), steps);
    return c;
  };
  const std::int32_t bias = (1 << 24) - 64770;
  for (const brg::isa_level cap : caps()) {
    const brg::scoped_options capped({.max_isa = cap});
    CHECK(product(view(a.data(), {1, 2}), 2, brg::epilogue<>{}) == 64770);
    CHECK(product(view(a.data(), {1, 2}), 2, brg::accumulator_bias(&bias) | brg::relu() | brg::accumulate()) ==
          (1 << 24) + 1);
    CHECK(product(brg::quantized(view(a.data(), {1, k}), 1, 255), k, brg::epilogue<>{}) == 0);
    CHECK(product(brg::quantized(view(a.data(), {1, k}), 1, 254), k, brg::epilogue<>{}) == 127 * k);
  }
}

TEST_CASE("the instruction that saturates multiplies only activations of seven bits") {
  const index m = 7, n = 40, k = 300;
  const brg::scoped_options capped({.threads = 1, .max_isa = brg::isa_level::avx2});
  const std::vector<std::int8_t> b(k * n, -128);
  const view y(b.data(), {k, n});
  std::vector<std::int32_t> c(m * n);
  for (const index stride : {k, k + 3})
    for (const index outlier : {index{-1}, index{0}, 4 * stride + 17, (m - 1) * stride + k - 1}) {
      std::vector<std::uint8_t> a(m * stride, 127);
      if (outlier >= 0) a[outlier] = 255;
      const view x(a.data(), {m, k}, {stride, 1});
      const view sums(c.data(), {m, n});
      CHECK(brg::detail::allows_saturating(brg::detail::operand_of(brg::detail::a_names, x), false) == (outlier < 0));
      brg::gemm(x, y, sums);
      CHECK(c == plain_product<std::int32_t>(m, n, k, x, y));
    }
}

TEST_CASE("the caller's sums of A stand in for the call's own") {
  const index m = 4, n = 9, k = 96;
  const auto a = numbers<std::int8_t>(m * k, 12, -128, 127), b = numbers<std::int8_t>(k * n, 13, -128, 127),
             zeros = numbers<std::int8_t>(3 * n, 14);
  const view x(a.data(), {m, k}), y(b.data(), {k, n}), z(zeros.data(), {3, n});
  std::vector<std::int32_t> sums(m * 3), c(m * n);
  for (index i = 0; i < m * k; ++i) sums[i / 32] += a[i];
  const auto run = [&](index groups) {
    brg::gemm(brg::quantized(x, 1, 2).with_sums(view(sums.data(), {m, groups})), brg::quantized(y, 1, z),
              view(c.data(), {m, n}), {}, {.max_isa = brg::isa_level::avx512});
  };
  auto expected = plain_product<std::int32_t>(
      m, n, k, [&](index r, index p) { return x(r, p) - 2; }, [&](index p, index j) { return y(p, j) - z(p / 32, j); });
  run(3);
  CHECK(c == expected);
  ++sums[0];
  for (index j = 0; j < n; ++j) expected[j] -= z(0, j);
  run(3);
  CHECK(c == expected);
  CHECK_REFUSED(run(2), "need {4, 3}");
}

TEST_CASE("activations are quantised on the fly when asked") {
  const index m = 5, n = 7, k = 70;
  auto a = numbers(m * k, 15, -100, 100);
  // With these as the largest values of their groups, the scales are 1/4 and every value has a code.
  for (index i = 0; i < m * k; ++i) a[i] = (i % k % 32 == 0 ? 127 : a[i]) / 4;
  const auto b = numbers<std::int8_t>(k * n, 16);
  const view x(a.data(), {m, k});
  const view y(b.data(), {k, n});
  const auto expected = plain_product(m, n, k, x, y);
  std::vector<float> c(m * n);
  brg::gemm(brg::quantizing<std::int8_t>(x, 32), brg::pack<std::int8_t>(y), view(c.data(), {m, n}));
  CHECK(c == expected);
  brg::gemm(brg::quantizing<std::uint8_t>(x), y, view(c.data(), {m, n}));
  // Each value is off by at most half of a step of 1/4, times a weight of at most 4.
  for (index i = 0; i < m * n; ++i) REQUIRE(std::abs(c[i] - expected[i]) <= k / 2.0);
  CHECK(c != expected);
}

TEST_CASE("sums are wide, and a NaN reaches only its own outputs") {
  const index k = 8192;
  std::vector<brg::bf16> ones(3 * k, brg::bf16(1)), c(9);
  ones[k + 35] = brg::bf16(NAN);
  const view rows(ones.data(), {3, k});
  for (const brg::isa_level cap : caps())
    for (const index depth : {index{35}, k}) {
      brg::gemm(rows.slice(1, 0, depth), brg::pack<brg::bf16>(rows.slice(1, 0, depth).transposed()),
                view(c.data(), {3, 3}), {}, {.max_isa = cap});
      for (index i = 0; i < 9; ++i) {
        if (depth == k && (i / 3 == 1 || i % 3 == 1)) CHECK(std::isnan(float(c[i])));
        else CHECK(float(c[i]) == static_cast<float>(depth));
      }
    }
}

TEST_CASE("a bad call names its cause and writes nothing") {
  std::vector<float> memory(400, 1.0F);
  float* p = memory.data();
  const view a(p, {4, 5}), b(p + 100, {5, 6}), c(p + 200, {4, 6});
  const index huge = index{1} << 40;
  float* none = nullptr;
  CHECK_REFUSED(brg::gemm(a, view(p + 100, {7, 6}), c), "A {4, 5} has 5 columns, but B {7, 6} has 7 rows");
  CHECK_REFUSED(brg::gemm(a, b, view(p + 200, {4, 7})), "C has extents {4, 7}");
  CHECK_REFUSED(brg::gemm(view(p, {-4, 5}), b, c), "A has a negative extent: {-4, 5}");
  CHECK_REFUSED(brg::gemm(a, view(none, {5, 6}), c), "B has null data");
  CHECK_REFUSED(brg::gemm(view(p, {huge, huge}), b, c), "A is too large");
  CHECK_REFUSED(brg::gemm(a, b, view(p + 200, {4, 6}, {0, 1})), "C overlaps itself");
  CHECK_REFUSED(brg::gemm(a, b, view(p + 200, {4, 6}, {5, 1})), "C overlaps itself");
  CHECK_REFUSED(brg::gemm(a, b, view(p + 19, {4, 6})), "overlaps A");
  CHECK_REFUSED(brg::gemm(a, b, c, brg::bias(p + 203)), "overlaps an operand of the epilogue");
  CHECK_REFUSED(brg::gemm(view(p, {2, 4, 5}), view(p + 100, {3, 5, 6}), view(p + 200, {3, 4, 6})), "do not broadcast");
  CHECK_REFUSED(brg::gemm(a, brg::packed<float>(), c), "holds no weights");
  CHECK_REFUSED(brg::gemm(a, brg::pack<brg::bf16>(view(reinterpret_cast<brg::bf16*>(p), {5, 6})), c),
                "packed for bf16, but is multiplied by f32");
  CHECK_REFUSED(brg::gemm(a, brg::quantized(b, view(p, {2, 6})), c), "fit no granularity of values {5, 6}");
  CHECK_REFUSED(brg::gemm(a, b, c, {}, {.threads = -1}), "options.threads is -1");
  CHECK_REFUSED(brg::parse_isa("avx3"), "is not one of portable avx2");
  CHECK(brg::parse_isa(" AVX512_Vnni\n") == brg::isa_level::avx512_vnni);
  CHECK(memory == std::vector(400, 1.0F));
}

TEST_CASE("empty extents and disjoint blocks of one matrix are valid") {
  float* none = nullptr;
  auto all = numbers(64, 17);
  const view whole(all.data(), {8, 8});
  const auto block = [&](index r, index c) { return whole.slice({r, c}, {4, 4}); };
  const auto expected = plain_product(4, 4, 4, block(4, 0), block(0, 4));
  brg::gemm(block(4, 0), block(0, 4), block(4, 4));
  for (index i = 0; i < 16; ++i) CHECK(block(4, 4)(i / 4, i % 4) == expected[i]);
  brg::gemm(view(none, {0, 4}), block(0, 0), view(none, {0, 4}));
  const std::array bias{1.0F, 2.0F, 3.0F, 4.0F};
  brg::gemm(view(none, {4, 0}), view(none, {0, 4}), block(0, 0), brg::bias(bias.data()));
  for (index i = 0; i < 16; ++i) CHECK(whole(i / 4, i % 4) == bias[i % 4]);
}

TEST_CASE("rows may be gigabytes apart", "[slow]") {
  const index apart = index{3} << 28;
  const guarded<float> memory(3 * apart + 64);
  const view a(memory.data(), {4, 3}, {apart, 1}), b(memory.data() + 8, {3, 20}, {apart, 1}),
      c(memory.data() + 32, {4, 20}, {apart, 1});
  for (index r = 0; r < 4; ++r) std::copy_n(numbers(32, r).begin(), 32, &memory[r * apart]);
  brg::gemm(a, b, c, brg::scale(2));
  const auto expected = plain_product(4, 20, 3, a, b);
  for (index i = 0; i < 80; ++i) REQUIRE(c(i / 20, i % 20) == 2 * expected[i]);
}

}  // namespace test
