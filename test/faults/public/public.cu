// Kernels of our own with the mechanisms of fixed public bugs. Usage: public <name>
// Each prints one line, "truth {json}", before it fails: the answer that a report must agree with.
// The hang gives up after about 12 s.
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

void truth(const char* facts) { printf("truth {%s}\n", facts); }

template <class T> T* zeros(size_t count) {
  T* device;
  if (cudaMalloc(&device, count * sizeof(T))) fprintf(stderr, "setup: no memory\n"), exit(2);
  cudaMemset(device, 0, count * sizeof(T));
  return device;
}

template <class T> T* fill(T* device, const std::vector<T>& host) {
  cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

template <class T> T* upload(const std::vector<T>& host) { return fill(zeros<T>(host.size()), host); }

// A buffer with nothing mapped at element `outside`. A near miss faults only in such a layout.
template <class T> T* atEdge(size_t count, long outside) {
  for (int attempt = 0; attempt < 4; attempt++) {
    T* device = zeros<T>(count);
    cudaPointerAttributes found{};
    cudaPointerGetAttributes(&found, device + outside);
    if (found.type == cudaMemoryTypeUnregistered) return device;
  }
  fprintf(stderr, "setup: the neighbouring memory is mapped\n");
  exit(2);
}

// Each sequence has 128 rows of padding in the accumulator, and with 4097 sequences their offset wraps in an int.
// https://github.com/Dao-AILab/flash-attention/pull/1500
struct BackwardParams {
  float* dqAccum;
  const int* starts;
  int heads, dim;
};
__global__ void clearAccumulator(const BackwardParams params) {
  int sequence = blockIdx.x, head = blockIdx.y;
  int first = params.starts[sequence], length = params.starts[sequence + 1] - first;
  int64_t offset = int64_t(first) * params.heads * params.dim + 128 * sequence * params.heads * params.dim + head * params.dim;
  for (int row = 0; row < length; row++)
    params.dqAccum[offset + int64_t(row) * params.heads * params.dim + threadIdx.x] = 0;  // FAULT padded-overflow
}
void paddedOverflow() {
  int batch = 4097, length = 2;
  std::vector<int> starts(batch + 1);
  for (int at = 0; at <= batch; at++) starts[at] = at * length;
  BackwardParams params{nullptr, upload(starts), 32, 128};
  params.dqAccum = atEdge<float>(size_t(batch) * (length + 128) * 4096, long(starts[4096]) * 4096 - (1L << 31));
  truth(R"("kernel":"clearAccumulator","category":"memory-fault","access":"write","argument":0,"cause":"int32-overflow")");
  clearAccumulator<<<dim3(batch, 32), 128>>>(params);
}

// With fewer tiles than blocks, an idle block's first tile is in group -1, whose shape is read before the loop tests it.
// https://github.com/NVIDIA/cutlass/pull/1543
struct Shape {
  int m, n, k;
};
struct Tile {
  int group, index;
};
__device__ Tile findTile(const Shape* shapes, int groups, int linear) {
  for (int group = 0; group < groups; group++) {
    int tiles = shapes[group].m / 128 * (shapes[group].n / 128);
    if (linear < tiles) return {group, linear};
    linear -= tiles;
  }
  return {-1, -1};
}
__global__ void groupedGemm(const Shape* shapes, int groups, const float* a, float* out, int* depths) {
  int linear = blockIdx.x;
  Tile tile = findTile(shapes, groups, linear);
  int depth = shapes[tile.group].k;  // FAULT idle-group
  depths[blockIdx.x] = depth;
  while (tile.group >= 0) {
    float total = 0;
    for (int k = 0; k < depth; k++) total += a[k * 128 + threadIdx.x];
    out[linear * 128 + threadIdx.x] = total;
    tile = findTile(shapes, groups, linear += gridDim.x);
    if (tile.group >= 0) depth = shapes[tile.group].k;
  }
}
void idleGroup() {
  auto a = zeros<float>(640 * 128), out = zeros<float>(192 * 128);
  auto depths = zeros<int>(132);
  groupedGemm<<<132, 128>>>(upload(std::vector<Shape>(3, {1024, 1024, 640})), 3, a, out, depths);
  auto workspace = reinterpret_cast<Shape*>(atEdge<char>(64 << 20, -4));
  truth(R"("kernel":"groupedGemm","category":"memory-fault","access":"read","bytes":4,"argument":0,"name":"shapes")");
  groupedGemm<<<132, 128>>>(fill(workspace, std::vector<Shape>(2, {1024, 1024, 640})), 2, a, out, depths);
}

// The result's pointer is moved to the tile, and the test of a column still uses the whole matrix's count.
// https://github.com/ggml-org/llama.cpp/pull/8100
__global__ void quantizedMatmul(const int* weights, const int* inputs, float* dst, int rows, int columns, int words) {
  constexpr int TileRows = 128, TileColumns = 64;
  int row = blockIdx.x * TileRows + threadIdx.x;
  dst += blockIdx.y * TileColumns * rows + blockIdx.x * TileRows;
  for (int j = 0; j < TileColumns; j++) {
    int column = min(blockIdx.y * TileColumns + j, columns - 1), total = 0;
    for (int k = 0; k < words; k++) total = __dp4a(weights[row * words + k], inputs[column * words + k], total);
    if (j >= columns) return;
    dst[j * rows + threadIdx.x] = total / 127.f;  // FAULT tile-writeback
  }
}
void tileWriteback() {
  int rows = 32768, columns = 272, words = 8;
  auto weights = zeros<int>(rows * words), inputs = zeros<int>(columns * words);
  auto dst = atEdge<float>(rows * columns, rows * columns);
  truth(R"("kernel":"quantizedMatmul","category":"memory-fault","access":"write","bytes":4,"argument":2,"name":"dst")");
  quantizedMatmul<<<dim3(rows / 128, 5), 128>>>(weights, inputs, dst, rows, columns, words);
}

// A copy goes by 16 bytes when its source is aligned, and a cache row of 46 halves need not be.
// https://github.com/vllm-project/vllm/pull/45466
__global__ void cacheKeys(const half* keys, half* cache, const int64_t* slots, int width) {
  const half* from = keys + blockIdx.x * width;
  half* to = cache + slots[blockIdx.x] * width;
  int vectors = reinterpret_cast<uintptr_t>(from) % 16 == 0 ? width / 8 : 0;
  for (int i = threadIdx.x; i < vectors; i += blockDim.x)
    reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i];  // FAULT cache-row
  for (int i = vectors * 8 + threadIdx.x; i < width; i += blockDim.x) to[i] = from[i];
}
void cacheRow() {
  auto keys = zeros<half>(7 * 46), cache = zeros<half>(4096 * 46);
  auto slots = upload(std::vector<int64_t>{16, 17, 18, 19, 33, 34, 35});
  truth(R"("kernel":"cacheKeys","category":"misaligned-address","access":"write","bytes":16,"argument":1,"name":"cache","block":[4,0,0],)"
        R"("cause":"misaligned-offset","badElement":[4],"badValue":33)");
  cacheKeys<<<7, 64>>>(keys, cache, slots, 46);
}

