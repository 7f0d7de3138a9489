// After a fault, prints what each call that waits, queries or copies gives. Usage: calls FAULT FIRST_CALL
#include <cuda_runtime.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <functional>
#include <map>
#include <string>

const long FAR = 1L << 40;

// The host must be past its launches before one of them faults.
__global__ void dawdle() {
  for (long start = clock64(); clock64() - start < 20000000;) continue;
}
__global__ void load(int *data, long at) { data[0] = data[at] + 1; }
__global__ void store(int *data, long at) { data[at] = 1; }
__global__ void add(int *data, long at) { atomicAdd(data + at, 1); }
__global__ void skew(int *data, long at) { data[0] = *(int *)((char *)data + (at != 0)); }
__global__ void check(int *data, long at) { assert(at == 0); }
__global__ void flood(int *data, long at) { data[at ? at + blockIdx.x * 1024 + threadIdx.x : 0] = 1; }

cudaStream_t stream;
cudaEvent_t event;
int *data, *pinned;

int polled(std::function<cudaError_t()> query) {
  cudaError_t status;
  while ((status = query()) == cudaErrorNotReady) usleep(500);
  return status;
}

int main(int, char **argv) {
  std::string fault = argv[1], first = argv[2];
  std::map<std::string, void (*)(int *, long)> kernels = {{"load", load},       {"last-store", store}, {"atomic", add},
                                                          {"misaligned", skew}, {"assert", check},     {"flood", flood},
                                                          {"in-graph", load}};
  int copied = -1;
  std::map<std::string, std::function<int()>> calls = {
      {"synchronize", cudaDeviceSynchronize},
      {"stream-query", [] { return polled([] { return cudaStreamQuery(stream); }); }},
      {"event-query", [] { return polled([] { return cudaEventQuery(event); }); }},
      {"copy", [&] { return cudaMemcpy(&copied, data, 4, cudaMemcpyDeviceToHost); }},
      {"async-copy", [] { return cudaMemcpyAsync(pinned, data, 4, cudaMemcpyDeviceToHost, stream) ?: cudaStreamSynchronize(stream); }},
  };
  cudaStreamCreate(&stream);
  cudaEventCreate(&event);
  cudaMalloc(&data, 4096);
  cudaMallocHost(&pinned, 4);
  *pinned = -1;
  auto launch = [&](long at) { kernels.at(fault)<<<fault == "flood" ? 20000 : 1, 32, 0, stream>>>(data, at); };
  launch(0);
  dawdle<<<1, 1, 0, stream>>>();
  printf("healthy %d\n", cudaDeviceSynchronize());

  cudaGraph_t graph;
  cudaGraphExec_t executable;
  if (fault == "in-graph") cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  dawdle<<<1, 1, 0, stream>>>();
  launch(FAR);
  if (fault == "in-graph") {
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream);
  }
  cudaEventRecord(event, stream);
  if (first == "exit") return usleep(300000);

  printf("%s %d\n", first.c_str(), calls.at(first)());
  for (auto &[name, call] : calls) printf("%s %d\n", name.c_str(), call());
  printf("copied %d %d\n", copied, *pinned);
  return 3;
}
