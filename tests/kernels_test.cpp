// Every listed kernel, and the library's own choice among them, through the whole driver against a plain sum.
#include "trial.hpp"

namespace test {
namespace {

namespace detail = brg::detail;

struct product_trial {
  index m, n, k;
  /// Matrices that a brgemm sums, or -1 for a GEMM.
  index count = -1;
  indices a_batch = {}, b_batch = {};
  bool packed = false, plain = true, quantized = false;
  layout a_order = layout::any, b_order = layout::any, c_order = layout::any;
  brg::options options = {.threads = 1};
};

/// The batches of A and B have one rank, and in each extent they agree or one is 1.
std::vector<double> reference(const product_trial& t, const quantized_array& a, const quantized_array& b,
                              const indices& batch) {
  const std::vector<double> x = a.reals(), y = b.reals();
  std::vector<double> sums(t.count >= 0 ? t.m * t.n : 0);
  indices padded = batch;
  padded.push_back(1);
  for_each_index(padded, [&](const indices& at) {
    index i = 0, j = 0;
    for (std::size_t d = 0; d < batch.size(); ++d) {
      i = i * t.a_batch[d] + at[d] % t.a_batch[d];
      j = j * t.b_batch[d] + at[d] % t.b_batch[d];
    }
    if (t.count < 0) sums.resize(sums.size() + t.m * t.n);
    const index first = std::ssize(sums) - t.m * t.n;
    for (index r = 0; r < t.m; ++r)
      for (index p = 0; p < t.k; ++p)
        for (index c = 0; c < t.n; ++c)
          sums[first + r * t.n + c] += x[(i * t.m + r) * t.k + p] * y[(j * t.k + p) * t.n + c];
  });
  return sums;
}

indices joined(indices batch, index rows, index columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

bool varies_along(const array& parameter, index from_end) {
  return parameter && parameter.extents.end()[-from_end] > 1;
}

/// Returns false if `how` is a lone kernel that does not take such operands.
bool run(const pairing& types, const detail::method& how, product_trial t, dice& random) {
  if (t.count >= 0) t.a_batch = t.b_batch = {t.count};
  indices batch = t.a_batch;
  for (std::size_t d = 0; d < batch.size(); ++d) batch[d] = batch[d] == 1 ? t.b_batch[d] : batch[d];
  quantized_array a{array(types.a, joined(t.a_batch, t.m, t.k), random, t.a_order)};
  quantized_array b{array(types.b, joined(t.b_batch, t.k, t.n), random, t.b_order)};
  const bool integers = detail::is_integer(types.a);
  fill_operand(a.values, random, t.plain && !t.quantized);
  fill_operand(b.values, random, !t.quantized && (t.plain || !integers));
  broadcast_at_random(a.values, random);
  if (!how.kernels[0].info->reads_plain_b() || &how == types.how) broadcast_at_random(b.values, random);
  if (t.quantized && types.a != dtype::f64) {
    const indices along_k = random.one_in(2)   ? indices{0}
                            : random.one_in(3) ? indices{0, 1, 3, 6, 20, 48}
                                               : indices{0, 16, 32, 64, 128};
    std::vector<indices> for_a(batch.size(), {0, 0, 1}), for_b = for_a;
    for_a.insert(for_a.end(), {{0, 1, 4}, along_k});
    for_b.insert(for_b.end(), {along_k, {0, 1, 1, 8}});
    if (random.one_in(integers ? 1 : 3)) quantize_at_random(a, types.a, false, for_a, random);
    if (!random.one_in(5)) quantize_at_random(b, types.a, true, for_b, random);
  }
  const bool one_unit = !varies_along(a.scale, 1) && !varies_along(b.scale, 2) &&
                        (t.count < 0 || (!varies_along(a.scale, 3) && !varies_along(b.scale, 3)));
  const trial_output c(types.a, joined(t.count < 0 ? batch : indices{}, t.m, t.n), random, t.plain, t.c_order,
                       integers && one_unit && t.k > 0 && t.count != 0);
  INFO((t.count < 0 ? "gemm" : "brgemm") << " A" << text(a) << ", B" << text(b) << (t.packed ? " packed" : "") << ", C"
                                         << c.text() << ", threads " << t.options.threads << ", cap "
                                         << name_of(t.options.max_isa.value_or(detail::no_cap)));

  try {
    multiply(a.operand(), b.operand(), c.maker(), {t.packed, t.options, &how, t.count >= 0});
  } catch (const brg::error& e) {
    if (&how == types.how || !t.quantized ||
        std::string(e.what()).find("cannot take these operands") == std::string::npos)
      throw;
    return false;
  }
  c.check(reference(t, a, b, batch), [&](indices at) {
    if (t.count >= 0) at.insert(at.begin(), 0);
    return (a.scale ? a.scale.covering(at) : 1) * (b.scale ? b.scale.covering(at) : 1);
  });
  return true;
}

/// The dot loop reads only plain columns, and the row loop only plain rows.
bool run_alone(const lone_kernel& kernel, product_trial t, dice& random) {
  INFO(detail::kernel_name(kernel.info()));
  if (kernel.info().reads_plain_b())
    t.packed = false, t.b_order = kernel.info().kind == detail::loop::dot ? layout::columns : layout::rows;
  return run(kernel.types, kernel.how(), std::move(t), random);
}

product_trial random_trial(dice& random, index side, index depth) {
  const auto extent = [&](index limit) {
    return random.one_in(40) ? 0 : random.between(1, random.one_in(3) ? 9 : limit);
  };
  product_trial t{extent(side), extent(side), extent(depth)};
  if (random.one_in(3)) t.k = t.k / 32 * 32;
  if (random.one_in(4)) t.count = random.between(0, 4);
  t.packed = random.one_in(2);
  t.plain = random.one_in(4);
  t.quantized = random.one_in(2);
  if (random.one_in(2)) t.a_order = t.c_order = layout::rows;
  return t;
}

/// The first kernel that runs each loop: pairings that differ only in how they are widened share one.
std::vector<lone_kernel> distinct_loops() {
  std::vector<lone_kernel> loops;
  for (const lone_kernel& kernel : runnable_kernels())
    if (std::ranges::none_of(loops, [&](const lone_kernel& seen) { return seen.info().run == kernel.info().run; }))
      loops.push_back(kernel);
  return loops;
}

void try_each_kernel(unsigned seed, int rounds, index side, index depth) {
  dice random(seed);
  for (const lone_kernel& kernel : runnable_kernels())
    for (int done = 0; done < rounds;) done += run_alone(kernel, random_trial(random, side, depth), random) ? 1 : 0;
}

void dispatch(const pairing& types, product_trial t, dice& random) {
  for (index d = t.count < 0 && random.one_in(4) ? random.between(1, 2) : 0; d > 0; --d) {
    const index size = random.between(1, 3);
    t.a_batch.push_back(random.one_in(3) ? 1 : size);
    t.b_batch.push_back(random.one_in(3) ? 1 : size);
  }
  t.options = {.threads = static_cast<int>(random.between(1, 5)),
               .max_isa = random.pick(caps()),
               .batch_invariant = random.one_in(5)};
  run(types, *types.how, t, random);
}

void try_dispatch(unsigned seed, int rounds, index side, index depth) {
  dice random(seed);
  for (const pairing& types : all_pairings())
    for (int i = 0; i < rounds; ++i) dispatch(types, random_trial(random, side, depth), random);
}

}  // namespace

void try_any_product(dice& random) {
  const index shape = random.between(0, 15);
  product_trial t = random_trial(random, shape < 3 ? 4 : shape < 6 ? 40 : 18, shape < 3 ? 12 : shape < 6 ? 24 : 80);
  // One long extent reaches past a block.
  if (shape < 3) *std::array{&t.m, &t.n, &t.k}[shape] = random.between(100, shape == 2 ? 2100 : 1100);
  if (random.between(0, 3) == 3) run_alone(random.among(runnable_kernels()), t, random);
  else dispatch(random.among(all_pairings()), t, random);
}

TEST_CASE("each loop is right for every height and width of tile") {
  dice random(1);
  for (const lone_kernel& kernel : distinct_loops()) {
    const index rows = kernel.info().rows, columns = kernel.info().columns(), step = kernel.info().k_step;
    for (index m = 1; m <= 2 * rows + 1; m += rows > 8 && m % 16 == 1 ? 14 : 1)
      for (const index n : {index{1}, columns / 4 + 1, columns / 2 + 1, columns - 1, columns, columns + 1,
                            m < 4 ? 5 * columns + 3 : 2 * columns}) {
        product_trial t{m, n, random.pick({1, step, step + 1, rows > 8 ? 2 * step : 5 * step - 1})};
        t.packed = random.one_in(2);
        run_alone(kernel, t, random);
      }
  }
}

TEST_CASE("each kernel is right on random shapes, layouts, scales and epilogues") { try_each_kernel(2, 3, 36, 140); }

TEST_CASE("dispatch is right on random batches, under each cap and on any number of threads") {
  try_dispatch(3, 4, 36, 140);
}

TEST_CASE("each kernel and dispatch are right on many larger random products", "[slow]") {
  try_each_kernel(4, 12, 80, 400);
  try_dispatch(5, 30, 150, 600);
}

TEST_CASE("products are right on either side of each block size", "[slow]") {
  dice random(6);
  const std::vector<std::pair<dtype, dtype>> chosen{
      {dtype::f32, dtype::f32}, {dtype::f64, dtype::f64}, {dtype::bf16, dtype::bf16},      {dtype::bf16, dtype::u4},
      {dtype::u8, dtype::s8},   {dtype::s8, dtype::s8},   {dtype::f8_e4m3, dtype::f8_e4m3}};
  for (const auto& [a, b] : chosen)
    for (const brg::isa_level cap : caps())
      for (const index near : {127, 256, 513, 1024, 2049, 4097}) {
        const index other = random.between(17, 70), few = random.between(1, 9);
        for (product_trial t : {product_trial{near, other, 40},
                                {other, near, 40},
                                {other, other, near},
                                {few, 300, near},
                                {few, near, 130}}) {
          t.packed = random.one_in(2), t.plain = random.one_in(3), t.quantized = random.one_in(3);
          t.options = {.threads = static_cast<int>(random.between(1, 3)), .max_isa = cap};
          run(find_pairing(a, b), *find_pairing(a, b).how, t, random);
        }
      }
}

}  // namespace test
