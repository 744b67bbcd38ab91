// The loop that takes a block through one step.
#pragma once

#include <brg/epilogue/epilogue.hpp>
#include <brg/tensor/access.hpp>

namespace brg::detail::inline BRG_ABI {

template <step Step, work_type T, int Operands> struct apply_step {
  template <simd_tag S> BRG_INLINE static void run(const void* self, const step_block& given) {
    const step_block block = given;
    if constexpr (requires { &Step::template apply_to_block<S, T>; }) {
      static_cast<const Step*>(self)->template apply_to_block<S, T>(block);
    } else {
      using V = vec<S, T>;
      // A copy cannot alias the block, so the step's numbers stay in registers.
      const std::conditional_t<std::is_trivially_copyable_v<Step>, Step, const Step&> step =
          *static_cast<const Step*>(self);
      for (index r = 0; r < block.rows; ++r)
        for_each_vector<V::size>(block.columns, [&](index c, auto count) BRG_LAMBDA {
          T* at = static_cast<T*>(block.data) + r * block.stride + c;
          const auto operand = [&](int i) BRG_LAMBDA {
            return load_lanes<S, T, T>(static_cast<const T*>(block.operands[i]) + r * block.operand_strides[i] + c,
                                       count);
          };
          [&]<int... I>(std::integer_sequence<int, I...>) BRG_LAMBDA {
            if constexpr (one_of<T, s32>)
              store_lanes<T>(at, V(step.exact(load_lanes<S, T, T>(at, count), operand(I)...)), count);
            else store_lanes<T>(at, V(step(load_lanes<S, T, T>(at, count), operand(I)...)), count);
          }(std::make_integer_sequence<int, Operands>{});
        });
    }
  }
};

template <step Step, work_type T, int Operands> step_function compiled_step() {
  return vectorised<apply_step<Step, T, Operands>>;
}

}  // namespace brg::detail::inline BRG_ABI
