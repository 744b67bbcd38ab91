// An operand with its scales and zero points, checked and with its types erased.
#pragma once

#include <brg/quantized.hpp>
#include <brg/tensor/overlap.hpp>

namespace brg::detail {

struct operand {
  tensor values, scale, zero, sums;
  /// `zero` is added after the scale instead of subtracted before it.
  bool zero_is_offset = false;

  BRG_INLINE std::array<tensor*, 4> parts() { return {&values, &scale, &zero, &sums}; }
  BRG_INLINE bool is_quantized() const { return static_cast<bool>(scale); }
};

/// What an operand's parts are called in messages.
struct operand_names {
  const char *values, *scale, *zero, *sums = "A's sums";
};

inline namespace BRG_ABI {

inline constexpr operand_names a_names{"A", "A's scales", "A's zero points"};
inline constexpr operand_names b_names{"B", "B's scales", "B's zero points"};
inline constexpr operand_names c_names{"C", "C's scales", "C's zero points"};

/// The group in which `count` parameters cover `extent` values, or 0 if they do not say. `stated` is 0 if none is.
constexpr index group_of(index extent, index count, index stated) {
  if (count == 1 || count == extent) return 1;
  if (stated > 0 && count == ceil_div(extent, least(stated, most(extent, 1)))) return stated;
  const bool divides = count > 0 && extent % count == 0;
  return divides && std::has_single_bit(static_cast<std::size_t>(extent / count)) ? extent / count : 0;
}

/// Sets the groups of `p`, whose logical extents are `counts`. Returns whether they are the stated ones.
inline bool infer_groups(const char* name, tensor& p, std::span<const index> counts, std::span<const index> extents,
                         const group& stated) {
  const int rank = static_cast<int>(extents.size());
  bool as_stated = true;
  for (int d = 0; d < rank; ++d) {
    const index size = d >= rank - stated.rank ? stated.sizes[d - rank + stated.rank] : 0;
    p.groups[d] = group_of(extents[d], counts[d], size);
    if (p.groups[d] == 0)
      fail({name, " have extents ", counts, ", which fit no granularity of values ", extents, ": extent ", d,
            " must be 1, ", extents[d], ", ", extents[d], " divided by a power of two, or ", extents[d],
            " divided by the size in a brg::group and rounded up"});
    as_stated = as_stated && (size == 0 || counts[d] == ceil_div(extents[d], least(size, most(extents[d], 1))));
  }
  return as_stated;
}

inline void check_group(const char* name, const group& stated, int rank) {
  const std::span sizes(stated.sizes.data(), static_cast<std::size_t>(stated.rank));
  if (stated.rank > rank || std::ranges::any_of(sizes, [](index size) { return size < 1; }))
    fail({name, ": group ", sizes, " must have at most ", rank, " sizes, each 1 or more"});
}

/// The extents of a part as the caller thinks of them: a nested view is a matrix.
struct logical_extents {
  coordinates values{};
  int rank = 0;
  logical_extents(const tensor& t, int split) : values(t.extents), rank(t.rank) {
    if (split == 0) return;
    values = {1, 1};
    rank = 2;
    for (int d = 0; d < t.rank; ++d) values[d < split ? 0 : 1] *= t.extents[d];
  }
  operator std::span<const index>() const { return {values.data(), static_cast<std::size_t>(rank)}; }
};

template <class P> consteval int split_of() {
  if constexpr (is_offset<P>) return split_of<decltype(P::values)>();
  else if constexpr (nested_matrix<P>) return P::split;
  else return 0;
}

/// The tensor of one part of an operand of `Rank`. For a number, it refers to `part`.
template <int Rank, bool Writes = false, class P> tensor part_tensor(const char* name, const P& part) {
  if constexpr (is_offset<P>) {
    return part_tensor<Rank>(name, part.values);
  } else if constexpr (number<P>) {
    return {bytes_of(const_cast<P*>(&part)), codec_of<const P>(), 0, Rank, {1, 1, 1, 1, 1, 1, 1, 1}};
  } else if constexpr (std::same_as<P, absent>) {
    return {};
  } else {
    static_assert(rank_of<P> == Rank, "brg: scales, zero points and sums must have the rank of their values");
    if constexpr (nested_matrix<P>) return tensor_of(name, part.elements);
    else return tensor_of<Writes>(name, view(part));
  }
}

/// Checks and erases `given`, which must outlive the result. Parts may be nested only if `Nests`.
template <bool Writes = false, bool Nests = false, class Given>
operand operand_of(const operand_names& names, const Given& given) {
  constexpr int rank = rank_of<Given>;
  if constexpr (!is_quantized<Given>) {
    static_assert(Nests || !nested_matrix<Given>, "brg: a nested view must go through brg::pack");
    if constexpr (Writes)
      static_assert(!std::is_const_v<typename view_of<Given>::element_type>, "brg: the output is const");
    return {part_tensor<rank, Writes>(names.values, given), {}, {}, {}};
  } else {
    using zeros = decltype(given.zeros);
    constexpr int scale_split = split_of<decltype(given.scales)>();
    static_assert(Nests || scale_split + split_of<zeros>() == 0, "brg: a nested view must go through brg::pack");
    static_assert(!one_of<value_of<Given>, double>, "brg: f64 operands take no scales");
    operand o = operand_of<Writes, Nests>(names, given.values);
    o.scale = part_tensor<rank>(names.scale, given.scales);
    o.zero = part_tensor<rank>(names.zero, given.zeros);
    o.sums = part_tensor<rank>(names.sums, given.sums);
    o.zero_is_offset = is_offset<zeros>;
    const logical_extents extents(o.values, split_of<decltype(given.values)>());
    check_group(names.values, given.groups, rank);
    bool stated = infer_groups(names.scale, o.scale, logical_extents(o.scale, scale_split), extents, given.groups);
    if (o.zero)
      stated |= infer_groups(names.zero, o.zero, logical_extents(o.zero, split_of<zeros>()), extents, given.groups);
    if (!stated)
      fail({names.scale,
            " have extents ",
            {logical_extents(o.scale, scale_split)},
            ", which is not ",
            {extents},
            " divided by the group ",
            std::span(given.groups.sizes.data(), static_cast<std::size_t>(given.groups.rank)),
            " and rounded up"});
    return o;
  }
}

[[gnu::noinline]] inline void raise_rank(operand& o, int rank, int keep = 0) {
  for (tensor* part : o.parts())
    if (*part) raise_rank(*part, rank, keep);
}

[[gnu::noinline]] inline void check_apart(const char* output_name, const tensor& output, const operand_names& names,
                                          const operand& input) {
  check_apart(output_name, output, names.values, input.values);
  if (!input.is_quantized()) return;
  check_apart(output_name, output, names.scale, input.scale);
  check_apart(output_name, output, names.zero, input.zero);
  check_apart(output_name, output, names.sums, input.sums);
}

}  // namespace BRG_ABI
}  // namespace brg::detail
