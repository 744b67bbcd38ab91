// Loads, stores and products in the compiler's own vector types, for tags that have no better way to spell them.
// Included after lanes.inc.

/// Loads a `From` for each lane of `To` and extends it.
template <class To, class From> BRG_TARGET static reg<To> extend(const void* p) {
#if defined(BRG_X64)
  // For SSE2, GCC would convert lane by lane. So each value is repeated to fill its lane, and shifted down.
  if constexpr (vector_bytes == 16) {
    std::uint64_t low = 0;
    std::memcpy(&low, p, 16 / sizeof(To) * sizeof(From));
    __m128i x = _mm_cvtsi64_si128(static_cast<long long>(low));
    if constexpr (sizeof(From) == 1) x = _mm_unpacklo_epi8(x, x);
    if constexpr (sizeof(To) == 4) x = _mm_unpacklo_epi16(x, x);
    using lane = std::conditional_t<std::is_signed_v<From>, std::make_signed_t<To>, std::make_unsigned_t<To>>;
    return (reg<lane>::of(x) >> 8 * (sizeof(To) - sizeof(From))).template as<To>();
  }
#endif
  // NOLINTNEXTLINE(modernize-use-using): GCC needs typedef
  typedef From part __attribute__((vector_size(vector_bytes / sizeof(To) * sizeof(From))));
  part x;
  std::memcpy(&x, p, sizeof x);
  return reg<To>::of(__builtin_convertvector(x, typename reg<To>::native));
}
/// Stores the low `To` of each word.
template <class To> BRG_TARGET static void truncate(void* p, const words& x) {
  typedef To part __attribute__((vector_size(vector_bytes / 4 * sizeof(To))));  // NOLINT(modernize-use-using)
  const part low = __builtin_convertvector(x.v, part);
  std::memcpy(p, &low, sizeof low);
}

/// Loads 16 bytes from each of the addresses `p + i * stride` that it takes to fill a register.
BRG_TARGET static words load_quads(const std::byte* p, index stride) {
  words r;
  for (index i = 0; i < vector_bytes / 16; ++i) std::memcpy(detail::bytes_of(&r.v) + 16 * i, p + i * stride, 16);
  return r;
}

template <std::floating_point T> BRG_TARGET static void multiply_add(reg<T>& c, const reg<T>& a, const reg<T>& b) {
  c.v = fma(a, b, c).v;
}
/// Multiplies the signed 16-bit halves of each word and adds the two products to `c`.
BRG_TARGET static void multiply_add(words& c, const words& a, const words& b) {
#if defined(BRG_X64)
  // The compilers do not find this instruction in the form below, and SSE2 has no 32-bit product.
  words r;
  for (int at = 0; at < vector_bytes; at += 16) {
    const auto piece = [at](const words& x) { return _mm_loadu_si128((const __m128i*)(detail::bytes_of(&x.v) + at)); };
    _mm_storeu_si128((__m128i*)(detail::bytes_of(&r.v) + at), _mm_madd_epi16(piece(a), piece(b)));
  }
  c.v += r.v;
#else
  const auto high = [](const words& x) BRG_LAMBDA { return (x.template as<int>() >> 16).template as<unsigned>(); };
  c = c + high(a << 16) * high(b << 16) + high(a) * high(b);
#endif
}
