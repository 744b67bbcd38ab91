// What a call may be told, and where its defaults come from.
#pragma once

#include <brg/dtypes.hpp>
#include <brg/isa/cpu.hpp>
#include <brg/isa/family.hpp>
#include <optional>

namespace brg {

/// The most threads that a call uses.
inline constexpr int max_threads = 1024;

/// A piece of parallel work, called with its number. It never throws.
class task_ref {
 public:
  template <std::invocable<int> F>
    requires(!std::same_as<F, task_ref>)
  BRG_INLINE explicit task_ref(const F& f)
      : self_(&f), call_([](const void* self, int i) { (*static_cast<const F*>(self))(i); }) {}
  BRG_INLINE void operator()(std::integral auto i) const { call_(self_, static_cast<int>(i)); }

 private:
  const void* self_;
  void (*call_)(const void*, int);
};

/// A thread count and a way to run `task(0)` to `task(count - 1)`, in any order and on any threads, before returning.
template <class E>
concept executor = requires(E& e, task_ref task) {
  { e.threads() } -> std::integral;
  e.parallel_for(1, task);
};

/// Refers to the caller's executor, which must outlive the calls that use it.
class executor_ref {
 public:
  executor_ref() = default;
  template <executor E>
    requires(!detail::one_of<E, executor_ref>)
  BRG_INLINE executor_ref(E& e)
      : self_(const_cast<std::remove_const_t<E>*>(&e)),
        threads_([](void* self) { return static_cast<int>(static_cast<E*>(self)->threads()); }),
        run_([](void* self, int count, task_ref task) { static_cast<E*>(self)->parallel_for(count, task); }) {}

  BRG_INLINE explicit operator bool() const { return self_ != nullptr; }
  BRG_INLINE int threads() const { return threads_(self_); }
  BRG_INLINE void parallel_for(int count, task_ref task) const { run_(self_, count, task); }

 private:
  void* self_ = nullptr;
  int (*threads_)(void*) = nullptr;
  void (*run_)(void*, int, task_ref) = nullptr;
};

/// Operands that other cores read at the same time.
enum class shared : char { none, a, b, both };

/// A value that may be left unset. Unlike std::optional it is always initialised, so GCC finds nothing to warn of.
template <std::regular T> class setting {
 public:
  setting() = default;
  BRG_INLINE constexpr setting(T value) : value_(value), set_(true) {}
  BRG_INLINE constexpr bool has_value() const { return set_; }
  BRG_INLINE constexpr T value_or(T fallback) const { return set_ ? value_ : fallback; }

 private:
  T value_{};
  bool set_ = false;
};

/// A field left unset comes from the thread's `scoped_options`, and then from the environment.
struct options {
  /// The most threads to use; 0 is unset (`BRG_NUM_THREADS`).
  int threads = 0;
  /// The highest tag to use (`BRG_MAX_ISA`).
  setting<isa_level> max_isa = {};
  /// Print a line on standard error for the call (`BRG_VERBOSE`).
  setting<bool> verbose = {};
  /// False keeps 3 x 3 convolutions from Winograd's method, whose error follows the largest values of a window.
  setting<bool> winograd = {};
  /// Runs the work in place of the built-in pool.
  executor_ref executor = {};
  /// Advice that changes no result: kernels read these operands with MOVRS where the CPU has it.
  setting<shared> read_shared = {};
  /// A row of a product, or an image of a convolution, gets the same bits whatever else is in the call.
  setting<bool> batch_invariant = {};
};

namespace detail {

/// Options with every field decided, but for `threads`, which is 0 for as many as there are.
struct settings {
  int threads = 0;
  isa_level cap = no_cap;
  bool verbose = false;
  bool winograd = true;
  bool batch_invariant = false;
  family simd{};
  shared read_shared = shared::none;
  /// A bit for each level that the CPU has and the cap allows.
  std::uint32_t levels = 1;
  executor_ref executor;
  /// The least work for a thread: handing it over, and moving its data between caches, costs a few thousand cycles.
  double cycles_per_thread = 16000;

  BRG_INLINE bool allows(isa_level level) const { return (levels >> static_cast<int>(level) & 1) != 0; }
};

BRG_INLINE constexpr bool has_a(shared s) { return s == shared::a || s == shared::both; }
BRG_INLINE constexpr bool has_b(shared s) { return s == shared::b || s == shared::both; }
BRG_INLINE constexpr shared shared_if(bool a, bool b) { return static_cast<shared>((a ? 1 : 0) + (b ? 2 : 0)); }
BRG_INLINE constexpr shared either(shared x, shared y) { return shared_if(has_a(x) || has_a(y), has_b(x) || has_b(y)); }

inline thread_local const settings* scoped_settings = nullptr;

inline namespace BRG_ABI {

/// Empty if the variable is unset or blank.
inline std::string_view environment(const char* name) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): read once, and never written
  return trimmed(text == nullptr ? "" : text);
}

[[gnu::cold]] inline int environment_number(const char* name, int limit) {
  const std::string_view text = environment(name);
  int number = 0;
  for (const char digit : text)
    number = digit < '0' || digit > '9' || number > limit ? limit + 1 : 10 * number + digit - '0';
  if (number > limit) fail({name, ": \"", text, "\" is not a number from 0 to ", limit});
  return number;
}

inline void set_cap(settings& s, isa_level cap) {
  s.cap = cap;
  s.simd = best_family(cap);
  s.levels = cpu().levels & ((2U << static_cast<int>(cap)) - 1);
}

[[gnu::cold]] inline settings read_environment() {
  settings s;
  s.threads = environment_number("BRG_NUM_THREADS", max_threads);
  const std::string_view cap = environment("BRG_MAX_ISA");
  set_cap(s, cap.empty() ? no_cap : parse_isa(cap, "BRG_MAX_ISA"));
  s.verbose = environment_number("BRG_VERBOSE", 1) != 0;
  return s;
}

BRG_INLINE const settings& default_settings() {
  static constinit once<settings> from_environment;
  return scoped_settings != nullptr ? *scoped_settings : from_environment.get(read_environment);
}

inline settings resolve(const options& given) {
  if (given.threads < 0 || given.threads > max_threads)
    fail({"options.threads is ", given.threads, ", and must be from 0 to ", max_threads});
  settings s = default_settings();
  if (given.threads > 0) s.threads = given.threads;
  if (given.executor) s.executor = given.executor;
  s.verbose = given.verbose.value_or(s.verbose);
  s.winograd = given.winograd.value_or(s.winograd);
  s.batch_invariant = given.batch_invariant.value_or(s.batch_invariant);
  s.read_shared = given.read_shared.value_or(s.read_shared);
  if (given.max_isa.has_value()) set_cap(s, given.max_isa.value_or(s.cap));
  return s;
}

}  // namespace BRG_ABI
}  // namespace detail

inline namespace BRG_ABI {

/// Sets this thread's default options for as long as it lives.
class scoped_options {
 public:
  explicit scoped_options(const options& defaults) : settings_(detail::resolve(defaults)) {
    detail::scoped_settings = &settings_;
  }
  scoped_options(const scoped_options&) = delete;
  scoped_options& operator=(const scoped_options&) = delete;
  ~scoped_options() { detail::scoped_settings = outer_; }

 private:
  const detail::settings* outer_ = detail::scoped_settings;
  detail::settings settings_;
};

}  // namespace BRG_ABI
}  // namespace brg
