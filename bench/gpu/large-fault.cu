// Faults with 8 GiB allocated, after printing the time in milliseconds.
#include <chrono>
#include <cstdio>

__global__ void gather(const float *table, const long *index, float *out) {
  out[threadIdx.x] = table[index[threadIdx.x]];
}

int main() {
  float *table, *out;
  long *index, host_index[32] = {1L << 40};
  cudaMalloc(&table, 8L << 30);
  cudaMalloc(&index, sizeof host_index);
  cudaMalloc(&out, 32 * sizeof *out);
  cudaMemset(table, 1, 8L << 30);
  cudaMemcpy(index, host_index, sizeof host_index, cudaMemcpyHostToDevice);
  auto now = std::chrono::system_clock::now().time_since_epoch();
  printf("%ld\n", (long)std::chrono::duration_cast<std::chrono::milliseconds>(now).count());
  fflush(stdout);
  gather<<<1, 32>>>(table, index, out);
  return cudaDeviceSynchronize();
}
