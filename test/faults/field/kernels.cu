// CUDA faults as they occur in real code. Usage: kernels <name>
#include <cuda_pipeline.h>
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

constexpr int TILE = 16;
__global__ void tiledMatmul(const float* a, const float* b, float* c, int m, int n, int k) {
  __shared__ float aTile[TILE][TILE], bTile[TILE][TILE];
  int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
  float sum = 0;
  for (int start = 0; start < k; start += TILE) {
    aTile[threadIdx.y][threadIdx.x] = a[row * k + start + threadIdx.x];
    bTile[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * n + column];  // FAULT short-matrix
    __syncthreads();
    for (int i = 0; i < TILE; i++) sum += aTile[threadIdx.y][i] * bTile[i][threadIdx.x];
    __syncthreads();
  }
  if (row < m) c[row * n + column] = sum;
}
// The weights are one shard of eight, but the kernel is given the whole model's size.
void shortMatrix() {
  int m = 16, n = 4096, k = 17408;
  auto a = upload(std::vector<float>(m * k, 1));
  auto c = upload(std::vector<float>(m * n));
  auto b = upload(std::vector<float>(k / 8 * n, 2));
  printf(R"(truth {"kernel":"tiledMatmul","category":"memory-fault","access":"read","bytes":4,"argument":1,"name":"b",)"
         R"("addressRange":["%p","%p"],"arguments":["%p","%p","%p",%d,%d,%d],"grid":[256,1,1],"blockDim":[16,16,1]})" "\n",
         b + k / 8 * n, b + k * n, a, b, c, m, n, k);
  tiledMatmul<<<dim3(n / TILE, m / TILE), dim3(TILE, TILE)>>>(a, b, c, m, n, k);
}

__global__ void csrMultiply(int rows, const int* rowStarts, const int* columns, const double* values, const double* x, double* y) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  double sum = 0;
  for (int at = rowStarts[row]; at < rowStarts[row + 1]; at++)
    sum += values[at] * x[columns[at]];  // FAULT csr-row
  y[row] = sum;
}
// One column number, in the middle of a row, was never written.
void csrRow() {
  int rows = 3000;
  std::vector<int> starts{0}, h;
  for (int row = 0; row < rows; row++) {
    for (int i = 0; i < 3 + row % 23; i++) h.push_back((row * 31 + i * 97) % rows);
    starts.push_back(h.size());
  }
  int bad = starts[1722] + 13;
  h[bad] = 0x7f7f7f7f;
  auto rowStarts = upload(starts);
  auto columns = upload(h);
  auto values = upload(std::vector<double>(h.size(), 0.5));
  auto x = upload(std::vector<double>(rows, 1));
  auto y = upload(std::vector<double>(rows));
  printf(R"(truth {"kernel":"csrMultiply","category":"memory-fault","access":"read","bytes":8,"argument":4,"name":"x",)"
         R"("block":[13,0,0],"thread":[58,0,0],"address":"%p","badElement":[%d],"badValue":%d})" "\n", x + h[bad], bad, h[bad]);
  csrMultiply<<<(rows + 127) / 128, 128>>>(rows, rowStarts, columns, values, x, y);
}

__global__ void saxpy(int n, float a, const float* x, float* y) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    y[i] += a * x[i];  // FAULT host-pointer
}
// One vector was never copied to the GPU.
void hostPointer() {
  std::vector<float> x(100000, 1);
  auto y = upload(std::vector<float>(x.size()));
  printf(R"(truth {"kernel":"saxpy","category":"memory-fault","access":"read","bytes":4,"argument":2,"name":"x",)"
         R"("cause":"host-pointer","addressRange":["%p","%p"],"arguments":[100000,2.0,"%p","%p"]})" "\n",
         x.data(), x.data() + x.size(), x.data(), y);
  saxpy<<<8, 128>>>(x.size(), 2, x.data(), y);
  cudaDeviceSynchronize();
}

struct NormParams { const float* in; const float* gain; const float* bias; float* out; int width; float epsilon; };
__global__ void layerNorm(NormParams params) {
  const float* row = params.in + blockIdx.x * params.width;
  float squares = 0;
  for (int i = threadIdx.x; i < params.width; i += 32) squares += row[i] * row[i];
  for (int step = 16; step > 0; step /= 2) squares += __shfl_xor_sync(~0u, squares, step);
  float scale = rsqrtf(squares / params.width + params.epsilon);
  for (int i = threadIdx.x; i < params.width; i += 32) {
    float bias = params.bias[i];  // FAULT null-bias
    params.out[blockIdx.x * params.width + i] = row[i] * scale * params.gain[i] + bias;
  }
}
// The layer has no bias, and the kernel does not check for that.
void nullBias() {
  auto in = upload(std::vector<float>(6 * 768, 3));
  auto gain = upload(std::vector<float>(768, 1));
  auto out = upload(std::vector<float>(6 * 768));
  printf(R"(truth {"kernel":"layerNorm","category":"memory-fault","access":"read","bytes":4,"argument":0,)"
         R"("cause":"null-pointer","addressRange":["0x0","0xc00"],"grid":[6,1,1],"blockDim":[32,1,1]})" "\n");
  layerNorm<<<6, 32>>>({in, gain, nullptr, out, 768, 1e-5f});
}

