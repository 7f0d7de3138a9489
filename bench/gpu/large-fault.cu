// Faults with 8 GiB allocated. Prints the time of the launch and that of its error, in milliseconds.
// Usage: large-fault small|full|flood
#include <chrono>
#include <cstdio>
#include <string>

// Only the first block faults. The others are still running when it does.
__global__ void gather(const float *table, const long *index, float *out) {
  for (long start = clock64(); clock64() - start < (blockIdx.x ? 4000000 : 100000);) continue;
  out[threadIdx.x] = table[blockIdx.x ? 0 : index[threadIdx.x % 32]];
}

// Every block faults, each on a page of its own, with its last store.
__global__ void fill(float *out, long offset) { out[offset + blockIdx.x * 1024 + threadIdx.x] = 1; }

void printTime() {
  auto now = std::chrono::system_clock::now().time_since_epoch();
  printf("%ld\n", (long)std::chrono::duration_cast<std::chrono::milliseconds>(now).count());
  fflush(stdout);
}

int main(int, char **argv) {
  std::string kind = argv[1];
  float *table, *out;
  long *index, host_index[32] = {1L << 40};
  cudaMalloc(&table, 8L << 30);
  cudaMalloc(&index, sizeof host_index);
  cudaMalloc(&out, 256 * sizeof *out);
  cudaMemset(table, 1, 8L << 30);
  cudaMemcpy(index, host_index, sizeof host_index, cudaMemcpyHostToDevice);
  printTime();
  if (kind == "flood") fill<<<100000, 32>>>(table, 1L << 36);
  else gather<<<kind == "full" ? 20000 : 16, 256>>>(table, index, out);
  cudaError_t status = cudaDeviceSynchronize();
  printTime();
  return status != cudaSuccess;
}
