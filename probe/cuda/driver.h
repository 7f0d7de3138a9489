// The driver calls that the probe itself makes, declared here so that it builds with no CUDA toolkit.
#pragma once
#include "probe.h"

enum { CUDA_SUCCESS = 0, CUDA_NOT_INITIALIZED = 3, CUDA_NOT_READY = 600, CUDA_NOT_SUPPORTED = 801 };
enum { STREAM_LEGACY = 1, STREAM_PER_THREAD = 2 };
enum { ATTRIBUTE_COOPERATIVE = 2, ATTRIBUTE_CLUSTER = 4, ATTRIBUTE_OVERLAPS = 6 };
enum { CAPTURE_RELAXED = 2 };

typedef struct {
  uint32_t grid[3], block[3], shared_bytes;
} Dimensions;

// CUDA_KERNEL_NODE_PARAMS. `kernel` came with its second version, and counts only where `function` is null.
typedef struct {
  void *function;
  Dimensions dimensions;
  void **arguments, **extra;
  void *kernel, *context;
} KernelNode;

// CUmemLocation, CUmemAllocationProp and CUmemAccessDesc.
typedef struct {
  int type, id;
} Location;
typedef struct {
  int type, handle_types;
  Location location;
  void *windows_attributes;
  uint8_t compression, has_rdma, reserved[6];
} AllocationProperties;
typedef struct {
  Location location;
  int flags;
} Access;

#define DRIVER_FUNCTIONS(F)                                                          \
  F(cuCtxGetCurrent, void **)                                                        \
  F(cuCtxSetCurrent, void *)                                                         \
  F(cuCtxGetDevice, int *)                                                           \
  F(cuDeviceGetAttribute, int *, int, int)                                           \
  F(cuDeviceGetUuid, void *, int)                                                    \
  F(cuDriverGetVersion, int *)                                                       \
  F(cuFuncGetName, const char **, void *)                                            \
  F(cuKernelGetName, const char **, void *)                                          \
  F(cuFuncGetModule, void **, void *)                                                \
  F(cuKernelGetLibrary, void **, void *)                                             \
  F(cuFuncGetParamInfo, void *, size_t, size_t *, size_t *)                          \
  F(cuKernelGetParamInfo, void *, size_t, size_t *, size_t *)                        \
  F(cuStreamGetCaptureInfo_v2, Word, int *, uint64_t *, void **, void ***, size_t *) \
  F(cuThreadExchangeStreamCaptureMode, int *)                                        \
  F(cuGraphGetNodes, void *, void **, size_t *)                                      \
  F(cuGraphNodeGetType, void *, int *)                                               \
  F(cuGraphChildGraphNodeGetGraph, void *, void **)                                  \
  F(cuGraphKernelNodeGetParams_v2, void *, KernelNode *)                             \
  F(cuGraphKernelNodeGetAttribute, void *, int, void *)                              \
  F(cuGraphMemcpyNodeGetParams, void *, void *)                                      \
  F(cuGraphMemsetNodeGetParams, void *, void *)                                      \
  F(cuEventCreate, void **, unsigned)                                                \
  F(cuEventRecord, void *, Word)                                                     \
  F(cuStreamQuery, Word)                                                             \
  F(cuEventQuery, void *)                                                            \
  F(cuStreamWriteValue32_v2, Word, uint64_t, uint32_t, unsigned)                     \
  F(cuMemHostRegister_v2, void *, size_t, unsigned)                                  \
  F(cuMemHostGetDevicePointer_v2, uint64_t *, void *, unsigned)                      \
  F(cuMemGetAddressRange_v2, uint64_t *, size_t *, uint64_t)                         \
  F(cuPointerGetAttribute, void *, int, uint64_t)                                    \
  F(cuIpcGetMemHandle, void *, uint64_t)                                             \
  F(cuCtxSynchronize, void)                                                          \
  F(cuDevicePrimaryCtxRetain, void **, int)                                          \
  F(cuDeviceTotalMem_v2, uint64_t *, int)                                            \
  F(cuEventDestroy_v2, void *)                                                       \
  F(cuMemGetInfo_v2, size_t *, size_t *)                                             \
  F(cuMemHostAlloc, void **, size_t, unsigned)                                       \
  F(cuMemFreeHost, void *)                                                           \
  F(cuMemAddressReserve, uint64_t *, size_t, size_t, uint64_t, uint64_t)             \
  F(cuMemAddressFree, uint64_t, size_t)                                              \
  F(cuMemCreate, uint64_t *, size_t, const AllocationProperties *, uint64_t)         \
  F(cuMemRelease, uint64_t)                                                          \
  F(cuMemMap, uint64_t, size_t, size_t, uint64_t, uint64_t)                          \
  F(cuMemUnmap, uint64_t, size_t)                                                    \
  F(cuMemSetAccess, uint64_t, size_t, const Access *, size_t)                        \
  F(cuMemRetainAllocationHandle, uint64_t *, uint64_t)                               \
  F(cuMemExportToShareableHandle, int *, uint64_t, int, uint64_t)

#define DECLARE_DRIVER_FUNCTION(name, ...) int (*name)(__VA_ARGS__);
extern struct Driver { DRIVER_FUNCTIONS(DECLARE_DRIVER_FUNCTION) } driver;

// An older driver lacks some of them.
#define DRIVER(name, ...) (driver.name ? driver.name(__VA_ARGS__) : CUDA_NOT_SUPPORTED)

// Fills `driver` from the library that the program has loaded. Never loads one.
void driver_bind(void);
void *driver_symbol(const char *name);

typedef struct {
  void *context;
  int device;  // -1 where the thread has no context
} Current;
Current driver_current(void);
void driver_forget_contexts(void);
// Changes whenever a context may have been destroyed.
unsigned driver_context_generation(void);
// The context that some thread took up last, or null if none has.
void *driver_last_context(void);

// Whether a result means that a kernel has faulted and the context is lost.
bool is_device_fault(int result);
