// Convolution, its adjoint and its gradients on random geometries, against a direct sum.
#include <cmath>

#include "calls.hpp"
#include "conv_trial.hpp"

namespace test {
namespace {

namespace detail = brg::detail;

void try_pairings(unsigned seed, int rounds, index side, index channels) {
  dice random(seed);
  for (const pairing& types : all_pairings())
    for (int i = 0;
         detail::bits_in(types.b) >= 8 && i < rounds * (types.a == types.b || detail::is_integer(types.a) ? 4 : 1); ++i)
      check_conv(types, *types.how, random_conv(random, side, channels), i % 3 == 2, random);
}

/// A 3 x 3 convolution of f32 by both methods, and in f64.
struct winograd_trial {
  conv_trial t;
  /// Mutable, because the calls that are compiled once take no const views.
  mutable std::vector<float> x, f;

  winograd_trial(index height, index width, index inputs, index outputs, dice& random) {
    t.inputs = inputs, t.outputs = outputs, t.image = {height, width}, t.kernel = {3, 3};
    t.g.pad_begin = t.g.pad_end = {1, 1, 0};
    t.find_result();
    x.resize(count_of(t.x())), f.resize(count_of(t.f()));
    for (auto* values : {&x, &f}) std::ranges::generate(*values, [&] { return static_cast<float>(random.uniform()); });
  }

  std::vector<float> run(const brg::options& options, bool adjoint = false) const {
    std::vector<float> y(count_of(t.y()));
    const brg::conv_geometry<2> g{.pad_begin = {1, 1}, .pad_end = {1, 1}};
    const brg::view in(x.data(), {1, t.image[0], t.image[1], t.inputs});
    const brg::view filter(f.data(), {t.outputs, 3, 3, t.inputs});
    const brg::view out(y.data(), {1, t.image[0], t.image[1], t.outputs});
    if (adjoint) brg::deconv(in, brg::pack_deconv<float>(filter, g), out, g, {}, options);
    else brg::conv(in, brg::pack<float>(filter, g), out, g, {}, options);
    return y;
  }

