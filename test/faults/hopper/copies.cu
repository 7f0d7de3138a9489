// Bulk copies and clusters that fault. They need sm_90. Usage: copies <name>
#include "hopper.cuh"

// Of 2 MiB, with nothing mapped after it.
float* atEdge() {
  constexpr size_t Count = 1 << 19;
  for (int attempt = 0; attempt < 8; attempt++) {
    float *device = zeros<float>(Count), *next = zeros<float>(Count);
    cudaFree(next);
    cudaPointerAttributes found{};
    cudaPointerGetAttributes(&found, device + Count);
    if (found.type == cudaMemoryTypeUnregistered) return device;
  }
  fprintf(stderr, "setup: the neighbouring memory is mapped\n");
  exit(2);
}

__global__ void fillRows(const __grid_constant__ CUtensorMap out, const int* firstRows) {
  __shared__ alignas(128) float tile[8][32];
  tile[threadIdx.x / 32][threadIdx.x % 32] = blockIdx.x;
  PTX("fence.proxy.async;");
  __syncthreads();
  if (threadIdx.x != 0) return;
  STORE_TILE(&out, 0, firstRows[blockIdx.x], tile);  // FAULT store-rows store-negative
  AWAIT_STORES();
}
void storeRows() {
  auto firstRows = upload(std::vector<int>{0, 256, 512, 8});
  auto map = tensorMap(atEdge(), {1024, 520}, {4096}, {32, 8});
  truth(R"("kernel":"fillRows","category":"memory-fault","access":"write","argument":0,"block":[2,0,0],"cause":"bad-tensor-map")");
  fillRows<<<4, 256>>>(map, firstRows);
}
void storeNegative() {
  auto firstRows = upload(std::vector<int>{0, -8, 16});
  auto map = tensorMap(zeros<float>(1024), {32, 32}, {128}, {32, 8});
  truth(R"("kernel":"fillRows","category":"illegal-instruction","block":[1,0,0],"badElement":[1],"badValue":-8)");
  fillRows<<<3, 256>>>(map, firstRows);
}

__device__ __forceinline__ void sumTile(const CUtensorMap* map, int column, int skipped, float* sums) {
  extern __shared__ __align__(128) float memory[];
  auto full = reinterpret_cast<uint64_t*>(memory);
  if (threadIdx.x == 0) {
    INIT(full, 1);
    EXPECT(full, 8 * 32 * 4);
    LOAD_TILE(memory + skipped, map, column, 8 * blockIdx.x, full);  // FAULT freed-map tile-offset tile-past-shared load-column other-rank host-map blank-map odd-map
  }
  __syncthreads();
  WAIT(full, 0);
  sums[blockIdx.x * 32 + threadIdx.x] = memory[skipped + threadIdx.x];
}
__global__ void sumRows(const __grid_constant__ CUtensorMap input, int column, int skipped, float* sums) { sumTile(&input, column, skipped, sums); }
__global__ void sumRowsOf(const CUtensorMap* input, float* sums) { sumTile(input, 0, 32, sums); }

CUtensorMap smallMap() { return tensorMap(zeros<float>(64 * 16), {64, 16}, {256}, {32, 8}); }

void freedMap() {
  float *sums = zeros<float>(64), *old = atEdge();
  auto map = tensorMap(old, {1024, 512}, {4096}, {32, 8});
  cudaFree(old);
  truth(R"("kernel":"sumRows","category":"memory-fault","access":"read","argument":0,"cause":"use-after-free")");
  sumRows<<<2, 32, 2048>>>(map, 0, 32, sums);
}
void tileOffset() {
  truth(R"("kernel":"sumRows","category":"misaligned-address","access":"write","space":"shared","cause":"misaligned-offset")");
  sumRows<<<2, 32, 2048>>>(smallMap(), 0, 4, zeros<float>(64));
}
void tilePastShared() {
  truth(R"("kernel":"sumRows","category":"memory-fault","access":"write","space":"shared","cause":"missing-bounds-check")");
  sumRows<<<2, 32, 1024>>>(smallMap(), 0, 32, zeros<float>(64));
}
void loadColumn() {
  truth(R"("kernel":"sumRows","category":"illegal-instruction","cause":"misaligned-offset")");
  sumRows<<<2, 32, 2048>>>(smallMap(), 6, 32, zeros<float>(64));
}
void otherRank() {
  truth(R"("kernel":"sumRows","category":"illegal-instruction","cause":"bad-tensor-map")");
  sumRows<<<2, 32, 2048>>>(tensorMap(zeros<float>(2048), {64, 16, 2}, {256, 4096}, {32, 8, 1}), 0, 32, zeros<float>(64));
}
void hostMap() {
  auto map = smallMap();
  truth(R"("kernel":"sumRowsOf","category":"memory-fault","cause":"host-pointer")");
  sumRowsOf<<<2, 32, 2048>>>(&map, zeros<float>(64));
}
void blankMap() {
  truth(R"("kernel":"sumRowsOf","category":"illegal-instruction","cause":"bad-tensor-map")");
  sumRowsOf<<<2, 32, 2048>>>(zeros<CUtensorMap>(1), zeros<float>(64));
}
void oddMap() {
  auto map = smallMap();
  char* workspace = zeros<char>(256);
  cudaMemcpy(workspace + 16, &map, sizeof map, cudaMemcpyHostToDevice);
  truth(R"("kernel":"sumRowsOf","category":"misaligned-address","cause":"misaligned-offset")");
  sumRowsOf<<<2, 32, 2048>>>(reinterpret_cast<CUtensorMap*>(workspace + 16), zeros<float>(64));
}

