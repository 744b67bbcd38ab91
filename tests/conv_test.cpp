// Convolution, its adjoint and its gradients on random geometries, against a direct sum.
#include <brg/conv.hpp>
#include <cmath>

#include "calls.hpp"
#include "trial.hpp"

namespace test {
namespace {

namespace detail = brg::detail;

struct conv_trial {
  index images = 1, groups = 1, inputs = 1, outputs = 1;
  indices image, kernel, result;
  brg::conv_geometry<3> g;
  brg::options options = {.threads = 1};

  indices with(index first, indices middle, index last) const {
    middle.insert(middle.begin(), first);
    middle.push_back(last);
    return middle;
  }
  indices x() const { return with(images, image, groups * inputs); }
  indices f() const { return with(groups * outputs, kernel, inputs); }
  indices y() const { return with(images, result, groups * outputs); }

  detail::geometry geometry() const {
    detail::geometry erased(g);
    for (auto* list : {&erased.stride, &erased.pad_begin, &erased.pad_end, &erased.dilation})
      *list = list->first(image.size());
    erased.groups = groups;
    return erased;
  }

  void find_result() {
    result.clear();
    for (std::size_t d = 0; d < image.size(); ++d) {
      index count = 0;
      while (count * g.stride[d] + (kernel[d] - 1) * g.dilation[d] < image[d] + g.pad_begin[d] + g.pad_end[d]) ++count;
      result.push_back(count);
    }
  }

  /// Calls `body(x, f, y)` with the row-major numbers of the elements of each product.
  template <class Body> void for_each_product(const Body& body) const {
    index y_pixel = 0;
    for_each_index(with(images, result, 1), [&](const indices& out) {
      index tap = 0, taps = 1;
      for (const index extent : kernel) taps *= extent;
      for_each_index(kernel, [&](const indices& t) {
        index x_pixel = out[0];
        bool inside = true;
        for (std::size_t d = 0; d < image.size(); ++d) {
          const index at = out[d + 1] * g.stride[d] + t[d] * g.dilation[d] - g.pad_begin[d];
          inside = inside && at >= 0 && at < image[d];
          x_pixel = x_pixel * image[d] + at;
        }
        for (index o = 0; inside && o < groups * outputs; ++o)
          for (index c = 0; c < inputs; ++c)
            body((x_pixel * groups + o / outputs) * inputs + c, (o * taps + tap) * inputs + c,
                 y_pixel * groups * outputs + o);
        ++tap;
      });
      ++y_pixel;
    });
  }

