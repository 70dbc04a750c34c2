/* The parts of OpenCL 1.2 that Seam calls, declared here so that building needs no headers. The
 * tests compare all of it with Khronos's. Every handle is a pointer. */
#ifndef SEAM_DEVICE_OPENCL_API_H
#define SEAM_DEVICE_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

#define ASKING uint32_t, size_t, void *, size_t * /* what, room, answer, its size */
#define EVENTS uint32_t, void *const *, void **   /* to wait for, and the new one */

/* clang-format off */
/* X(result, symbol, parameters) */
#define OPENCL_CALLS(X)                                                                            \
  X(int, clGetPlatformIDs, (uint32_t, void **, uint32_t *))                                        \
  X(int, clGetDeviceIDs, (void *, uint64_t, uint32_t, void **, uint32_t *))                        \
  X(int, clGetDeviceInfo, (void *, ASKING))                                                        \
  X(void *, clCreateContext, (const void *, uint32_t, void **, void *, void *, int *))             \
  X(int, clRetainContext, (void *))                                                                \
  X(int, clReleaseContext, (void *))                                                               \
  X(void *, clCreateCommandQueue, (void *, void *, uint64_t, int *))                               \
  X(int, clGetCommandQueueInfo, (void *, ASKING))                                                  \
  X(int, clRetainCommandQueue, (void *))                                                           \
  X(int, clReleaseCommandQueue, (void *))                                                          \
  X(int, clFlush, (void *))                                                                        \
  X(int, clFinish, (void *))                                                                       \
  X(void *, clCreateBuffer, (void *, uint64_t, size_t, void *, int *))                             \
  X(int, clGetMemObjectInfo, (void *, ASKING))                                                     \
  X(int, clReleaseMemObject, (void *))                                                             \
  X(void *, clEnqueueMapBuffer, (void *, void *, uint32_t, uint64_t, size_t, size_t, EVENTS,       \
                                 int *))                                                           \
  X(int, clEnqueueUnmapMemObject, (void *, void *, void *, EVENTS))                                \
  X(int, clEnqueueMigrateMemObjects, (void *, uint32_t, void *const *, uint64_t, EVENTS))          \
  X(int, clEnqueueReadBuffer, (void *, void *, uint32_t, size_t, size_t, void *, EVENTS))          \
  X(int, clEnqueueWriteBuffer, (void *, void *, uint32_t, size_t, size_t, void *, EVENTS))         \
  X(void *, clCreateProgramWithSource, (void *, uint32_t, const char **, const size_t *, int *))   \
  X(void *, clCreateProgramWithBinary, (void *, uint32_t, void **, const size_t *, char **, int *, \
                                        int *))                                                    \
  X(int, clGetProgramInfo, (void *, ASKING))                                                       \
  X(int, clBuildProgram, (void *, uint32_t, void **, const char *, void *, void *))                \
  X(int, clGetProgramBuildInfo, (void *, void *, ASKING))                                          \
  X(int, clReleaseProgram, (void *))                                                               \
  X(void *, clCreateKernel, (void *, const char *, int *))                                         \
  X(int, clSetKernelArg, (void *, uint32_t, size_t, const void *))                                 \
  X(int, clReleaseKernel, (void *))                                                                \
  X(int, clEnqueueNDRangeKernel, (void *, void *, uint32_t, const size_t *, const size_t *,        \
                                  const size_t *, EVENTS))                                         \
  X(int, clEnqueueMarkerWithWaitList, (void *, EVENTS))                                            \
  X(int, clEnqueueBarrierWithWaitList, (void *, EVENTS))                                           \
  X(int, clGetEventInfo, (void *, ASKING))                                                         \
  X(int, clReleaseEvent, (void *))

/* X(name without CL_, value) */
#define OPENCL_CONSTANTS(X)                                                                        \
  X(MEM_OBJECT_ALLOCATION_FAILURE, -4) X(OUT_OF_HOST_MEMORY, -6) X(INVALID_BUFFER_SIZE, -61)       \
  X(DEVICE_TYPE_CPU, 2) X(DEVICE_TYPE_GPU, 4) X(DEVICE_TYPE_ACCELERATOR, 8)                        \
  X(DEVICE_NAME, 0x102B) X(DEVICE_SINGLE_FP_CONFIG, 0x101B) X(DEVICE_DOUBLE_FP_CONFIG, 0x1032)     \
  X(FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128)                                                         \
  X(QUEUE_CONTEXT, 0x1090) X(QUEUE_DEVICE, 0x1091) X(QUEUE_PROPERTIES, 0x1093)                     \
  X(QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 1)                                                        \
  X(MEM_READ_WRITE, 1) X(MEM_ALLOC_HOST_PTR, 16) X(MAP_READ, 1) X(MAP_WRITE, 2)                    \
  X(MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 2)                                                       \
  X(MEM_SIZE, 0x1102) X(MEM_CONTEXT, 0x1106) X(MEM_ASSOCIATED_MEMOBJECT, 0x1107)                   \
  X(MEM_OFFSET, 0x1108) X(PROGRAM_BUILD_LOG, 0x1183)                                               \
  X(DRIVER_VERSION, 0x102D) X(PROGRAM_BINARY_SIZES, 0x1165) X(PROGRAM_BINARIES, 0x1166)            \
  X(EVENT_COMMAND_EXECUTION_STATUS, 0x11D3) X(COMPLETE, 0)
/* clang-format on */

#define OPENCL_CONSTANT(name, value) OPENCL_##name = (value),
enum { OPENCL_CONSTANTS(OPENCL_CONSTANT) };

#endif
