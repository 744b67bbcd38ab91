#include "trial.hpp"

#include <brg/brgemm.hpp>
#include <cmath>

SHARED_DRIVERS();

namespace test {
namespace {

namespace detail = brg::detail;
using detail::is_integer;

/// A ReLU that can be switched off, which is also a step written outside the library.
struct optional_relu {
  bool on;
  bool active() const { return on; }
  bool is_exact() const { return true; }
  template <class V> BRG_INLINE V operator()(const V& x) const { return max(V(0), x); }
  template <class V> BRG_INLINE V exact(const V& x) const { return (*this)(x); }
};

template <class Sum, class Epilogue, class Use>
void use_as(const brg::detail::operand& c, const Epilogue& steps, bool scaled, const Use& use) {
  const brg::detail::step_list<Sum, 5> list(steps, c.values.shape());
  use(brg::detail::output(brg::detail::c_names, c, list, scaled), brg::detail::run_task<Sum>);
}

}  // namespace

const std::vector<pairing>& all_pairings() {
  static const std::vector<pairing> all = [] {
    std::vector<pairing> list = float_pairings();
    std::ranges::copy(quantized_pairings(), std::back_inserter(list));
    return list;
  }();
  return all;
}

const pairing& find_pairing(dtype a, dtype b) {
  return *std::ranges::find_if(all_pairings(), [&](const pairing& p) { return p.a == a && p.b == b; });
}

const std::vector<lone_kernel>& runnable_kernels() {
  static const std::vector<lone_kernel> all = [] {
    std::vector<lone_kernel> list;
    for (const auto& pairings : {all_pairings(), model_pairings()})
      for (const pairing& types : pairings)
        for (const auto& listed : types.how->kernels)
          // The model's tiles, against RISC-V's widest panels, outgrow the scratch of a brgemm.
          if (listed.info->available() && (listed.info->rows < 32 || detail::panel_width() <= 64))
            list.push_back({types, listed});
    return list;
  }();
  return all;
}

detail::settings eager_settings(const brg::options& options) {
  detail::settings s = detail::resolve(options);
  s.cycles_per_thread = 8;
  return s;
}

output_maker into(dtype a_type, const detail::operand& c, double beta) {
  return [=](bool scaled, const output_user& use) {
    if (a_type == dtype::f64) use_as<double>(c, brg::accumulate(beta), scaled, use);
    else if (is_integer(a_type)) use_as<std::int32_t>(c, brg::accumulate(beta), scaled, use);
    else use_as<float>(c, brg::accumulate(beta), scaled, use);
  };
}

void multiply(detail::operand a, const detail::operand& b, const output_maker& c, const call_form& form) {
  const pairing& types = find_pairing(a.values.type->type, b.values.type->type);
  const detail::method& how = form.how != nullptr ? *form.how : *types.how;
  const detail::settings s = eager_settings(form.options);
  const detail::weights plain{b, &how};
  const detail::weight_packer packer(plain, {}, how, types.summer);
  const guarded<std::byte> memory(form.packed ? packer.bytes() : 0);
  std::memset(memory.data(), 0xff, static_cast<std::size_t>(memory.size()));
  const detail::weights used = form.packed ? packer.pack(memory.data(), s) : plain;
  const detail::method* swapped = &how != types.how ? nullptr : types.a == types.b ? &how : how.swapped;
  c(detail::is_scaled(a) || detail::is_scaled(used), [&](const detail::output& out, detail::task_function run_task) {
    if (form.reduces) detail::run_brgemm(a, detail::batch_list(0), used, detail::batch_list(0), out, s, run_task);
    else detail::gemm_job(a, used, out, swapped, s).run(s, run_task);
  });
}

void broadcast_at_random(array& values, dice& random) {
  if (random.between(0, 19) == 19) values.strides[random.between(0, std::ssize(values.strides) - 1)] = 0;
}

void fill_operand(array& values, dice& random, bool full) {
  const bool is_unsigned = values.type == dtype::u8 || values.type == dtype::u4;
  if (values.type == dtype::s4 || values.type == dtype::u4)
    values.fill(random, is_unsigned ? 0 : -8, is_unsigned ? 15 : 7);
  else if (is_integer(values.type) && full) values.fill(random, is_unsigned ? 0 : -128, is_unsigned ? 255 : 127);
  else values.fill(random, is_unsigned ? 0 : -6, is_unsigned ? 12 : 6);
}

void quantize_at_random(quantized_array& operand, dtype a_type, bool is_b, const std::vector<indices>& choices,
                        dice& random) {
  const auto draw = [&] {
    indices groups;
    for (const indices& sizes : choices) groups.push_back(random.pick(sizes));
    return groups;
  };
  const indices groups = draw();
  operand.add_scales(random, groups);
  if (!random.one_in(is_integer(operand.values.type) ? 2 : 8)) return;
  const bool floats = !is_integer(a_type) && random.one_in(2);
  const dtype type = floats ? dtype::f16 : random.pick<dtype>({dtype::s32, dtype::s8, dtype::u8, dtype::u4});
  operand.add_zeros(random, random.one_in(3) ? draw() : groups, type, -3, 9);
  operand.offset = floats && is_b && random.one_in(2);
}

trial_output::trial_output(dtype a_type, const indices& extents, dice& random, bool plain, layout order,
                           bool integer_bias)
    : a_type_(a_type) {
  dtype type = a_type == dtype::f64 ? dtype::f64 : is_integer(a_type) ? dtype::s32 : dtype::f32;
  if (!plain && type != dtype::f64 && random.one_in(2))
    type = random.pick<dtype>(
        {dtype::f32, dtype::f32, dtype::bf16, dtype::f16, dtype::f8_e4m3, dtype::f8_e5m2, dtype::s8, dtype::u8});
  c.values = array(type, extents, random, order);
  if (plain) return;
  if (type != dtype::f64 && random.one_in(5)) {
    indices groups(extents.size());
    groups.back() = random.pick({0, 1, 8});
    c.add_scales(random, groups);
    if (random.one_in(2)) c.add_zeros(random, groups, dtype::s32, -5, 5);
  }
  if (random.one_in(4)) alpha_ = -2;
  if (random.one_in(2)) beta_ = random.one_in(3) ? 0.5 : 1;
  relu_ = random.one_in(4);
  if (random.one_in(3)) (bias_ = array(dtype::f32, {extents.back()}, random, layout::rows)).fill(random, -9, 9);
  if (integer_bias && random.one_in(3))
    (integer_bias_ = array(dtype::s32, {extents.back()}, random, layout::rows)).fill(random, -99, 99);
  if (beta_ != 0) {
    c.values.fill(random, 0, 4);
    before_ = c.reals();
  }
}

output_maker trial_output::maker() const { return std::bind_front(&trial_output::use, this); }

void trial_output::use(bool scaled, const output_user& use) const {
  const float* bias = bias_ ? bias_.view<float, 1>().data() : nullptr;
  const auto steps =
      brg::scale(alpha_) | brg::accumulate(beta_) | brg::bias(bias) | brg::epilogue(optional_relu{relu_});
  const brg::detail::operand erased = c.operand();
  if (a_type_ == dtype::f64) use_as<double>(erased, steps, scaled, use);
  else if (!is_integer(a_type_)) use_as<float>(erased, steps, scaled, use);
  else
    use_as<std::int32_t>(
        erased, steps | brg::accumulator_bias(integer_bias_ ? integer_bias_.view<std::int32_t, 1>().data() : nullptr),
        scaled, use);
}

void trial_output::check(const std::vector<double>& sums, const std::function<double(const indices&)>& unit) const {
  std::size_t i = 0, wrong = 0;
  std::string first;
  for_each_index(c.values.extents, [&](const indices& at) {
    double x = (sums[i] + (integer_bias_ ? integer_bias_.covering(at) * unit(at) : 0)) * alpha_;
    if (beta_ != 0) x += beta_ * before_[i];
    if (bias_) x += bias_.covering(at);
    if (relu_) x = std::max(x, 0.0);
    if (c.scale) x = x / c.scale.covering(at) + (c.zero ? c.zero.covering(at) : 0);
    const double expected = rounded(c.values.type, x), found = c.values.get(at);
    if (expected != found && wrong++ == 0)
      first = test::text(at) + " is " + std::to_string(found) + " for " + std::to_string(expected);
    ++i;
  });
  INFO("C" << text() << ": " << first);
  REQUIRE(wrong == 0);
  REQUIRE(c.values.gaps_untouched());
}

std::string trial_output::text() const {
  return test::text(c) + " alpha " + std::to_string(alpha_) + " beta " + std::to_string(beta_) +
         (bias_ ? " bias" : "") + (integer_bias_ ? " integer bias" : "") + (relu_ ? " relu" : "");
}

}  // namespace test
