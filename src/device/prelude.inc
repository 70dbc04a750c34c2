/* One dialect over CUDA, HIP, Metal and OpenCL. A program is one kernel:
 *
 *   KERNEL { ... }
 *
 * It sees the memory m0 to m3 as `GLOBAL char *`, and NUMBER(0) to NUMBER(15). It runs as thread
 * THREAD, of BLOCK_THREADS, in block BLOCK. Nothing may be fused or reordered. */
#define ON_DEVICE

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#pragma OPENCL FP_CONTRACT OFF
#if defined(cl_khr_fp64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#else
#define LACKS_F64
#endif
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __global
#define SHARED __local
#define OWN
#define THREAD ((uint32_t)get_local_id(0))
#define BLOCK ((uint32_t)get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define SEAM_OPEN __kernel __attribute__((reqd_work_group_size(BLOCK_THREADS, 1, 1))) void run(
#define SEAM_BUFFER(name, index) GLOBAL char *name
#define SEAM_CONSTANTS(type, name, index) const type name
#define SEAM_CLOSE )
#define __builtin_clzll(x) ((int)clz((uint64_t)(x)))

#elif defined(__METAL_VERSION__)
#include <metal_stdlib>
using namespace metal;
#pragma clang fp contract(off)
#define LACKS_F64
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL device
#define SHARED threadgroup
#define OWN thread
#define THREAD thread_in_block
#define BLOCK block_in_grid
#define BARRIER() threadgroup_barrier(mem_flags::mem_threadgroup)
#define SEAM_OPEN [[max_total_threads_per_threadgroup(BLOCK_THREADS)]] kernel void run(
#define SEAM_BUFFER(name, index) GLOBAL char *name [[buffer(index)]]
#define SEAM_CONSTANTS(type, name, index) constant type &name [[buffer(index)]]
#define SEAM_CLOSE                                                                                 \
  , uint thread_in_block [[thread_position_in_threadgroup]],                                       \
      uint block_in_grid [[threadgroup_position_in_grid]])
#define __builtin_clzll(x) ((int)clz((uint64_t)(x)))

#else /* CUDA and HIP, whose compilers are told not to fuse */
#define INLINE static __device__ inline __attribute__((always_inline))
#define GLOBAL
#define SHARED __shared__
#define OWN
#define THREAD threadIdx.x
#define BLOCK blockIdx.x
#define BARRIER() __syncthreads()
#define SEAM_BOUNDS BLOCK_THREADS
#define SEAM_OPEN extern "C" __global__ void __launch_bounds__(SEAM_BOUNDS) run(
#define SEAM_BUFFER(name, index) char *name
#define SEAM_CONSTANTS(type, name, index) const type name
#define SEAM_CLOSE )
#define MEMORY_IS_ADDRESS
#define __builtin_clzll(x) ((int)__clzll((long long)(x)))
#endif

/* Macros, since some compilers have these types already and some do not. */
#define int8_t signed_byte
#define uint8_t unsigned_byte
#define int16_t short
#define uint16_t unsigned_short
#define int32_t int
#define uint32_t unsigned_int
#define int64_t long
#define uint64_t unsigned_long
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long uint64_t;

typedef struct {
  uint64_t at[16];
} kernel_numbers;

#define SEAM_BUFFERS SEAM_BUFFER(m0, 0), SEAM_BUFFER(m1, 1), SEAM_BUFFER(m2, 2), SEAM_BUFFER(m3, 3)
#define KERNEL SEAM_OPEN SEAM_BUFFERS, SEAM_CONSTANTS(kernel_numbers, numbers, 4) SEAM_CLOSE
#define NUMBER(i) (numbers.at[i])
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

/* Loads *at. NVIDIA's cache fetches a line sector by sector, unless it is asked for all of it. */
#if __CUDA_ARCH__ >= 750 && 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1104
template <class T> INLINE T load_with_line(const T *at) { return *at; }

INLINE double load_with_line(const double *at) {
  double value;
  asm volatile("ld.global.L2::128B.f64 %0, [%1];" : "=d"(value) : "l"(at) : "memory");
  return value;
}

INLINE float load_with_line(const float *at) {
  float value;
  asm volatile("ld.global.L2::128B.f32 %0, [%1];" : "=f"(value) : "l"(at) : "memory");
  return value;
}
#else
#define load_with_line(at) (*(at))
#endif
