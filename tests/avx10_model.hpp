// What AVX10.2 and MOVRS add to AVX-512, in scalar code on the registers of the portable tag.
#pragma once

#include "amx_model.hpp"

namespace test {

/// One lane of VDPPHPS or of VPDPB[SU][SU]D: `sum` and the products of the values in the words `a` and `b`.
std::uint32_t dot_lane(brg::dtype a_type, brg::dtype b_type, std::uint32_t sum, std::uint32_t a, std::uint32_t b);
/// One lane of VCVTPH2BF8S or VCVTPH2HF8S. Published descriptions differ on infinities, so those throw.
std::uint8_t f16_to_fp8(brg::dtype type, std::uint16_t half);
/// One lane of VCVTHF82PH and then VCVTPH2PS.
float e4m3_to_f32(std::uint8_t code);
/// One lane of VCVTPS2IBS or VCVTPS2IUBS.
std::uint8_t saturated_byte(brg::dtype type, float x);

/// A tag with the interface of `isa::avx10_2`.
struct avx10_2_model : brg::isa::portable {
  using base = brg::isa::portable;
  static constexpr const char* name = "avx10_2_model";

  template <brg::detail::int8 T> static void store_saturated(void* p, const floats& x) {
    for (int i = 0; i < floats::size; ++i)
      static_cast<std::uint8_t*>(p)[i] = saturated_byte(brg::detail::dtype_of<T>, x.v[i]);
  }
  template <brg::detail::fp8 T> static void store_through_f16(void* p, const floats& x) {
    for (int i = 0; i < floats::size; ++i)
      static_cast<std::uint8_t*>(p)[i] = f16_to_fp8(brg::detail::dtype_of<T>, brg::f16(x.v[i]).bits);
  }
  static floats load_e4m3(const void* p) {
    floats x = 0.0F;
    for (int i = 0; i < floats::size; ++i) x.v[i] = e4m3_to_f32(static_cast<const std::uint8_t*>(p)[i]);
    return x;
  }

  static bool has_shared_vectors() { return true; }
  template <class T> static void load_shared(reg<T>& r, const std::byte* p) {
    ++shared_loads.b;
    load(r, p);
  }
  template <class T> static void broadcast_shared(reg<T>& r, const std::byte* p) {
    ++shared_loads.a;
    brg::vec_atom<avx10_2_model, T, T, T>::broadcast(r, p);
  }
};

template <class A, class B, class Lane> struct dot_model_atom : brg::vec_atom<avx10_2_model, A, B, Lane> {
  using reg = avx10_2_model::reg<Lane>;
  // Inlined into every unrolled tile, it would take long to compile.
  [[gnu::noinline]] static void multiply_add(reg& c, const reg& a, const reg& b) {
    avx10_2_model::words sums = c.template as<std::uint32_t>();
    for (int i = 0; i < reg::size; ++i)
      sums.v[i] = dot_lane(brg::detail::dtype_of<A>, brg::detail::dtype_of<B>, sums.v[i],
                           a.template as<std::uint32_t>().v[i], b.template as<std::uint32_t>().v[i]);
    c = sums.as<Lane>();
  }
};

}  // namespace test

template <> struct brg::atom<test::avx10_2_model, brg::f16, brg::f16> : test::dot_model_atom<f16, f16, float> {};
template <brg::detail::int8 A, brg::detail::int8 B>
struct brg::atom<test::avx10_2_model, A, B> : test::dot_model_atom<A, B, std::uint32_t> {};
