#include <dnnl.hpp>

#include <memory>

#include "peers.hpp"

// Declared here because the compiler's omp.h need not belong to the runtime that the peers bring.
extern "C" void omp_set_num_threads(int threads);

namespace bench {
namespace {

using dnnl::memory;
using tag = memory::format_tag;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

dnnl::stream& stream() {
  static dnnl::stream in_order(engine());
  return in_order;
}

memory::data_type data_type(element kind) {
  switch (kind) {
    case element::f32: return memory::data_type::f32;
    case element::bf16: return memory::data_type::bf16;
    case element::u8: return memory::data_type::u8;
    case element::s8: return memory::data_type::s8;
    case element::s32: return memory::data_type::s32;
    default: return memory::data_type::undef;
  }
}

// One of the problem's arrays, and which argument of the primitive it is.
struct tensor {
  int argument;
  memory plain;
  bool any_layout;  // oneDNN may choose the layout; the copy to or from it is not timed.

  memory::desc wanted() const {
    const memory::desc given = plain.get_desc();
    return any_layout ? memory::desc(given.get_dims(), given.get_data_type(), tag::any) : given;
  }
};

struct geometry {
  memory::dims extents, strides;
  bool any_layout = false;

  tensor at(int argument, element kind, void* data) const {
    return {argument, memory({extents, data_type(kind), strides}, engine(), data), any_layout};
  }
};

// A primitive with its arguments. It goes through the C interface, since the C++ one builds a list on every call.
class call {
 public:
  call(const dnnl::primitive_desc& description, const std::vector<tensor>& inputs, const tensor& output)
      : primitive_(description), output_(output.plain) {
    for (const tensor& input : inputs) copy(input.plain, bind(description, input));
    result_ = bind(description, output);
    keep(DNNL_ARG_SCRATCHPAD, memory(description.scratchpad_desc(), engine()));
  }

  void run() const {
    const auto status = dnnl_primitive_execute(primitive_.get(), stream_, static_cast<int>(list_.size()), list_.data());
    dnnl::error::wrap_c_api(status, "oneDNN could not run a primitive");
  }

  void finish() const { copy(result_, output_); }

 private:
  static void copy(memory from, memory to) {
    if (from == to) return;
    dnnl::reorder(from, to).execute(stream(), from, to);
    stream().wait();
  }

  memory keep(int argument, const memory& m) {
    list_.push_back({argument, m.get()});
    return kept_.emplace_back(m);
  }

  memory bind(const dnnl::primitive_desc& description, const tensor& t) {
    if (!t.any_layout) return keep(t.argument, t.plain);
    return keep(t.argument, memory(description.query_md(dnnl::query::exec_arg_md, t.argument), engine()));
  }

