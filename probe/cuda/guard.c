#include "guard.h"

#include "graphs.h"
#include "guard_exempt.h"
#include "guard_ledger.h"
#include "guard_spares.h"
#include "settings.h"

enum { BUCKET_BITS = 13 };
// Parts of the device's memory: the default budget, and what is left free by all guards and by sampled ones.
enum { BUDGET_PART = 8, RESERVE_PART = 16, LAST_RESERVE_PART = 128 };
// One in so many allocations may have the last part of the budget, or of the device.
enum { SAMPLE = 16, SAMPLED_PART = 8 };
enum { LARGE = 256 << 20, TIGHT_NS = 1000000000, STALE_NS = 2000000000 };

typedef struct {
  uint64_t most_requested, most_wasted;
  int64_t tight_until;  // a slot was lately refused
} Budget;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Slot *buffers[1 << BUCKET_BITS];
static Budget budgets[GUARD_DEVICES];

static Slot **link_to(uint64_t address) {
  Slot **link = &buffers[hash_of(address, BUCKET_BITS)];
  while (*link && (*link)->address != address) link = &(*link)->next;
  return link;
}

static uint64_t now_of(int device, int kind) { return ledger[device][kind][SIZE_ALL].current; }
static uint64_t larger(uint64_t a, uint64_t b) { return a > b ? a : b; }

// The same in every run of a program.
static bool one_in(uint32_t count) {
  static uint64_t state = 1;
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return (state >> 33) % count == 0;
}

// Waste is what is mapped beyond the most that the buffers ever held at once.
static bool has_room(const Slot *wanted, bool is_sampled) {
  int device = wanted->owner.device;
  size_t free_bytes = 0, total = 0;
  if (DRIVER(cuMemGetInfo_v2, &free_bytes, &total)) return false;
  uint64_t budget = settings.guard.budget ?: total / BUDGET_PART, mapped = now_of(device, STAT_MAPPED) + wanted->bytes;
  uint64_t used = larger(budgets[device].most_requested, now_of(device, STAT_REQUESTED) + wanted->size);
  return free_bytes >= wanted->bytes + total / (is_sampled ? LAST_RESERVE_PART : RESERVE_PART) &&
         mapped <= used + budget - (is_sampled ? 0 : budget / SAMPLED_PART);
}

static Slot *new_slot(const Slot *wanted, bool is_tight, bool has_many_spares) {
  Budget *budget = &budgets[wanted->owner.device];
  bool is_sampled = is_tight || !has_room(wanted, false);
  // One huge request says little of the next.
  if (is_sampled && !is_tight && !has_room(&(Slot){.bytes = LARGE, .owner = wanted->owner}, false))
    budget->tight_until = wall_time() + TIGHT_NS;
  if (is_sampled && !(one_in(SAMPLE) && has_room(wanted, true))) return NULL;
  Slot *smaller = has_many_spares ? spares_take_smaller(wanted) : NULL;
  if (!smaller) return ledger_map(wanted->bytes, wanted->owner);
  return ledger_grow(smaller, wanted->bytes) ? smaller : (spares_add(smaller), NULL);
}

// Slots of one size cannot serve another, so once many lie unused a larger one will do, a smaller one grows, and old
// ones go.
static Slot *slot_for(const Slot *wanted) {
  int device = wanted->owner.device;
  bool is_tight = budgets[device].tight_until && wall_time() < budgets[device].tight_until;
  // Or the same buffers would come first in every step.
  if (is_tight && one_in(2)) return NULL;
  Slot *slot = spares_take(wanted, wanted->bytes + wanted->bytes / 8);
  if (slot) return slot;
  uint64_t needed = larger(ledger[device][STAT_NEEDED][SIZE_ALL].peak, now_of(device, STAT_NEEDED) + wanted->bytes);
  bool has_many_spares = is_tight || now_of(device, STAT_MAPPED) + wanted->bytes > needed + needed / 16;
  if (has_many_spares) {
    if ((slot = spares_take(wanted, 3 * wanted->bytes))) return slot;
    spares_expire(device, STALE_NS);
  }
  int mode = CAPTURE_RELAXED;
  DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
  slot = new_slot(wanted, is_tight, has_many_spares);
  DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
  return slot;
}

