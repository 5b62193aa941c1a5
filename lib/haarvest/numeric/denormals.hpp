// Posterior weights often underflow at high SNR, and denormal arithmetic is up to 100 times slower.
#pragma once

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

namespace haarvest {

/// Scope guard that flushes denormals to zero on this thread. A no-op except on x86.
class FlushDenormals {
#if defined(__SSE2__)
 public:
  FlushDenormals() { _mm_setcsr(saved_ | flush_results | flush_operands); }
  ~FlushDenormals() { _mm_setcsr(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  static constexpr unsigned flush_results = 0x8000;
  static constexpr unsigned flush_operands = 0x0040;
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace haarvest
