// A CUDA runtime with no device, for a CUDA 12 build of PyTorch: its real allocator runs, and every kernel does
// nothing. cc -shared -fPIC -o DIR/libcuda.so.1 runtime.c, then run with LD_LIBRARY_PATH=DIR
// LD_PRELOAD=DIR/libcuda.so.1. STANDIN_TAKEN_GIB of its 16 GiB belong to someone else.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define TOTAL (16ul << 30)
#define PAGE (2ul << 20)
enum { OUT_OF_MEMORY = 2 };

static size_t used;

int cudaMemGetInfo(size_t *free, size_t *total) {
  const char *taken = getenv("STANDIN_TAKEN_GIB");
  *free = TOTAL - used - (taken ? strtoul(taken, NULL, 10) << 30 : 0);
  *total = TOTAL;
  return 0;
}

// The size lies in a page before the memory.
int cudaMalloc(void **address, size_t bytes) {
  size_t free, total;
  cudaMemGetInfo(&free, &total);
  if (bytes > free) return OUT_OF_MEMORY;
  char *start = mmap(NULL, PAGE + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  used += *(size_t *)start = bytes;
  *address = start + PAGE;
  return 0;
}

int cudaFree(char *address) {
  if (address) used -= *(size_t *)(address - PAGE);
  return 0;
}

int cudaGetDeviceProperties_v2(char *properties) {
  memset(properties, 0, 1032);
  strcpy(properties, "Stand-in");
  *(size_t *)(properties + 288) = TOTAL;
  // From the warp's size to the largest grid, then the capability, the multiprocessors and their threads.
  const int fields[][2] = {{308, 32},    {320, 1024},  {324, 1024}, {328, 1024}, {332, 64},  {336, 1 << 30},
                           {340, 65535}, {344, 65535}, {360, 8},    {388, 108},  {624, 2048}};
  for (size_t at = 0; at < sizeof fields / sizeof *fields; at++) *(int *)(properties + fields[at][0]) = fields[at][1];
  return 0;
}

int cudaDeviceGetStreamPriorityRange(int *least, int *greatest) { return *least = *greatest = 0; }
int cudaStreamIsCapturing(void *stream, int *status) { return *status = 0; }
int cudaStreamGetCaptureInfo_v2(void *stream, int *status) { return *status = 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active) { return !(*is_active = 1); }
int cublasLtMatmulAlgoGetHeuristic(long a, long b, long c, long d, long e, long f, long g, int h, long i, int *count) {
  return !(*count = 1);
}

#define GIVES(name, value) \
  int name(int *result) { return *result = value, 0; }
#define SUCCEEDS(name) \
  int name(void) { return 0; }

// clang-format off
GIVES(cudaGetDeviceCount, 1) GIVES(cudaGetDevice, 0) GIVES(cudaDriverGetVersion, 12090) GIVES(cudaDeviceGetAttribute, 1)
GIVES(cuCtxGetCurrent, 1)
SUCCEEDS(cudaSetDevice) SUCCEEDS(cudaGetLastError) SUCCEEDS(cudaPeekAtLastError) SUCCEEDS(cudaDeviceSynchronize)
SUCCEEDS(cudaStreamSynchronize) SUCCEEDS(cudaStreamCreateWithPriority) SUCCEEDS(cudaThreadExchangeStreamCaptureMode)
SUCCEEDS(cudaLaunchKernel) SUCCEEDS(__cudaPushCallConfiguration) SUCCEEDS(__cudaPopCallConfiguration)
SUCCEEDS(cudaMemcpyAsync) SUCCEEDS(cudaMemsetAsync) SUCCEEDS(cudaEventCreateWithFlags) SUCCEEDS(cudaEventRecord)
SUCCEEDS(cudaEventDestroy) SUCCEEDS(cudaStreamWaitEvent) SUCCEEDS(cudaPointerGetAttributes)
SUCCEEDS(cublasCreate_v2) SUCCEEDS(cublasSetStream_v2) SUCCEEDS(cublasSetWorkspace_v2) SUCCEEDS(cublasSetMathMode)
SUCCEEDS(cublasSgemm_v2) SUCCEEDS(cublasLtMatmul)
