// What NVRTC and hiprtc give a kernel, for the host's C++ compiler, and the stand-in's way into it.
enum { SPIN, BARRIER_REACHED, FENCE_PASSED }; // as in grid.c
#define __device__
#define __global__
#define __shared__ static thread_local
#define __launch_bounds__(...)
#define __clzll(x) count_leading_zeros(x)
#define __syncthreads() give_way(BARRIER_REACHED)
#define __builtin_amdgcn_s_sleep(time) give_way(SPIN)
#define atomicAdd(at, value) __atomic_fetch_add(at, value, __ATOMIC_RELAXED)

static thread_local struct {
  unsigned x;
} threadIdx, blockIdx;
static thread_local void (*yield_thread)(int why);

static inline int count_leading_zeros(long long x) { return __builtin_clzll(x); }

static inline void give_way(int why) {
  const unsigned me = threadIdx.x;
  yield_thread(why);
  threadIdx.x = me;
}

static inline void __threadfence_system() {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  if (threadIdx.x < 2) give_way(FENCE_PASSED);
}

#ifndef __METAL_VERSION__
#define isnan __builtin_isnan
#define isfinite __builtin_isfinite
#define signbit __builtin_signbit
#define fabs __builtin_fabs
#endif

extern "C" int clock_gettime(int clock, long *seconds_and_nanoseconds);

static inline long long wall_clock64() {
  long now[2];
  clock_gettime(1 /* monotonic */, now);
  return now[0] * 100000000 + now[1] / 10;
}

// A kernel's parameters are memory, a struct of constants, and with Metal its thread and block.
struct given {
  char *const *memory;
  const void *constants;
  const unsigned *position;
};
template <class T> struct parameter {
  static constexpr unsigned bytes = sizeof(T), buffers = 0;
  static T &next(given &g) { return *(T *)g.constants; }
};
template <class T> struct parameter<T &> : parameter<T> {};
template <> struct parameter<char *> {
  static constexpr unsigned bytes = 0, buffers = 1;
  static char *next(given &g) { return *g.memory++; }
};
template <> struct parameter<unsigned> {
  static constexpr unsigned bytes = 0, buffers = 0;
  static unsigned next(given &g) { return *g.position++; }
};

template <class... P> struct in_order { // braces evaluate from the left
  in_order(void (*f)(P...), P... p) { f(p...); }
};
template <class... P> static void call_kernel(void (*f)(P...), given g) {
  in_order<P...>{f, parameter<P>::next(g)...};
}
template <class... P> constexpr unsigned bytes_of(void (*)(P...)) {
  return (parameter<P>::bytes + ...);
}
template <class... P> constexpr unsigned buffers_of(void (*)(P...)) {
  return (parameter<P>::buffers + ...);
}

#define DEFINE_ENTRY                                                                               \
  extern "C" const unsigned constant_bytes = bytes_of(run), nmemory = buffers_of(run);             \
  extern "C" void entry(unsigned block, unsigned index, char **m, const void *constants,           \
                        void (*yield)(int)) {                                                      \
    const unsigned position[] = {threadIdx.x = index, blockIdx.x = block};                         \
    yield_thread = yield;                                                                          \
    call_kernel(run, {m, constants, position});                                                    \
  }
