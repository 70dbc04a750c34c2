/* For kernels that meet other processes, which only CUDA and HIP can. Words are aligned. */

INLINE uint64_t peek(const void *at) { return *(const volatile uint64_t *)at; }

#define PUBLISH(at, value) (*(volatile uint64_t *)(at) = (value))
#define FENCE() __threadfence_system()

#ifdef __CUDA_ARCH__
INLINE uint64_t nanoseconds(void) {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}
#define PAUSE()
#else
/* The clock of AMD's GPUs runs at 100 MHz or less, so a wait is never cut short. */
INLINE uint64_t nanoseconds(void) { return 10 * (uint64_t)wall_clock64(); }
#define PAUSE() __builtin_amdgcn_s_sleep(1)
#endif

/* Bounds a spin. Starts as {limit}, in nanoseconds. */
typedef struct {
  uint64_t limit, since;
  uint32_t polls;
} spin;

/* Call between polls. False once the time is up. */
INLINE bool keep_waiting(spin *p) {
  PAUSE();
  if (++p->polls % 64 != 0) return true;
  const uint64_t now = nanoseconds();
  if (p->since == 0) p->since = now;
  return now - p->since <= p->limit;
}
