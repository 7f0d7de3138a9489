// One gather, and many ways for a bad index to get into its buffer. Usage: writers <name>
// Each prints one line, "truth {json}", before it fails. `writer` is the kernel that stored the bad value.
#include <cuda_runtime.h>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

constexpr int Count = 256, Rows = 64, Wild = 900000000;

void truth(const char* facts) { printf("truth {\"category\":\"memory-fault\",\"access\":\"read\",%s}\n", facts); }

template <class T> T* allocate(size_t count) {
  T* device;
  cudaMalloc(&device, count * sizeof(T));
  return device;
}

// Sound indices, but for element 37.
std::vector<int> indices(int odd = 0) {
  std::vector<int> host(Count);
  for (int i = 0; i < Count; i++) host[i] = i == 37 ? odd : i % Rows;
  return host;
}

int* upload(const std::vector<int>& host, int* device = allocate<int>(Count)) {
  cudaMemcpy(device, host.data(), host.size() * sizeof(int), cudaMemcpyHostToDevice);
  return device;
}

cudaStream_t sideStream() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

__global__ void gather(const float* table, const int* ids, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = table[ids[i]];
}
__global__ void widen(const int* narrow, long* wide) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  wide[i] = narrow[i];
}
__global__ void reverse(const long* from, int* to, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  to[count - 1 - i] = from[i];
}
__global__ void addOffset(int* ids, int offset) { ids[blockIdx.x * blockDim.x + threadIdx.x] += offset; }
__global__ void numberRows(int* ids, int first, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) ids[i] = first + i % Rows;
}
__global__ void halve(float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = 0.5f * (i + 1);
}
__global__ void countOdd(const int* ids, int* total) { atomicAdd(total, ids[threadIdx.x] & 1); }
__global__ void idle(long cycles) {
  for (long began = clock64(); clock64() - began < cycles;) continue;
}

float *table, *out;
void lookUp(const int* ids, cudaStream_t stream = 0) { gather<<<4, 64, 0, stream>>>(table, ids, out); }

// The host's own value, through a copy, a cast and a reordering, and past a kernel that only reads it.
void fromHost() {
  auto raw = upload(indices(Wild)), staged = allocate<int>(Count), ids = allocate<int>(Count), total = allocate<int>(1);
  auto wide = allocate<long>(Count);
  truth(R"("badElement":[218],"badValue":900000000,"writer":"reverse")");
  cudaMemcpy(staged, raw, Count * sizeof(int), cudaMemcpyDeviceToDevice);
  widen<<<4, 64>>>(staged, wide);
  reverse<<<4, 64>>>(wide, ids, Count);
  countOdd<<<1, Count>>>(ids, total);
  lookUp(ids);
}

void filled() {
  auto ids = upload(indices());
  truth(R"("badElement":[37],"badValue":2139062143)");
  cudaMemset(ids + 37, 0x7f, sizeof(int));
  lookUp(ids);
}

// The writer stops one short, and the memory still holds what its last owner left there.
void unwritten() {
  auto old = allocate<int>(Count);
  numberRows<<<4, 64>>>(old, Wild, Count);
  cudaFree(old);
  auto ids = allocate<int>(Count);
  truth(R"("badElement":[255],"badValue":900000063)");
  numberRows<<<4, 64>>>(ids, 0, Count - 1);
  lookUp(ids);
}

void overrun() {
  auto halves = allocate<float>(128);
  auto ids = upload(indices());
  truth(R"("badElement":[0],"writer":"halve")");
  halve<<<3, 43>>>(halves);
  lookUp(ids);
}

// The buffer is given its next contents while a slow stream has yet to read it.
void overtaken() {
  auto ids = upload(indices());
  auto slow = sideStream();
  idle<<<1, 1, 0, slow>>>(0);
  numberRows<<<4, 64>>>(ids, 0, Count);
  lookUp(ids);
  cudaDeviceSynchronize();
  truth(R"("badElement":[0],"badValue":900000000,"writer":"numberRows")");
  idle<<<1, 1, 0, slow>>>(200000000);
  lookUp(ids, slow);
  numberRows<<<1, 1>>>(ids, Wild, 1);
}

// The reader does not wait for the stream that makes its indices.
void notAwaited() {
  auto ids = upload(indices());
  auto slow = sideStream();
  idle<<<1, 1, 0, slow>>>(0);
  numberRows<<<4, 64>>>(ids, 0, Count);
  lookUp(ids);
  upload(indices(Wild), ids);
  cudaDeviceSynchronize();
  truth(R"("badElement":[37],"badValue":900000000)");
  idle<<<1, 1, 0, slow>>>(400000000);
  numberRows<<<4, 64, 0, slow>>>(ids, 0, Count);
  lookUp(ids);
}

void inGraph() {
  auto input = upload(indices()), ids = allocate<int>(Count);
  auto stream = sideStream();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMemsetAsync(out, 0, Count * sizeof(float), stream);
  cudaMemcpyAsync(ids, input, Count * sizeof(int), cudaMemcpyDeviceToDevice, stream);
  addOffset<<<4, 64, 0, stream>>>(ids, 1);
  lookUp(ids, stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, stream);
  cudaStreamSynchronize(stream);
  upload(indices(Wild), input);
  cudaDeviceSynchronize();
  truth(R"("badElement":[37],"badValue":900000001,"writer":"addOffset")");
  cudaGraphLaunch(executable, stream);
}

int main(int argc, char** argv) {
  setbuf(stdout, nullptr);
  std::map<std::string, void (*)()> faults = {
      {"from-host", fromHost},  {"filled", filled},          {"unwritten", unwritten}, {"overrun", overrun},
      {"overtaken", overtaken}, {"not-awaited", notAwaited}, {"in-graph", inGraph}};
  if (argc != 2 || !faults.count(argv[1])) return fprintf(stderr, "usage: writers <name>\n"), 2;
  table = allocate<float>(Rows + 1), out = allocate<float>(Count);
  faults[argv[1]]();
  cudaError_t status = cudaDeviceSynchronize();
  printf("synchronize: %s\n", cudaGetErrorString(status));
  return status != cudaSuccess;
}
