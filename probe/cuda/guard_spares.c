#include "guard_spares.h"

#include "graphs.h"
#include "guard_ledger.h"

enum { SIZES = 1024, BUSY_STREAMS = 16, EVENT_NO_TIMING = 2 };
enum { MOST_HELD = 32, MOST_HELD_BYTES = 256 << 20, IDLE_WAIT_NS = 100000, LONG_LIFE_NS = 100000000 };
// Unmapping is slow, so it may take one part in SHARE of the time. Mapping again is charged with it.
enum { SHARE = 200, MOST_CREDIT_NS = 500000000, MAPPING_COSTS = 3 };

typedef struct {
  struct {
    void *context;
    Word stream;
    int64_t time;
  } busy[BUSY_STREAMS];
  uint32_t busy_count;
  int64_t overflowed;  // when a stream last found no room there
  Slot *held;
  uint64_t held_count, held_bytes;
  int64_t expired_before;
} Device;

static Device devices[GUARD_DEVICES];
static Slot *spares[SIZES], *awaiting, *parked;
static int64_t spent_until;

static Slot **spares_of(uint64_t bytes) { return &spares[bytes / GUARD_PAGE < SIZES ? bytes / GUARD_PAGE : SIZES - 1]; }
static void push(Slot **list, Slot *slot) { slot->next = *list, *list = slot; }

static Slot *pop(Slot **link) {
  Slot *slot = *link;
  return *link = slot->next, slot;
}

static int64_t credit(void) {
  int64_t now = wall_time();
  if (spent_until < now - (int64_t)SHARE * MOST_CREDIT_NS) spent_until = now - (int64_t)SHARE * MOST_CREDIT_NS;
  return (now - spent_until) / SHARE;
}

static void charge(int64_t cost) { spent_until += SHARE * cost; }

// In the default mode, a query from any thread would invalidate a capture.
static void collect_awaited(void) {
  int mode = CAPTURE_RELAXED;
  DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
  for (Slot **link = &awaiting, *slot; (slot = *link);) {
    while (slot->user_count && !DRIVER(cuEventQuery, slot->events[slot->user_count - 1])) slot->user_count--;
    if (slot->user_count) link = &slot->next;
    else push(spares_of(slot->bytes), pop(link));
  }
  DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
}

static bool may_serve(const Slot *slot, const Slot *wanted) {
  return slot->stream == wanted->stream && slot->owner.context == wanted->owner.context && slot->pool == wanted->pool &&
         (!slot->open_for || slot->open_for == wanted->size);
}

static Slot *take(const Slot *wanted, uint64_t most_bytes) {
  for (Slot **list = spares_of(wanted->bytes); list <= spares_of(most_bytes); list++) {
    for (Slot **link = list, *slot; (slot = *link); link = &slot->next) {
      if (may_serve(slot, wanted) && slot->bytes >= wanted->bytes && slot->bytes <= most_bytes) return pop(link);
    }
  }
  return NULL;
}

Slot *spares_take_smaller(const Slot *wanted) {
  for (Slot **list = spares_of(wanted->bytes); list > spares_of(GUARD_PAGE); list--) {
    for (Slot **link = list, *slot; (slot = *link); link = &slot->next) {
      if (may_serve(slot, wanted) && slot->bytes < wanted->bytes && slot->most_bytes >= wanted->bytes) return pop(link);
    }
  }
  return NULL;
}

Slot *spares_take(const Slot *wanted, uint64_t most_bytes) {
  Slot *slot = take(wanted, most_bytes);
  return slot || !awaiting ? slot : (collect_awaited(), take(wanted, most_bytes));
}

static bool record_events(Slot *slot) {
  if (slot->pool || slot->user_count > MOST_USERS || driver_current().context != slot->owner.context) return false;
  for (uint32_t i = 0; i < slot->user_count; i++) {
    if (graphs_is_capturing(slot->users[i]) ||
        (!slot->events[i] && DRIVER(cuEventCreate, &slot->events[i], EVENT_NO_TIMING)) ||
        DRIVER(cuEventRecord, slot->events[i], slot->users[i]))
      return false;
  }
  return true;
}

// A parked slot waits for the whole device.
void spares_add(Slot *slot) {
  push(!slot->user_count ? spares_of(slot->bytes) : record_events(slot) ? &awaiting : &parked, slot);
}

