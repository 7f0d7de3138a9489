// Reads device memory through the kernel driver, which works after a fault and for every allocator. It needs the
// driver's handle for an address, so it follows what libcuda maps.
#pragma once
#include "kernel_driver.h"

// Takes the argument of UVM_MAP_EXTERNAL_ALLOCATION. `client` is libcuda's own.
void device_memory_note_mapped(const void *request, uint32_t client);
// `bytes` is 0 for the mapping that starts there.
void device_memory_note_unmapped(uint64_t address, uint64_t bytes);
// False unless all of it was read.
bool device_memory_read(void *to, uint64_t address, size_t bytes);
