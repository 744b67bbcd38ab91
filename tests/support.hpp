// What all tests share: buffers between unreadable pages, and the caps under which this CPU behaves differently.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <brg/options.hpp>
#include <cstring>
#include <new>
#include <vector>

#include "catch.hpp"

namespace test {

using brg::index;

/// Every level that this CPU has, each a cap under which other code runs.
inline std::vector<brg::isa_level> caps() {
  std::vector<brg::isa_level> levels;
  for (int i = 0; i <= static_cast<int>(brg::isa_level::rvv); ++i)
    if (brg::cpu().has(static_cast<brg::isa_level>(i))) levels.push_back(static_cast<brg::isa_level>(i));
  return levels;
}

/// Which end of a buffer touches an unreadable page.
enum class guard { after, before };

/// Readable bytes after each buffer: none, unless BRG_TEST_SLACK is 1. That is for QEMU 7, which reads a whole
/// register's worth for VPMASKMOVD and CVTDQ2PD.
inline std::size_t guard_slack() {
  static const std::size_t bytes = brg::detail::environment_number("BRG_TEST_SLACK", 1) == 0 ? 0 : 64;
  return bytes;
}

/// Zeroed elements, placed so that reading one byte past the guarded end faults.
template <class T> class guarded {
 public:
  explicit guarded(index count, guard side = guard::after) : count_(count) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t bytes = static_cast<std::size_t>(count) * sizeof(T) + guard_slack(),
                      open = (bytes + page - 1) / page * page;
    mapped_ = open + 2 * page;
    void* memory = mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    mapping_ = static_cast<char*>(memory);
    if (open > 0 && mprotect(mapping_ + page, open, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    data_ = reinterpret_cast<T*>(mapping_ + page + (side == guard::after ? open - bytes : 0));
  }
  guarded(const guarded&) = delete;
  guarded& operator=(const guarded&) = delete;
  ~guarded() { munmap(mapping_, mapped_); }

  T* data() const { return data_; }
  index size() const { return count_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + count_; }
  T& operator[](index i) const { return data_[i]; }

 private:
  index count_;
  std::size_t mapped_;
  char* mapping_;
  T* data_;
};

}  // namespace test