static void place(Slot *slot, const Slot *wanted) {
  uint64_t padding = slot->bytes - round_up(wanted->size, settings.guard.alignment);
  slot->address = slot->base + (settings.guard.at_start ? 0 : padding);
  slot->size = wanted->size, slot->stream = wanted->stream, slot->pool = wanted->pool, slot->since = wall_time();
  slot->site = wanted->site;
  slot->next = NULL, *link_to(slot->address) = slot;
  ledger_note(slot, false);
  int device = slot->owner.device;
  Budget *budget = &budgets[device];
  budget->most_requested = larger(budget->most_requested, now_of(device, STAT_REQUESTED));
  int64_t more = now_of(device, STAT_MAPPED) - budget->most_requested - budget->most_wasted;
  if (more > 0) budget->most_wasted += more, tally_add(TALLY_MOST_WASTED, more);
}

// 0 on a thread that runs no Python.
static uint64_t current_site(void) {
  PythonFrame frames[MOST_FRAMES];
  return python_stack(frames) ? (uintptr_t)frames[0].code ^ (uint64_t)frames[0].offset << 47 : 0;
}

static bool is_guardable(Current owner) { return owner.context && owner.device >= 0 && owner.device < GUARD_DEVICES; }

uint64_t guard_allocate(uint64_t bytes, Word stream, const void *pool) {
  Slot wanted = {.bytes = round_up(bytes, GUARD_PAGE), .size = bytes, .stream = stream, .pool = pool};
  wanted.owner = driver_current();
  if (!settings.enabled || !wanted.bytes || wanted.bytes >> 48 || !is_guardable(wanted.owner)) return 0;
  if (is_exempt_site()) return tally_add(TALLY_EXEMPT, 1), 0;
  wanted.site = current_site();
  pthread_mutex_lock(&lock);
  Slot *slot = slot_for(&wanted);
  if (slot) place(slot, &wanted);
  tally_add(!slot ? TALLY_OVER_BUDGET : slot->open_for ? TALLY_EXEMPT : TALLY_GUARDED, 1);
  uint64_t address = slot ? slot->address : 0;
  pthread_mutex_unlock(&lock);
  return address;
}

bool guard_enter_device(int device) {
  driver_bind();
  void *context;
  if (!driver_current().context && !DRIVER(cuDevicePrimaryCtxRetain, &context, device))
    DRIVER(cuCtxSetCurrent, context);
  return driver_current().device == device;
}

static Slot *vacate(Slot **link) {
  Slot *slot = *link;
  *link = slot->next;
  slot->since = wall_time();
  ledger_note(slot, true);
  slot->address = 0;
  return slot;
}

// An operator may free its own temporary just before the launch that reads it, and come to no harm.
void guard_free(uint64_t address, bool is_idle) {
  if (!settings.enabled) return;  // a forked child has no GPU
  uint64_t site = current_site();
  pthread_mutex_lock(&lock);
  Slot **link = link_to(address);
  int64_t allocated = *link ? (*link)->since : 0;
  Slot *slot = *link ? vacate(link) : NULL;
  if (slot && is_idle) ledger_unmap(slot), tally_add(TALLY_QUARANTINED, 1);
  else if (slot && site && site != slot->site) spares_quarantine(slot, slot->since - allocated);
  else if (slot) spares_add(slot);
  pthread_mutex_unlock(&lock);
}

// Runs the statement that follows under the lock.
#define LOCKED for (bool once = !pthread_mutex_lock(&lock); once; pthread_mutex_unlock(&lock), once = false)

bool guard_holds(uint64_t address) {
  bool holds = false;
  LOCKED holds = *link_to(address);
  return holds;
}

bool guard_covers(uint64_t address) {
  bool covers = false;
  LOCKED for (const Slot *slot = slots; slot; slot = slot->older) covers |= address - slot->base < slot->bytes;
  return covers;
}

void guard_note_user(uint64_t address, Word stream) {
  LOCKED {
    Slot *slot = *link_to(address);
    if (!slot || stream == slot->stream || slot->user_count > MOST_USERS) continue;
    uint32_t at = 0;
    while (at < slot->user_count && slot->users[at] != stream) at++;
    if (at < MOST_USERS) slot->users[at] = stream;
    slot->user_count += at == slot->user_count;
  }
}

void guard_release_pool(const void *pool) { LOCKED spares_release_pool(pool); }