// Each group has a map in global memory. The last one's outer stride was multiplied by the element's size twice.
__global__ void addToGroups(const CUtensorMap* maps, int layers) {
  __shared__ alignas(128) float tile[8][32];
  tile[threadIdx.x / 32][threadIdx.x % 32] = 1;
  PTX("fence.proxy.async;");
  __syncthreads();
  for (int layer = 0; threadIdx.x == 0 && layer < layers; layer++) {
    PTX("cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.bulk_group [%0, {0, 0, %1}], [%2];", "l"(maps + blockIdx.x), "r"(layer), SHARED(tile));  // FAULT group-stride
    AWAIT_STORES();
  }
}
void groupStride() {
  auto maps = zeros<CUtensorMap>(3);
  std::vector<CUtensorMap> host(2, tensorMap(zeros<float>(32 * 8 * 4), {32, 8, 4}, {128, 1024}, {32, 8, 1}));
  host.push_back(tensorMap(atEdge(), {1024, 128, 4}, {4096, 4 * 128 * 4096}, {32, 8, 1}));
  cudaMemcpy(maps, host.data(), 3 * sizeof host[0], cudaMemcpyHostToDevice);
  truth(R"("kernel":"addToGroups","category":"memory-fault","block":[2,0,0],"cause":"bad-tensor-map")");
  addToGroups<<<3, 256>>>(maps, 2);
}

__global__ void readPages(const float* cache, const int* starts, float* out) {
  __shared__ alignas(128) float page[2048];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) {
    INIT(&full, 1);
    EXPECT(&full, sizeof page);
    LOAD_BYTES(page, cache + starts[blockIdx.x], sizeof page, &full);  // FAULT bulk-start bulk-tail bulk-odd
  }
  __syncthreads();
  WAIT(&full, 0);
  out[blockIdx.x * 32 + threadIdx.x] = page[threadIdx.x];
}
void readPagesAt(int start) {
  auto starts = upload(std::vector<int>{0, 2048, start, 4096});
  auto out = zeros<float>(128);
  readPages<<<4, 32>>>(atEdge(), starts, out);
}
void bulkStart() {
  truth(R"("kernel":"readPages","category":"memory-fault","access":"read","argument":0,"block":[2,0,0],"badElement":[2],"badValue":900000000)");
  readPagesAt(900000000);
}
void bulkTail() {
  truth(R"("kernel":"readPages","category":"memory-fault","access":"read","argument":0,"block":[2,0,0])");
  readPagesAt((1 << 19) - 1024);
}
void bulkOdd() {
  truth(R"("kernel":"readPages","category":"misaligned-address","block":[2,0,0],"badElement":[2],"badValue":1027,"cause":"misaligned-offset")");
  readPagesAt(1027);
}

// The top byte of a shared address names the block within its cluster.
__global__ void __cluster_dims__(2, 1, 1) lookUpInCluster(const int* slots, float* out) {
  __shared__ float table[64];
  table[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = table[slots[blockIdx.x]];  // FAULT cluster-slot
}
void clusterSlot() {
  truth(R"("kernel":"lookUpInCluster","category":"memory-fault","space":"shared","block":[3,0,0],"badElement":[3],"badValue":5000)");
  lookUpInCluster<<<4, 64>>>(upload(std::vector<int>{0, 1, 2, 5000}), zeros<float>(64));
}

int main(int argc, char** argv) {
  setbuf(stdout, nullptr);
  std::map<std::string, void (*)()> faults = {
      {"store-rows", storeRows}, {"store-negative", storeNegative}, {"freed-map", freedMap}, {"tile-offset", tileOffset},
      {"tile-past-shared", tilePastShared}, {"load-column", loadColumn}, {"other-rank", otherRank}, {"host-map", hostMap},
      {"blank-map", blankMap}, {"odd-map", oddMap}, {"group-stride", groupStride}, {"bulk-start", bulkStart},
      {"bulk-tail", bulkTail}, {"bulk-odd", bulkOdd}, {"cluster-slot", clusterSlot}};
  if (argc != 2 || !faults.count(argv[1])) return fprintf(stderr, "usage: copies <name>\n"), 2;
  faults[argv[1]]();
  cudaError_t status = cudaDeviceSynchronize();
  printf("synchronize: %s\n", cudaGetErrorString(status));
  return status != cudaSuccess;
}
