// Faults that a replay does not meet. Only the first is a race. Usage: races <name>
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

// Stands for a long computation, so that the race always goes one way.
__device__ void work(int milliseconds) {
  for (int step = 0; step < milliseconds; step++) __nanosleep(1000000);
}

__global__ void route(long* rows, int milliseconds) {
  work(milliseconds);
  rows[threadIdx.x] = 3 - threadIdx.x;
}
__global__ void scatterRows(const float* in, const long* rows, float* out, int milliseconds) {
  long row = __ldcv(rows + blockIdx.x);
  __syncthreads();
  work(milliseconds);
  out[row * 32 + threadIdx.x] = in[blockIdx.x * 32 + threadIdx.x];  // FAULT missing-wait
}
// The rows are read before another stream has written them, and used after. So the saved ones are all valid.
void missingWait() {
  auto in = upload(std::vector<float>(4 * 32)), out = upload(std::vector<float>(4 * 32));
  auto rows = upload(std::vector<long>(4));
  cudaStream_t router, experts;
  for (auto stream : {&router, &experts}) cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
  route<<<1, 4, 0, router>>>(rows, 0);
  cudaDeviceSynchronize();
  scatterRows<<<4, 32, 0, experts>>>(in, rows, out, 0);
  cudaDeviceSynchronize();
  long stale[] = {0, 1, 9000000000, 3};
  cudaMemcpy(rows, stale, sizeof stale, cudaMemcpyHostToDevice);
  cudaDeviceSynchronize();
  printf(R"(truth {"category":"memory-fault","access":"write"})" "\n");
  route<<<1, 4, 0, router>>>(rows, 100);
  scatterRows<<<4, 32, 0, experts>>>(in, rows, out, 400);
}

// The kernel clears each slot once it has taken it, so the bad one is gone from the saved inputs.
__global__ void drainQueue(long* slots, float* out, int milliseconds) {
  long slot = slots[threadIdx.x];
  slots[threadIdx.x] = 0;
  __threadfence();
  work(milliseconds);
  out[slot] = 1;  // FAULT consumed-slots
}
void consumedSlots() {
  std::vector<long> slots(32, 1);
  slots[9] = 9000000000;
  printf(R"(truth {"kernel":"drainQueue","category":"memory-fault","access":"write"})" "\n");
  drainQueue<<<1, 32>>>(upload(slots), upload(std::vector<float>(32)), 2);
}

int main(int argc, char** argv) {
  setbuf(stdout, nullptr);
  std::map<std::string, void (*)()> faults = {{"missing-wait", missingWait}, {"consumed-slots", consumedSlots}};
  if (argc != 2 || !faults.count(argv[1])) return fprintf(stderr, "usage: races <name>\n"), 2;
  faults[argv[1]]();
  return cudaDeviceSynchronize() != cudaSuccess;
}
