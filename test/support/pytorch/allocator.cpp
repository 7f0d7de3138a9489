// A stand-in for PyTorch's CUDA allocator, with the names, classes and layouts that probe/cuda/guard_torch.c relies on.
// It takes each block from the driver. The functions at the end call it as PyTorch does.
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>

struct CUstream_st;
extern "C" int cuMemAlloc_v2(void **, size_t);
extern "C" int cuMemFree_v2(void *);

namespace c10 {
using Pool = std::pair<unsigned long long, unsigned long long>;
struct Device {
  int8_t type = 1, index = 0;
};
struct DataPtr {
  void *data;
  std::unique_ptr<void, void (*)(void *)> context;
  Device device;
};
namespace cuda {
struct CUDAStream {
  Device device;
  int64_t id;
  CUstream_st *stream() const;
};
CUstream_st *CUDAStream::stream() const { return reinterpret_cast<CUstream_st *>(id); }
int64_t current;
CUDAStream getCurrentCUDAStream(int8_t) { return {{}, current}; }

#define METHODS(M)                                                                    \
  M(void, emptyCache, c10::Pool)                                                      \
  M(void, resetAccumulatedStats, int8_t)                                              \
  M(void, resetPeakStats, int8_t)                                                     \
  M(void, recordStream, const c10::DataPtr &, c10::cuda::CUDAStream)                  \
  M(void, beginAllocateToPool, int8_t, c10::Pool, std::function<bool(CUstream_st *)>) \
  M(void, endAllocateToPool, int8_t, c10::Pool)                                       \
  M(void, releasePool, int8_t, c10::Pool)

namespace CUDACachingAllocator {
void release(void *address) { cuMemFree_v2(address); }
struct CUDAAllocator {
  double fraction = 1;
  virtual ~CUDAAllocator() = default;
  virtual DataPtr allocate(size_t bytes) {
    void *address = nullptr;
    if (bytes && cuMemAlloc_v2(&address, bytes) && cuMemAlloc_v2(&address, bytes)) throw std::bad_alloc();
    return {address, {address, release}, {}};
  }
#define NOTHING(result, name, ...) \
  virtual result name(__VA_ARGS__) {}
  METHODS(NOTHING)
  virtual double getMemoryFraction(int8_t) { return fraction; }
  virtual void setMemoryFraction(double given, int8_t) { fraction = given; }
};
CUDAAllocator native, *allocator = &native;
}  // namespace CUDACachingAllocator
}  // namespace cuda
}  // namespace c10

namespace torch::cuda::CUDAPluggableAllocator {
struct CUDAPluggableAllocator : c10::cuda::CUDACachingAllocator::CUDAAllocator {
#define DECLARE(result, name, ...) result name(__VA_ARGS__) override;
#define DEFINE(result, name, ...) \
  result CUDAPluggableAllocator::name(__VA_ARGS__) { throw std::logic_error(#name); }
#define ALL(M) \
  METHODS(M)   \
  M(c10::DataPtr, allocate, size_t) M(double, getMemoryFraction, int8_t) M(void, setMemoryFraction, double, int8_t)
  ALL(DECLARE)
};
ALL(DEFINE)
}  // namespace torch::cuda::CUDAPluggableAllocator

using c10::cuda::CUDACachingAllocator::allocator;
extern "C" {
c10::DataPtr *tensor_new(size_t bytes) try {
  return new c10::DataPtr(allocator->allocate(bytes));
} catch (const std::bad_alloc &) {
  return nullptr;
}
void *tensor_address(c10::DataPtr *tensor) { return tensor->data; }
void tensor_delete(c10::DataPtr *tensor) { delete tensor; }
void *with_temporary(size_t bytes) { return allocator->allocate(bytes).data; }
void record_stream(c10::DataPtr *tensor, int64_t stream) { allocator->recordStream(*tensor, {{}, stream}); }
void set_stream(int64_t stream) { c10::cuda::current = stream; }
void empty_cache() { allocator->emptyCache({}); }
void begin_pool(unsigned id) { allocator->beginAllocateToPool(0, {id, 0}, nullptr); }
void end_pool(unsigned id) { allocator->endAllocateToPool(0, {id, 0}); }
void release_pool(unsigned id) { allocator->releasePool(0, {id, 0}); }
}
