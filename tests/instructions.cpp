// Never run: compiled by a new compiler, so that tools/disassembly.py can look for the instructions.
#include <brg/kernel/list.hpp>

namespace {

using brg::f8_e4m3, brg::f8_e5m2, std::int8_t, std::uint8_t;

template <class A, class B>
constexpr const void* kernels_for = &brg::detail::method_for<brg::default_kernels, A, B>::value;
template <class T> constexpr const void* conversions_of = &brg::detail::codec_of<T>;

}  // namespace

extern const void* const wanted[];
const void* const wanted[] = {
    kernels_for<float, float>,       kernels_for<double, double>,   kernels_for<brg::bf16, brg::bf16>,
    kernels_for<brg::f16, brg::f16>, kernels_for<f8_e4m3, f8_e4m3>, kernels_for<f8_e4m3, f8_e5m2>,
    kernels_for<f8_e5m2, f8_e4m3>,   kernels_for<f8_e5m2, f8_e5m2>, kernels_for<int8_t, int8_t>,
    kernels_for<int8_t, uint8_t>,    kernels_for<uint8_t, int8_t>,  kernels_for<uint8_t, uint8_t>,
    conversions_of<f8_e4m3>,         conversions_of<f8_e5m2>,       conversions_of<int8_t>,
    conversions_of<uint8_t>};
