// Aligned memory, and the scratch that threads lease.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <brg/isa/cpu.hpp>
#include <brg/options.hpp>
#include <memory>
#include <new>
#include <utility>

namespace brg::detail {

inline constexpr std::size_t huge_page = std::size_t{2} << 20;

struct aligned_delete {
  std::align_val_t alignment{cache_line};
  BRG_INLINE void operator()(std::byte* p) const { ::operator delete(p, alignment); }
};
using aligned_bytes = std::unique_ptr<std::byte[], aligned_delete>;

/// Scratch that no call is using. A lease is no thread_local, because an executor may start a second task on a thread
/// whose first is waiting. Atomic slots need no lock that a fork could leave held.
inline constinit std::atomic<std::byte*> idle_scratch[max_threads];

inline namespace BRG_ABI {

/// Large blocks are put on huge pages, which spare the TLB and spread evenly over the sets of the L2 cache. The last
/// `plain` bytes are not.
inline aligned_bytes allocate(index bytes, std::size_t plain = 0) {
  const auto size = static_cast<std::size_t>(bytes);
  const aligned_delete deleter{std::align_val_t{size >= huge_page ? huge_page : cache_line}};
  aligned_bytes memory(static_cast<std::byte*>(::operator new(size, deleter.alignment)), deleter);
  if (size >= huge_page) madvise(memory.get(), (size - plain) / huge_page * huge_page, MADV_HUGEPAGE);
  return memory;
}

/// Scratch for one thread. Only the pages that get used take up memory.
inline constexpr index scratch_bytes = index{8} << 20;
/// Scratch that a call may take from its own stack instead.
/// RISC-V needs more, since its smallest block is one panel, of up to 128 columns.
inline constexpr index stack_scratch_bytes = index{panels_scale ? 64 : 40} << 10;

class scratch_lease {
 public:
  /// Threads that pass the same `hint` on every call get back the memory that their caches hold.
  explicit scratch_lease(int hint) : hint_(hint) {
    for (int i = 0; i < max_threads && !memory_; ++i)
      if (slot(i).load(std::memory_order_relaxed) != nullptr) memory_.reset(slot(i).exchange(nullptr));
    if (memory_) return;
    memory_ = allocate(scratch_bytes, little);
    if (!will_free_.exchange(true)) std::atexit(free_idle);
  }
  scratch_lease(const scratch_lease&) = delete;
  scratch_lease& operator=(const scratch_lease&) = delete;
  ~scratch_lease() {
    for (int i = 0; i < max_threads && memory_; ++i)
      if (std::byte* none = nullptr; slot(i).compare_exchange_strong(none, memory_.get())) (void)memory_.release();
  }

  std::byte* data(index bytes = scratch_bytes) const {
    return memory_.get() + (bytes <= little ? scratch_bytes - little : 0);
  }

 private:
  /// Needs up to this are met from small pages at the end, which a first call gets in a third of a huge page's time.
  static constexpr index little = index{128} << 10;
  static constexpr aligned_delete deleter{std::align_val_t{huge_page}};

  /// At exit, or when the library that holds this code is unloaded.
  static void free_idle() {
    for (std::atomic<std::byte*>& idle : idle_scratch) deleter(idle.exchange(nullptr));
  }
  static inline constinit std::atomic<bool> will_free_{false};

  std::atomic<std::byte*>& slot(int i) const { return idle_scratch[(hint_ + i) % max_threads]; }

  int hint_;
  aligned_bytes memory_{nullptr, deleter};
};

/// Memory for the length of a call: leased if that is enough.
class temporary {
 public:
  static constexpr int hint = max_threads / 2;

  explicit temporary(index bytes) : bytes_(bytes) {
    if (bytes <= scratch_bytes) lease_.emplace(hint);
    else own_ = allocate(bytes);
  }
  std::byte* data() const { return lease_ ? lease_->data(bytes_) : own_.get(); }

 private:
  index bytes_;
  std::optional<scratch_lease> lease_;
  aligned_bytes own_;
};

/// Hands out consecutive pieces of a buffer, each on a cache line of its own, as offsets.
struct arena {
  index used = 0;
  BRG_INLINE index take(index bytes) { return std::exchange(used, used + round_up(bytes, cache_line)); }
};

}  // namespace BRG_ABI
}  // namespace brg::detail
