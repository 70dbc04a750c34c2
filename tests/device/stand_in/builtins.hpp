// What NVRTC and hiprtc give a kernel, for the host's C++ compiler.
#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(threads)
#define __clzll(x) count_leading_zeros(x)
#define isnan __builtin_isnan
#define isfinite __builtin_isfinite
#define signbit __builtin_signbit
#define fabs __builtin_fabs

static struct {
  unsigned x;
} threadIdx, blockIdx;
static void (*yield_thread)();

static inline int count_leading_zeros(long long x) { return __builtin_clzll(x); }

static inline void __syncthreads() {
  const unsigned me = threadIdx.x;
  yield_thread();
  threadIdx.x = me;
}

#define DEFINE_ENTRY                                                                               \
  extern "C" void entry(unsigned block, unsigned thread, char **m, const kernel_numbers *numbers,  \
                        void (*barrier)()) {                                                       \
    blockIdx.x = block;                                                                            \
    threadIdx.x = thread;                                                                          \
    yield_thread = barrier;                                                                        \
    run(m[0], m[1], m[2], m[3], *numbers);                                                         \
  }
