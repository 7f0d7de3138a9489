// Kernels that deadlock at barriers, and some that are only slow. They need sm_90. Usage: hangs <name>, or hangs all
// Each runs on a stream of its own, so that one core can hold them all. The program ends after 8 s.
#include <cuda/barrier>

#include "hopper.cuh"

enum class Bug { None, ArrivalCount, EarlyExit, Parity, FewBytes, LostCopy, Syncthreads, TripCount, SlowProducer };

// Warps 0 to 3 consume, and a thread of warp 4 produces.
template <Bug bug> __global__ void pipeline(const __grid_constant__ CUtensorMap input, float* out, int steps) {
  __shared__ alignas(128) float tiles[2][2][8][32];
  __shared__ uint64_t full[2], empty[2];
  for (int stage = 0; threadIdx.x == 0 && stage < 2; stage++) {
    INIT(&full[stage], 1);
    INIT(&empty[stage], 128);
  }
  __syncthreads();
  if (threadIdx.x == 128) {
    for (int step = 0; step < steps - (bug == Bug::TripCount); step++) {
      int stage = step % 2;
      WAIT(&empty[stage], (step / 2 & 1) ^ (bug != Bug::Parity));
      if (bug == Bug::SlowProducer) __nanosleep(1000000);
      EXPECT(&full[stage], sizeof tiles[0] - (bug == Bug::FewBytes ? 1000 : 0));
      LOAD_TILE(tiles[stage][0], &input, 0, 0, &full[stage]);
      if (bug != Bug::LostCopy || step != 5) LOAD_TILE(tiles[stage][1], &input, 0, 8, &full[stage]);
    }
  } else if (threadIdx.x < 128) {
    if (bug == Bug::EarlyExit && blockIdx.x == 1 && threadIdx.x >= 96) return;
    float total = 0;
    for (int step = 0; step < steps; step++) {
      WAIT(&full[step % 2], step / 2 & 1);
      total += tiles[step % 2][0][0][threadIdx.x % 32];
      if (bug == Bug::Syncthreads) __syncthreads();
      if (bug != Bug::ArrivalCount || threadIdx.x % 32 == 0) ARRIVE(&empty[step % 2]);
    }
    out[threadIdx.x] = total;
  }
}

// Only the first warp group comes to a barrier of two.
__global__ void namedCount(float* out, int groups) {
  if (threadIdx.x < 128) {
    PTX("bar.sync 1, %0;", "r"(128 * groups));
    out[threadIdx.x] = 1;
  }
  __syncthreads();
  out[threadIdx.x] += 1;
}

// Two warp groups take turns, and neither was given the first.
__global__ void takeTurns(float* out, int steps) {
  int group = threadIdx.x / 128;
  for (int step = 0; step < steps; step++) {
    PTX("bar.sync %0, 256;", "r"(2 + group));
    out[threadIdx.x] += 1;
    PTX("bar.arrive %0, 256;", "r"(3 - group));
  }
}

// Each block signals its peer, but the second has no work and skips that.
__global__ void __cluster_dims__(2, 1, 1) signalPeer(float* out, int busy, int steps) {
  __shared__ uint64_t ready;
  if (threadIdx.x == 0) INIT(&ready, 1);
  PTX("barrier.cluster.arrive; barrier.cluster.wait;");
  for (int step = 0; blockIdx.x % 2 < busy && step < steps; step++) {
    if (threadIdx.x == 0 && blockIdx.x % 2) __nanosleep(1000000);
    if (threadIdx.x == 0)
      PTX("{.reg .b32 a; mapa.shared::cluster.u32 a, %0, %1; mbarrier.arrive.release.cluster.shared::cluster.b64 _, [a];}", SHARED(&ready), "r"(~blockIdx.x & 1));
    WAIT(&ready, step & 1);
    PTX("barrier.cluster.arrive; barrier.cluster.wait;");
  }
  PTX("barrier.cluster.arrive; barrier.cluster.wait;");
  out[threadIdx.x] = 1;
}

__global__ void libraryBarrier(float* out, int count) {
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, count);
  __syncthreads();
  barrier.arrive_and_wait();
  out[threadIdx.x] = 1;
}

