// Faults that leave little evidence, or evidence that misleads. Usage: awkward <name>
#include <cooperative_groups.h>
#include <cuda_awbarrier_primitives.h>
#include <cuda_runtime.h>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

template <class T> T* upload(const std::vector<T>& host) {
  T* device;
  cudaMalloc(&device, host.size() * sizeof(T));
  cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}
template <class T> T* counting(int count, int at, T value) {
  std::vector<T> host(count);
  for (int i = 0; i < count; i++) host[i] = i;
  host[at] = value;
  return upload(host);
}

// Lets the host queue every launch before the first one runs.
__global__ void stall() { for (long start = clock64(); clock64() - start < 100000000;) {} }
__global__ void setSlot(long* slots, int at, long value) { slots[at] = value; }
__global__ void storeKeys(float* cache, const long* slots, float key) {
  cache[slots[blockIdx.x] * 32 + threadIdx.x] = key;  // FAULT every-layer later-step last-layer one-of-many
}
void queueBehindStall(float* cache, long* slots) {
  storeKeys<<<1, 32>>>(cache, slots, 0);
  setSlot<<<1, 1>>>(slots, 0, 0);
  cudaDeviceSynchronize();
  stall<<<1, 1>>>();
}
void storeTruth(const char* more = "") {
  printf(R"(truth {"kernel":"storeKeys","category":"memory-fault","access":"write","argument":0,"block":[5,0,0],)"
         R"("badElement":[5],"badValue":9000000000,"grid":[8,1,1]%s})" "\n", more);
}
// The warp exits, and any of many queued launches would fault alike.
void everyLayer() {
  std::vector<float*> caches;
  for (int layer = 0; layer < 24; layer++) caches.push_back(upload(std::vector<float>(8 * 32)));
  auto slots = counting<long>(8, 5, 9000000000);
  storeTruth();
  queueBehindStall(caches[0], slots);
  for (auto cache : caches) storeKeys<<<8, 32>>>(cache, slots, 1);
}
// The first launches ran clean, though they would fault on the slots as they are saved.
void laterStep() {
  auto cache = upload(std::vector<float>(8 * 32));
  auto slots = counting<long>(8, 5, 5);
  storeTruth();
  queueBehindStall(cache, slots);
  for (int step = 0; step < 6; step++) {
    if (step == 3) setSlot<<<1, 1>>>(slots, 5, 9000000000);
    storeKeys<<<8, 32>>>(cache, slots, step);
  }
}
// Only one of the queued launches has a bad slot.
void oneBadLaunch(int launches, int bad) {
  auto cache = upload(std::vector<float>(8 * 32));
  std::vector<long*> slots;
  for (int layer = 0; layer < launches; layer++) slots.push_back(counting<long>(8, 5, layer == bad ? 9000000000 : 5));
  char more[100];
  snprintf(more, sizeof more, R"(,"arguments":["%p","%p",1.0])", cache, slots[bad]);
  storeTruth(more);
  queueBehindStall(cache, slots[0]);
  for (auto each : slots) storeKeys<<<8, 32>>>(cache, each, 1);
}
void lastLayer() { oneBadLaunch(6, 5); }
void oneOfMany() { oneBadLaunch(40, 30); }

__device__ float gains[64];
__global__ void applyGain(const int* channels, float* out) {
  out[threadIdx.x] = gains[channels[threadIdx.x]];  // FAULT module-variable
}
void moduleVariable() {
  printf(R"(truth {"kernel":"applyGain","category":"memory-fault","access":"read","thread":[50,0,0],)"
         R"("badElement":[50],"badValue":2000000000})" "\n");
  applyGain<<<1, 64>>>(counting(64, 50, 2000000000), upload(std::vector<float>(64)));
}

__global__ void localCounts(const int* digits, int* out) {
  int counts[64] = {};
  counts[digits[threadIdx.x]]++;  // FAULT local-array
  out[threadIdx.x] = counts[digits[0]];
}
void localArray() {
  printf(R"(truth {"kernel":"localCounts","category":"memory-fault","space":"local","thread":[37,0,0],)"
         R"("badElement":[37],"badValue":1000000})" "\n");
  localCounts<<<1, 64>>>(counting(64, 37, 1000000), upload(std::vector<int>(64)));
}

__device__ __noinline__ int depthOf(const int* parents, int node) {
  return node == 0 ? 0 : (depthOf(parents, parents[node]) * 3) ^ parents[node + 1];
}
__global__ void depths(const int* parents, int* out) { out[threadIdx.x] = depthOf(parents, threadIdx.x); }
void endlessRecursion() {
  printf(R"(truth {"kernel":"depths","category":"memory-fault","thread":[1,0,0],"cause":"stack-overflow"})" "\n");
  depths<<<1, 2>>>(counting(8, 0, 0), upload(std::vector<int>(2)));
}

