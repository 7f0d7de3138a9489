#include "kernels.h"

#include "driver.h"

enum { BUCKET_BITS = 12, MOST_PARAMETERS = 8192 };

static _Atomic(Kernel *) buckets[1 << BUCKET_BITS];
static atomic_uint generation, last_id;

static bool names_a_collective(const char *symbol) {
  static const char *const WORDS[] = {
      "nccl",       "rccl",          "hccl",
      "hcom_",      "msccl",         "nvshmem",
      "deep_ep",    "cross_device",  "symmetric_memory",
      "allreduce",  "all_reduce",    "allgather",
      "all_gather", "reducescatter", "reduce_scatter",
      "alltoall",   "all_to_all",
  };
  for (size_t i = 0; i < sizeof WORDS / sizeof *WORDS; i++) {
    if (strcasestr(symbol, WORDS[i])) return true;
  }
  return false;
}

// A launch takes a function or a kernel, and each has its own queries.
static Kernel *describe(void *handle) {
  const char *symbol = NULL;
  __typeof__(driver.cuFuncGetParamInfo) parameter_info = driver.cuFuncGetParamInfo;
  __typeof__(driver.cuFuncGetModule) get_owner = driver.cuFuncGetModule;
  if (DRIVER(cuFuncGetName, &symbol, handle) != CUDA_SUCCESS) {
    // Drivers before 545 cannot name a handle.
    if (DRIVER(cuKernelGetName, &symbol, handle) != CUDA_SUCCESS && !(symbol = modules_name_of(handle))) return NULL;
    parameter_info = driver.cuKernelGetParamInfo;
    get_owner = driver.cuKernelGetLibrary;
  }
  enum { PAST_THE_LAST = 1 };  // CUDA_ERROR_INVALID_VALUE
  size_t count = 0, offset, bytes;
  int result = CUDA_NOT_SUPPORTED;
  while (parameter_info && count < MOST_PARAMETERS && !(result = parameter_info(handle, count, &offset, &bytes)))
    count++;
  if (result != PAST_THE_LAST) count = 0;

  Kernel *kernel = symbol ? calloc(1, sizeof *kernel + count * sizeof *kernel->parameters) : NULL;
  if (!kernel || !(kernel->symbol = strdup(symbol))) return free(kernel), NULL;
  kernel->handle = handle;
  void *owner = NULL;
  if (get_owner && get_owner(&owner, handle) == CUDA_SUCCESS) kernel->module = module_of(owner);
  if (!kernel->module) kernel->module = module_of(handle) ?: module_with(symbol);
  kernel->collective = names_a_collective(symbol);
  kernel->has_layout = result == PAST_THE_LAST;
  kernel->parameter_count = count;
  for (size_t i = 0; i < count && parameter_info(handle, i, &offset, &bytes) == CUDA_SUCCESS; i++) {
    kernel->parameters[i].offset = offset;
    kernel->parameters[i].bytes = bytes;
    if (offset + bytes > kernel->parameter_bytes) kernel->parameter_bytes = offset + bytes;
  }
  return kernel;
}

static bool same_kernel(const Kernel *a, const Kernel *b) {
  return a->module == b->module && a->parameter_count == b->parameter_count && strcmp(a->symbol, b->symbol) == 0 &&
         memcmp(a->parameters, b->parameters, a->parameter_count * sizeof *a->parameters) == 0;
}

Kernel *kernel_of(void *handle) {
  _Atomic(Kernel *) *bucket = &buckets[hash_of((uintptr_t)handle, BUCKET_BITS)];
  unsigned now = generation;
  Kernel *known = *bucket;
  while (known && known->handle != handle) known = known->next;
  if (known && known->generation == now) return known;

  Kernel *fresh = handle ? describe(handle) : NULL;
  if (!fresh) return NULL;
  if (known && same_kernel(known, fresh)) {
    free(fresh->symbol), free(fresh);
    known->generation = now;
    return known;
  }
  fresh->id = ++last_id;
  fresh->generation = now;
  fresh->next = *bucket;
  while (!atomic_compare_exchange_weak(bucket, &fresh->next, fresh)) continue;
  return fresh;
}

void kernels_recheck(void) { generation++; }

void kernel_write(Json *json, const Kernel *kernel) {
  json_item(json, "\"%u\":{\"handle\":\"0x%lx\",\"symbol\":", kernel->id, (uintptr_t)kernel->handle);
  json_string(json, kernel->symbol);
  if (kernel->module) module_write(json, kernel->module);
  if (kernel->has_layout) {
    json_add(json, ",\"layout\":[");
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
      json_item(json, "{\"offset\":%u,\"bytes\":%u}", kernel->parameters[i].offset, kernel->parameters[i].bytes);
    }
    json_add(json, "]");
  }
  json_add(json, "}");
}
