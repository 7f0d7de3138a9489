// A fault over buffers of known content: element i of a buffer is 7 * i + its seed. Usage: memory <name>
#include <cuda.h>
#include <cuda_runtime.h>
#include <unistd.h>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

enum Kind { PLAIN, POOL, MANAGED, PINNED, UNSHARED };

// Mapped memory with no handle type, as vLLM's sleep mode makes it.
int* unshared(size_t bytes) {
  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle;
  CUdeviceptr address;
  size_t rounded = (bytes + (2 << 20) - 1) >> 21 << 21;
  cuMemCreate(&handle, rounded, &properties, 0);
  cuMemAddressReserve(&address, 2 * rounded, 0, 0, 0);
  cuMemMap(address, rounded, 0, handle, 0);
  cuMemSetAccess(address, rounded, &access, 1);
  cuMemRelease(handle);
  return (int*)(address + rounded - bytes);
}

int* filled(Kind kind, int seed, int count) {
  std::vector<int> host(count);
  for (int i = 0; i < count; i++) host[i] = 7 * i + seed;
  int* device;
  if (kind == PLAIN) cudaMalloc(&device, count * sizeof(int));
  if (kind == POOL) cudaMallocAsync(&device, count * sizeof(int), 0);
  if (kind == MANAGED) cudaMallocManaged(&device, count * sizeof(int));
  if (kind == PINNED) cudaMallocHost(&device, count * sizeof(int));
  if (kind == UNSHARED) device = unshared(count * sizeof(int));
  cudaMemcpy(device, host.data(), count * sizeof(int), cudaMemcpyDefault);
  printf("uploaded %d %d\n", seed, count);
  return device;
}

__global__ void addFar(const int* large, const int* small, int* out, long far) {
  out[threadIdx.x] = large[threadIdx.x] + small[far];  // FAULT plain pool managed pinned unshared imported full-gpu
}
void launch(const int* large, const int* small, int* out) {
  printf(R"(truth {"kernel":"addFar","category":"memory-fault","access":"read","argument":1})" "\n");
  addFar<<<1, 32>>>(large, small, out, 1L << 38);
}
template <Kind kind> void over() {
  int* out;
  cudaMalloc(&out, 128);
  launch(filled(kind, 1, 1300001), filled(kind, 2, 77), out);
}
void plain() { over<PLAIN>(); }
void pool() { over<POOL>(); }
void managed() { over<MANAGED>(); }
void pinned() { over<PINNED>(); }
void noHandleType() { over<UNSHARED>(); }

// The buffers are a child's, which lives until its parent has ended.
void imported() {
  int handles[2], ended[2];
  if (pipe(handles) || pipe(ended)) return;
  cudaIpcMemHandle_t shared[2];
  if (fork() == 0) {
    close(ended[1]);
    cudaIpcGetMemHandle(&shared[0], filled(PLAIN, 1, 1 << 20));
    cudaIpcGetMemHandle(&shared[1], filled(PLAIN, 2, 1 << 19));
    cudaDeviceSynchronize();
    _exit(write(handles[1], shared, sizeof shared) < 0 || read(ended[0], shared, 1) < 0);
  }
  int *out, *opened[2];
  if (read(handles[0], shared, sizeof shared) < 0) return;
  for (int i : {0, 1}) cudaIpcOpenMemHandle((void**)&opened[i], shared[i], cudaIpcMemLazyEnablePeerAccess);
  cudaMalloc(&out, 128);
  launch(opened[0], opened[1], out);
}

// A replay faults only if it has what the program put in constant memory.
__constant__ long rowStride;
__global__ void readRow(const int* table, int* out) {
  out[threadIdx.x] = table[(threadIdx.x == 9) * rowStride];  // FAULT constant
}
void constant() {
  long far = 1L << 38;
  cudaMemcpyToSymbol(rowStride, &far, sizeof far);
  printf(R"(truth {"kernel":"readRow","category":"memory-fault","access":"read"})" "\n");
  readRow<<<1, 32>>>(filled(PLAIN, 1, 77), filled(PLAIN, 2, 32));
}

struct Batch { int rows; const int* large; char flag; struct { const int* small; long far; } inner; };
__global__ void addFarInStruct(short scale, Batch batch, int* out) {
  out[threadIdx.x] = scale * batch.large[threadIdx.x] + batch.inner.small[batch.inner.far];  // FAULT struct
}
void inStruct() {
  int* out;
  cudaMalloc(&out, 128);
  Batch batch{1, filled(PLAIN, 3, 900001) + 64, 1, {filled(PLAIN, 4, 501), 1L << 38}};
  printf(R"(truth {"kernel":"addFarInStruct","category":"memory-fault","access":"read","argument":1})" "\n");
  addFarInStruct<<<1, 32>>>(2, batch, out);
}

// Leaves too little for a second context, which a replay needs.
void fullGpu() {
  int *out, *large = filled(PLAIN, 5, 1000), *small = filled(PLAIN, 6, 77);
  cudaMalloc(&out, 128);
  addFar<<<1, 32>>>(large, small, out, 0);
  cudaDeviceSynchronize();
  size_t free, total;
  cudaMemGetInfo(&free, &total);
  void* rest;
  cudaMalloc(&rest, free - (64 << 20));
  launch(large, small, out);
}

// Every warp that the GPU can hold is there at the fault, so the dump takes seconds.
__global__ void spinThenRead(const int* small, int* out, long far) {
  for (long start = clock64(); clock64() - start < (blockIdx.x == 7 ? 20000000 : 2000000000);) {}
  out[threadIdx.x % 32] = small[blockIdx.x == 7 && threadIdx.x == 99 ? far : 0];  // FAULT every-warp
}
void everyWarp() {
  int *small = filled(PLAIN, 7, 77), *out = filled(PLAIN, 8, 32), multiprocessors;
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  printf(R"(truth {"kernel":"spinThenRead","category":"memory-fault","access":"read","block":[7,0,0]})" "\n");
  spinThenRead<<<8 * multiprocessors, 256>>>(small, out, 1L << 38);
}

int main(int argc, char** argv) {
  setbuf(stdout, nullptr);
  std::map<std::string, void (*)()> faults = {
      {"plain", plain}, {"pool", pool}, {"managed", managed}, {"struct", inStruct}, {"full-gpu", fullGpu},
      {"every-warp", everyWarp}, {"pinned", pinned}, {"unshared", noHandleType}, {"imported", imported},
      {"constant", constant}};
  if (argc != 2 || !faults.count(argv[1])) return fprintf(stderr, "usage: memory <name>\n"), 2;
  faults[argv[1]]();
  return cudaDeviceSynchronize() != cudaSuccess;
}
