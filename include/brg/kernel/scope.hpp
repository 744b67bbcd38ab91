// Keeps AMX configured across calls.
#pragma once

#include <brg/isa/target.hpp>

namespace brg {
namespace detail {

struct tile_state {
  int scopes = 0;
  /// Set while this thread's tiles are configured.
  void (*release)() = nullptr;
};
inline thread_local tile_state thread_tiles;

}  // namespace detail

inline namespace BRG_ABI {

/// While one lives, this thread configures its AMX tiles at most once, and releases them at the end. No other library
/// may use AMX on the thread meanwhile. It costs nothing where no AMX kernel runs.
class kernel_scope {
 public:
  kernel_scope() { ++detail::thread_tiles.scopes; }
  kernel_scope(const kernel_scope&) = delete;
  kernel_scope& operator=(const kernel_scope&) = delete;
  ~kernel_scope() {
    detail::tile_state& tiles = detail::thread_tiles;
    if (--tiles.scopes == 0 && tiles.release != nullptr) {
      tiles.release();
      tiles.release = nullptr;
    }
  }
};

}  // namespace BRG_ABI
}  // namespace brg