__global__ void afterGridSync(const int* next, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = i;
  cooperative_groups::this_grid().sync();
  out[i] += next[next[i]];  // FAULT cooperative
}
void cooperative() {
  auto next = counting(256, 200, 2000000000), out = upload(std::vector<int>(256));
  void* arguments[] = {&next, &out};
  printf(R"(truth {"kernel":"afterGridSync","category":"memory-fault","access":"read","block":[3,0,0],"thread":[8,0,0],)"
         R"("grid":[4,1,1],"argument":0,"badElement":[200],"badValue":2000000000})" "\n");
  cudaLaunchCooperativeKernel((void*)afterGridSync, 4, 64, arguments);
}

__global__ void throughShared(const float* table, const int* rows, float* out) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = rows[blockIdx.x * 128 + threadIdx.x];
  __syncthreads();
  out[blockIdx.x * 128 + threadIdx.x] = table[staged[127 - threadIdx.x]];  // FAULT staged-index
}
// Another warp loaded the index, into more shared memory than a kernel gets without asking.
void stagedIndex() {
  cudaFuncSetAttribute(throughShared, cudaFuncAttributeMaxDynamicSharedMemorySize, 60 << 10);
  printf(R"(truth {"kernel":"throughShared","category":"memory-fault","access":"read","block":[2,0,0],"thread":[117,0,0],)"
         R"("argument":0,"badElement":[266],"badValue":2000000000})" "\n");
  throughShared<<<4, 128, 60 << 10>>>(upload(std::vector<float>(512)), counting(512, 266, 2000000000), upload(std::vector<float>(512)));
}

__global__ void __cluster_dims__(2) fromNeighbour(const float* table, const int* rows, float* out) {
  __shared__ float own[32];
  auto cluster = cooperative_groups::this_cluster();
  int i = blockIdx.x * 32 + threadIdx.x;
  own[threadIdx.x] = table[rows[i]];  // FAULT cluster
  cluster.sync();
  out[i] = cluster.map_shared_rank(own, cluster.block_rank() ^ 1)[threadIdx.x];
  cluster.sync();
}
void inCluster() {
  printf(R"(truth {"kernel":"fromNeighbour","category":"memory-fault","access":"read","block":[5,0,0],"thread":[7,0,0],)"
         R"("grid":[8,1,1],"argument":0,"badElement":[167],"badValue":2000000000})" "\n");
  fromNeighbour<<<8, 32>>>(upload(std::vector<float>(256)), counting(256, 167, 2000000000), upload(std::vector<float>(256)));
}

struct Shape { __host__ __device__ virtual float area() const { return 2; } };
__global__ void areas(const Shape* shapes, float* out) { out[threadIdx.x] = shapes[threadIdx.x].area(); }  // FAULT host-object
// The objects were built on the host, so their table of virtual functions is there.
void hostObject() {
  printf(R"(truth {"kernel":"areas","category":"memory-fault","access":"read","block":[0,0,0]})" "\n");
  areas<<<1, 32>>>(upload(std::vector<Shape>(32)), upload(std::vector<float>(32)));
}

// In one block the barrier expects an arrival too many. Gives up after about 15 s.
__global__ void pipelineStage(const int* producers, int* out) {
  __shared__ __mbarrier_t full;
  if (threadIdx.x == 0) __mbarrier_init(&full, producers[blockIdx.x]);
  __syncthreads();
  long start = clock64();
  auto token = __mbarrier_arrive(&full);
  while (!__mbarrier_test_wait(&full, token) && clock64() - start < 27000000000L) {}  // FAULT mbarrier-hang
  out[threadIdx.x] = 1;
}
void mbarrierHang() {
  printf(R"(truth {"kernel":"pipelineStage","category":"hang","block":[2,0,0]})" "\n");
  pipelineStage<<<4, 256>>>(upload(std::vector<int>{256, 256, 257, 256}), upload(std::vector<int>(256)));
}

int main(int argc, char** argv) {
  setbuf(stdout, nullptr);
  std::map<std::string, void (*)()> faults = {
      {"every-layer", everyLayer}, {"later-step", laterStep}, {"last-layer", lastLayer},
      {"module-variable", moduleVariable}, {"local-array", localArray}, {"endless-recursion", endlessRecursion},
      {"cooperative", cooperative}, {"staged-index", stagedIndex}, {"cluster", inCluster},
      {"host-object", hostObject}, {"mbarrier-hang", mbarrierHang}, {"one-of-many", oneOfMany}};
  if (argc != 2 || !faults.count(argv[1])) return fprintf(stderr, "usage: awkward <name>\n"), 2;
  faults[argv[1]]();
  return cudaDeviceSynchronize() != cudaSuccess;
}
