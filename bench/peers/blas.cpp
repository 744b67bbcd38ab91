// MKL and OpenBLAS, through CBLAS.
#include <dlfcn.h>
#include <mkl_cblas.h>
#include <mkl_service.h>

#include <concepts>
#include <memory>

#include "peers.hpp"

namespace bench {
namespace {

// The arguments of a row-major GEMM.
template <class T, class Out = T>
  requires std::is_arithmetic_v<T> && std::is_arithmetic_v<Out>
struct arguments {
  arguments(problem& p, precision as)
      : type(as),
        m(p.gemm().m),
        n(p.gemm().n),
        k(p.gemm().k),
        ldb(p.gemm().b == layout::nt ? k : n),
        b_form(p.gemm().b == layout::nt ? CblasTrans : CblasNoTrans),
        a(static_cast<const T*>(p.a(as))),
        b(static_cast<const T*>(p.b(as))),
        c(static_cast<Out*>(p.c(as))) {}

  precision type;
  int m, n, k, ldb;
  CBLAS_TRANSPOSE b_form;
  const T *a, *b;
  Out* c;
};

bool is_product(const problem& p) { return p.op == operation::gemm || p.op == operation::fixed; }

side plain_side(const char* title, const auto& x, auto gemm) {
  return {title, x.type, "", repeat([=] {
            gemm(CblasRowMajor, CblasNoTrans, x.b_form, x.m, x.n, x.k, 1, x.a, x.k, x.b, x.ldb, 0, x.c, x.n);
          })};
}

// Packed B is not always MKL's faster way, so it runs beside the plain call and not in its place.
template <class T, class Out>
void add_mkl_sides(std::vector<side>& sides, const problem& p, const arguments<T, Out>& x, auto gemm, auto packed_size,
                   auto pack, auto compute) {
  sides.push_back(plain_side("mkl", x, gemm));
  if (p.gemm().b != layout::packed) return;
  constexpr int page = 4096;
  const std::shared_ptr<T> b(static_cast<T*>(mkl_malloc(packed_size(CblasBMatrix, x.m, x.n, x.k), page)), mkl_free);
  if (!b) throw std::bad_alloc();
  // Only f32 and f64 take alpha when they pack; the others take it when they compute.
  if constexpr (std::floating_point<T>)
    pack(CblasRowMajor, CblasBMatrix, x.b_form, x.m, x.n, x.k, 1, x.b, x.ldb, b.get());
  else pack(CblasRowMajor, CblasBMatrix, x.b_form, x.m, x.n, x.k, x.b, x.ldb, b.get());
  const auto call = [=](auto... alpha) {
    compute(CblasRowMajor, CblasNoTrans, CblasPacked, x.m, x.n, x.k, alpha..., x.a, x.k, b.get(), x.ldb, 0, x.c, x.n);
  };
  sides.push_back({"mkl-pack", x.type, "", repeat([=] {
                     if constexpr (std::floating_point<T>) call();
                     else call(1.0F);
                   })});
}

// Gives an integer GEMM the arguments of a float one, with all its offsets zero. In row-major order A is the unsigned
// one.
auto without_offsets(auto gemm) {
  return [=](auto order, auto a_form, auto b_form, int m, int n, int k, float alpha, const void* a, int lda,
             const void* b, int ldb, float beta, MKL_INT32* c, int ldc) {
    const MKL_INT32 zero = 0;
    gemm(order, a_form, b_form, CblasFixOffset, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, &zero);
  };
}

// OpenBLAS exports the same names as MKL, so it is loaded apart and bound to its own symbols.
template <class Function>
  requires std::is_function_v<Function>
Function* openblas(const char* symbol) {
  static void* const handle = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  void* address = handle ? dlsym(handle, symbol) : nullptr;
  if (!address) throw std::runtime_error(std::string("cannot load OpenBLAS's ") + symbol);
  return reinterpret_cast<Function*>(address);
}

}  // namespace

void add_mkl(std::vector<side>& sides, problem& p, precision as) {
  if (!is_product(p)) return;
  mkl_set_dynamic(0);
  mkl_set_num_threads(p.threads);
  if (as == precision::f32)
    add_mkl_sides(sides, p, arguments<float>(p, as), cblas_sgemm, cblas_sgemm_pack_get_size, cblas_sgemm_pack,
                  cblas_sgemm_compute);
  if (as == precision::f64)
    add_mkl_sides(sides, p, arguments<double>(p, as), cblas_dgemm, cblas_dgemm_pack_get_size, cblas_dgemm_pack,
                  cblas_dgemm_compute);
  if (as == precision::bf16)
    add_mkl_sides(sides, p, arguments<MKL_BF16, float>(p, as), cblas_gemm_bf16bf16f32,
                  cblas_gemm_bf16bf16f32_pack_get_size, cblas_gemm_bf16bf16f32_pack, cblas_gemm_bf16bf16f32_compute);
  if (as == precision::int8)
    add_mkl_sides(sides, p, arguments<MKL_INT8, MKL_INT32>(p, as), without_offsets(cblas_gemm_s8u8s32),
                  cblas_gemm_s8u8s32_pack_get_size, cblas_gemm_s8u8s32_pack,
                  without_offsets(cblas_gemm_s8u8s32_compute));
}

void add_openblas(std::vector<side>& sides, problem& p, precision as) {
  if (!is_product(p)) return;
  openblas<void(int)>("openblas_set_num_threads")(p.threads);
  if (as == precision::f32)
    sides.push_back(plain_side("openblas", arguments<float>(p, as), openblas<decltype(cblas_sgemm)>("cblas_sgemm")));
  if (as == precision::f64)
    sides.push_back(plain_side("openblas", arguments<double>(p, as), openblas<decltype(cblas_dgemm)>("cblas_dgemm")));
}

std::string mkl_version() {
  MKLVersion version;
  mkl_get_version(&version);
  return std::to_string(version.MajorVersion) + "." + std::to_string(version.UpdateVersion);
}

std::string openblas_version() {
  const std::string config = openblas<char*()>("openblas_get_config")();  // "OpenBLAS", the version, build flags.
  return config.substr(0, config.find(' ', config.find(' ') + 1)) + " (" +
         openblas<char*()>("openblas_get_corename")() + ")";
}

}  // namespace bench