// A split-K counter is cleared once, outside the graph, so on the second replay it has passed the count that blocks wait for.
// https://github.com/ROCm/aiter/pull/4916
__global__ void splitGemm(const float* a, float* partial, float* out, int* arrived, int depth) {
  int tile = blockIdx.x, split = blockIdx.y, splits = gridDim.y;
  float total = 0;
  for (int k = split; k < depth; k += splits) total += a[(tile * depth + k) * 64 + threadIdx.x];
  partial[(tile * splits + split) * 64 + threadIdx.x] = total;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    atomicAdd(&arrived[tile], 1);
    volatile int* count = &arrived[tile];
    for (long began = clock64(); *count != splits;) if (clock64() - began > 22000000000L) __trap();  // FAULT hang-split-counter
  }
  __syncthreads();
  if (split != 0) return;
  for (int other = 1; other < splits; other++) total += partial[(tile * splits + other) * 64 + threadIdx.x];
  out[tile * 64 + threadIdx.x] = total;
}
void hangSplitCounter() {
  auto a = zeros<float>(6 * 512 * 64), partial = zeros<float>(6 * 4 * 64), out = zeros<float>(6 * 64);
  auto arrived = zeros<int>(6);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  splitGemm<<<dim3(6, 4), 64, 0, stream>>>(a, partial, out, arrived, 512);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&replay, graph);
  cudaGraphLaunch(replay, stream);
  cudaStreamSynchronize(stream);
  truth(R"("kernel":"splitGemm","category":"hang")");
  cudaGraphLaunch(replay, stream);
}

int main(int argc, char** argv) {
  setbuf(stdout, nullptr);
  std::map<std::string, void (*)()> faults = {
      {"padded-overflow", paddedOverflow}, {"idle-group", idleGroup}, {"tile-writeback", tileWriteback},
      {"cache-row", cacheRow}, {"hang-split-counter", hangSplitCounter}};
  if (argc != 2 || !faults.count(argv[1])) return fprintf(stderr, "usage: public <name>\n"), 2;
  faults[argv[1]]();
  cudaError_t status = cudaDeviceSynchronize();
  printf("synchronize: %s\n", cudaGetErrorString(status));
  return status != cudaSuccess;
}
