// Compiles only if Seam's declarations agree with the vendor's header: the symbols that it selects,
// how each argument is passed, the constants and the one struct.
#if defined(CHECK_CUDA)
#include <cuda.h>
#include <nvrtc.h>
#elif defined(CHECK_HIP)
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#elif defined(CHECK_NCCL)
#include <nccl.h>
#elif defined(CHECK_NVSHMEM)
#include <nvshmem_host.h>
#else
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#endif

#include "device/gpu_api.h"
#include "device/opencl_api.h"
#include "graph_api.h"
#include "transport/gpu/nccl_api.h"
#include "transport/gpu/nvshmem_api.h"

#include <string_view>
#include <type_traits>

template <class T> constexpr size_t size_of() {
  if constexpr (std::is_void_v<T> || std::is_function_v<T>)
    return 0;
  else
    return sizeof(T);
}

// Where Seam names what a pointer points to, the sizes of that must agree too.
template <class Theirs, class Mine> constexpr bool passes_as() {
  using Target = std::remove_pointer_t<Mine>;
  if constexpr (std::is_pointer_v<Mine> && !std::is_void_v<Target>)
    return std::is_pointer_v<Theirs> && size_of<std::remove_pointer_t<Theirs>>() == sizeof(Target);
  else if constexpr (std::is_void_v<Mine>)
    return std::is_void_v<Theirs>;
  else if constexpr (std::is_class_v<Mine>)
    return std::is_class_v<Theirs> && sizeof(Theirs) == sizeof(Mine);
  else
    return std::is_scalar_v<Theirs> && !std::is_floating_point_v<Theirs> &&
           sizeof(Theirs) == sizeof(Mine);
}

template <class R, class... A, class S, class... B>
constexpr bool agrees(R (*)(A...), S (*)(B...)) {
  return passes_as<R, S>() && (passes_as<A, B>() && ...);
}

#define SPELLED(symbol) #symbol
#define CHECK(result, symbol, parameters, name)                                                    \
  static_assert(std::string_view(name) == SPELLED(symbol), "the header has a newer " name);        \
  static_assert(agrees(decltype(&symbol){}, (result(*) parameters) nullptr), name);
#define OWN_CALL(result, symbol, parameters) CHECK(result, symbol, parameters, #symbol)
#define SAME(name, theirs, value) static_assert((theirs) == (value), #name);

#if defined(CHECK_CUDA)
#define CALL(member, cuda, hip, parameters) CHECK(int, cuda, parameters, #cuda)
#define CONSTANT(name, cuda, hip, value) SAME(name, cuda, value)
CUDA_CALLS(OWN_CALL)
NVRTC_CALLS(OWN_CALL)
CUDA_CONSTANTS(SAME)
#elif defined(CHECK_HIP)
#define CALL(member, cuda, hip, parameters) CHECK(int, hip, parameters, #hip)
#define CONSTANT(name, cuda, hip, value) SAME(name, hip, value)
HIP_CALLS(OWN_CALL)
static_assert(hipIpcMemLazyEnablePeerAccess == HIP_LAZY_PEER_ACCESS(HIP_VERSION));
static_assert(hipDeviceMallocFinegrained == HIP_FINE_GRAINED);
#if HIP_VERSION >= 50600000
static_assert(hipDeviceMallocUncached == HIP_UNCACHED);
#endif
static_assert(hipMemoryTypeDevice == HIP_DEVICE_MEMORY(HIP_VERSION));
static_assert(offsetof(hipPointerAttribute_t, device) == offsetof(hip_pointer, device));
static_assert(offsetof(hipPointerAttribute_t, isManaged) == offsetof(hip_pointer, managed));
#elif defined(CHECK_NCCL)
NCCL_CALLS(OWN_CALL)
NCCL_CONSTANTS(SAME)
#elif defined(CHECK_NVSHMEM)
NVSHMEM_CALLS(OWN_CALL)
NVSHMEM_CONSTANTS(SAME)
#else
#define CONSTANT(name, value) SAME(name, CL_##name, value)
OPENCL_CALLS(OWN_CALL)
OPENCL_CONSTANTS(CONSTANT)
#endif

#ifdef CALL
GPU_CALLS(CALL)
RTC_CALLS(CALL)
GRAPH_CALLS(CALL)
GPU_CONSTANTS(CONSTANT)
#endif
