// Usage: launch CUBIN INPUT FIRST COUNT. Runs kernels k<FIRST>… of the cubin, and writes their outputs to stdout.
// The launch must stay as test/sass/recorded.ts describes it.
#include <cuda_runtime.h>
#include <cstdio>
#include <cstdlib>
#include <string>

static void check(cudaError_t status) {
  if (status != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(status)), exit(1);
}

int main(int, char** argv) {
  unsigned words[256], *in;
  unsigned long long results[128], *out;
  FILE* input = fopen(argv[2], "rb");
  if (!input || fread(words, sizeof words, 1, input) != 1) return perror(argv[2]), 1;
  cudaLibrary_t library;
  check(cudaLibraryLoadFromFile(&library, argv[1], nullptr, nullptr, 0, nullptr, nullptr, 0));
  check(cudaMalloc(&in, sizeof words));
  check(cudaMalloc(&out, sizeof results));
  check(cudaMemcpy(in, words, sizeof words, cudaMemcpyHostToDevice));
  int p = 1234567;
  long long q = -0x123456789abLL;
  void* arguments[] = {&in, &out, &p, &q, words};
  for (int seed = atoi(argv[3]), end = seed + atoi(argv[4]); seed < end; seed++) {
    cudaKernel_t kernel;
    check(cudaLibraryGetKernel(&kernel, library, ("k" + std::to_string(seed)).c_str()));
    check(cudaLaunchKernel(kernel, dim3(1, 2), dim3(16, 4), arguments, 0, nullptr));
    check(cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost));
    fwrite(results, sizeof results, 1, stdout);
  }
}
