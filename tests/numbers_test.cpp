// Values and shapes on which GEMM libraries are known to have gone wrong, each on every kernel or method that it can
// touch.
#include <cmath>

#include "conv_trial.hpp"

namespace test {
namespace {

namespace detail = brg::detail;
using detail::is_integer;
using values = std::vector<double>;

array made(dtype type, const indices& extents, const std::function<double(const indices&)>& value,
           layout order = layout::rows) {
  dice random(1);
  array result(type, extents, random, order);
  for_each_index(extents, [&](const indices& at) { result.set(at, value(at)); });
  return result;
}

array filled(dtype type, const indices& extents, double value, layout order = layout::rows) {
  return made(type, extents, [=](const indices& /*at*/) { return value; }, order);
}

quantized_array with_zero_point(const array& codes, double zero) {
  const indices one(codes.extents.size(), 1);
  return {codes, filled(dtype::f32, one, 1), filled(dtype::s32, one, zero)};
}

bool same(const values& found, const values& expected) {
  return std::ranges::equal(found, expected,
                            [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); });
}

dtype sum_type(dtype a) { return a == dtype::f64 ? a : is_integer(a) ? dtype::s32 : dtype::f32; }

/// The product on one kernel alone, or on the library's choice. B is stored by columns, unless the kernel wants rows.
values product(const quantized_array& a, quantized_array b, dtype c_type, const call_form& form) {
  if (form.how != nullptr && form.how->kernels[0].info->kind == detail::loop::rows)
    b.values = made(b.values.type, b.values.extents, [&](const indices& at) { return b.values.get(at); });
  dice random(2);
  const quantized_array c{array(c_type, {a.values.extents[0], b.values.extents[1]}, random, layout::rows)};
  multiply(a.operand(), b.operand(), into(a.values.type, c.operand()), form);
  return c.values.values();
}

/// Calls `body(types, form)` for each kernel whose types are `wanted`.
void for_each_kernel(bool (*wanted)(const pairing&),
                     const std::function<void(const pairing&, const call_form&)>& body) {
  for (const lone_kernel& kernel : runnable_kernels()) {
    if (!wanted(kernel.types)) continue;
    INFO(detail::kernel_name(kernel.info())
         << " for " << name_of(kernel.types.a) << " and " << name_of(kernel.types.b));
    const detail::method how = kernel.how();
    body(kernel.types, {false, {.threads = 1}, &how});
  }
}

bool integers(const pairing& types) { return is_integer(types.a); }
bool floats(const pairing& types) {
  return !is_integer(types.a) && !is_integer(types.b) && detail::bits_in(types.b) >= 8;
}

/// Geometries with padding that lead to each method but Winograd's: taps, folded, sliding or planar, and channels.
std::vector<conv_trial> padded_convolutions() {
  std::vector<conv_trial> all;
  for (const indices& c : {indices{1, 50, 3, 3}, {1, 3, 5, 3}, {16, 1, 1, 3}, {6, 3, 2, 2}}) {
    conv_trial& t = all.emplace_back(conv_trial{1, c[0], c[1], c[2], {4, 6}, {c[3], c[3]}, {}, {}});
    t.g.pad_begin = t.g.pad_end = {1, 1, 0};
    t.find_result();
  }
  return all;
}

values convolution(const conv_trial& t, const quantized_array& in, const quantized_array& f, bool adjoint = false) {
  dice random(3);
  const quantized_array out{array(sum_type(in.values.type), adjoint ? t.x() : t.y(), random, layout::rows)};
  convolve(t, adjoint, in.operand(), f.operand(), into(in.values.type, out.operand()), true);
  return out.values.values();
}

}  // namespace

TEST_CASE("no integer kernel saturates on the extremes of its types") {
  for_each_kernel(integers, [](const pairing& types, const call_form& form) {
    // Each type saturates these to its own ends.
    const auto end = [](index i) { return i % 2 == 0 ? 999 : -999; };
    const array a = made(types.a, {2, 8}, [&](const indices& at) { return end(at[0]); });
    const array b = made(types.b, {8, 2}, [&](const indices& at) { return end(at[1]); }, layout::columns);
    values expected;
    for (index i = 0; i < 4; ++i) expected.push_back(8 * a.get({i / 2, 0}) * b.get({0, i % 2}));
    REQUIRE(product({a}, {b}, dtype::s32, form) == expected);
  });
}

TEST_CASE("long integer sums are exact on every kernel, and only a true sum beyond s32 wraps", "[slow]") {
  const index k = 100000;
  const array a = filled(dtype::u8, {1, k}, 255), b = filled(dtype::s8, {k, 1}, -128);
  // 519 * 255 * 127 is odd and above 2^24, so f32 does not hold it.
  const array short_a = filled(dtype::u8, {1, 519}, 255), short_b = filled(dtype::s8, {519, 1}, 127);
  for_each_kernel([](const pairing& types) { return types.a == dtype::u8 && types.b == dtype::s8; },
                  [&](const pairing& /*types*/, const call_form& form) {
                    CHECK(product({short_a}, {short_b}, dtype::s32, form) == values{519 * 255 * 127});
                    CHECK(product(with_zero_point(a, 255), {b}, dtype::s32, form) == values{0});
                    CHECK(product({a}, with_zero_point(b, -128), dtype::s32, form) == values{0});
                    CHECK(product(with_zero_point(a, 254), with_zero_point(b, -127), dtype::s32, form) == values{-k});
                    CHECK(product({a}, {b}, dtype::s32, form) == values{0x1p32 - 255.0 * 128 * k});
                  });
}

