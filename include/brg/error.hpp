// How a bad call is reported.
#pragma once

#include <brg/base.hpp>
#include <brg/isa/target.hpp>
#include <concepts>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace brg {

/// A bad call. The message names the argument and the values; nothing has been written.
class error : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

namespace detail::inline BRG_ABI {

/// A piece of a message: words, a number, or a list of numbers shown as `{2, 3}`. It refers to its argument.
class phrase {
 public:
  BRG_INLINE phrase(const char* words) : words_(words) {}
  BRG_INLINE phrase(std::string_view words) : words_(words) {}
  BRG_INLINE phrase(const std::string& words) : words_(words) {}
  BRG_INLINE phrase(std::integral auto number) : kind_(kind::number), number_(static_cast<index>(number)) {}
  BRG_INLINE phrase(std::span<const index> list) : kind_(kind::list), list_(list) {}

  void append_to(std::string& text) const {
    if (kind_ == kind::words) {
      text += words_;
    } else if (kind_ == kind::number) {
      text += std::to_string(number_);
    } else {
      text += '{';
      for (const index& i : list_) text.append(&i == list_.data() ? "" : ", ").append(std::to_string(i));
      text += '}';
    }
  }

 private:
  enum class kind : char { words, number, list } kind_ = kind::words;
  std::string_view words_;
  index number_ = 0;
  std::span<const index> list_;
};

[[gnu::cold, gnu::noinline]] inline std::string join(std::initializer_list<phrase> phrases) {
  std::string text;
  for (const phrase& p : phrases) p.append_to(text);
  return text;
}

/// Throws `brg::error`, or prints the message and aborts where exceptions are off.
[[noreturn, gnu::cold, gnu::noinline]] inline void fail(std::initializer_list<phrase> phrases) {
  const std::string message = "brg: " + join(phrases);
#ifdef __cpp_exceptions
  throw error(message);
#else
  std::fprintf(stderr, "%s\n", message.c_str());
  std::abort();
#endif
}

}  // namespace detail::inline BRG_ABI
}  // namespace brg