  dnnl::primitive primitive_;
  dnnl_stream_t stream_ = stream().get();
  memory output_, result_;
  std::vector<memory> kept_;
  std::vector<dnnl_exec_arg_t> list_;
};

// An empty description means that oneDNN has no implementation.
struct plan {
  dnnl::primitive_desc description;
  std::vector<tensor> inputs;
  tensor output;
};
constexpr bool may_be_empty = true;

dnnl::primitive_attr attributes() {
  dnnl::primitive_attr attr;
  attr.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attr;
}

plan plan_matmul(problem& p, precision as, index rows) {
  const gemm_shape& g = p.gemm();
  const element_types types = elements(as);
  const geometry weights{{g.k, g.n}, {g.b_stride_k(), g.b_stride_n()}, g.b == layout::packed};
  std::vector inputs{geometry{{rows, g.k}, {g.k, 1}}.at(DNNL_ARG_SRC, types.a, p.a(as)),
                     weights.at(DNNL_ARG_WEIGHTS, types.b, p.b(as))};
  const tensor c = geometry{{rows, g.n}, {g.n, 1}}.at(DNNL_ARG_DST, types.c, p.c(as));
  dnnl::primitive_attr attr = attributes();
  memory::desc bias;
  if (p.op == operation::gelu) {
    bias = inputs.emplace_back(geometry{{1, g.n}, {g.n, 1}}.at(DNNL_ARG_BIAS, element::f32, p.bias.data())).wanted();
    dnnl::post_ops steps;
    steps.append_eltwise(dnnl::algorithm::eltwise_gelu_erf, 0, 0);
    attr.set_post_ops(steps);
  }
  return {dnnl::matmul::primitive_desc(engine(), inputs[0].wanted(), inputs[1].wanted(), bias, c.wanted(), attr,
                                       may_be_empty),
          inputs, c};
}

geometry image(index batch, index channels, index h, index w) {
  return {{batch, channels, h, w}, {h * w * channels, 1, w * channels, channels}};
}

// oneDNN orders a filter {groups, output, input, h, w}, where a deconvolution's output is the convolution's input.
geometry filter(const conv_shape& c, bool deconv) {
  const index per_oc = c.kernel * c.kernel * c.group_ic();
  geometry f{
      {c.group_oc(), c.group_ic(), c.kernel, c.kernel}, {per_oc, 1, c.kernel * c.group_ic(), c.group_ic()}, true};
  if (deconv) {
    std::swap(f.extents[0], f.extents[1]);
    std::swap(f.strides[0], f.strides[1]);
  }
  if (c.groups > 1) {
    f.extents.insert(f.extents.begin(), c.groups);
    f.strides.insert(f.strides.begin(), c.group_oc() * per_oc);
  }
  return f;
}

plan plan_conv(problem& p, precision as) {
  const conv_shape& c = p.conv();
  const element_types types = elements(as);
  const geometry x = image(c.batch, c.ic, c.h, c.w), y = image(c.batch, c.oc, c.oh(), c.ow());
  const geometry f = filter(c, p.op == operation::deconv);
  const auto a = [&](const geometry& g, int argument) { return g.at(argument, types.a, p.a(as)); };
  const auto b = [&](const geometry& g, int argument) { return g.at(argument, types.b, p.b(as)); };
  const auto out = [&](const geometry& g, int argument) { return g.at(argument, types.c, p.c(as)); };

  // Every description takes the same geometry after its three tensors; backward ones add the forward pass as a hint.
  const memory::dims stride{c.stride, c.stride}, pad{c.pad, c.pad};
  const auto describe = [&]<class Primitive>(std::type_identity<Primitive>, const std::array<tensor, 3>& t,
                                             auto... kind) {
    return [=](const auto&... hint) {
      return typename Primitive::primitive_desc(engine(), kind..., t[0].wanted(), t[1].wanted(), t[2].wanted(), stride,
                                                pad, pad, hint..., attributes(), may_be_empty);
    };
  };
  constexpr auto direct = dnnl::algorithm::convolution_direct;
  constexpr auto inference = dnnl::prop_kind::forward_inference;
  constexpr std::type_identity<dnnl::convolution_forward> forward;

  if (p.op == operation::deconv) {
    const std::array t{a(y, DNNL_ARG_SRC), b(f, DNNL_ARG_WEIGHTS), out(x, DNNL_ARG_DST)};
    constexpr std::type_identity<dnnl::deconvolution_forward> deconv;
    return {describe(deconv, t, inference, dnnl::algorithm::deconvolution_direct)(), {t[0], t[1]}, t[2]};
  }
  const std::array t{a(x, DNNL_ARG_SRC), b(f, DNNL_ARG_WEIGHTS), out(y, DNNL_ARG_DST)};
  if (p.op == operation::conv) return {describe(forward, t, inference, direct)(), {t[0], t[1]}, t[2]};

  const auto hint = describe(forward, t, dnnl::prop_kind::forward_training, direct)();
  if (!hint) return {hint, {}, t[2]};
  if (p.op == operation::backward_data) {
    const tensor dx = out(x, DNNL_ARG_DIFF_SRC), dy = a(y, DNNL_ARG_DIFF_DST);
    return {
        describe(std::type_identity<dnnl::convolution_backward_data>(), {dx, t[1], dy}, direct)(hint), {dy, t[1]}, dx};
  }
  const tensor df = out(f, DNNL_ARG_DIFF_WEIGHTS), dy = b(y, DNNL_ARG_DIFF_DST);
  return {
      describe(std::type_identity<dnnl::convolution_backward_weights>(), {t[0], df, dy}, direct)(hint), {t[0], dy}, df};
}

void run_every_row_count(problem& p, precision as) {
  for (index rows = 1; rows <= p.gemm().m; ++rows) {
    const plan fresh = plan_matmul(p, as, rows);
    call(fresh.description, fresh.inputs, fresh.output).run();
  }
}

}  // namespace

void add_onednn(std::vector<side>& sides, problem& p, precision as) {
  if (data_type(elements(as).a) == memory::data_type::undef) return;
  omp_set_num_threads(p.threads);
  // With its cache, a `fresh` shape would be new only in the first of the timed passes.
  dnnl::set_primitive_cache_capacity(0);

  const plan chosen = is_conv(p.op) ? plan_conv(p, as) : plan_matmul(p, as, p.gemm().m);
  if (!chosen.description) return;
  const std::string kernel = chosen.description.impl_info_str();
  if (as != precision::f32 && kernel.find("ref") != std::string::npos) return;
  if (p.op == operation::fresh) {
    sides.push_back({"onednn", as, kernel, repeat([&p, as] { run_every_row_count(p, as); })});
    return;
  }
  const auto ready = std::make_shared<call>(chosen.description, chosen.inputs, chosen.output);
  sides.push_back({"onednn", as, kernel, repeat([ready] { ready->run(); }), [ready] { ready->finish(); }});
}

std::string onednn_version() {
  const dnnl::version_t& v = *dnnl::version();
  return std::to_string(v.major) + "." + std::to_string(v.minor) + "." + std::to_string(v.patch);
}

}  // namespace bench
