// One fault, launched in each way that the driver offers. Usage: entries <name>
#include <cuda.h>
#include <cuda_runtime.h>
#include <cstdio>
#include <string>
#include <thread>

__global__ void lookUp(const int* table, const int* index, int* out) {
  out[threadIdx.x] = table[index[threadIdx.x] * 1024L];
}

__global__ void fillRows(int* out) { out[blockIdx.x * 1024 + threadIdx.x] = 1; }

__global__ void idle() {}

int *table, *good, *bad, *out;
void* badArguments[] = {&table, &bad, &out};
void* goodArguments[] = {&table, &good, &out};

void cluster() {
  cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t config{2, 32, 0, nullptr, &attribute, 1};
  cudaLaunchKernelExC(&config, (void*)lookUp, badArguments);
}

void packed() {
  CUfunction function;
  cudaGetFuncBySymbol(&function, (void*)lookUp);
  int* buffer[] = {table, bad, out};
  size_t bytes = sizeof buffer;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
  cuLaunchKernel(function, 2, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra);
}

void graph(bool updated) {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  cudaKernelNodeParams parameters{(void*)lookUp, 2, 32, 0, updated ? goodArguments : badArguments};
  cudaGraphCreate(&graph, 0);
  cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters);
  cudaGraphInstantiate(&executable, graph, 0);
  parameters.kernelParams = badArguments;
  if (updated) cudaGraphExecKernelNodeSetParams(executable, node, &parameters);
  cudaGraphLaunch(executable, nullptr);
}

// With cores on, the wait for a last store that faults succeeds, and the next launch is accepted.
void thenIdle(int blocks, int* to) {
  idle<<<1, 1>>>();  // the first launch of a kernel is slow, as it loads the code
  fillRows<<<1, 32>>>(table), cudaDeviceSynchronize();
  fillRows<<<blocks, 32>>>(to), cudaDeviceSynchronize();
  idle<<<1, 1>>>();
}

void plain() { lookUp<<<2, 32>>>(table, bad, out); }

int main(int, char** argv) {
  int index[32] = {};
  for (int** buffer : {&table, &good, &bad, &out}) cudaMalloc(buffer, sizeof index);
  cudaMemcpy(good, index, sizeof index, cudaMemcpyHostToDevice);
  index[7] = 900000000;
  cudaMemcpy(bad, index, sizeof index, cudaMemcpyHostToDevice);
  std::string name = argv[1];
  if (name == "per-thread") std::thread([] { plain(), cudaStreamSynchronize(nullptr); }).join();
  if (name == "cooperative") cudaLaunchCooperativeKernel((void*)lookUp, 2, 32, badArguments);
  if (name == "flood") fillRows<<<20000, 32>>>(out);
  if (name == "store-then-idle") thenIdle(1, nullptr);
  if (name == "flood-then-idle") thenIdle(20000, out);
  if (name == "cluster") cluster();
  if (name == "packed") packed();
  if (name == "built-graph" || name == "updated-graph") graph(name == "updated-graph");
  return cudaDeviceSynchronize();
}