TEST_CASE("integer convolutions are exact beyond 2^24, in narrow groups too") {
  for (const indices& c : {indices{1, 519, 1}, {2, 1, 519}, {2, 3, 173}})
    for (const brg::isa_level cap : caps()) {
      conv_trial t{1, c[0], c[1], 1, {c[2]}, {c[2]}, {1}, {}, {.max_isa = cap}};
      CHECK(convolution(t, {filled(dtype::u8, t.x(), 255)}, {filled(dtype::s8, t.f(), 127)}) ==
            values(c[0], 519 * 255 * 127));
    }
}

TEST_CASE("no kernel sums in a narrow type, or rounds a partial sum to C's", "[slow]") {
  for_each_kernel(floats, [](const pairing& types, const call_form& form) {
    if (types.a == dtype::f64) return;
    const array a = filled(types.a, {1, 8192}, 1), b = filled(types.b, {8192, 1}, 1);
    CHECK(product({a}, {b}, dtype::bf16, form) == values{8192});
    // The ones in the middle are lost if the first block's sum is kept in 8 bits of precision.
    const array uneven = made(types.a, {1, 8192}, [](const indices& at) {
      return at[0] + at[1] < 4095 ? 1 : at[1] > 4099 ? -1 : 0;
    });
    CHECK(product({uneven}, {b}, dtype::bf16, form) == values{3});
  });
}

TEST_CASE("a product with the identity is exact for huge and tiny values, and f32 keeps its subnormals") {
  const values hard{0x1.fffffep127, -0x1.234568p100, 0x1.000002p0, 0x1.fffffep-100, 0x1p-126, -0x1.8p-140, 0x1p-149};
  for_each_kernel(
      [](const pairing& types) { return types.a <= dtype::f32 && types.a == types.b; },
      [&](const pairing& types, const call_form& form) {
        const array x =
            made(types.a, {7, 7}, [&](const indices& at) { return hard[(at[0] + 2 * at[1]) % 7]; }, layout::columns);
        const array one = made(types.a, {7, 7}, [](const indices& at) { return at[0] == at[1]; }, layout::columns);
        CHECK(product({x}, {one}, types.a, form) == x.values());
        CHECK(product({one}, {x}, types.a, form) == x.values());
      });
}

TEST_CASE("on every kernel a NaN or an Inf reaches only its own row or column, and none comes from beyond K") {
  for_each_kernel(floats, [](const pairing& types, const call_form& form) {
    // The value that follows each row of A and each column of B, past K = 35, is a NaN.
    array a = made(types.a, {3, 36}, [](const indices& at) { return at[1] == 35 || at == indices{1, 0} ? NAN : 1; });
    array b = made(
        types.b, {36, 3}, [](const indices& at) { return at[0] == 35            ? NAN
                                                         : at == indices{34, 2} ? INFINITY
                                                                                : 1; },
        layout::columns);
    a.extents[1] = b.extents[0] = 35;
    const double last = 34 + b.get({34, 2});
    CHECK(same(product({a}, {b}, sum_type(types.a), form), {35, 35, last, NAN, NAN, NAN, 35, 35, last}));
  });
}

TEST_CASE("in every method of convolution a NaN reaches only the outputs whose window holds it") {
  for (const conv_trial& t : padded_convolutions())
    for (const dtype type : {dtype::f32, dtype::bf16})
      for (const layout order : {layout::rows, layout::planes}) {
        const array x = made(type, t.x(), [](const indices& at) { return at == indices{0, 1, 2, 1} ? NAN : 1; }, order);
        const values inputs = x.values();
        values expected(count_of(t.y()));
        t.for_each_product([&](index i, index /*tap*/, index o) { expected[o] += inputs[i]; });
        INFO(text({x}) << ", " << t.text());
        CHECK(same(convolution(t, {x}, {filled(type, t.f(), 1)}), expected));
      }
}

