#include "guard_slots.h"

#include "memory.h"
#include "settings.h"

// A gap costs only addresses. It is at least as long as the buffer, so that a row too far or an index that has wrapped
// lands in it.
enum { LEAST_GAP = 32 << 20, LARGEST_GROWING = 256 << 20, QUARANTINED = 1024 };
static const uint64_t MOST_QUARANTINED_BYTES = 4ULL << 40;
enum { PINNED = 1, FILE_HANDLE = 1, ON_DEVICE = 1, READ_AND_WRITE = 3, RDMA_WITH_MAPPINGS = 110 };

typedef struct Chunk {
  uint64_t address, bytes, handle;
  struct Chunk *next;
} Chunk;

Slot *slots;
static Reservation quarantine[QUARANTINED];
static uint64_t unmapped_count, released_count, quarantined_bytes, peers;

// A handle that can be exported lets the memory be rescued where the kernel driver will not read it.
static bool create(uint64_t *handle, uint64_t bytes, int device) {
  int has_rdma = 0;
  DRIVER(cuDeviceGetAttribute, &has_rdma, RDMA_WITH_MAPPINGS, device);
  AllocationProperties properties = {PINNED, FILE_HANDLE, {ON_DEVICE, device}, .has_rdma = has_rdma};
  return DRIVER(cuMemCreate, handle, bytes, &properties, 0) == CUDA_SUCCESS;
}

static bool allow(uint64_t address, uint64_t bytes, int device) {
  return DRIVER(cuMemSetAccess, address, bytes, &(Access){{ON_DEVICE, device}, READ_AND_WRITE}, 1) == CUDA_SUCCESS;
}

static bool map(uint64_t address, uint64_t bytes, uint64_t handle, int device) {
  if (DRIVER(cuMemMap, address, bytes, 0, handle, 0)) return false;
  if (!allow(address, bytes, device)) return DRIVER(cuMemUnmap, address, bytes), false;
  for (int peer = 0; peer < GUARD_DEVICES; peer++) {
    if (peer != device && peers >> peer & 1) allow(address, bytes, peer);
  }
  memory_note_allocated(MEMORY_MAPPED, address, bytes);
  return true;
}

bool slot_grow(Slot *slot, uint64_t bytes) {
  Chunk *chunk = malloc(sizeof *chunk);
  if (!chunk) return false;
  uint64_t more = bytes - slot->bytes, base = settings.guard.at_start ? slot->base : slot->base - more;
  *chunk = (Chunk){settings.guard.at_start ? base + slot->bytes : base, more, .next = slot->chunks};
  bool is_created = create(&chunk->handle, more, slot->owner.device);
  if (is_created && map(chunk->address, more, chunk->handle, slot->owner.device))
    return slot->chunks = chunk, slot->base = base, slot->bytes = bytes, true;
  if (is_created) DRIVER(cuMemRelease, chunk->handle);
  free(chunk);
  return false;
}

Slot *slot_map(uint64_t bytes, Current owner) {
  uint64_t gap = bytes < LEAST_GAP ? LEAST_GAP : bytes;
  // Single pages are always wanted again. A buffer in which an index can wrap needs a gap of its own size.
  uint64_t most_bytes = bytes == GUARD_PAGE || bytes > LARGEST_GROWING ? bytes : MOST_GROWTH * bytes;
  Reservation reservation = {.bytes = most_bytes + 2 * gap};
  if (DRIVER(cuMemAddressReserve, &reservation.start, reservation.bytes, GUARD_PAGE, 0, 0)) return NULL;
  uint64_t edge = reservation.start + gap + (settings.guard.at_start ? 0 : most_bytes);
  Slot *slot = malloc(sizeof *slot);
  if (slot) *slot = (Slot){edge, 0, reservation, most_bytes, .owner = owner, .older = slots, .link = &slots};
  if (slot && slot_grow(slot, bytes)) {
    if (slots) slots->link = &slot->older;
    return slots = slot;
  }
  DRIVER(cuMemAddressFree, reservation.start, reservation.bytes);
  free(slot);
  return NULL;
}

static void unmap(uint64_t address, uint64_t bytes, int64_t time) {
  if (DRIVER(cuMemUnmap, address, bytes) == CUDA_SUCCESS) memory_note_freed(address, 0, time);
}

void slot_unmap(Slot *slot) {
  for (Chunk *chunk; (chunk = slot->chunks); slot->chunks = chunk->next, free(chunk))
    unmap(chunk->address, chunk->bytes, slot->since), DRIVER(cuMemRelease, chunk->handle);
  if (slot->open_for) {
    unmap(slot->base - GUARD_PAGE, GUARD_PAGE, slot->since);
    unmap(slot->base + slot->bytes, GUARD_PAGE, slot->since);
  }
  for (int i = 0; i < MOST_USERS && slot->events[i]; i++) DRIVER(cuEventDestroy_v2, slot->events[i]);
  while (unmapped_count - released_count == QUARANTINED || quarantined_bytes > MOST_QUARANTINED_BYTES) {
    Reservation oldest = quarantine[released_count++ % QUARANTINED];
    DRIVER(cuMemAddressFree, oldest.start, oldest.bytes);
    quarantined_bytes -= oldest.bytes;
  }
  quarantine[unmapped_count++ % QUARANTINED] = slot->reservation;
  quarantined_bytes += slot->reservation.bytes;
  if ((*slot->link = slot->older)) slot->older->link = slot->link;
  free(slot);
}

void slot_open(Slot *slot) {
  static uint64_t scratch[GUARD_DEVICES];
  int device = slot->owner.device;
  if (slot->open_for || (!scratch[device] && !create(&scratch[device], GUARD_PAGE, device))) return;
  map(slot->base - GUARD_PAGE, GUARD_PAGE, scratch[device], device);
  map(slot->base + slot->bytes, GUARD_PAGE, scratch[device], device);
  slot->open_for = slot->size;
}

void slots_share_with(int device) {
  if (device < 0 || device >= GUARD_DEVICES) return;
  peers |= 1ULL << device;
  for (const Slot *slot = slots; slot; slot = slot->older) {
    if (slot->owner.device != device) allow(slot->base, slot->bytes, device);
  }
}

bool slots_are_shared(void) { return peers; }

static void write_reservation(Json *json, Reservation each) {
  json_item(json, "{\"address\":\"0x%lx\",\"bytes\":%lu}", each.start, each.bytes);
}

void slots_write(Json *json) {
  json_item(json, "\"reserved\":[");
  for (const Slot *slot = slots; slot; slot = slot->older) write_reservation(json, slot->reservation);
  for (uint64_t i = released_count; i < unmapped_count; i++) write_reservation(json, quarantine[i % QUARANTINED]);
  json_add(json, "]");
}