static void unmap_from(Slot **link, int device, int64_t before) {
  for (Slot *slot; (slot = *link);) {
    if (slot->owner.device == device && !slot->pool && slot->since < before) ledger_unmap(pop(link));
    else link = &slot->next;
  }
}

static void unmap_held(Device *device) {
  while (device->held) ledger_unmap(pop(&device->held)), tally_add(TALLY_QUARANTINED, 1);
  device->held_count = device->held_bytes = 0;
}

void spares_unmap_all(int device) {
  unmap_held(&devices[device]);
  unmap_from(&awaiting, device, INT64_MAX);
  unmap_from(&parked, device, INT64_MAX);
  for (size_t i = 0; i < SIZES; i++) unmap_from(&spares[i], device, INT64_MAX);
}

// Another GPU's streams are not followed.
static bool can_unmap(void) { return !graphs_any_capture() && !slots_are_shared(); }

static void unmap_if_idle(int number) {
  Device *device = &devices[number];
  if (device->busy_count || device->overflowed || !(device->held || device->expired_before) || !can_unmap()) return;
  int64_t began = wall_time();
  unmap_held(device);
  for (size_t i = 0; device->expired_before && i < SIZES; i++) unmap_from(&spares[i], number, device->expired_before);
  device->expired_before = 0;
  charge(MAPPING_COSTS * (wall_time() - began));
}

void spares_expire(int device, int64_t age) {
  if (credit() > 0) devices[device].expired_before = wall_time() - age;
}

void spares_note_work(Current owner, Word stream) {
  Device *device = &devices[owner.device];
  uint32_t at = 0;
  while (at < device->busy_count && (device->busy[at].stream != stream || device->busy[at].context != owner.context))
    at++;
  if (at == BUSY_STREAMS) device->overflowed = wall_time();
  else device->busy[at] = (__typeof__(device->busy[0])){owner.context, stream, wall_time()};
  device->busy_count += at == device->busy_count && at < BUSY_STREAMS;
}

void spares_note_finished(Position reached) {
  int number = driver_current().device;
  if (number < 0 || number >= GUARD_DEVICES || reached.context != driver_current().context) return;
  Device *device = &devices[number];
  for (uint32_t i = device->busy_count; i-- > 0;) {
    __auto_type each = &device->busy[i];
    if (each->context == reached.context && (!reached.stream || each->stream == reached.stream) &&
        each->time <= reached.time)
      *each = device->busy[--device->busy_count];
  }
  if (!reached.stream && device->overflowed <= reached.time) device->overflowed = 0;
  unmap_if_idle(number);
}

// The kernel that wrote a buffer is often just ending as the program drops it.
static void wait_briefly(Current owner, Word stream) {
  Position position = ring_position(owner.context, stream);
  int result;
  while ((result = DRIVER(cuStreamQuery, stream)) == CUDA_NOT_READY && wall_time() < position.time + IDLE_WAIT_NS)
    continue;
  charge(wall_time() - position.time);
  if (result == CUDA_SUCCESS) spares_note_finished(position);
}

// A stale pointer is most often to a buffer that lived long, so half of the time is kept for those.
void spares_quarantine(Slot *slot, int64_t lifetime) {
  Current owner = slot->owner;
  Device *device = &devices[owner.device];
  if (slot->pool || slot->user_count || slot->open_for || device->held_count == MOST_HELD || !can_unmap() ||
      credit() <= (lifetime < LONG_LIFE_NS ? MOST_CREDIT_NS / 2 : 0) || driver_current().context != owner.context)
    return spares_add(slot);
  push(&device->held, slot);
  device->held_count++, device->held_bytes += slot->bytes;
  spares_note_work(owner, slot->stream);
  wait_briefly(owner, slot->stream);
  if (device->held_bytes <= MOST_HELD_BYTES) return;
  device->held_count--, device->held_bytes -= slot->bytes;
  spares_add(pop(&device->held));
}

// Its graph may have run in any stream.
void spares_release_pool(const void *pool) {
  for (size_t i = 0; i < SIZES; i++) {
    for (Slot **link = &spares[i], *slot; (slot = *link);) {
      if (slot->pool == pool) push(&parked, pop(link));
      else link = &slot->next;
    }
  }
  for (Slot *slot = slots; slot; slot = slot->older) {
    if (slot->pool == pool) slot->pool = NULL, slot->user_count = MOST_USERS + 1;
  }
}
