// Every pairing of types with its kernels, as run-time values. They are compiled once, for all tests.
#pragma once

#include <brg/kernel/list.hpp>
#include <brg/pack/weights.hpp>
#include <vector>

#include "shared_kernels.hpp"

namespace test {

struct pairing {
  brg::dtype a, b;
  const brg::detail::method* how;
  brg::detail::sum_function summer;
};

template <class A, class B, class List = brg::default_kernels> pairing pairing_of() {
  using namespace brg::detail;
  return {dtype_of<A>, dtype_of<B>, &method_for<List, A, B>::value, column_summer<A, B>()};
}

/// Adds each of the types `A` with each of `B` that it can multiply.
template <class... A, class... B>
void add_pairings(std::vector<pairing>& to, brg::detail::type_list<A...> /*a*/, brg::detail::type_list<B...> /*b*/) {
  const auto add = [&]<class One, class Other>() {
    if constexpr (brg::pairing<One, Other>) to.push_back(pairing_of<One, Other>());
  };
  const auto with_each_b = [&]<class One>() { (add.template operator()<One, B>(), ...); };
  (with_each_b.template operator()<A>(), ...);
}

/// Those whose B is a float of 8 bits or more; the others.
std::vector<pairing> float_pairings();
std::vector<pairing> quantized_pairings();
/// Those that AMX or AVX10.2 serve, with the kernels of the software models in place of the library's; and on
/// RISC-V some kernels at each LMUL that the library does not list.
std::vector<pairing> model_pairings();

}  // namespace test
