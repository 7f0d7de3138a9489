// Every live allocation, and the latest freed ones.
#pragma once
#include "driver.h"
#include "json.h"

typedef enum { MEMORY_DEVICE, MEMORY_MAPPED, MEMORY_POOL, MEMORY_MANAGED, MEMORY_PINNED, MEMORY_IMPORTED } MemoryKind;

void memory_note_allocated(MemoryKind kind, uint64_t address, uint64_t bytes);
// `bytes` is 0 for one whole allocation; an unmapping may span several. `time` is when the call began.
void memory_note_freed(uint64_t address, uint64_t bytes, int64_t time);
// Drops what a destroyed context, or a reset device, owned.
void memory_forget(Current owner);
// Whether the kernel driver lets device memory be read. Where it does not, each allocation is exported as it is made.
bool memory_is_readable(void);
// Fills in the CUipcMemHandle of a device allocation, and returns the driver's result.
enum { IPC_HANDLE_BYTES = 64 };
int memory_ipc_handle(uint64_t address, char handle[IPC_HANDLE_BYTES]);

void memory_note_peer_access(void);

// Writes "allocations", and what else kernels can reach.
void memory_write(Json *json);
