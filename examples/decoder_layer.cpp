// One transformer decoder layer with generated weights: causal attention by batched GEMM, and a gated feed-forward with
// fused steps. It runs in f32, and with bf16 activations on bf16, fp8 and int4 weights.
#include <brg/convert.hpp>
#include <brg/gemm.hpp>
#include <brg/quantize.hpp>
#include <cstdio>
#include <numeric>

#include "common.hpp"

namespace example {

constexpr index width = 2048, heads = 16, head_width = width / heads, hidden = 5632, prompt = 128;

struct matrix {
  index rows, columns;
  /// So scaled that a product keeps the size of its input.
  std::vector<float> values =
      uniform(rows * columns, -std::sqrt(3.0F / static_cast<float>(rows)), std::sqrt(3.0F / static_cast<float>(rows)));
  brg::view<const float, 2> view() const { return {values.data(), {rows, columns}}; }
};

struct checkpoint {
  matrix qkv{width, 3 * width}, out{width, width}, gate{width, hidden}, up{width, hidden}, down{hidden, width};
};

/// `A` is the type of the activations. That of the weights is a run-time matter.
template <brg::element A> class layer {
 public:
  template <std::invocable<brg::view<const float, 2>> Pack>
  layer(const checkpoint& w, const Pack& pack)
      : qkv_(pack(w.qkv.view())),
        out_(pack(w.out.view())),
        gate_(pack(w.gate.view())),
        up_(pack(w.up.view())),
        down_(pack(w.down.view())) {}

  /// Takes `x` through the layer in place. Its rows are the tokens from `first` on; earlier ones are in the cache.
  void run(brg::view<float, 2> x, index first) {
    const index count = x.extent(0), seen = first + count;
    const brg::view normed(normed_.data(), {count, width});
    normalize(x, normed);
    brg::gemm(normed, qkv_, brg::view(cache_.data() + first * 3 * width, {count, 3 * width}));

    const auto part = [&](index which) {
      return brg::view(cache_.data() + which * width, {heads, seen, head_width}, {head_width, 3 * width, 1});
    };
    const brg::view scores(scores_.data(), {heads, count, seen});
    const auto causal =
        brg::map([first](float v, index query, index key) { return key <= first + query ? v : -INFINITY; });
    brg::gemm(part(0).slice(1, first, seen), part(1).transposed(), scores,
              brg::scale(1 / std::sqrt(double{head_width})) | causal);
    const brg::view weights(weights_.data(), {heads, count, seen});
    softmax({scores_.data(), {heads * count, seen}}, {weights_.data(), {heads * count, seen}});
    brg::gemm(weights, part(2), brg::view(normed_.data(), {heads, count, head_width}, {head_width, width, 1}));
    brg::gemm(normed, out_, x, brg::accumulate());

    const brg::view gated(gated_.data(), {count, hidden});
    normalize(x, normed);
    brg::gemm(normed, gate_, gated, brg::swish());
    brg::gemm(normed, up_, gated, brg::mul(gated));
    brg::gemm(gated, down_, x, brg::accumulate());
  }

 private:
  template <std::invocable<const float*, const float*> Reduce>
  brg::view<float, 2> by_row(brg::view<float, 2> x, const Reduce& reduce) {
    for (index r = 0; r < x.extent(0); ++r) rows_[r] = reduce(&x(r, 0), &x(r, 0) + x.extent(1));
    return {rows_.data(), {x.extent(0), 1}};
  }

  void normalize(brg::view<float, 2> x, brg::view<A, 2> to) {
    const auto rms = [](const float* begin, const float* end) {
      return std::sqrt(std::transform_reduce(begin, end, begin, 0.0F) / width + 1e-6F);
    };
    brg::convert(x, to, brg::div(by_row(x, rms)));
  }

  void softmax(brg::view<float, 2> x, brg::view<A, 2> to) {
    brg::convert(
        x, x,
        brg::sub(by_row(x, [](const float* begin, const float* end) { return *std::max_element(begin, end); })) |
            brg::exp());
    brg::convert(x, to,
                 brg::div(by_row(x, [](const float* begin, const float* end) { return std::reduce(begin, end); })));
  }

  brg::packed<A> qkv_, out_, gate_, up_, down_;
  std::vector<A> normed_ = std::vector<A>(prompt * width), cache_ = std::vector<A>(prompt * 3 * width);
  std::vector<A> weights_ = std::vector<A>(heads * prompt * prompt), gated_ = std::vector<A>(prompt * hidden);
  std::vector<float> scores_ = std::vector<float>(heads * prompt * prompt), rows_ = std::vector<float>(heads * prompt);
};

/// Returns the layer's output for the prompt. `exact` is that in f32, or empty.
template <brg::element A>
std::vector<float> report(const char* name, layer<A> l, const std::vector<float>& tokens,
                          const std::vector<float>& exact) {
  std::vector<float> x, last;
  const double all = seconds_for([&] { l.run({(x = tokens).data(), {prompt, width}}, 0); });
  const double one = seconds_for([&] {
    last.assign(tokens.end() - width, tokens.end());
    l.run({last.data(), {1, width}}, prompt - 1);
  });
  std::printf("%-5s prompt %7.0f tokens/s   decoding %6.0f tokens/s   error against f32 %.1e\n", name, prompt / all,
              1 / one, exact.empty() ? 0 : relative_error(x, exact));
  return x;
}

}  // namespace example

int main() {
  using brg::bf16;
  using example::layer;
  const example::checkpoint w;
  const std::vector<float> tokens = example::uniform(example::prompt * example::width);
  const auto as_bf16 = [](auto m) {
    std::vector<bf16> narrow(m.extent(0) * m.extent(1));
    brg::convert(m, brg::view(narrow.data(), m.extents()));
    return brg::pack<bf16>(brg::view(narrow.data(), m.extents()));
  };
  const auto as_fp8 = [](auto m) {
    return brg::pack<bf16>(brg::quantize<brg::f8_e4m3>(m, brg::group{128, 128}).view());
  };
  const auto as_int4 = [](auto m) { return brg::pack<bf16>(brg::quantize<brg::u4>(m, brg::group{128, 1}).view()); };
  const std::vector<float> exact =
      report("f32", layer<float>(w, [](auto m) { return brg::pack<float>(m); }), tokens, {});
  report("bf16", layer<bf16>(w, as_bf16), tokens, exact);
  report("fp8", layer<bf16>(w, as_fp8), tokens, exact);
  report("int4", layer<bf16>(w, as_int4), tokens, exact);
}
