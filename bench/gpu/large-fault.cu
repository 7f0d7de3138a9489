// Faults with 8 GiB allocated, after printing the time in milliseconds. Usage: large-fault BLOCKS
// Only the first block faults. The others are still running when it does.
#include <chrono>
#include <cstdio>
#include <cstdlib>

__global__ void gather(const float *table, const long *index, float *out) {
  for (long start = clock64(); clock64() - start < (blockIdx.x ? 4000000 : 100000);) continue;
  out[threadIdx.x] = table[blockIdx.x ? 0 : index[threadIdx.x % 32]];
}

int main(int, char **argv) {
  float *table, *out;
  long *index, host_index[32] = {1L << 40};
  cudaMalloc(&table, 8L << 30);
  cudaMalloc(&index, sizeof host_index);
  cudaMalloc(&out, 256 * sizeof *out);
  cudaMemset(table, 1, 8L << 30);
  cudaMemcpy(index, host_index, sizeof host_index, cudaMemcpyHostToDevice);
  auto now = std::chrono::system_clock::now().time_since_epoch();
  printf("%ld\n", (long)std::chrono::duration_cast<std::chrono::milliseconds>(now).count());
  fflush(stdout);
  gather<<<atoi(argv[1]), 256>>>(table, index, out);
  return cudaDeviceSynchronize();
}
