/* The real driver: the calls that we make ourselves, and the table of those that we stand in front of. */
#pragma once

#include <stdbool.h>

#include "cuda_api.h"
#include "export.h"
#include "hot.h"

/* None of these synchronises, and only the checks query. A call that this driver lacks is NULL: go through DRIVER(). */
#define DRIVER_CALLS(X)                                                                                  \
  X(cuDriverGetVersion, int *)                                                                           \
  X(cuDeviceGetCount, int *)                                                                             \
  X(cuDeviceGetUuid, uint8_t *, int)                                                                     \
  X(cuDeviceGetUuid_v2, uint8_t *, int)                                                                  \
  X(cuDeviceTotalMem_v2, size_t *, int)                                                                  \
  X(cuMemGetInfo_v2, size_t *, size_t *)                                                                 \
  X(cuDeviceGetAttribute, int *, int, int)                                                               \
  X(cuDevicePrimaryCtxGetState, int, unsigned *, int *)                                                  \
  X(cuDeviceCanAccessPeer, int *, int, int)                                                              \
  X(cuDevicePrimaryCtxRetain, CUcontext *, int)                                                          \
  X(cuEventCreate, CUevent *, unsigned)                                                                  \
  X(cuEventRecord, CUevent, CUstream)                                                                    \
  X(cuEventQuery, CUevent)                                                                               \
  X(cuEventDestroy_v2, CUevent)                                                                          \
  X(cuMemAddressReserve, CUdeviceptr *, size_t, size_t, CUdeviceptr, unsigned long long)                 \
  X(cuMemAddressFree, CUdeviceptr, size_t)                                                               \
  X(cuLaunchKernel, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,    \
    CUstream, void **, void **)                                                                          \
  X(cuCtxGetCurrent, CUcontext *)                                                                        \
  X(cuCtxGetDevice, int *)                                                                               \
  X(cuCtxPushCurrent_v2, CUcontext)                                                                      \
  X(cuCtxPopCurrent_v2, CUcontext *)                                                                     \
  X(cuStreamGetCtx, CUstream, CUcontext *)                                                               \
  X(cuStreamGetFlags, CUstream, unsigned *)                                                              \
  X(cuStreamIsCapturing, CUstream, int *)                                                                \
  X(cuStreamGetCaptureInfo_v2, CUstream, int *, uint64_t *, CUgraph *, const CUgraphNode **, size_t *)   \
  X(cuStreamGetCaptureInfo_v3, CUstream, int *, uint64_t *, CUgraph *, const CUgraphNode **,             \
    const uint64_t **, size_t *)                                                                         \
  X(cuStreamWriteValue32_v2, CUstream, CUdeviceptr, uint32_t, unsigned)                                  \
  X(cuStreamBatchMemOp_v2, CUstream, unsigned, struct cu_memop *, unsigned)                              \
  X(cuThreadExchangeStreamCaptureMode, int *)                                                            \
  X(cuMemHostRegister_v2, void *, size_t, unsigned)                                                      \
  X(cuMemHostGetDevicePointer_v2, CUdeviceptr *, void *, unsigned)                                       \
  X(cuIpcGetMemHandle, struct cu_ipc_handle *, CUdeviceptr)                                              \
  X(cuMemExportToShareableHandle, void *, uint64_t, int, unsigned long long)                             \
  X(cuMemRetainAllocationHandle, uint64_t *, CUdeviceptr)                                                \
  X(cuMemRelease, uint64_t)                                                                              \
  X(cuFuncGetName, const char **, CUfunction)                                                            \
  X(cuKernelGetName, const char **, CUfunction)                                                          \
  X(cuFuncGetModule, void **, CUfunction)                                                                \
  X(cuKernelGetLibrary, void **, CUfunction)                                                             \
  X(cuFuncGetParamInfo, CUfunction, size_t, size_t *, size_t *)                                          \
  X(cuKernelGetParamInfo, CUfunction, size_t, size_t *, size_t *)                                        \
  X(cuGraphGetNodes, CUgraph, CUgraphNode *, size_t *)                                                   \
  X(cuGraphNodeGetType, CUgraphNode, int *)                                                              \
  X(cuGraphNodeGetDependencies, CUgraphNode, CUgraphNode *, size_t *)                                    \
  X(cuGraphNodeGetDependencies_v2, CUgraphNode, CUgraphNode *, uint64_t *, size_t *)                     \
  X(cuGraphKernelNodeGetParams, CUgraphNode, struct cu_kernel_node *)                                    \
  X(cuGraphKernelNodeGetParams_v2, CUgraphNode, struct cu_kernel_node *)                                 \
  X(cuModuleLoadData, void **, const void *)                                                             \
  X(cuModuleGetFunction, CUfunction *, void *, const char *)                                             \
  X(cuGraphAddKernelNode, CUgraphNode *, CUgraph, const CUgraphNode *, size_t,                           \
    const struct cu_kernel_node *)                                                                       \
  X(cuGraphAddDependencies, CUgraph, const CUgraphNode *, const CUgraphNode *, size_t)                   \
  X(cuGraphRemoveDependencies, CUgraph, const CUgraphNode *, const CUgraphNode *, size_t)                \
  X(cuGraphDestroyNode, CUgraphNode)

