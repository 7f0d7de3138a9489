#include "memory.h"

#include "device_memory.h"
#include "settings.h"

enum { BUCKET_BITS = 13, FREED = 4096 };

typedef struct Allocation {
  uint64_t address, bytes;
  int64_t allocated, freed;
  Current owner;
  MemoryKind kind;
  struct Allocation *next;
  bool is_exported;
  char handle[IPC_HANDLE_BYTES];
} Allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Allocation *live[1 << BUCKET_BITS];
static Allocation *freed[FREED];
static uint64_t freed_count;

static atomic_bool is_readable, has_peer_access;

void memory_note_peer_access(void) { has_peer_access = true; }

bool memory_is_readable(void) { return is_readable; }

static Allocation **link_to(uint64_t address) {
  Allocation **link = &live[hash_of(address, BUCKET_BITS)];
  while (*link && (*link)->address != address) link = &(*link)->next;
  return link;
}

// Returns its size, or 0 if it is not known.
static uint64_t retire(uint64_t address, int64_t time) {
  Allocation **link = link_to(address);
  Allocation *allocation = *link;
  if (!allocation) return 0;
  *link = allocation->next;
  allocation->freed = time;
  Allocation **oldest = &freed[freed_count++ % FREED];
  free(*oldest);
  *oldest = allocation;
  return allocation->bytes;
}

// Without a core, the driver exports nothing after a fault.
static void prepare_rescue(Allocation *allocation) {
  static atomic_bool was_tried;
  if (!atomic_exchange(&was_tried, true)) is_readable = device_memory_read(&(char){0}, allocation->address, 1);
  if (!is_readable && !settings.core_on_fault)
    allocation->is_exported = DRIVER(cuIpcGetMemHandle, allocation->handle, allocation->address) == CUDA_SUCCESS;
}

int memory_ipc_handle(uint64_t address, char handle[IPC_HANDLE_BYTES]) {
  pthread_mutex_lock(&lock);
  const Allocation *allocation = *link_to(address);
  bool is_exported = allocation && allocation->is_exported;
  if (is_exported) memcpy(handle, allocation->handle, IPC_HANDLE_BYTES);
  pthread_mutex_unlock(&lock);
  return is_exported ? CUDA_SUCCESS : DRIVER(cuIpcGetMemHandle, handle, address);
}

void memory_note_allocated(MemoryKind kind, uint64_t address, uint64_t bytes) {
  Allocation *allocation = address && bytes ? malloc(sizeof *allocation) : NULL;
  if (!allocation) return;
  *allocation = (Allocation){address, bytes, wall_time(), .owner = driver_current(), .kind = kind};
  enum { DEVICE_ORDINAL = 9 };  // such memory may lie on another GPU than the one that maps it
  if (kind == MEMORY_MAPPED || kind == MEMORY_IMPORTED)
    DRIVER(cuPointerGetAttribute, &allocation->owner.device, DEVICE_ORDINAL, address);
  if (kind == MEMORY_IMPORTED) has_peer_access = true;  // opening it may enable that
  if (kind == MEMORY_DEVICE) prepare_rescue(allocation);
  pthread_mutex_lock(&lock);
  retire(address, allocation->allocated);  // freed in a way that we do not see, such as by a graph
  Allocation **bucket = &live[hash_of(address, BUCKET_BITS)];
  allocation->next = *bucket;
  *bucket = allocation;
  pthread_mutex_unlock(&lock);
}

void memory_note_freed(uint64_t address, uint64_t bytes, int64_t time) {
  pthread_mutex_lock(&lock);
  uint64_t done = 0, size;
  while ((size = retire(address + done, time)) && (done += size) < bytes) continue;
  pthread_mutex_unlock(&lock);
}

void memory_forget(Current owner) {
  pthread_mutex_lock(&lock);
  for (size_t bucket = 0; bucket < 1 << BUCKET_BITS; bucket++) {
    for (Allocation **link = &live[bucket], *allocation; (allocation = *link);) {
      bool owned =
          owner.context ? allocation->owner.context == owner.context : allocation->owner.device == owner.device;
      if (owned) *link = allocation->next, free(allocation);
      else link = &allocation->next;
    }
  }
  pthread_mutex_unlock(&lock);
}

static void write_allocation(Json *json, const Allocation *allocation) {
  static const char *const KINDS[] = {"device", "mapped", "pool", "managed", "pinned", "imported"};
  json_item(
      json,
      "{\"kind\":\"%s\",\"address\":\"0x%lx\",\"bytes\":%lu,\"device\":%d,\"context\":\"0x%lx\",\"allocated\":\"%ld\"",
      KINDS[allocation->kind], allocation->address, allocation->bytes, allocation->owner.device,
      (uintptr_t)allocation->owner.context, allocation->allocated);
  if (allocation->freed) json_item(json, "\"freed\":\"%ld\"", allocation->freed);
  json_add(json, "}");
}

void memory_write(Json *json) {
  enum { PAGEABLE_MEMORY_ACCESS = 88 };
  int is_pageable = 0;
  DRIVER(cuDeviceGetAttribute, &is_pageable, PAGEABLE_MEMORY_ACCESS, 0);
  if (is_pageable) json_item(json, "\"pageableAccess\":true");
  if (has_peer_access) json_item(json, "\"peerAccess\":true");
  json_item(json, "\"allocations\":[");
  pthread_mutex_lock(&lock);
  for (size_t bucket = 0; bucket < 1 << BUCKET_BITS; bucket++) {
    for (const Allocation *allocation = live[bucket]; allocation; allocation = allocation->next)
      write_allocation(json, allocation);
  }
  for (size_t i = 0; i < FREED && freed[i]; i++) write_allocation(json, freed[i]);
  pthread_mutex_unlock(&lock);
  json_add(json, "]");
}

// For `run`, which reads a crashed process from outside: see src/frameworks/processes/stacks/cuda-probe.ts.
EXPORT const uintptr_t faultscene_allocations[] = {(uintptr_t)live,
                                                   1 << BUCKET_BITS,
                                                   offsetof(Allocation, next),
                                                   offsetof(Allocation, kind),
                                                   offsetof(Allocation, owner.device),
                                                   1 << MEMORY_MANAGED | 1 << MEMORY_PINNED};
