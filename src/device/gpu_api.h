/* The parts of CUDA and HIP that Seam calls, declared here so that building needs neither. The
 * tests compare all of it with the vendors' headers. Every handle is a pointer, and every call
 * returns 0 or an error. CUDA's symbols are the versioned ones that cuda.h selects. */
#ifndef SEAM_DEVICE_GPU_API_H
#define SEAM_DEVICE_GPU_API_H

#include <stddef.h>

typedef struct {
  char bytes[64];
} ipc_handle;

/* Memory is shared in multiples of this size. */
enum { IPC_ALIGNMENT = 2 << 20 };

/* Flags of hipExtMallocWithFlags, and the first version that has the second. */
enum { HIP_FINE_GRAINED = 1, HIP_UNCACHED = 3, HIP_HAS_UNCACHED = 50600000 };

/* clang-format off */
/* X(member, CUDA's symbol, HIP's symbol, parameters) */
#define GPU_CALLS(X)                                                                               \
  X(count_devices, cuDeviceGetCount, hipGetDeviceCount, (int *))                                   \
  X(get_device, cuDeviceGet, hipDeviceGet, (int *, int))                                           \
  X(get_name, cuDeviceGetName, hipDeviceGetName, (char *, int, int))                               \
  X(get_bus, cuDeviceGetPCIBusId, hipDeviceGetPCIBusId, (char *, int, int))                        \
  X(synchronize, cuCtxSynchronize, hipDeviceSynchronize, (void))                                   \
  X(swap_capture_mode, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode,      \
    (int *))                                                                                       \
  X(allocate, cuMemAlloc_v2, hipMalloc, (void **, size_t))                                         \
  X(release, cuMemFree_v2, hipFree, (void *))                                                      \
  X(allocate_pinned, cuMemHostAlloc, hipHostMalloc, (void **, size_t, unsigned))                   \
  X(release_pinned, cuMemFreeHost, hipHostFree, (void *))                                          \
  X(get_handle, cuIpcGetMemHandle, hipIpcGetMemHandle, (ipc_handle *, void *))                     \
  X(open_handle, cuIpcOpenMemHandle_v2, hipIpcOpenMemHandle, (void **, ipc_handle, unsigned))      \
  X(close_handle, cuIpcCloseMemHandle, hipIpcCloseMemHandle, (void *))                             \
  X(fill, cuMemsetD8Async, hipMemsetD8Async, (void *, unsigned char, size_t, void *))              \
  X(upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, (void *, void *, size_t, void *))            \
  X(download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, (void *, void *, size_t, void *))          \
  X(load_module, cuModuleLoadData, hipModuleLoadData, (void **, const void *))                     \
  X(unload_module, cuModuleUnload, hipModuleUnload, (void *))                                      \
  X(get_function, cuModuleGetFunction, hipModuleGetFunction, (void **, void *, const char *))      \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel,                                                 \
    (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,         \
     void **, void **))                                                                            \
  X(get_priorities, cuCtxGetStreamPriorityRange, hipDeviceGetStreamPriorityRange, (int *, int *))  \
  X(create_stream, cuStreamCreateWithPriority, hipStreamCreateWithPriority,                        \
    (void **, unsigned, int))                                                                      \
  X(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, (void *))                                \
  X(is_capturing, cuStreamIsCapturing, hipStreamIsCapturing, (void *, int *))                      \
  X(query_stream, cuStreamQuery, hipStreamQuery, (void *))                                         \
  X(await, cuStreamWaitEvent, hipStreamWaitEvent, (void *, void *, unsigned))                      \
  X(create_event, cuEventCreate, hipEventCreateWithFlags, (void **, unsigned))                     \
  X(destroy_event, cuEventDestroy_v2, hipEventDestroy, (void *))                                   \
  X(record, cuEventRecord, hipEventRecord, (void *, void *))                                       \
  X(query_event, cuEventQuery, hipEventQuery, (void *))

#define RTC_CALLS(X)                                                                               \
  X(create, nvrtcCreateProgram, hiprtcCreateProgram,                                               \
    (void **, const char *, const char *, int, const char **, const char **))                      \
  X(destroy, nvrtcDestroyProgram, hiprtcDestroyProgram, (void **))                                 \
  X(compile, nvrtcCompileProgram, hiprtcCompileProgram, (void *, int, const char **))              \
  X(log_size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, (void *, size_t *))                 \
  X(log, nvrtcGetProgramLog, hiprtcGetProgramLog, (void *, char *))                                \
  X(code_size, nvrtcGetCUBINSize, hiprtcGetCodeSize, (void *, size_t *))                           \
  X(code, nvrtcGetCUBIN, hiprtcGetCode, (void *, char *))

