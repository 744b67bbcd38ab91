// What the bits of a result may not depend on: the number of threads, and with `batch_invariant` the other rows. The
// data are inexact, so that any change in the order of a sum shows.
#include <cmath>

#include "conv_trial.hpp"

namespace test {
namespace {

namespace detail = brg::detail;

array inexact(dtype type, const indices& extents, dice& random, layout order = layout::any) {
  array values(type, extents, random, order);
  if (detail::is_integer(type)) fill_operand(values, random, true);
  else for_each_index(extents, [&](const indices& at) { values.set(at, 3 * random.uniform()); });
  return values;
}

void add_inexact_scales(quantized_array& operand, dtype a_type, bool is_b, const std::vector<indices>& groups,
                        dice& random) {
  quantize_at_random(operand, a_type, is_b, groups, random);
  for_each_index(operand.scale.extents, [&](const indices& at) { operand.scale.set(at, 1.7 + random.uniform() / 3); });
}

/// An output that holds the same old values, in the same layout, for the same `seed`.
quantized_array result_for(dtype a_type, const indices& extents, unsigned seed, layout order = layout::any) {
  dice random(seed);
  return {inexact(a_type == dtype::f64 ? dtype::f64 : dtype::f32, extents, random, order)};
}

/// Some entries of extent `d`, along which no parameter is in groups.
detail::operand part_of(const quantized_array& whole, int d, index first, index count) {
  detail::operand o = whole.operand();
  for (detail::tensor* t : o.parts()) {
    if (!*t || t->extents[d] == 1) continue;
    t->offset += first * t->strides[d];
    t->extents[d] = count;
    detail::check_tensor("a part", *t);
  }
  return o;
}

/// The library's list as it would be on a CPU that had the instructions of the models.
std::vector<detail::listed_kernel> with_models(const pairing& types) {
  std::vector<detail::listed_kernel> list;
  for (const pairing& model : model_pairings())
    if (model.a == types.a && model.b == types.b) std::ranges::copy(model.how->kernels, std::back_inserter(list));
  std::ranges::copy(types.how->kernels, std::back_inserter(list));
  return list;
}

class inexact_product {
 public:
  inexact_product(const pairing& types, index m, index n, index k, dice& random)
      : m_(m),
        n_(n),
        seed_(random.between(0, 9999)),
        beta_(random.one_in(2) ? 0 : 1),
        kernels_(with_models(types)),
        models_{kernels_, types.how->packer} {
    form_ = {
        random.one_in(2), {.max_isa = random.pick(caps())}, random.one_in(5) ? &models_ : nullptr, random.one_in(5)};
    const auto order = [&] { return random.pick<layout>({layout::rows, layout::rows, layout::columns, layout::any}); };
    a_.values = inexact(types.a, {m, k}, random, order());
    b_.values = inexact(types.b, {k, n}, random, order());
    if (types.a == dtype::f64) return;
    if (random.one_in(detail::is_integer(types.a) ? 2 : 6))
      add_inexact_scales(a_, types.a, false, {{0, 1}, {0, 0, 32, 2048}}, random);
    if (random.one_in(2)) add_inexact_scales(b_, types.a, true, {{0, 0, 32, 128, 22, 2048}, {0, 1}}, random);
  }

  /// The result, from calls that have as many rows as the entries of `heights` say in turn.
  std::vector<double> run(const indices& heights, int threads, bool invariant) const {
    const quantized_array c = result_for(a_.values.type, {m_, n_}, seed_);
    call_form form = form_;
    form.options.threads = threads, form.options.batch_invariant = invariant;
    for (index first = 0, i = 0, rows = 0; first < m_; first += rows, ++i) {
      rows = std::min(heights[i % heights.size()], m_ - first);
      multiply(part_of(a_, 0, first, rows), b_.operand(), into(a_.values.type, part_of(c, 0, first, rows), beta_),
               form);
    }
    return c.values.values();
  }

  std::string text() const {
    return detail::join({form_.reduces ? "brgemm" : "gemm", " A", test::text(a_), ", B", test::text(b_),
                         form_.packed ? " packed" : "", form_.how != nullptr ? " on the models" : "", ", cap ",
                         name_of(form_.options.max_isa.value_or(detail::no_cap)), beta_ != 0 ? ", added" : ""});
  }

