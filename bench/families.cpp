#include "families.hpp"

#include <algorithm>
#include <concepts>
#include <set>
#include <utility>

#include "suites.hpp"

namespace bench {
namespace {

std::vector<family> all_families(isa cap) {
  using enum operation;
  using enum precision;
  using enum library;
  const std::vector<library> blas{onednn, mkl, openblas};
  const std::vector<std::string> dense{"conv3x3", "conv"};
  return {
      cap == isa::avx2 ? family{gemm, f32, {"large"}, {onednn}, f32, {1.0, 1.0}}
                       : family{gemm, f32, {"large"}, blas, f32, {2.0, 1.05}},
      {gemm, bf16, {"large"}, {onednn}, bf16, {1.3, 1.0}},
      {gemm, int8, {"large"}, {onednn}, int8, {1.3, 1.0}},
      {gemm, f64, {"large"}, {mkl, openblas}, f64, {1.0, 1.0}},
      {gemm, f16, {"large"}, {onednn}, f32, {2.3, 0.97}},
      {gemm, fp8, {"large"}, {onednn}, bf16, {1.1, 0.95}},
      {gemm, f32, {"thin"}, blas, f32, {1.4, 1.25}},
      {gemm, bf16, {"thin"}, {onednn}, bf16, {1.4, 1.25}},
      {gemm, int8, {"thin"}, {onednn}, int8, {1.4, 1.25}},
      {gemm, f16, {"thin"}, {onednn}, f32, {1.5, 1.5}},
      {gemm, fp8, {"thin"}, {onednn}, bf16, {1.5, 1.5}},
      {gemm, int4, {"decode"}, {onednn}, bf16, {2.5, 3.0}},
      {gemm, f32, {"small"}, blas, f32, {1.25, 1.25}},
      {gemm, f64, {"small"}, {mkl, openblas}, f64, {1.25, 1.25}},
      {fixed, f32, {"small"}, {libxsmm}, f32, {1.0, 1.0}},
      {fixed, f64, {"small"}, {libxsmm}, f64, {1.0, 1.0}},
      {fresh, f32, {"fresh"}, {onednn}, f32, {10, 10}},
      {gelu, f32, {"fused"}, {onednn}, f32, {}},
      {conv, f32, {"conv3x3"}, {onednn}, f32, {2.5, 2.2}},
      {conv, f32, {"conv"}, {onednn}, f32, {1.3, 1.0}},
      {conv, bf16, dense, {onednn}, bf16, {1.3, 1.0}},
      {conv, int8, dense, {onednn}, int8, {1.3, 1.0}},
      {conv, f32, {"grouped"}, {onednn}, f32, {2.0, 2.0}},
      {conv, bf16, {"grouped"}, {onednn}, bf16, {2.0, 2.0}},
      {conv, int8, {"grouped"}, {onednn}, int8, {2.0, 2.0}},
      {deconv, f32, dense, {onednn}, f32, {0.9, 0.9}},
      {deconv, bf16, dense, {onednn}, bf16, {0.9, 0.9}},
      {deconv, int8, dense, {onednn}, int8, {0.9, 0.9}},
      {backward_data, f32, dense, {onednn}, f32, {0.9, 0.9}},
      {backward_data, bf16, dense, {onednn}, bf16, {0.9, 0.9}},
      {backward_weights, f32, dense, {onednn}, f32, {0.9, 0.9}},
      {backward_weights, bf16, dense, {onednn}, bf16, {0.9, 0.9}},
  };
}

// An empty filter lets everything through.
template <std::equality_comparable T> bool passes(const std::vector<T>& filter, const T& value) {
  return filter.empty() || std::ranges::count(filter, value) > 0;
}

// A shape of the user's own has no goal, and needs each operation and type only once.
std::vector<family> own_shape_families(std::vector<family> families, const settings& s) {
  const operation kind = default_operation(*s.own_shape);
  std::set<std::pair<operation, precision>> seen;
  std::erase_if(families, [&](const family& f) {
    const bool fits = default_operation(read_suite(f.suites.front()).front()) == kind;
    return !fits || (s.ops.empty() && f.op != kind) || (s.types.empty() && f.type != precision::f32) ||
           !seen.emplace(f.op, f.type).second;
  });
  std::vector<shape> shapes{*s.own_shape};
  if (s.sweep) {
    const gemm_shape last = std::get<gemm_shape>(shapes.back());
    shapes.clear();
    for (index m = 1; m <= last.m; ++m) shapes.emplace_back(gemm_shape{m, last.n, last.k, last.b});
  }
  for (family& f : families) f = {f.op, f.type, {s.sweep ? "sweep" : "shape"}, f.peers, f.peer_type, {}, shapes};
  return families;
}

// Every family starts from the same seed, so that the types of one suite meet the same shapes.
void add_shapes(family& f, const settings& s) {
  std::mt19937_64 random(s.seed);
  for (int i = 0; i < s.random; ++i) f.shapes.push_back(random_shape(f.suites[i % f.suites.size()], random));
  if (s.random > 0) return;
  for (const std::string& suite : f.suites) std::ranges::copy(read_suite(suite), std::back_inserter(f.shapes));
}

}  // namespace

std::string family::title() const {
  std::string text = name(op) + " " + name(type);
  for (const char* separator = " "; const std::string& suite : suites)
    text.append(std::exchange(separator, "+")) += suite;
  return text;
}

std::vector<family> select_families(const settings& s) {
  std::vector<family> families = all_families(s.cap.value_or(isa::amx));
  for (family& f : families) {
    std::erase_if(f.suites, [&](const std::string& suite) { return !passes(s.suites, suite); });
    if (s.peers) f.peers = *s.peers;
  }
  std::erase_if(families, [&](const family& f) {
    const bool needs_listed_shapes = f.op == operation::fixed && s.random > 0;
    return f.suites.empty() || !passes(s.ops, f.op) || !passes(s.types, f.type) || needs_listed_shapes;
  });
  if (s.own_shape) families = own_shape_families(families, s);
  else std::ranges::for_each(families, [&](family& f) { add_shapes(f, s); });
  if (families.empty()) throw std::invalid_argument("no family matches; --list shows them all");
  return families;
}

}  // namespace bench
