// Weights packed once for many calls.
#pragma once

#include <brg/kernel/instances.hpp>
#include <brg/pack/packed.hpp>
#include <brg/pack/weights.hpp>

namespace brg::detail::inline BRG_ABI {

template <element A, element B> weight_packer packer_for(const unpacked& b) {
  check_zero_points({{nullptr, codec_of<const A>()}, {}, {}, {}}, b);
  return {b, b.splits, kernels_for<default_kernels, A, B>(), column_summer<A, B>()};
}

template <element A, element B> index packing<A, B>::bytes(const unpacked& b) { return packer_for<A, B>(b).bytes(); }

template <element A, element B> weights packing<A, B>::pack(const unpacked& b, std::byte* memory, const settings& s) {
  return packer_for<A, B>(b).pack(memory, s);
}

}  // namespace brg::detail::inline BRG_ABI