uint64_t guard_trim(void) {
  Current owner = driver_current();
  uint64_t wasted = 0;
  if (!settings.enabled || !is_guardable(owner)) return 0;
  LOCKED {
    bool has_spares = now_of(owner.device, STAT_SLOTS) > now_of(owner.device, STAT_BUFFERS);
    if (has_spares && !graphs_any_capture() && !DRIVER(cuCtxSynchronize)) spares_unmap_all(owner.device);
    // What comes next may be another model, which needs less.
    ledger[owner.device][STAT_NEEDED][SIZE_ALL].peak = now_of(owner.device, STAT_NEEDED);
    budgets[owner.device].most_requested = now_of(owner.device, STAT_REQUESTED);
    wasted = now_of(owner.device, STAT_MAPPED) - now_of(owner.device, STAT_REQUESTED);
  }
  return wasted;
}

// Mapped memory would outlive its context.
void guard_forget(Current owner) {
  LOCKED for (Slot *slot = slots, *older; slot; slot = older) {
    older = slot->older;
    bool is_owned = owner.context ? slot->owner.context == owner.context : slot->owner.device == owner.device;
    if (is_owned && slot->address && !slot->stream) ledger_unmap(vacate(link_to(slot->address)));
  }
}

void guard_share_with(int device) { LOCKED slots_share_with(device); }

static void open_around(const uint64_t *words, size_t count) {
  for (Slot *slot = slots; slot; slot = slot->older) {
    for (size_t i = 0; slot->address && !slot->open_for && i < count; i++) {
      if (words[i] - slot->address >= slot->size) continue;
      slot_open(slot);
      if (slot->open_for) tally_add(TALLY_GUARDED, -1), tally_add(TALLY_EXEMPT, 1);
    }
  }
}

void guard_before_launch(const Launch *launch) {
  if (!is_exempt_kernel(launch->kernel)) return;
  Record *record = malloc(record_size(launch, 0));
  if (!record) return;
  record_fill(record, launch, NULL, 0);
  int mode = CAPTURE_RELAXED;
  DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
  if (record->has_parameters) LOCKED open_around((uint64_t *)record->frames, launch->kernel->parameter_bytes / 8);
  DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
  free(record);
}

void guard_note_work(Word stream) {
  if (!settings.guard.folder) return;
  Current owner = driver_current();
  if (is_guardable(owner)) LOCKED spares_note_work(owner, stream);
}

void guard_note_finished(Position reached) {
  if (settings.guard.folder) LOCKED spares_note_finished(reached);
}

uint64_t guard_requested(int device) { return device < GUARD_DEVICES ? now_of(device, STAT_REQUESTED) : 0; }

void guard_reset_stats(int device, bool peaks) {
  if (device >= 0 && device < GUARD_DEVICES) LOCKED ledger_reset(device, peaks);
}

// A thread of the program's may be stuck in the driver with the lock.
void guard_write(Json *json) {
  struct timespec deadline = {.tv_sec = time(NULL) + 2};
  if (!settings.guard.folder || pthread_mutex_timedlock(&lock, &deadline)) return;
  json_item(json, "\"guard\":{\"side\":\"%s\",\"alignment\":%lu", settings.guard.at_start ? "start" : "end",
            settings.guard.alignment);
  slots_write(json);
  ledger_write(json);
  json_add(json, "}");
  pthread_mutex_unlock(&lock);
}

// For probe/python/faultscene_probe/guard.
EXPORT void faultscene_guard_stats(int device, Stats stats) {
  if (settings.enabled && device >= 0 && device < GUARD_DEVICES) LOCKED memcpy(stats, ledger[device], sizeof(Stats));
}

// Fills in the address, size, device and stream of each buffer, as far as there is room. Returns how many there are.
EXPORT size_t faultscene_guard_buffers(uint64_t (*rows)[4], size_t room) {
  size_t count = 0;
  if (settings.enabled) LOCKED for (const Slot *slot = slots; slot; slot = slot->older) {
      uint64_t row[] = {slot->address, slot->size, slot->owner.device,
                        slot->stream == STREAM_LEGACY ? 0 : slot->stream};
      if (slot->address && count++ < room) memcpy(rows[count - 1], row, sizeof row);
    }
  return count;
}

EXPORT bool faultscene_guard_holds(uint64_t address) { return settings.enabled && guard_holds(address); }

// A thread's own stream has no handle that another thread could use.
EXPORT uint64_t faultscene_guard_allocate(uint64_t bytes, int device, Word stream) {
  if (!settings.enabled || !guard_enter_device(device)) return 0;
  if (stream == STREAM_PER_THREAD || graphs_is_capturing(stream)) return tally_add(TALLY_POOLED, 1), 0;
  return guard_allocate(bytes, stream ?: STREAM_LEGACY, NULL);
}

EXPORT void faultscene_guard_free(uint64_t address) { guard_free(address, false); }