/* X(result, symbol, parameters) */
#define CUDA_CALLS(X)                                                                              \
  X(int, cuInit, (unsigned))                                                                       \
  X(int, cuDriverGetVersion, (int *))                                                              \
  X(int, cuGetErrorString, (int, const char **))                                                   \
  X(int, cuDeviceGetAttribute, (int *, int, int))                                                  \
  X(int, cuDevicePrimaryCtxRetain, (void **, int))                                                 \
  X(int, cuCtxGetCurrent, (void **))                                                               \
  X(int, cuCtxGetDevice, (int *))                                                                  \
  X(int, cuCtxPushCurrent_v2, (void *))                                                            \
  X(int, cuCtxPopCurrent_v2, (void **))                                                            \
  X(int, cuPointerGetAttributes, (unsigned, int *, void **, const void *))

#define NVRTC_CALLS(X)                                                                             \
  X(int, nvrtcVersion, (int *, int *))                                                             \
  X(int, nvrtcGetNumSupportedArchs, (int *))                                                       \
  X(int, nvrtcGetSupportedArchs, (int *))                                                          \
  X(int, nvrtcGetPTXSize, (void *, size_t *))                                                      \
  X(int, nvrtcGetPTX, (void *, char *))

#define HIP_CALLS(X)                                                                               \
  X(int, hipRuntimeGetVersion, (int *))                                                            \
  X(const char *, hipGetErrorString, (int))                                                        \
  X(int, hipGetLastError, (void))                                                                  \
  X(int, hipGetDevice, (int *))                                                                    \
  X(int, hipSetDevice, (int))                                                                      \
  X(int, hipDevicePrimaryCtxGetState, (int, unsigned *, int *))                                    \
  X(int, hipExtMallocWithFlags, (void **, size_t, unsigned))                                       \
  X(int, hipPointerGetAttributes, (hip_pointer *, const void *))

/* X(name, CUDA's name, HIP's name, value) */
#define GPU_CONSTANTS(X)                                                                           \
  X(GPU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, hipErrorOutOfMemory, 2)                           \
  X(GPU_NOT_READY, CUDA_ERROR_NOT_READY, hipErrorNotReady, 600)                                    \
  X(GPU_CAPTURING, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, hipErrorStreamCaptureUnsupported, 900)   \
  X(GPU_NON_BLOCKING, CU_STREAM_NON_BLOCKING, hipStreamNonBlocking, 1)                             \
  X(GPU_NO_TIMING, CU_EVENT_DISABLE_TIMING, hipEventDisableTiming, 2)                              \
  X(GPU_NOT_CAPTURING, CU_STREAM_CAPTURE_STATUS_NONE, hipStreamCaptureStatusNone, 0)               \
  X(GPU_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED, hipStreamCaptureModeRelaxed, 2)

/* X(name, the vendor's name, value) */
#define CUDA_CONSTANTS(X)                                                                          \
  X(CUDA_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                  \
  X(CUDA_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                  \
  X(CUDA_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                         \
  X(CUDA_IS_MANAGED, CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                           \
  X(CUDA_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                          \
  X(CUDA_LAZY_PEER_ACCESS, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)                                  \
  X(CUDA_DEVICE_MEMORY, CU_MEMORYTYPE_DEVICE, 2)
/* clang-format on */

/* hipPointerAttribute_t. HIP 6 renumbered the types, and the flag below. */
typedef struct {
  int type, device;
  void *device_pointer, *host_pointer;
  int managed;
  unsigned flags;
} hip_pointer;

#define HIP_DEVICE_MEMORY(version) ((version) >= 60000000 ? 2 : 1)
#define HIP_LAZY_PEER_ACCESS(version) ((version) >= 60000000 ? 1U : 0U)

#define GPU_CONSTANT(name, cuda, hip, value) name = (value),
#define CUDA_CONSTANT(name, cuda, value) name = (value),
enum { GPU_CONSTANTS(GPU_CONSTANT) CUDA_CONSTANTS(CUDA_CONSTANT) };

#endif
