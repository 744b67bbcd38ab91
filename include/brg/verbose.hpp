// The line that BRG_VERBOSE prints for a call.
#pragma once

#include <brg/isa/tags.hpp>
#include <brg/options.hpp>
#include <brg/tensor/tensor.hpp>
#include <brg/threads/clock.hpp>

namespace brg::detail::inline BRG_ABI {

/// Made when a call starts. It reads no clock unless the call is verbose.
class call_log {
 public:
  explicit call_log(const settings& s) : wanted_(s.verbose) {
    if (wanted_) start_ = microseconds();
  }
  explicit operator bool() const { return wanted_; }

  /// Prints, for example, `brg: gemm f32{2, 3} f32{3, 4} f32{2, 4} isa=avx2 kernel=... threads=1 time=1.2us`.
  [[gnu::cold]] void print(const char* operation, std::initializer_list<const tensor*> operands, std::string_view isa,
                           std::string_view kernel, int threads) const {
    const double time = microseconds() - start_;
    std::string line = join({"brg: ", operation});
    for (const tensor* t : operands) append(line, {" ", brg::name_of(t->type->type), t->shape()});
    append(line, {" isa=", isa, " kernel=", kernel, " threads=", threads});
    std::fprintf(stderr, "%s time=%.1fus\n", line.c_str(), time);
  }

 private:
  bool wanted_;
  double start_ = 0;
};

inline const char* family_name(family f) {
  return [f]<simd_tag... S>(type_list<S...>) {
    return std::array{compiled_as<S>::name...}[static_cast<std::size_t>(f)];
  }(families{});
}

}  // namespace brg::detail::inline BRG_ABI
