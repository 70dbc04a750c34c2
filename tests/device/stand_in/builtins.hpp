// What NVRTC and hiprtc give a kernel, for the host's C++ compiler.
#define __device__
#define __global__
#define __shared__ static thread_local
#define __launch_bounds__(threads)
#define __clzll(x) count_leading_zeros(x)
#define __syncthreads() give_way(true)
#define __builtin_amdgcn_s_sleep(time) give_way(false)
#define __threadfence_system() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define isnan __builtin_isnan
#define isfinite __builtin_isfinite
#define signbit __builtin_signbit
#define fabs __builtin_fabs

static thread_local struct {
  unsigned x;
} threadIdx, blockIdx;
static thread_local void (*yield_thread)(bool at_barrier);

static inline int count_leading_zeros(long long x) { return __builtin_clzll(x); }

static inline void give_way(bool at_barrier) {
  const unsigned me = threadIdx.x;
  yield_thread(at_barrier);
  threadIdx.x = me;
}

extern "C" int clock_gettime(int clock, long *seconds_and_nanoseconds);

static inline long long wall_clock64() {
  long now[2];
  clock_gettime(1 /* monotonic */, now);
  return now[0] * 100000000 + now[1] / 10;
}

#define DEFINE_ENTRY                                                                               \
  extern "C" void entry(unsigned block, unsigned thread, char **m, const kernel_numbers *numbers,  \
                        void (*yield)(bool)) {                                                     \
    blockIdx.x = block;                                                                            \
    threadIdx.x = thread;                                                                          \
    yield_thread = yield;                                                                          \
    run(m[0], m[1], m[2], m[3], *numbers);                                                         \
  }
