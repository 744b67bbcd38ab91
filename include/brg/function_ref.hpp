// A reference to any function object, so that what calls it is compiled once.
#pragma once

#include <brg/base.hpp>
#include <brg/isa/target.hpp>
#include <concepts>

namespace brg::detail::inline BRG_ABI {

template <class... Args> class function_ref {
 public:
  template <std::invocable<Args...> F>
  function_ref(const F& f)
      : self_(&f), call_([](const void* self, Args... args) { (*static_cast<const F*>(self))(args...); }) {}
  void operator()(Args... args) const { call_(self_, args...); }

 private:
  const void* self_;
  void (*call_)(const void*, Args...);
};

}  // namespace brg::detail::inline BRG_ABI
