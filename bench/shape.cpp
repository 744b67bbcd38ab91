#include "shape.hpp"

#include <algorithm>
#include <sstream>

namespace bench {
namespace {

// Keeps every product of two extents within `index`, and each extent within the peers' 32-bit integers.
constexpr index max_extent = 1 << 24;

bool valid(std::initializer_list<index> extents) { return std::min(extents) >= 1 && std::max(extents) <= max_extent; }

bool valid(const conv_shape& c) {
  return valid({c.batch, c.ic, c.oc, c.h, c.w, c.kernel, c.stride, c.groups}) && c.pad >= 0 && c.pad <= max_extent &&
         c.ic % c.groups == 0 && c.oc % c.groups == 0 && std::min(c.h, c.w) + 2 * c.pad >= c.kernel;
}

std::string join(std::string line, std::initializer_list<index> numbers) {
  for (const index number : numbers) line.append(" ").append(std::to_string(number));
  return line;
}

}  // namespace

shape parse_shape(const std::string& line) {
  std::istringstream in(line);
  std::string kind, word;
  in >> kind;
  if (conv_shape c{}; kind == "conv") {
    in >> c.batch >> c.ic >> c.oc >> c.h >> c.w >> c.kernel >> c.stride >> c.pad >> c.groups;
    if (in && !(in >> word) && valid(c)) return c;
  } else if (gemm_shape g{}; kind == "gemm" || kind == "fresh") {
    in >> g.m >> g.n >> g.k;
    g.fresh = kind == "fresh";
    if (!g.fresh && in >> word) g.b = parse<layout>(word);
    if (in && !(in >> word) && valid({g.m, g.n, g.k})) return g;
  }
  throw std::invalid_argument("'" + line + "' is not a valid 'gemm M N K packed|plain|nt', 'fresh M N K' or " +
                              "'conv N IC OC H W KERNEL STRIDE PAD GROUPS'");
}

std::string to_string(const shape& s) {
  if (const auto* c = std::get_if<conv_shape>(&s))
    return join("conv", {c->batch, c->ic, c->oc, c->h, c->w, c->kernel, c->stride, c->pad, c->groups});
  const auto& g = std::get<gemm_shape>(s);
  return g.fresh ? join("fresh", {g.m, g.n, g.k}) : join("gemm", {g.m, g.n, g.k}) + " " + name(g.b);
}

operation default_operation(const shape& s) {
  const auto* g = std::get_if<gemm_shape>(&s);
  return !g ? operation::conv : g->fresh ? operation::fresh : operation::gemm;
}

double operation_count(const shape& s) {
  if (const auto* c = std::get_if<conv_shape>(&s)) return 2.0 * c->batch * c->oh() * c->ow() * c->f_size();
  const auto& g = std::get<gemm_shape>(s);
  return 2.0 * (g.fresh ? g.m * (g.m + 1) / 2 : g.m) * g.n * g.k;
}

}  // namespace bench