TEST_CASE("a product saturates or overflows as its output's type says, and leaves the gaps between rows") {
  const values wild{1e10, -1e10, INFINITY, NAN, 2.5, 1000};
  const std::vector<std::pair<dtype, values>> cases{{dtype::s8, {127, -128, 127, 0, 2, 127}},
                                                    {dtype::u8, {255, 0, 255, 0, 2, 255}},
                                                    {dtype::f8_e4m3, {448, -448, 448, NAN, 2.5, 448}},
                                                    {dtype::f8_e5m2, {57344, -57344, 57344, NAN, 2.5, 1024}},
                                                    {dtype::f16, {INFINITY, -INFINITY, INFINITY, NAN, 2.5, 1000}}};
  for (const auto& [type, narrowed] : cases)
    for (const brg::isa_level cap : caps())
      for (const index m : {1, 3}) {
        const index n = 42;
        dice random(4);
        quantized_array c{array(type, {m, n + 5}, random, layout::rows)};
        c.values.extents[1] = n;
        const quantized_array a{filled(dtype::f32, {m, 1}, 1)};
        const quantized_array b{made(dtype::f32, {1, n}, [&](const indices& at) { return wild[at[1] % 6]; })};
        multiply(a.operand(), b.operand(), into(dtype::f32, c.operand()), {false, {.max_isa = cap}});
        values expected(m * n);
        for (index i = 0; i < m * n; ++i) expected[i] = narrowed[i % 6];
        INFO(name_of(type) << " under " << name_of(cap));
        CHECK(same(c.values.values(), expected));
        CHECK(c.values.gaps_untouched());
      }
}

TEST_CASE("int4 weights take a different zero point in each group, for few rows and for many") {
  const index n = 7, k = 96;
  dice random(5);
  for (const dtype a_type : {dtype::f32, dtype::bf16, dtype::f16, dtype::s8, dtype::u8})
    for (const index m : {1, 40}) {
      quantized_array a{array(a_type, {m, k}, random)}, b{array(dtype::u4, {k, n}, random, layout::rows)};
      fill_operand(a.values, random, false), fill_operand(b.values, random, false);
      b.add_scales(random, {32, 1});
      b.zero = made(dtype::u4, {3, n}, [](const indices& at) { return (5 * at[0] + 3 * at[1]) % 16; });
      b.zero.groups = {32, 1};
      const values x = a.reals(), w = b.reals();
      values expected(m * n);
      for (index i = 0; i < m * n * k; ++i) expected[i / k] += x[i / k / n * k + i % k] * w[i % k * n + i / k % n];
      for (const brg::isa_level cap : caps())
        for (const bool packed : {false, true})
          CHECK(product(a, b, dtype::f32, {packed, {.max_isa = cap}}) == expected);
    }
}

TEST_CASE("a batch broadcasts as in NumPy") {
  dice random(6);
  quantized_array a{array(dtype::f32, {2, 1, 3, 4}, random)}, b{array(dtype::f32, {1, 5, 4, 2}, random)};
  a.values.fill(random, -9, 9), b.values.fill(random, -9, 9);
  const array expected = made(dtype::f32, {2, 5, 3, 2}, [&](const indices& at) {
    double sum = 0;
    for (index p = 0; p < 4; ++p) sum += a.values.get({at[0], 0, at[2], p}) * b.values.get({0, at[1], p, at[3]});
    return sum;
  });
  for (const bool packed : {false, true}) {
    const quantized_array c{array(dtype::f32, expected.extents, random)};
    multiply(a.operand(), b.operand(), into(dtype::f32, c.operand()), {packed});
    CHECK(c.values.values() == expected.values());
  }
}

TEST_CASE("padding is real zero: an input that is all at its zero point gives zeros") {
  for (conv_trial t : padded_convolutions())
    for (const dtype type : {dtype::u8, dtype::s8})
      for (const bool adjoint : {false, true})
        for (const layout order : {layout::rows, layout::planes})
          for (const brg::isa_level cap : caps()) {
            t.options.max_isa = cap;
            const quantized_array in = with_zero_point(filled(type, adjoint ? t.y() : t.x(), 100, order), 100);
            INFO(text(in) << ", " << t.text());
            const values found = convolution(t, in, {filled(dtype::s8, t.f(), 3)}, adjoint);
            CHECK(found == values(count_of(adjoint ? t.x() : t.y())));
          }
}

TEST_CASE("padding may be wider than the kernel, and groups tiny or ragged") {
  dice random(7);
  for (const indices& c : {indices{1, 40, 5}, {1, 2, 5}, {6, 1, 2}, {6, 1, 5}, {6, 3, 2}, {6, 3, 5}})
    for (const dtype type : {dtype::f32, dtype::bf16, dtype::s8}) {
      conv_trial t{1, c[0], c[1], c[2], {2, 3}, {2, 2}, {}, {}};
      t.g.pad_begin = t.g.pad_end = {3, 3, 0};
      t.options.max_isa = random.pick(caps());
      t.find_result();
      for (const bool adjoint : {false, true})
        check_conv(find_pairing(type, type), *find_pairing(type, type).how, t, adjoint, random);
      if (!is_integer(type)) check_gradients(type, t, random);
    }
}

TEST_CASE("activations of seven bits do not saturate against padding of eight") {
  const brg::scoped_options capped({.threads = 1, .max_isa = brg::isa_level::avx2});
  conv_trial t{1, 1, 32, 32, {4, 6}, {3, 3}, {}, {}};
  t.g.pad_begin = t.g.pad_end = {1, 1, 0};
  t.find_result();
  const values found = convolution(t, with_zero_point(filled(dtype::u8, {1, 4, 6, 32}, 100), 255),
                                   {filled(dtype::s8, {32, 3, 3, 32}, -128)});
  CHECK(found[0] == 4 * 32 * 155 * 128);
}

}  // namespace test
