// An epilogue is a list of steps. Each step is compiled alone, for each vector width, and passes over a block of the
// result while it is in the L1 cache.
#pragma once

#include <brg/simd/bits.hpp>
#include <brg/tensor/operand.hpp>
#include <tuple>

namespace brg {

/// As an operand of a step: the output's old value, in real units.
struct old_output {};

/// As an operand of a step: one value for each column (or output channel), without an extent of its own.
template <element T> struct per_column {
  const T* data;
};

namespace detail {

inline constexpr int max_step_operands = 2;

/// A block on its way through a step. All of it is of the work type, and strides count elements.
struct step_block {
  void* data;
  index stride, rows, columns;
  const site* where;
  int rank;
  const void* operands[max_step_operands];
  index operand_strides[max_step_operands];
};

using step_function = simd_function<const void*, const step_block&>;

/// A step with its types erased.
template <one_of<tensor, sized_matrix> Operand> struct erased_step {
  const void* self = nullptr;
  step_function real;
  /// Set if the step gives exact results on s32.
  step_function exact;
  int operand_count = 0;
  /// An absent operand stands for the output's old value.
  Operand operands[max_step_operands];
  /// The step is `x + old output`, which a kernel can do by itself.
  bool adds_output = false;
  /// Its one operand is added to the integer sums, before the scales.
  bool before_scales = false;
  /// It looks at the coordinates of its elements.
  bool uses_coordinates = false;
};
using step_ref = erased_step<tensor>;

}  // namespace detail

inline namespace BRG_ABI {

/// A step is a function object on `vec`: `x`, then one `vec` for each entry of `operands()`, if it has that. Those are
/// views that broadcast to the output, `per_column` or `old_output`. It may also have:
/// - `bool active()`: false leaves the step out;
/// - `bool is_exact()` and `exact(x, ...)`: the same on s32, used if all steps are exact and nothing is scaled.
template <class S>
concept step = std::is_class_v<S> && std::copy_constructible<S>;

/// Steps that run from left to right on each element of the result. Join them with `|`.
template <step... Steps> struct epilogue {
  std::tuple<Steps...> steps;

  epilogue() = default;
  explicit epilogue(const Steps&... given)
    requires(sizeof...(Steps) > 0)
      : steps(given...) {}
};

template <step... First, step... Second>
epilogue<First..., Second...> operator|(const epilogue<First...>& first, const epilogue<Second...>& second) {
  return std::make_from_tuple<epilogue<First..., Second...>>(std::tuple_cat(first.steps, second.steps));
}

}  // namespace BRG_ABI

namespace detail::inline BRG_ABI {

template <step Step> consteval int operand_count() {
  if constexpr (requires(const Step& s) { s.operands(); })
    return std::tuple_size_v<std::remove_cvref_t<decltype(std::declval<const Step&>().operands())>>;
  else return 0;
}

/// The base of `Step` that does its arithmetic, if it names one, so that operands of all types share that code.
template <step Step> BRG_INLINE const auto& arithmetic_of(const Step& step) {
  if constexpr (requires { typename Step::arithmetic; }) return static_cast<const typename Step::arithmetic&>(step);
  else return step;
}

// Both are defined in epilogue/apply.hpp.
template <step Step, work_type T, int Operands = operand_count<Step>()> struct apply_step;
template <step Step, work_type T, int Operands> step_function compiled_step();

/// The code of a step on values of type `T`.
template <work_type T, step Step> BRG_INLINE step_function code_of_step(const Step& step) {
  return compiled_step<std::remove_cvref_t<decltype(arithmetic_of(step))>, T, operand_count<Step>()>();
}

template <class Operand> Operand step_operand(old_output /*operand*/, std::span<const index> /*extents*/) { return {}; }

template <std::same_as<tensor>, viewable V>
[[gnu::noinline]] tensor step_operand(const V& operand, std::span<const index> extents) {
  constexpr const char* name = "an operand of the epilogue";
  tensor t = tensor_of(name, view(operand));
  broadcast_to(name, t, extents);
  return t;
}

template <std::same_as<sized_matrix>, viewable V>
sized_matrix step_operand(const V& operand, std::span<const index> /*extents*/) {
  return sized_matrix_of(view(operand));
}

template <class Operand, element T> Operand step_operand(per_column<T> operand, std::span<const index> extents) {
  return step_operand<Operand>(view(operand.data, {extents.back()}), extents);
}

/// The active steps of an epilogue, erased, for sums of type `Sum` and an output of `extents`. It refers to the
/// epilogue.
template <work_type Sum, std::size_t Capacity, class Operand = tensor> class step_list {
 public:
  template <step... Steps> step_list(const epilogue<Steps...>& given, std::span<const index> extents) {
    std::apply([&](const Steps&... steps) { (add(steps, extents), ...); }, given.steps);
  }
  std::span<const erased_step<Operand>> steps() const { return {refs_.data(), size_}; }

 private:
  template <step Step> void add(const Step& step, std::span<const index> extents) {
    static_assert(operand_count<Step>() <= max_step_operands, "brg: a step has at most two operands");
    if constexpr (requires { step.active(); })
      if (!step.active()) return;
    erased_step<Operand>& ref = refs_[size_++];
    ref.self = &arithmetic_of(step);
    if constexpr (requires { Step::before_scales; }) {
      // A call makes a list of each kind, and one message is enough.
      static_assert(one_of<Sum, s32> || !one_of<Operand, tensor>, "brg: accumulator_bias needs integer A and B");
      ref.before_scales = true;
    } else {
      ref.real = code_of_step<real_of<Sum>>(step);
    }
    if constexpr (one_of<Sum, s32> && requires { step.is_exact(); })
      if (step.is_exact()) ref.exact = code_of_step<s32>(step);
    if constexpr (requires { step.adds_output(); }) ref.adds_output = step.adds_output();
    if constexpr (requires { Step::uses_coordinates; }) ref.uses_coordinates = Step::uses_coordinates;
    if constexpr (operand_count<Step>() > 0)
      std::apply(
          [&](const auto&... each) {
            ((ref.operands[ref.operand_count++] = step_operand<Operand>(each, extents)), ...);
          },
          step.operands());
  }

  std::array<erased_step<Operand>, Capacity> refs_;
  std::size_t size_ = 0;
};

}  // namespace detail::inline BRG_ABI
}  // namespace brg
