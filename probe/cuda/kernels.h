// The name and parameter layout of each kernel handle, asked of the driver once.
#pragma once
#include "modules.h"

typedef struct Kernel {
  void *handle;
  char *symbol;
  const Module *module;  // null if its loading was not seen
  bool collective;       // by its name: it may rightly wait for a peer
  bool has_layout;
  uint32_t id, parameter_count, parameter_bytes;
  atomic_uint generation, launches;  // the latter is counted only while it is small
  struct Kernel *next;
  struct {
    uint32_t offset, bytes;
  } parameters[];
} Kernel;

// Null if the driver does not know the handle. The result is never freed.
Kernel *kernel_of(void *handle);
// After an unload, a handle may stand for another kernel.
void kernels_recheck(void);
void kernel_write(Json *json, const Kernel *kernel);