__global__ void manyRounds(float* out, int rounds) {
  __shared__ float values[256];
  for (int round = 0; round < rounds; round++) {
    values[threadIdx.x] = round;
    __syncthreads();
    if (threadIdx.x < 128) PTX("bar.sync 1, 128;");
    out[threadIdx.x] += values[255 - threadIdx.x];
    __syncthreads();
  }
}

constexpr int FOREVER = 1 << 30;
float *input, *out;
cudaStream_t stream;

void deadlock(const char* kernel) { printf(R"(truth {"kernelContains":"%s","category":"hang","cause":"barrier-deadlock"})" "\n", kernel); }
void slow(const char* kernel) { printf(R"(truth {"kernelContains":"%s","category":"hang"})" "\n", kernel); }

template <Bug bug> void runPipeline(int blocks, int steps) {
  steps == FOREVER ? slow("pipeline") : deadlock("pipeline");
  pipeline<bug><<<blocks, 160, 0, stream>>>(tensorMap(input, {32, 16}, {128}, {32, 8}), out, steps);
}
void arrivalCount() { runPipeline<Bug::ArrivalCount>(2, 8); }
void earlyExit() { runPipeline<Bug::EarlyExit>(2, 8); }
void parity() { runPipeline<Bug::Parity>(1, 8); }
void fewBytes() { runPipeline<Bug::FewBytes>(1, 8); }
void lostCopy() { runPipeline<Bug::LostCopy>(1, 8); }
void syncthreads() { runPipeline<Bug::Syncthreads>(1, 8); }
void tripCount() { runPipeline<Bug::TripCount>(1, 8); }
void named() { deadlock("namedCount"), namedCount<<<1, 256, 0, stream>>>(out, 2); }
void turns() { deadlock("takeTurns"), takeTurns<<<1, 256, 0, stream>>>(out, 8); }
void cluster() { deadlock("signalPeer"), signalPeer<<<2, 64, 0, stream>>>(out, 1, 1); }
void library() { deadlock("libraryBarrier"), libraryBarrier<<<1, 64, 0, stream>>>(out, 96); }
void slowPipeline() { runPipeline<Bug::None>(4, FOREVER); }
void slowProducer() { runPipeline<Bug::SlowProducer>(1, FOREVER); }
void slowCluster() { slow("signalPeer"), signalPeer<<<2, 64, 0, stream>>>(out, 2, FOREVER); }
void slowRounds() { slow("manyRounds"), manyRounds<<<2, 256, 0, stream>>>(out, FOREVER); }

int main(int argc, char** argv) {
  setbuf(stdout, nullptr);
  // A kernel that is loaded lazily waits for those that run, as do streams that share a connection.
  setenv("CUDA_MODULE_LOADING", "EAGER", 1), setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
  std::vector<std::pair<std::string, void (*)()>> hangs = {
      {"hang-arrival-count", arrivalCount}, {"hang-early-exit", earlyExit}, {"hang-parity", parity}, {"hang-few-bytes", fewBytes},
      {"hang-lost-copy", lostCopy}, {"hang-syncthreads", syncthreads}, {"hang-trip-count", tripCount}, {"hang-named", named},
      {"hang-turns", turns}, {"hang-cluster", cluster}, {"hang-library", library}, {"hang-slow-pipeline", slowPipeline},
      {"hang-slow-producer", slowProducer}, {"hang-slow-cluster", slowCluster}, {"hang-slow-rounds", slowRounds}};
  if (argc != 2) return fprintf(stderr, "usage: hangs <name>\n"), 2;
  input = zeros<float>(32 * 16), out = zeros<float>(256);
  std::vector<cudaStream_t> streams(hangs.size());
  for (auto& each : streams) cudaStreamCreateWithFlags(&each, cudaStreamNonBlocking);
  cudaDeviceSynchronize();
  for (size_t at = 0; at < hangs.size(); at++)
    if (stream = streams[at]; hangs[at].first == argv[1] || argv[1] == std::string("all")) hangs[at].second();
  sleep(8);
  _exit(1);
}
