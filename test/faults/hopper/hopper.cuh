// What the programs of this folder share. The instructions are macros, so that each has the line that uses it.
#include <cuda.h>
#include <cuda_runtime.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define SHARED(pointer) "r"(static_cast<unsigned>(__cvta_generic_to_shared(pointer)))
#define INIT(barrier, count) PTX("mbarrier.init.shared::cta.b64 [%0], %1; fence.proxy.async;", SHARED(barrier), "r"(count))
#define ARRIVE(barrier) PTX("mbarrier.arrive.shared::cta.b64 _, [%0];", SHARED(barrier))
#define EXPECT(barrier, bytes) PTX("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;", SHARED(barrier), "r"(int(bytes)))
#define WAIT(barrier, parity) \
  PTX("{.reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again;}", SHARED(barrier), "r"(parity))
#define TO_SHARED ".shared::cluster.global.mbarrier::complete_tx::bytes"
#define LOAD_TILE(to, map, column, row, barrier) \
  PTX("cp.async.bulk.tensor.2d" TO_SHARED " [%0], [%1, {%2, %3}], [%4];", SHARED(to), "l"(map), "r"(column), "r"(row), SHARED(barrier))
#define LOAD_BYTES(to, from, bytes, barrier) \
  PTX("cp.async.bulk" TO_SHARED " [%0], [%1], %2, [%3];", SHARED(to), "l"(from), "r"(int(bytes)), SHARED(barrier))
#define STORE_TILE(map, column, row, from) \
  PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];", "l"(map), "r"(column), "r"(row), SHARED(from))
#define AWAIT_STORES() PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;")

inline void truth(const char* facts) { printf("truth {%s}\n", facts); }

template <class T> T* zeros(size_t count) {
  T* device;
  cudaMalloc(&device, count * sizeof(T));
  cudaMemset(device, 0, count * sizeof(T));
  return device;
}

template <class T> T* upload(const std::vector<T>& host) {
  T* device = zeros<T>(host.size());
  cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

// Of floats. Dimension 0 is the innermost, and strides are in bytes.
inline CUtensorMap tensorMap(void* base, std::vector<cuuint64_t> sizes, std::vector<cuuint64_t> strides, std::vector<cuuint32_t> box) {
  decltype(&cuTensorMapEncodeTiled) encode;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", reinterpret_cast<void**>(&encode), 12000, cudaEnableDefault);
  cuuint32_t steps[] = {1, 1, 1, 1, 1};
  CUtensorMap map;
  if (encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, sizes.size(), base, sizes.data(), strides.data(), box.data(), steps,
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE))
    fprintf(stderr, "setup: the tensor map was refused\n"), exit(2);
  return map;
}
