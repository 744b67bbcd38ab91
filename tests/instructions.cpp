// Never run: compiled by a new compiler, so that tools/disassembly.py can read the machine code. It keeps only what
// that tool looks at, since the older tags would take most of the time.
#include <brg/gemm/fixed.hpp>
#include <brg/kernel/list.hpp>
#include <brg/kernel/sliding.hpp>
#include <brg/steps.hpp>

namespace {

using namespace brg::detail;
using brg::bf16, brg::f16, brg::f8_e4m3, brg::f8_e5m2, brg::s4, brg::u4, brg::f4_e2m1;

template <class... S> auto last_of(type_list<S...> /*tags*/) -> decltype((..., S{}));
template <class... S> consteval int count_of(type_list<S...> /*tags*/) { return sizeof...(S); }
using newest = decltype(last_of(families{}));

/// Makes the compiler emit the function.
template <auto Function> void keep() { [[maybe_unused]] const volatile auto address = Function; }

template <class Isa, class A, class B, class... Rest> void keep_kernel(brg::kernel<Isa, A, B, Rest...> /*kernel*/) {
  if constexpr (Isa::level >= newest::level) keep<brg::kernel<Isa, A, B, Rest...>::info.run>();
}

template <class A, class... B> void keep_kernels() {
  const auto each = []<class... Kernels>(brg::kernels<Kernels...>) { (keep_kernel(Kernels{}), ...); };
  (each(brg::shipped_kernels<A, B>{}), ...);
}

template <class... T> void keep_conversions() {
  constexpr int last = count_of(families{}) - 1;
  (keep<codec_table<T>.to_f32.versions[last]>(), ...);
  (keep<codec_table<T>.from_f32.versions[last]>(), ...);
}

template <class... Bodies> void keep_loops() {
  const auto one = []<class Body, class... Args>(Body, void (*)(Args...)) { keep<&newest::run<Body, Args...>>(); };
  (one(Bodies{}, static_cast<decltype(&Bodies::template run<newest::self>)>(nullptr)), ...);
}

template <class... X> void keep_sliding() {
  keep_loops<sliding_loop<X, 3, 1, false>..., sliding_loop<X, 3, 2, false>..., sliding_loop<X, 5, 1, false>...,
             sliding_loop<X, 5, 2, false>..., sliding_loop<X, 7, 1, false>...>();
}

template <brg::activation_kind... Kinds> void keep_activations() {
  keep_loops<apply_step<unary_step<Kinds>, float>...>();
}

template <class Isa, class A, class B, class... Rest>
consteval brg::isa_level level_of(brg::kernel<Isa, A, B, Rest...> /*kernel*/) {
  return Isa::level;
}

/// The level of the first kernel that is listed for any number of rows, which no tile kernel is.
template <class First, class... Others> consteval brg::isa_level first_general(brg::kernels<First, Others...> /*all*/) {
  if constexpr (requires { First::max_rows; }) return first_general(brg::kernels<Others...>{});
  else return level_of(First{});
}

template <class A, class... B>
constexpr bool prefers_newest = (... && (first_general(brg::shipped_kernels<A, B>{}) == newest::level));

static_assert(newest::level < brg::isa_level::avx10_2 ||
              (prefers_newest<f8_e4m3, f8_e4m3, f8_e5m2> && prefers_newest<f8_e5m2, f8_e4m3, f8_e5m2> &&
               prefers_newest<f16, f16> && prefers_newest<s8, s8, u8> && prefers_newest<u8, s8, u8>));

template <class Tag> void keep_all() {
  keep_kernels<f16, f16>();
  keep_kernels<s8, s8, u8>();
  keep_kernels<u8, s8, u8>();
  keep_conversions<f8_e4m3, f8_e5m2, s8, u8>();
  if constexpr (Tag::level == brg::isa_level::rvv) {
    using enum brg::activation_kind;
    keep_kernels<bf16, bf16>();
    keep_kernels<float, float, f8_e4m3, f8_e5m2, s8, u8, s4, u4, f4_e2m1>();
    keep_kernels<double, double>();
    keep_loops<fixed_product<float, 8, 16, 64, true>, channel_loop<float>, channel_loop<double>,
               channel_gradient_loop>();
    keep_sliding<float, bf16, s8, u8>();
    keep_conversions<bf16, f16, u4, f4_e2m1, double>();
    keep_loops<interleave_nibbles, interleave_rows<4>, interleave_rows<8>, interleave_rows<16>, interleave_rows<32>,
               transpose_rows<u8>, transpose_rows<u16>, transpose_rows<u32>, widen_panels<f16, float>,
               widen_panels<u4, float>, widen_panels<s8, s16>, widen_panels<s8, f16>, widen_bytes<u8, s16, true>,
               load_pixels<u8>, spread_pixels<float>, apply_step<sum_of, float, 1>,
               apply_step<accumulate_step, double>>();
    keep_activations<relu, gelu, log, tanh>();
    keep_loops<apply_step<map_step<decltype([](float x) { return x * x + 1; })>, float>>();
  } else {
    keep_kernels<f8_e4m3, f8_e4m3, f8_e5m2>();
    keep_kernels<f8_e5m2, f8_e4m3, f8_e5m2>();
  }
}

}  // namespace

extern void (*const instructions)();
void (*const instructions)() = keep_all<newest>;
