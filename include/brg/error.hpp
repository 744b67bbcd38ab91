// How a bad call is reported.
#pragma once

#include <brg/base.hpp>
#include <brg/isa/target.hpp>
#include <concepts>
#include <cstdio>
#include <cstdlib>
#include <cstring>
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

class phrase;
inline void append(std::string& text, std::initializer_list<phrase> phrases);

/// A piece of a message: words, a number, or a list of numbers shown as `{2, 3}`. It refers to its argument.
class phrase {
 public:
  BRG_INLINE phrase(const char* words) : data_(words), size_(0), kind_(kind::terminated) {}
  BRG_INLINE phrase(std::string_view words) : data_(words.data()), size_(std::ssize(words)), kind_(kind::words) {}
  BRG_INLINE phrase(const std::string& words) : phrase(std::string_view(words)) {}
  BRG_INLINE phrase(std::integral auto number)
      : data_(nullptr), size_(static_cast<index>(number)), kind_(kind::number) {}
  BRG_INLINE phrase(std::span<const index> list) : data_(list.data()), size_(std::ssize(list)), kind_(kind::list) {}

  [[gnu::cold]] void append_to(std::string& text) const {
    char digits[24];
    if (kind_ == kind::list) {
      for (index i = 0; i < size_; ++i) append(text, {i == 0 ? "{" : ", ", static_cast<const index*>(data_)[i]});
      return append(text, {size_ == 0 ? "{}" : "}"});
    }
    if (kind_ == kind::number) std::snprintf(digits, sizeof digits, "%td", size_);
    const char* words = kind_ == kind::number ? digits : static_cast<const char*>(data_);
    text.append(words, kind_ == kind::words ? static_cast<std::size_t>(size_) : std::strlen(words));
  }

 private:
  const void* data_;
  index size_;
  enum class kind : char { terminated, words, number, list } kind_;
};

/// Each member of `std::string` that the library calls is compiled with it, so all text is put together here.
[[gnu::cold]] inline void append(std::string& text, std::initializer_list<phrase> phrases) {
  for (const phrase& p : phrases) p.append_to(text);
}

[[gnu::cold, gnu::noinline]] inline std::string join(std::initializer_list<phrase> phrases) {
  std::string text;
  append(text, phrases);
  return text;
}

[[gnu::cold, gnu::noinline]] inline std::string decimal(double number) {
  char text[32];
  std::snprintf(text, sizeof text, "%.10g", number);
  return join({text});
}

/// Throws `brg::error`, or prints the message and aborts where exceptions are off.
[[noreturn, gnu::cold, gnu::noinline]] inline void fail(std::initializer_list<phrase> phrases) {
  const std::string message = join({"brg: ", join(phrases)});
#ifdef __cpp_exceptions
  throw error(message);
#else
  std::fprintf(stderr, "%s\n", message.c_str());
  std::abort();
#endif
}

}  // namespace detail::inline BRG_ABI
}  // namespace brg
