// AMX in scalar code, after the pseudo-code of Intel's manuals. What would fault on a CPU throws `tile_fault`.
#pragma once

#include <brg/isa/tags.hpp>
#include <stdexcept>

namespace test {

struct tile_fault : std::logic_error {
  using std::logic_error::logic_error;
};

/// One thread's tile registers. Each function is the instruction of its name.
class tile_unit {
 public:
  static tile_unit& of_thread();

  void ldtilecfg(const brg::tile_config& config);
  void tilerelease();
  void tilezero(int tile);
  void tileloadd(int tile, const std::byte* p, brg::index stride);
  void tilestored(int tile, std::byte* p, brg::index stride) const;
  /// The TDP instruction for these types.
  void tdp(brg::dtype a_type, brg::dtype b_type, int c, int a, int b);

  bool configured() const { return config_.palette != 0; }
  /// How often LDTILECFG has run.
  int configurations = 0;

 private:
  void check(int tile) const;

  brg::tile_config config_{0, 0, {}, {}, {}};
  std::byte data_[8][16][64] = {};
};

/// How many read-shared loads of each operand the models have done on this thread.
struct shared_load_counts {
  brg::index a = 0, b = 0;
};
inline thread_local shared_load_counts shared_loads;

/// A tag with the interface of `isa::amx`. It runs anywhere, under any cap.
struct amx_model : brg::isa::portable {
  using base = brg::isa::portable;
  static constexpr const char* name = "amx_model";

  static void configure() { tile_unit::of_thread().ldtilecfg({}); }
  static void release() { tile_unit::of_thread().tilerelease(); }
  template <int Tile> static void zero() { tile_unit::of_thread().tilezero(Tile); }
  template <int Tile> static void load_tile(const std::byte* p, brg::index stride) {
    tile_unit::of_thread().tileloadd(Tile, p, stride);
  }
  template <int Tile> static void stream_tile(const std::byte* p, brg::index stride) { load_tile<Tile>(p, stride); }
  template <int Tile> static void store_tile(std::byte* p, brg::index stride) {
    tile_unit::of_thread().tilestored(Tile, p, stride);
  }

  static bool has_shared_tiles() { return true; }
  template <int Tile> static void load_shared_tile(const std::byte* p, brg::index stride) {
    ++shared_loads.a;
    load_tile<Tile>(p, stride);
  }
  template <int Tile> static void stream_shared_tile(const std::byte* p, brg::index stride) {
    ++shared_loads.b;
    load_tile<Tile>(p, stride);
  }
};

struct amx_fp16_model : amx_model {
  using base = amx_model;
  static constexpr const char* name = "amx_fp16_model";
};

struct amx_fp8_model : amx_fp16_model {
  using base = amx_fp16_model;
  static constexpr const char* name = "amx_fp8_model";
};

template <class Isa, class A, class B> struct tile_model_atom : brg::tile_types<Isa, A, B> {
  template <int TileC, int TileA, int TileB> static void multiply_add() {
    tile_unit::of_thread().tdp(brg::detail::dtype_of<A>, brg::detail::dtype_of<B>, TileC, TileA, TileB);
  }
};

}  // namespace test

template <>
struct brg::atom<test::amx_model, brg::bf16, brg::bf16> : test::tile_model_atom<test::amx_model, bf16, bf16> {};
template <brg::detail::int8 A, brg::detail::int8 B>
struct brg::atom<test::amx_model, A, B> : test::tile_model_atom<test::amx_model, A, B> {};
template <>
struct brg::atom<test::amx_fp16_model, brg::f16, brg::f16> : test::tile_model_atom<test::amx_fp16_model, f16, f16> {};
template <brg::detail::fp8 A, brg::detail::fp8 B>
struct brg::atom<test::amx_fp8_model, A, B> : test::tile_model_atom<test::amx_fp8_model, A, B> {};
