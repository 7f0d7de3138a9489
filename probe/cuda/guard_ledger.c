#include "guard_ledger.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "settings.h"

// PyTorch rounds its blocks so, and calls those up to this size small.
enum { BLOCK_BYTES = 512, LARGEST_SMALL = 1 << 20, EVENTS = 16384 };

Stats ledger[GUARD_DEVICES];
static struct {
  uint64_t address, size;
  int64_t time;
  bool is_freed;
} events[EVENTS];
static uint64_t event_count;
static _Atomic int64_t unshared[TALLY_COUNT], *tally = unshared;

// A mapped file, so that `run` can read it however the process ends.
static void share_tally(void) {
  char path[PATH_BYTES];
  snprintf(path, sizeof path, "%s/XXXXXX", settings.guard.folder);
  int file = mkostemp(path, O_CLOEXEC);
  if (file < 0) return;
  void *mapped = posix_fallocate(file, 0, sizeof unshared)
                     ? MAP_FAILED
                     : mmap(NULL, sizeof unshared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapped != MAP_FAILED) tally = mapped;
  close(file);
}

void tally_add(Tally which, int64_t amount) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, share_tally);
  atomic_fetch_add_explicit(&tally[which], amount, memory_order_relaxed);
}

static void add(Stat *stat, int64_t amount) {
  stat->current += amount;
  if (stat->current > stat->peak) stat->peak = stat->current;
  if (amount > 0) stat->allocated += amount;
  else stat->freed -= amount;
}

static void count(const Slot *slot, int kind, bool is_small, int64_t amount) {
  Stat *stats = ledger[slot->owner.device][kind];
  add(&stats[SIZE_ALL], amount), add(&stats[is_small ? SIZE_SMALL : SIZE_LARGE], amount);
}

static void count_slot(const Slot *slot, int64_t sign) {
  count(slot, STAT_SLOTS, slot->bytes == GUARD_PAGE, sign);
  count(slot, STAT_MAPPED, slot->bytes == GUARD_PAGE, sign * slot->bytes);
}

Slot *ledger_map(uint64_t bytes, Current owner) {
  Slot *slot = slot_map(bytes, owner);
  if (slot) count_slot(slot, 1);
  return slot;
}

bool ledger_grow(Slot *slot, uint64_t bytes) {
  uint64_t more = bytes - slot->bytes;
  return slot_grow(slot, bytes) && (count(slot, STAT_MAPPED, false, more), true);
}

void ledger_unmap(Slot *slot) { count_slot(slot, -1), slot_unmap(slot); }

void ledger_note(const Slot *slot, bool is_freed) {
  int64_t sign = is_freed ? -1 : 1;
  bool is_small = slot->size <= LARGEST_SMALL;
  count(slot, STAT_BUFFERS, is_small, sign);
  count(slot, STAT_ROUNDED, is_small, sign * round_up(slot->size, BLOCK_BYTES));
  count(slot, STAT_REQUESTED, is_small, sign * slot->size);
  count(slot, STAT_NEEDED, is_small, sign * round_up(slot->size, GUARD_PAGE));
  events[event_count++ % EVENTS] = (__typeof__(events[0])){slot->address, slot->size, slot->since, is_freed};
}

void ledger_reset(int device, bool peaks) {
  for (Stat *stat = ledger[device][0]; stat < ledger[device][STAT_NEEDED]; stat++) {
    if (peaks) stat->peak = stat->current;
    else stat->allocated = stat->freed = 0;
  }
}

void ledger_write(Json *json) {
  json_item(json, "\"allocator\":{\"blocks\":[");
  for (const Slot *slot = slots; slot; slot = slot->older) {
    if (slot->address) json_item(json, "{\"address\":\"0x%lx\",\"bytes\":%lu}", slot->address, slot->size);
  }
  json_add(json, "],\"graphPools\":[");
  for (const Slot *slot = slots; slot; slot = slot->older) {
    if (slot->pool) json_item(json, "{\"address\":\"0x%lx\",\"bytes\":%lu}", slot->base, slot->bytes);
  }
  json_add(json, "],\"events\":[");
  uint64_t first = event_count > EVENTS ? event_count - EVENTS : 0;
  for (uint64_t i = first; i < event_count; i++) {
    __auto_type event = &events[i % EVENTS];
    json_item(json, "{\"address\":\"0x%lx\",\"bytes\":%lu,\"time\":\"%ld\",\"freed\":%s}", event->address, event->size,
              event->time, event->is_freed ? "true" : "false");
  }
  json_add(json, "],\"tracedSince\":\"%ld\"}", first ? events[first % EVENTS].time : 0);
}
