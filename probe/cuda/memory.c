#include "memory.h"

enum { BUCKET_BITS = 13, FREED = 4096 };

typedef struct Allocation {
  uint64_t address, bytes;
  int64_t allocated, freed;
  Current owner;
  MemoryKind kind;
  struct Allocation *next;
} Allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Allocation *live[1 << BUCKET_BITS];
static Allocation *freed[FREED];
static uint64_t freed_count;

// Returns its size, or 0 if it is not known.
static uint64_t retire(uint64_t address, int64_t time) {
  Allocation **link = &live[hash_of(address, BUCKET_BITS)];
  while (*link && (*link)->address != address) link = &(*link)->next;
  Allocation *allocation = *link;
  if (!allocation) return 0;
  *link = allocation->next;
  allocation->freed = time;
  Allocation **oldest = &freed[freed_count++ % FREED];
  free(*oldest);
  *oldest = allocation;
  return allocation->bytes;
}

void memory_note_allocated(MemoryKind kind, uint64_t address, uint64_t bytes) {
  Allocation *allocation = address && bytes ? malloc(sizeof *allocation) : NULL;
  if (!allocation) return;
  *allocation = (Allocation){address, bytes, wall_time(), 0, driver_current(), kind, NULL};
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
  static const char *const KINDS[] = {"device", "mapped", "pool", "managed", "pinned"};
  json_item(
      json,
      "{\"kind\":\"%s\",\"address\":\"0x%lx\",\"bytes\":%lu,\"device\":%d,\"context\":\"0x%lx\",\"allocated\":\"%ld\"",
      KINDS[allocation->kind], allocation->address, allocation->bytes, allocation->owner.device,
      (uintptr_t)allocation->owner.context, allocation->allocated);
  if (allocation->freed) json_item(json, "\"freed\":\"%ld\"", allocation->freed);
  json_add(json, "}");
}

void memory_write(Json *json) {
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
