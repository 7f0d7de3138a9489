// Usage: launch CUBIN FIRST COUNT. Runs kernels k<FIRST>… of the cubin. Writes their input, then each output, to stdout.
// The launch must stay as test/vendors/nvidia/isa/generated.ts describes it.
#include <cuda_runtime.h>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>

static void check(cudaError_t status) {
  if (status != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(status)), exit(1);
}

int main(int, char** argv) {
  unsigned words[256], *in;
  unsigned long long results[128], *out;
  std::mt19937 random;
  const unsigned edges[] = {0, 1, 31, 32, 0xffff, 0x7fffffff, 0x80000000, 0xffffffff};
  for (int i = 0; i < 256; i++) words[i] = i % 4 == 0 ? edges[random() % 8] : i % 4 == 1 ? random() % 2000 - 1000 : random();
  fwrite(words, sizeof words, 1, stdout);
  cudaLibrary_t library;
  check(cudaLibraryLoadFromFile(&library, argv[1], nullptr, nullptr, 0, nullptr, nullptr, 0));
  check(cudaMalloc(&in, sizeof words));
  check(cudaMalloc(&out, sizeof results));
  check(cudaMemcpy(in, words, sizeof words, cudaMemcpyHostToDevice));
  int p = 1234567;
  long long q = -0x123456789abLL;
  void* arguments[] = {&in, &out, &p, &q, words};
  for (int seed = atoi(argv[2]), end = seed + atoi(argv[3]); seed < end; seed++) {
    cudaKernel_t kernel;
    check(cudaLibraryGetKernel(&kernel, library, ("k" + std::to_string(seed)).c_str()));
    check(cudaLaunchKernel(kernel, dim3(1, 2), dim3(16, 4), arguments, 0, nullptr));
    check(cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost));
    fwrite(results, sizeof results, 1, stdout);
  }
}
