// Times launches alone, with none of Python's cost between them.
#include <chrono>

__global__ void nothing(const float *in, const int *index, float *out, int rows, int width) {}

extern "C" double seconds_per_launch(int count) {
  auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < count; i++) nothing<<<1, 32>>>(nullptr, nullptr, nullptr, i, i);
  std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  cudaDeviceSynchronize();
  return taken.count() / count;
}
