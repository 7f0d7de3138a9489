// Mistakes that only guards notice, in memory from cudaMalloc. Usage: edges <name>
#include <cstdio>
#include <map>
#include <string>

__global__ void smooth(const float* in, float* out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = in[i] + in[i - 1];  // FAULT before-start
}

__global__ void clear(float* values, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= count) values[i] = 0;  // FAULT past-end after-free
}

float* floats(int count) {
  float* device;
  cudaMalloc(&device, count * sizeof(float));
  cudaMemset(device, 0, count * sizeof(float));
  return device;
}

void beforeStart() {
  float *out = floats(1000), *in = floats(1000);
  puts(R"(truth {"kernel":"smooth","category":"memory-fault","access":"read","argument":0,"thread":[0,0,0]})");
  smooth<<<8, 128>>>(in, out, 1000);
}

void pastEnd() {
  float* values = floats(1000);
  puts(R"(truth {"kernel":"clear","category":"memory-fault","access":"write","argument":0,"thread":[104,0,0]})");
  clear<<<8, 128>>>(values, 1000);
}

void afterFree() {
  float *kept = floats(1000), *values = floats(1000);
  cudaFree(values);
  kept = floats(1000);
  puts(R"(truth {"kernel":"clear","category":"memory-fault","access":"write","cause":"use-after-free"})");
  clear<<<1, 1>>>(values, 0);
}

int main(int argc, char** argv) {
  setbuf(stdout, nullptr);
  std::map<std::string, void (*)()> faults = {{"before-start", beforeStart}, {"past-end", pastEnd}, {"after-free", afterFree}};
  faults.at(argv[1])();
  return cudaDeviceSynchronize() != cudaSuccess;
}