 private:
  index m_, n_;
  unsigned seed_;
  double beta_;
  std::vector<detail::listed_kernel> kernels_;
  detail::method models_;
  call_form form_;
  quantized_array a_, b_;
};

/// Returns how many of the products depend on their rows without the option.
int check_products(const pairing& types, int rounds, index rows, const indices& widths, dice& random) {
  int varying = 0;
  for (int round = 0; round < rounds; ++round) {
    const inexact_product p(types, rows, random.pick(widths), random.pick({24, 96, 700, 1500, 2900}), random);
    INFO(p.text());
    const std::vector<double> usual = p.run({rows}, 1, false);
    REQUIRE((p.run({rows}, static_cast<int>(random.pick({2, 3, 7})), false) == usual));
    REQUIRE((p.run({1, 2, 3, 5, 8, 16}, 2, true) == p.run({rows}, 1, true)));
    varying += varying == 0 && p.run({1}, 1, false) != usual ? 1 : 0;
  }
  return varying;
}

/// Returns whether the images depend on their batch without the option.
bool check_convolution(dtype a, dtype b, conv_trial t, bool adjoint, bool packed, dice& random) {
  const auto order = random.pick<layout>({layout::rows, layout::planes, layout::any});
  quantized_array in{inexact(a, adjoint ? t.y() : t.x(), random, order)};
  const quantized_array f{inexact(b, t.f(), random)};
  if (detail::is_integer(a)) {
    indices groups(in.values.extents.size());
    groups[0] = 1;
    in.add_scales(random, groups);
  }
  const double beta = random.one_in(2) ? 0 : 1;
  INFO((adjoint ? "deconv" : "conv") << " from" << text(in) << ", filter" << text(f) << ", " << t.text());
  const auto run = [&](index images, int threads, bool invariant) {
    const quantized_array out = result_for(a, adjoint ? t.x() : t.y(), 1, order);
    t.options.threads = threads, t.options.batch_invariant = invariant, t.options.winograd = true;
    for (index i = 0; i < t.images; i += images)
      convolve(t, adjoint, part_of(in, 0, i, images), f.operand(), into(a, part_of(out, 0, i, images), beta), packed);
    return out.values.values();
  };
  const std::vector<double> usual = run(t.images, 1, false);
  REQUIRE((run(t.images, static_cast<int>(random.pick({2, 3, 7})), false) == usual));
  REQUIRE((run(1, 2, true) == run(t.images, 1, true)));
  return run(1, 1, false) != usual;
}

void check_gradient_bits(conv_trial t, dice& random) {
  const array x = inexact(dtype::f32, t.x(), random), dy = inexact(dtype::f32, t.y(), random);
  INFO("x" << text({x}) << ", dy" << text({dy}) << ", " << t.text());
  const auto run = [&](int threads) {
    const quantized_array df = result_for(dtype::f32, t.f(), 1), db = result_for(dtype::f32, {t.f()[0]}, 2);
    t.options.threads = threads;
    find_gradients(t, x, dy, into(dtype::f32, df.operand()), db.values);
    return std::pair(df.values.values(), db.values.values());
  };
  REQUIRE((run(1) == run(3)));
}

void check_convolutions(unsigned seed, int rounds, index side, index channels) {
  dice random(seed);
  for (int round = 0; round < rounds; ++round) {
    conv_trial t = random_conv(random, side, channels);
    t.images = random.between(2, 4);
    const dtype type = std::array{dtype::f32, dtype::bf16, dtype::f32, dtype::s8, dtype::f64}[round % 5];
    check_convolution(type, type, t, round % 3 == 2, random.one_in(2), random);
    if (round % 4 == 0) check_gradient_bits(t, random);
  }
}

}  // namespace

TEST_CASE("a product's bits depend on no thread count, and with batch_invariant on no other row") {
  dice random(1);
  for (const auto& [a, b] :
       {std::pair{dtype::f32, dtype::f32}, {dtype::bf16, dtype::bf16}, {dtype::f32, dtype::u4}, {dtype::u8, dtype::s8}})
    check_products(find_pairing(a, b), 2, 13, {1, 17}, random);
}

TEST_CASE("so it is for every pairing, where without the option the rows do matter", "[slow]") {
  dice random(2);
  int varying = 0;
  for (const pairing& types : all_pairings())
    varying += check_products(types, types.a == types.b ? 24 : 8, 41, {1, 5, 37, 90}, random);
  CHECK(varying > 0);
}

TEST_CASE("a long thin product has the same bits on any number of threads", "[slow]") {
  dice random(3);
  for (const dtype type : {dtype::f32, dtype::s8}) {
    const inexact_product p(find_pairing(type, type), 3, 20, 100000, random);
    const std::vector<double> alone = p.run({3}, 1, false);
    for (const int threads : {2, 3, 7}) CHECK(p.run({3}, threads, false) == alone);
  }
}

TEST_CASE("a convolution's bits depend on no thread count, and with batch_invariant on no other image") {
  check_convolutions(4, 10, 6, 16);
}

TEST_CASE("so it is where the size of the batch decides for Winograd's method") {
  dice random(6);
  conv_trial t{12, 1, 64, 16, {3, 3}, {3, 3}, {}, {}};
  t.g.pad_begin = t.g.pad_end = {1, 1, 0};
  t.find_result();
  CHECK(check_convolution(dtype::f32, dtype::f32, t, false, true, random));
}

TEST_CASE("so it is for larger convolutions", "[slow]") {
  check_convolutions(5, 200, 14, 70);
  dice random(7);
  for (const index side : {2, 4, 5, 8, 13})
    for (const index channels : {32, 48, 100}) {
      conv_trial t{9, 1, channels, channels, {side, side}, {3, 3}, {}, {}};
      t.g.pad_begin = t.g.pad_end = {1, 1, 0};
      t.find_result();
      check_convolution(dtype::f32, dtype::f32, t, channels == 48, random.one_in(2), random);
    }
}

}  // namespace test