__global__ void countTokens(const unsigned* experts, int* counts, int tokens) {
  int token = blockIdx.x * blockDim.x + threadIdx.x;
  if (token < tokens) atomicAdd(&counts[experts[token]], 1);  // FAULT padding-expert
}
// Padding is routed to expert -1, which the kernel reads as unsigned.
void paddingExpert() {
  std::vector<unsigned> h(1000);
  for (int i = 0; i < 1000; i++) h[i] = i * 7 % 64;
  h[999] = ~0u;
  auto experts = upload(h);
  auto counts = upload(std::vector<int>(64));
  printf(R"(truth {"kernel":"countTokens","category":"memory-fault","access":"atomic","bytes":4,"argument":1,"name":"counts",)"
         R"("block":[3,0,0],"thread":[231,0,0],"address":"%p","badElement":[999],"badValue":4294967295})" "\n", counts + h[999]);
  countTokens<<<4, 256>>>(experts, counts, 1000);
}

__global__ void biasRelu(float* data, float bias, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] = fmaxf(data[i] + bias, 0);  // FAULT last-block
}
// The grid is rounded up, and the buffer happens to end with its page.
void lastBlock() {
  int n = 17 << 19;
  auto data = upload(std::vector<float>(n, 1));
  printf(R"(truth {"kernel":"biasRelu","category":"memory-fault","access":"read","bytes":4,"argument":0,"name":"data",)"
         R"("cause":"missing-bounds-check","block":[23210,0,0],"addressRange":["%p","%p"]})" "\n", data + n, data + n + 128);
  biasRelu<<<(n + 383) / 384, 384>>>(data, 0.5f, n);
}

__global__ void stagePages(const float4* cache, const long* pages, float* out) {
  __shared__ float4 staged[4][64];
  for (int stage = 0; stage < 4; stage++) {
    const float4* page = cache + pages[blockIdx.x * 4 + stage] * 64;
    __pipeline_memcpy_async(&staged[stage][threadIdx.x], page + threadIdx.x, sizeof(float4));  // FAULT async-copy
  }
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = staged[threadIdx.x % 4][63 - threadIdx.x].x;
}
// A page number holds two packed 32-bit numbers.
void asyncCopy() {
  std::vector<long> h(80);
  for (int i = 0; i < 80; i++) h[i] = i % 32;
  h[46] = 3L << 32 | 14;
  auto cache = upload(std::vector<float4>(32 * 64));
  auto pages = upload(h);
  auto out = upload(std::vector<float>(20 * 64));
  printf(R"(truth {"kernel":"stagePages","category":"memory-fault","access":"read","bytes":16,"argument":0,"name":"cache",)"
         R"("block":[11,0,0],"addressRange":["%p","%p"],"badElement":[46],"badValue":%ld})" "\n",
         cache + h[46] * 64, cache + h[46] * 64 + 64, h[46]);
  stagePages<<<20, 64>>>(cache, pages, out);
}

__global__ void batchedDecay(float* const* tensors, int size, float decay) {
  float* tensor = tensors[blockIdx.y];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) tensor[i] *= decay;  // FAULT stale-table
}
// An optimizer keeps a table of pointers, and one of the tensors has been freed.
void staleTable() {
  std::vector<float*> h;
  for (int i = 0; i < 3; i++) h.push_back(upload(std::vector<float>(1 << 20, 1)));
  auto tensors = upload(h);
  batchedDecay<<<dim3(1, 3), 64>>>(tensors, 64, 0.9f);
  cudaFree(h[1]);
  printf(R"(truth {"kernel":"batchedDecay","category":"memory-fault","access":"read","bytes":4,"cause":"use-after-free",)"
         R"("block":[0,1,0],"addressRange":["%p","%p"]})" "\n", h[1], h[1] + 64);
  batchedDecay<<<dim3(1, 3), 64>>>(tensors, 64, 0.9f);
}

int main(int argc, char** argv) {
  setbuf(stdout, nullptr);
  std::map<std::string, void (*)()> faults = {
      {"short-matrix", shortMatrix}, {"csr-row", csrRow}, {"host-pointer", hostPointer}, {"null-bias", nullBias},
      {"padding-expert", paddingExpert}, {"last-block", lastBlock}, {"async-copy", asyncCopy}, {"stale-table", staleTable}};
  if (argc != 2 || !faults.count(argv[1])) return fprintf(stderr, "usage: kernels <name>\n"), 2;
  faults[argv[1]]();
  cudaError_t status = cudaDeviceSynchronize();
  printf("synchronize: %s\n", cudaGetErrorString(status));
  return status != cudaSuccess;
}