  /// The sums in `T`, in the plain order.
  template <class T> std::vector<T> plain(bool adjoint = false) const {
    std::vector<T> y(count_of(t.y()));
    t.for_each_product([&](index i, index w, index o) { y[adjoint ? i : o] += T{x[adjoint ? o : i]} * T{f[w]}; });
    return y;
  }
};

double rms_error(const std::vector<float>& found, const std::vector<double>& exact) {
  double sum = 0;
  for (std::size_t i = 0; i < found.size(); ++i) sum += (found[i] - exact[i]) * (found[i] - exact[i]);
  return std::sqrt(sum / static_cast<double>(found.size()));
}

}  // namespace

TEST_CASE("conv and deconv are right on random geometries, types and layouts") { try_pairings(1, 2, 8, 20); }

TEST_CASE("conv and deconv are right on many larger random geometries", "[slow]") { try_pairings(2, 30, 20, 70); }

TEST_CASE("convolutions and gradients are right in any form that the fuzzer can ask for", "[slow]") {
  dice random(11);
  for (int i = 0; i < 1500; ++i) try_any_convolution(random);
}

TEST_CASE("each kernel is right as a convolution's") {
  dice random(3);
  for (const lone_kernel& kernel : runnable_kernels()) {
    if (kernel.info().reads_plain_b() || kernel.info().decodes || detail::bits_in(kernel.types.b) < 8) continue;
    if (kernel.types.a != kernel.types.b && !detail::is_integer(kernel.types.a)) continue;
    INFO(detail::kernel_name(kernel.info()));
    for (int i = 0; i < 4; ++i) {
      conv_trial t = random_conv(random, 8, 36);
      t.options.max_isa = {};
      check_conv(kernel.types, kernel.how(), t, i == 3, random);
    }
  }
}

TEST_CASE("convolutions are right across the blocks of channels, pixels and taps", "[slow]") {
  dice random(4);
  // Images, groups, inputs, outputs, image side, kernel side.
  const std::vector<indices> cases{{1, 1, 700, 20, 6, 3}, {2, 1, 24, 300, 9, 3}, {1, 1, 32, 16, 60, 3},
                                   {1, 1, 3, 20, 70, 7},  {1, 300, 1, 1, 30, 3}, {1, 3, 1, 1, 250, 3},
                                   {1, 18, 1, 1, 24, 19}, {1, 2, 1, 1, 48, 47},  {1, 20, 16, 12, 9, 5}};
  for (const indices& c : cases)
    for (const auto& [a, b] : {std::pair{dtype::f32, dtype::f32},
                               {dtype::bf16, dtype::bf16},
                               {dtype::u8, dtype::s8},
                               {dtype::s8, dtype::s8}}) {
      conv_trial t{c[0], c[1], c[2], c[3], {c[4], c[4]}, {c[5], c[5]}, {}, {}};
      t.g.pad_begin = t.g.pad_end = {1, 1, 0};
      t.options = {
          .threads = static_cast<int>(random.between(1, 3)), .max_isa = random.pick(caps()), .winograd = false};
      t.find_result();
      check_conv(find_pairing(a, b), *find_pairing(a, b).how, t, random.one_in(3), random);
      if (a == b && !detail::is_integer(a)) check_gradients(a, t, random);
    }
}

TEST_CASE("narrow groups are right under the filters that have loops of their own") {
  dice random(9);
  for (int i = 0; i < 120; ++i) {
    const index size = random.pick({1, 1, 1, 2, 4, 8}), taps = random.pick({3, 3, 5, 7}), stride = random.between(1, 2);
    conv_trial t{random.between(1, 2),
                 16 / size + random.between(0, 3),
                 size,
                 size,
                 {random.between(5, 11), random.between(5, i % 8 == 0 ? 40 : 12)},
                 {taps, taps},
                 {},
                 {}};
    if (i % 8 == 1) t.image[0] = 40;
    t.g.stride = {stride, stride, 1};
    t.g.pad_begin = {random.between(0, taps), taps / 2, 0}, t.g.pad_end = {taps / 2, random.between(0, taps), 0};
    t.options = {.threads = static_cast<int>(random.between(1, 3)), .max_isa = random.pick(caps())};
    t.find_result();
    const pairing& types = i % 3 == 0   ? find_pairing(dtype::u8, dtype::s8)
                           : i % 3 == 1 ? find_pairing(dtype::f32, dtype::f32)
                                        : find_pairing(dtype::bf16, dtype::bf16);
    check_conv(types, *types.how, t, random.one_in(4), random);
  }
}

TEST_CASE("narrow groups of int8 are right in every sign") {
  dice random(11);
  for (const dtype x : {dtype::s8, dtype::u8})
    for (const dtype f : {dtype::s8, dtype::u8})
      for (int i = 0; i < 12; ++i) {
        const index size = 2 << i % 3;
        conv_trial t{1, 16 / size + 1, size, size, {3, random.between(3, 20)}, {2, 3}, {}, {}};
        t.g.stride[1] = i % 4 == 0 ? 2 : 1;
        t.g.pad_begin[1] = random.between(0, 2), t.g.pad_end[1] = random.between(0, 2);
        t.find_result();
        check_conv(find_pairing(x, f), *find_pairing(x, f).how, t, false, random);
      }
}

TEST_CASE("scratch is bounded when many taps are far apart", "[slow]") {
  dice random(10);
  conv_trial t{1, 256, 1, 1, {255 * 30 + 8}, {256}, {}, {}};
  t.g.dilation[0] = 30;
  t.find_result();
  check_conv(find_pairing(dtype::f64, dtype::f64), *find_pairing(dtype::f64, dtype::f64).how, t, false, random);
}

TEST_CASE("the gradients of the filter and the bias are right on random geometries") {
  dice random(5);
  for (int i = 0; i < 60; ++i)
    check_gradients(i % 2 == 0 ? dtype::f32 : dtype::bf16, random_conv(random, 9, 24), random);
}

TEST_CASE("the backward passes satisfy the adjoint identity") {
  dice random(6);
  const brg::conv_geometry<2> g{
      .stride = {2, 3}, .pad_begin = {1, 0}, .pad_end = {2, 1}, .dilation = {2, 1}, .groups = 2};
  const auto [height, width] = brg::conv_output_extents({9, 11}, {3, 2}, g);
  const indices in{2, 9, 11, 6}, filter{10, 3, 2, 3}, out{2, height, width, 10};
  std::vector<array> all;
  for (const indices& extents : {in, in, filter, filter, out, out})
    all.emplace_back(dtype::f32, extents, random).fill(random, -5, 5);
  const auto view = [&](int i) { return all[i].view<float, 4>(); };
  const auto dot = [&](int i) {
    const std::vector<double> one = all[i].values(), other = all[i + 1].values();
    return std::inner_product(one.begin(), one.end(), other.begin(), 0.0);
  };
  brg::conv(view(0), view(2), view(4), g);
  brg::conv_backward_data(view(5), view(2), view(1), g);
  brg::conv_backward_weights(view(0), view(5), view(3), g);
  REQUIRE(dot(4) != 0);
  CHECK(dot(0) == dot(4));
  CHECK(dot(2) == dot(4));
}

TEST_CASE("a bad convolution names its cause and writes nothing") {
  std::vector<float> memory(2000, 1.0F);
  float* p = memory.data();
  const brg::view x(p, {1, 6, 6, 4}), f(p + 500, {6, 3, 3, 4}), y(p + 1000, {1, 4, 4, 6});
  const brg::conv_geometry<2> g;
  CHECK_REFUSED(brg::conv(x, f, y, {.stride = {2, 1}}), "gives {1, 2, 4, 6}");
  CHECK_REFUSED(brg::conv(x, f, y, {.stride = {0, 1}}), "stride is {0, 1}");
  CHECK_REFUSED(brg::conv(x, f, y, {.dilation = {1, index{1} << 62}}), "dilation is");
  CHECK_REFUSED(brg::conv(x, f, y, {.groups = 3}), "3 groups do not divide the 4 channels");
  CHECK_REFUSED(brg::conv(x, f, y, {.groups = 2}), "takes 4 channels in each of 2 groups");
  CHECK_REFUSED(brg::conv(x, f, brg::view(p + 100, {1, 4, 4, 6})), "overlaps x");
  CHECK_REFUSED(brg::conv(x, brg::pack_deconv<float>(f, g), y), "packed by pack_deconv");
  CHECK_REFUSED(brg::conv(x, brg::pack<float>(f), y), "packed by pack(matrix)");
  CHECK_REFUSED(brg::deconv(y, f, brg::view(p, {1, 7, 6, 4})), "gives {1, 5, 4, 6}");
  CHECK_REFUSED(brg::conv_backward_weights(x, y, f, brg::view(p + 1500, {5})), "db has 5 elements");
  CHECK(memory == std::vector(2000, 1.0F));
  const auto same = brg::with_same_padding({7, 8}, {3, 4}, brg::conv_geometry<2>{.stride = {2, 1}});
  CHECK(same.pad_begin == std::array<index, 2>{1, 1});
  CHECK(same.pad_end == std::array<index, 2>{1, 2});
  CHECK(brg::conv_output_extents({7, 8}, {3, 4}, same) == std::array<index, 2>{4, 8});
  CHECK(brg::deconv_output_extents({4, 8}, {3, 4}, same) == std::array<index, 2>{7, 8});
}

TEST_CASE("Winograd's method is within 2.5 times a plain loop's error, on any number of threads") {
  dice random(7);
  // Height, width, inputs, outputs. The last has too few large tiles for its filter, and takes the small one.
  for (const indices& c :
       {indices{13, 18, 32, 32}, {16, 15, 35, 21}, {12, 14, 18, 40}, {9, 10, 64, 20}, {6, 7, 208, 208}})
    for (const bool adjoint : {false, true}) {
      if (adjoint && c[2] != c[3]) continue;
      const winograd_trial w(c[0], c[1], c[2], c[3], random);
      const std::vector<double> exact = w.plain<double>(adjoint);
      const double allowed = 2.5 * rms_error(w.plain<float>(adjoint), exact);
      for (const brg::isa_level cap : caps()) {
        INFO(text(c) << " under " << name_of(cap));
        const std::vector<float> found = w.run({.threads = 1, .max_isa = cap}, adjoint);
        CHECK(rms_error(found, exact) <= allowed);
        // A large L2 cache holds the last filter, which then has no small tile to take.
        if (c[2] < 208 || brg::cpu().l2 <= 1 << 20) CHECK(found != w.run({.max_isa = cap, .winograd = false}, adjoint));
        CHECK(found == w.run({.threads = 3, .max_isa = cap}, adjoint));
      }
    }
}

TEST_CASE("under Winograd's method an outlier reaches only the outputs that depend on it") {
  dice random(8);
  for (const float outlier : {NAN, INFINITY, 3e38F, 1e6F, 0.0F}) {
    winograd_trial w(14, 14, 32, 16, random);
    // Zero stands for a quiet region beside a busy one.
    if (outlier == 0) std::fill_n(w.x.begin(), 6 * 14 * 32, 0.0F);
    else w.x[(5 * 14 + 7) * 32 + 3] = outlier;
    const std::vector<float> found = w.run({}), direct = w.run({.winograd = false});
    // The last line is far from the outlier, and shows that the method is in use.
    CHECK(!std::equal(found.end() - 14 * 16, found.end(), direct.end() - 14 * 16));
    // Each term that follows a large one is rounded to its last place, so those sums are held to a plain loop's error.
    if (outlier == 1e6F) {
      const std::vector<double> exact = w.plain<double>();
      CHECK(rms_error(found, exact) <= 2.5 * rms_error(w.plain<float>(), exact));
    }
    int wrong = 0;
    for (std::size_t i = 0; i < found.size(); ++i) {
      const auto pixel = static_cast<int>(i / 16);
      if (outlier == 1e6F && std::abs(pixel / 14 - 5) <= 1 && std::abs(pixel % 14 - 7) <= 1) continue;
      const bool same = std::isnan(direct[i]) ? std::isnan(found[i]) : found[i] == direct[i];
      wrong += same || (direct[i] != 0 && std::abs(found[i] - direct[i]) <= 1e-4 + 1e-6 * std::abs(direct[i])) ? 0 : 1;
    }
    INFO(outlier);
    CHECK(wrong == 0);
  }
}

}  // namespace test