extern struct driver {
#define X(name, ...) CUresult (*name)(__VA_ARGS__);
  DRIVER_CALLS(X)
#undef X
  void *library; /* its handle from dlopen, or NULL */
} driver;

#define DRIVER(name, ...) (USUALLY(driver.name) ? driver.name(__VA_ARGS__) : CU_NOT_SUPPORTED)

/* Around calls that another thread's global capture would otherwise forbid, and be broken by. */
int driver_relax_capture(void);
void driver_restore_capture(int mode);

CUcontext driver_current_context(void);

/* One exported symbol, which is one exact signature of a call. */
struct hook {
  const char *symbol;
  const char *call; /* what cuGetProcAddress knows it by, */
  int version;      /* from which CUDA version, */
  bool per_thread;  /* and whether stream 0 means the per-thread stream */
  bool vital;       /* whether the recording is incomplete without it */
  void *wrapper, *real;
};

#ifndef HOOKS_LAYOUT
#define HOOKS_LAYOUT
#endif

#ifndef HOOKS_ARE_VITAL
#define HOOKS_ARE_VITAL true
#endif

static inline void *hook_real(const struct hook *hook) { return hook->real; } /* NULL if the driver lacks it */

/* Defines a wrapper. In its body, `real` is the driver's function and `hook` is its entry in the table. */
#define HOOK(symbol, call, version, per_thread, parameters, ...)                                     \
  CUresult symbol parameters;                                                                        \
  static struct hook hook_##symbol = {#symbol, #call, version, per_thread, HOOKS_ARE_VITAL,          \
                                      (void *)symbol, NULL};                                         \
  __attribute__((section("ff_hooks"), used)) static struct hook *listed_##symbol = &hook_##symbol;   \
  HOOKS_LAYOUT CUresult symbol parameters {                                                          \
    struct hook *hook = &hook_##symbol;                                                              \
    __typeof__(&symbol) real = (__typeof__(&symbol))hook_real(hook);                                 \
    __VA_ARGS__                                                                                      \
  }

/* A call and its twin for programs compiled with per-thread default streams, which CUDA 7 brought. */
#define HOOK_TWINS(symbol, suffix, call, version, parameters, ...) \
  HOOK(symbol, call, version, false, parameters, __VA_ARGS__)      \
  HOOK(symbol##suffix, call, (version) < 7000 ? 7000 : (version), true, parameters, __VA_ARGS__)

#define STREAM_HOOK(symbol, call, version, parameters, ...) \
  HOOK_TWINS(symbol, _ptsz, call, version, parameters, __VA_ARGS__)

/* The stream that a handle means in this call, spelt so that it means the same in any other. */
static inline CUstream hook_stream(const struct hook *hook, CUstream stream) {
  return stream ? stream : hook->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}