  std::string text() const {
    const detail::geometry e = geometry();
    return detail::join({"stride ", e.stride, " dilation ", e.dilation, " padding ", e.pad_begin, e.pad_end, " groups ",
                         groups, " threads ", options.threads, " cap ",
                         name_of(options.max_isa.value_or(detail::no_cap))});
  }
};

index count_of(const indices& extents) { return detail::product_of(extents); }

conv_trial random_trial(dice& random, index side, index channels) {
  conv_trial t;
  const index dims = random.pick({1, 2, 2, 2, 3}), kind = random.between(0, 5);
  t.images = random.pick({1, 1, 1, 2, 3});
  if (kind == 0) t.groups = random.between(2, 2 * channels), t.outputs = random.pick({1, 1, 1, 2, 3});
  else if (kind == 1)
    t.groups = random.between(2, 9), t.inputs = random.pick({1, 2, 3, 4, 8}), t.outputs = random.pick({1, 2, 4, 5, 8});
  else if (kind == 2) t.inputs = random.between(1, 5), t.outputs = random.between(1, channels);
  else
    t.groups = random.pick({1, 1, 2}),
    t.inputs = random.one_in(2) ? 16 * random.between(1, channels / 16) : random.between(1, channels),
    t.outputs = random.between(1, channels);
  const bool pointwise = random.one_in(6);
  for (index d = 0; d < dims; ++d) {
    t.image.push_back(random.between(1, dims == 3 ? side / 3 : dims == 1 ? 3 * side : side));
    t.kernel.push_back(pointwise ? 1 : random.pick({1, 2, 3, 3, dims == 3 ? 2 : 5}));
    t.g.stride[d] = random.pick({1, 1, 1, 2, 2, 3});
    t.g.dilation[d] = random.pick({1, 1, 1, 1, 2, dims == 1 ? 30 : 3});
    if (!pointwise || random.one_in(4))
      t.g.pad_begin[d] = random.pick({0, 1, 1, 2, 4}), t.g.pad_end[d] = random.pick({0, 1, 1, 2, 4});
  }
  if (random.one_in(30)) random.pick<index*>({&t.images, &t.inputs, &t.outputs, t.image.data()})[0] = 0;
  t.find_result();
  t.options = {.threads = static_cast<int>(random.between(1, 4)), .max_isa = random.pick(caps()), .winograd = false};
  return t;
}

const detail::conv_types& types_for(dtype a) {
  static constexpr std::array all{detail::conv_types_of<double>(),       detail::conv_types_of<float>(),
                                  detail::conv_types_of<brg::bf16>(),    detail::conv_types_of<brg::f16>(),
                                  detail::conv_types_of<brg::f8_e4m3>(), detail::conv_types_of<brg::f8_e5m2>(),
                                  detail::conv_types_of<std::int8_t>(),  detail::conv_types_of<std::uint8_t>()};
  return all[a == dtype::s8 ? 6 : a == dtype::u8 ? 7 : static_cast<std::size_t>(a)];
}

/// Scales and zero points by image and channel, the zero points being values of the operand's own type.
void quantize_image(quantized_array& a, const indices& first, const indices& last, bool zeros, dice& random) {
  indices groups(a.values.extents.size());
  groups.front() = random.pick(first), groups.back() = random.pick(last);
  a.add_scales(random, groups);
  if (zeros) a.add_zeros(random, groups, dtype::s32, 0, 4);
}

void run(const pairing& types, const detail::method& how, const conv_trial& t, bool adjoint, dice& random) {
  const bool integers = detail::is_integer(types.a), plain = random.one_in(4),
             quantized = types.a != dtype::f64 && random.one_in(2);
  const auto order =
      random.pick<layout>({layout::rows, layout::rows, layout::planes, layout::planes, layout::any, layout::any});
  quantized_array in{array(types.a, adjoint ? t.y() : t.x(), random, order)}, f{array(types.b, t.f(), random)};
  fill_operand(in.values, random, plain && !quantized);
  fill_operand(f.values, random, !quantized && (plain || !integers));
  if (quantized && random.one_in(integers ? 1 : 4) && &how == types.how)
    quantize_image(in, {0, 0, 1}, {0, 0, 0, 1}, random.one_in(2), random);
  if (quantized)
    quantize_image(f, adjoint ? indices{0, 0, 0, 1} : indices{0, 1, 1},
                   adjoint ? indices{0, 1, 1} : indices{0, 0, 0, 1}, detail::is_integer(types.b) && random.one_in(3),
                   random);
  const auto varies = [](const array& a, bool last) { return a && (last ? a.extents.back() : a.extents.front()) != 1; };
  const bool one_unit = !varies(in.scale, true) && !varies(f.scale, !adjoint) && !(adjoint && varies(f.scale, true)) &&
                        count_of(in.values.extents) * count_of(t.f()) > 0;
  const trial_output out(types.a, adjoint ? t.x() : t.y(), random, plain, order, integers && one_unit);
  const bool packed = random.one_in(2);
  INFO((adjoint ? "deconv" : "conv") << " from" << text(in) << ", filter" << text(f) << (packed ? " packed" : "")
                                     << ", to" << out.text() << ", " << t.text());

  const detail::settings s = detail::resolve(t.options);
  const detail::operand erased_in = in.operand(), erased_f = f.operand();
  const detail::geometry g = t.geometry();
  out.use(detail::is_scaled(erased_in) || detail::is_scaled(erased_f),
          [&](const detail::output& result, detail::task_function) {
            const detail::conv_job job(g, adjoint, erased_in, result, types_for(types.a), s);
            if (!packed) return job.run(erased_f, how, types.summer);
            const detail::filter_packer packer(erased_f, t.groups, adjoint, types.a, how, types.summer, s.simd);
            const guarded<std::byte> memory(detail::round_up(packer.bytes(), 64));
            std::ranges::fill(memory, std::byte{0xff});
            job.run(packer.pack(memory.data(), s));
          });
  const std::vector<double> from = in.reals(), weights = f.reals();
  std::vector<double> sums(count_of(out.c.values.extents));
  t.for_each_product([&](index x, index w, index y) { sums[adjoint ? x : y] += from[adjoint ? y : x] * weights[w]; });
  out.check(sums, [&](const indices& at) {
    indices pixel(at.size()), tap(at.size());
    pixel[0] = at[0], tap[0] = adjoint ? 0 : at.back();
    return (in.scale ? in.scale.covering(pixel) : 1) * (f.scale ? f.scale.covering(tap) : 1);
  });
}

void try_pairings(unsigned seed, int rounds, index side, index channels) {
  dice random(seed);
  for (const pairing& types : all_pairings())
    for (int i = 0;
         detail::bits_in(types.b) >= 8 && i < rounds * (types.a == types.b || detail::is_integer(types.a) ? 4 : 1); ++i)
      run(types, *types.how, random_trial(random, side, channels), i % 3 == 2, random);
}

void check_gradients(dtype type, const conv_trial& t, dice& random) {
  array x(type, t.x(), random), dy(type, t.y(), random), db(dtype::f32, {t.groups * t.outputs}, random);
  x.fill(random, -4, 4);
  dy.fill(random, -4, 4);
  const trial_output df(type, t.f(), random, random.one_in(2), random.one_in(2) ? layout::rows : layout::any);
  INFO("x" << text({x}) << ", dy" << text({dy}) << ", " << t.text());
  df.use(false, [&](const detail::output& out, detail::task_function) {
    detail::run_gradient(t.geometry(), x.tensor(), dy.tensor(), out, db.tensor(), *find_pairing(type, type).how,
                         types_for(type).load, detail::resolve(t.options));
  });
  const std::vector<double> inputs = x.values(), errors = dy.values();
  std::vector<double> sums(count_of(t.f())), bias(t.groups * t.outputs);
  t.for_each_product([&](index i, index w, index o) { sums[w] += inputs[i] * errors[o]; });
  for (std::size_t i = 0; i < errors.size(); ++i) bias[i % bias.size()] += errors[i];
  df.check(sums, {});
  REQUIRE(db.values() == bias);
}

/// A 3 x 3 convolution of f32 by both methods, and in f64.
struct winograd_trial {
  conv_trial t;
  std::vector<float> x, f;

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

TEST_CASE("each kernel is right as a convolution's") {
  dice random(3);
  for (const lone_kernel& kernel : runnable_kernels()) {
    if (kernel.info().kind == detail::loop::dot || kernel.info().decodes || detail::bits_in(kernel.types.b) < 8)
      continue;
    if (kernel.types.a != kernel.types.b && !detail::is_integer(kernel.types.a)) continue;
    INFO(detail::kernel_name(kernel.info()));
    for (int i = 0; i < 4; ++i) {
      conv_trial t = random_trial(random, 8, 36);
      t.options.max_isa = {};
      run(kernel.types, kernel.how(), t, i == 3, random);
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
      run(find_pairing(a, b), *find_pairing(a, b).how, t, random.one_in(3), random);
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
    run(types, *types.how, t, random.one_in(4), random);
  }
}

TEST_CASE("scratch is bounded when many taps are far apart", "[slow]") {
  dice random(10);
  conv_trial t{1, 256, 1, 1, {255 * 30 + 8}, {256}, {}, {}};
  t.g.dilation[0] = 30;
  t.find_result();
  run(find_pairing(dtype::f64, dtype::f64), *find_pairing(dtype::f64, dtype::f64).how, t, false, random);
}

TEST_CASE("the gradients of the filter and the bias are right on random geometries") {
  dice random(5);
  for (int i = 0; i < 60; ++i)
    check_gradients(i % 2 == 0 ? dtype::f32 : dtype::bf16, random_trial(random, 9, 24), random);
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
  for (const indices& c : {indices{13, 18, 32, 32}, {16, 15, 35, 21}, {6, 7, 208, 208}})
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
    int wrong = 0;
    for (std::size_t i = 0; i < found.size(); ++i) {
      const bool same = std::isnan(direct[i]) ? std::isnan(found[i]) : found[i] == direct[i];
      wrong += same || (direct[i] != 0 && std::abs(found[i] - direct[i]) <= 1e-4 + 1e-6 * std::abs(direct[i])) ? 0 : 1;
    }
    INFO(outlier);
    CHECK(wrong == 0);
  }
}

}  // namespace test
