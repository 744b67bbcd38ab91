// Flash attention on brg::brgemm, in the program's own threads. The scores are made a block at a time and never stored:
// each block rescales the running output as it is added to it.
#include <brg/brgemm.hpp>
#include <brg/convert.hpp>
#include <cstdio>
#include <thread>

#include "common.hpp"

namespace example {

constexpr index heads = 8, tokens = 1024, width = 64;
constexpr index queries = 48, keys = 128;
const double temperature = 1 / std::sqrt(double{width});

using head = brg::view<const float, 2>;

/// Some rows of one head. `k` is packed as {blocks, width, keys} and `v` as {blocks, keys, width}.
void attend(head q, const brg::packed_view<float>& k, const brg::packed_view<float>& v, brg::view<float, 2> out) {
  const index rows = q.extent(0);
  float held[queries * keys], largest[queries], sums[queries] = {}, decay[queries];
  const brg::view scores(held, {rows, keys});
  const auto by_row = [&](const float* values) { return brg::view(values, {rows, 1}); };
  static const std::vector<float> ones(keys, 1.0F);
  std::fill_n(largest, rows, -INFINITY);
  for (index block = 0; block < tokens / keys; ++block) {
    brg::brgemm(q, k[block], scores, brg::scale(temperature));
    for (index r = 0; r < rows; ++r) {
      const float top = std::max(largest[r], *std::max_element(&scores(r, 0), &scores(r, 0) + keys));
      decay[r] = std::exp(std::exchange(largest[r], top) - top);
    }
    brg::convert(scores, scores, brg::sub(by_row(largest)) | brg::exp());
    // In the first block the decay is 0, and so the old values do not matter.
    brg::brgemm(scores, brg::view(ones.data(), {keys, 1}), brg::view(sums, {rows, 1}), brg::accumulate(by_row(decay)));
    brg::brgemm(scores, v[block], out, brg::accumulate(by_row(decay)));
  }
  brg::convert(out, out, brg::div(by_row(sums)));
}

void attend_head(head q, head k, head v, brg::view<float, 2> out) {
  const auto packed_k = brg::pack<float>(brg::view(k.data(), {tokens / keys, keys, width}).transposed());
  const auto packed_v = brg::pack<float>(brg::view(v.data(), {tokens / keys, keys, width}));
  const brg::kernel_scope scope;
  for (index first = 0; first < tokens; first += queries) {
    const index end = std::min(first + queries, tokens);
    attend(q.slice(0, first, end), packed_k, packed_v, out.slice(0, first, end));
  }
}

/// One row, the plain way.
std::vector<float> plain_row(head q, head k, head v, index row) {
  std::vector<double> sums(width);
  double total = 0;
  for (index t = 0; t < tokens; ++t) {
    double score = 0;
    for (index d = 0; d < width; ++d) score += double{q(row, d)} * k(t, d);
    total += std::exp(score * temperature);
    for (index d = 0; d < width; ++d) sums[d] += std::exp(score * temperature) * v(t, d);
  }
  std::vector<float> result(width);
  for (index d = 0; d < width; ++d) result[d] = static_cast<float>(sums[d] / total);
  return result;
}

bool run() {
  const std::vector<float> inputs = uniform(3 * heads * tokens * width, -2, 2);
  std::vector<float> results(heads * tokens * width);
  const brg::view all(inputs.data(), {3, heads, tokens, width});
  const brg::view out(results.data(), {heads, tokens, width});
  const index threads = std::clamp<index>(std::thread::hardware_concurrency(), 1, heads);
  const double seconds = seconds_for([&] {
    std::vector<std::jthread> workers(threads);
    for (index t = 0; t < threads; ++t)
      workers[t] = std::jthread([&, t] {
        const brg::scoped_options alone({.threads = 1});
        for (index h = t; h < heads; h += threads) attend_head(all[0][h], all[1][h], all[2][h], out[h]);
      });
  });
  const double error = relative_error({results.end() - width, results.end()},
                                      plain_row(all[0][heads - 1], all[1][heads - 1], all[2][heads - 1], tokens - 1));
  std::printf("%td heads of %td tokens on %td threads: %.2f ms, %.1f GFLOP/s, error %.1e\n", heads, tokens, threads,
              seconds * 1e3, 4e-9 * heads * tokens * tokens * width / seconds, error);
  return error < 1e-5;
}

}  // namespace example

int main() { return example::run() ? 0 : 1; }
