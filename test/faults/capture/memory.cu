// A fault over buffers of known content: element i of a buffer is 7 * i + its seed. Usage: memory <name>
#include <cuda_runtime.h>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

enum Kind { PLAIN, POOL, MANAGED };

int* filled(Kind kind, int seed, int count) {
  std::vector<int> host(count);
  for (int i = 0; i < count; i++) host[i] = 7 * i + seed;
  int* device;
  if (kind == PLAIN) cudaMalloc(&device, count * sizeof(int));
  if (kind == POOL) cudaMallocAsync(&device, count * sizeof(int), 0);
  if (kind == MANAGED) cudaMallocManaged(&device, count * sizeof(int));
  cudaMemcpy(device, host.data(), count * sizeof(int), cudaMemcpyHostToDevice);
  printf("uploaded %d %d\n", seed, count);
  return device;
}

__global__ void addFar(const int* large, const int* small, int* out, long far) {
  out[threadIdx.x] = large[threadIdx.x] + small[far];  // FAULT plain pool managed full-gpu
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

// Leaves too little for a second context, which the rescue needs.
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
      {"every-warp", everyWarp}};
  if (argc != 2 || !faults.count(argv[1])) return fprintf(stderr, "usage: memory <name>\n"), 2;
  faults[argv[1]]();
  return cudaDeviceSynchronize() != cudaSuccess;
}
