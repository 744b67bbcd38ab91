// Compiles what <brg/light.hpp> only declares.
#pragma once

#include <brg/gemm/drivers.hpp>
#include <brg/steps.hpp>

namespace brg::detail::inline BRG_ABI {

template <element... T> consteval auto codecs_of() { return std::array{&codec_of<T>..., &codec_of<const T>...}; }

template <std::floating_point T, int... Kind, int... Op>
consteval auto built_in_steps(std::integer_sequence<int, Kind...> /*kinds*/,
                              std::integer_sequence<int, Op...> /*ops*/) {
  return std::array{&compiled_step<scale_step, T, 0>,
                    &compiled_step<accumulate_step, T, 1>,
                    &compiled_step<scaled_old, T, 2>,
                    &compiled_step<relu_step, T, 0>,
                    &compiled_step<activation_step, T, 0>,
                    &compiled_step<unary_step<static_cast<activation_kind>(Kind + 1)>, T, 0>...,
                    &compiled_step<sum_of, T, 1>,
                    &compiled_step<with_number<sum_of>, T, 0>,
                    &compiled_step<scaled_sum_of, T, 1>,
                    &compiled_step<choice_of, T, 2>,
                    &compiled_step<with_number<choice_of>, T, 1>,
                    &compiled_step<combine<static_cast<operation>(Op)>, T, 1>...,
                    &compiled_step<with_number<combine<static_cast<operation>(Op)>>, T, 0>...};
}

template <element A> consteval auto only_for_integers() {
  if constexpr (int8<A>)
    return std::tuple{&compiled_step<accumulate_step, s32, 1>, &compiled_step<sum_of, s32, 1>,
                      &compiled_step<relu_step, s32, 0>};
  else return nullptr;
}

/// Nothing calls it. A function whose address is in its table is kept in the object file, where other files find it.
template <element A, element B> const void* compiled_for_light() {
  static_assert(pairing<A, B>, "brg: these types of A and B cannot be multiplied; see the table in docs/gemm.md");
  static constexpr std::tuple table{
      &best_family<>,
      &shipped_method<A, B>,
      &packing<A, B>::bytes,
      &packing<A, B>::pack,
      &drivers<A>::gemm,
      &drivers<A>::plain_gemm,
      &drivers<A>::brgemm,
      &small_products<real_of<accumulator_of<A>>>::finish,
      &small_products<real_of<accumulator_of<A>>>::gemm,
      codecs_of<double, float, bf16, f16, f8_e4m3, f8_e5m2, f4_e2m1, e8m0, s32, s8, u8, s4, u4>(),
      built_in_steps<real_of<accumulator_of<A>>>(
          std::make_integer_sequence<int, activation_step::kinds - 1>{},
          std::make_integer_sequence<int, static_cast<int>(operation::greater_equal) + 1>{}),
      only_for_integers<A>()};
  return &table;
}

}  // namespace brg::detail::inline BRG_ABI

/// At global scope, compiles all that files with <brg/light.hpp> need for these types. They take the same -m flags.
#define BRG_COMPILE(A, B) template const void* brg::detail::compiled_for_light<A, B>()
