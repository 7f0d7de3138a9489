// Every live allocation, and the latest freed ones.
#pragma once
#include "driver.h"
#include "json.h"

typedef enum { MEMORY_DEVICE, MEMORY_MAPPED, MEMORY_POOL, MEMORY_MANAGED, MEMORY_PINNED } MemoryKind;

void memory_note_allocated(MemoryKind kind, uint64_t address, uint64_t bytes);
// `bytes` is 0 for one whole allocation; an unmapping may span several. `time` is when the call began.
void memory_note_freed(uint64_t address, uint64_t bytes, int64_t time);
// Drops what a destroyed context, or a reset device, owned.
void memory_forget(Current owner);
// Writes "allocations".
void memory_write(Json *json);
