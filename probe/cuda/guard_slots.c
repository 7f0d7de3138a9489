#include "guard_slots.h"

#include "memory.h"

// A gap costs only addresses. It is as long as the buffer, within these limits, so that a row too far lands in it.
enum { LEAST_GAP = 32 << 20, MOST_GAP = 1 << 30, QUARANTINED = 1024 };
enum { PINNED = 1, FILE_HANDLE = 1, ON_DEVICE = 1, READ_AND_WRITE = 3, RDMA_WITH_MAPPINGS = 110 };

typedef struct {
  uint64_t start, bytes;
} Reservation;

Slot *slots;
static Reservation quarantine[QUARANTINED];
static uint64_t unmapped_count, peers;

static Reservation reservation_of(const Slot *slot) {
  return (Reservation){slot->base - slot->gap, slot->bytes + 2 * slot->gap};
}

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

Slot *slot_map(uint64_t bytes, Current owner) {
  Slot *slot = malloc(sizeof *slot);
  if (!slot) return NULL;
  uint64_t gap = bytes < LEAST_GAP ? LEAST_GAP : bytes > MOST_GAP ? MOST_GAP : bytes, start = 0, handle = 0;
  bool is_reserved = DRIVER(cuMemAddressReserve, &start, bytes + 2 * gap, GUARD_PAGE, 0, 0) == CUDA_SUCCESS;
  bool is_created = is_reserved && create(&handle, bytes, owner.device);
  if (is_created && map(start + gap, bytes, handle, owner.device)) {
    *slot = (Slot){start + gap, bytes, gap, handle, owner, .older = slots, .link = &slots};
    if (slots) slots->link = &slot->older;
    return slots = slot;
  }
  if (is_created) DRIVER(cuMemRelease, handle);
  if (is_reserved) DRIVER(cuMemAddressFree, start, bytes + 2 * gap);
  free(slot);
  return NULL;
}

static void unmap(uint64_t address, uint64_t bytes, int64_t time) {
  if (DRIVER(cuMemUnmap, address, bytes) == CUDA_SUCCESS) memory_note_freed(address, 0, time);
}

void slot_unmap(Slot *slot) {
  unmap(slot->base, slot->bytes, slot->since);
  if (slot->open_for) {
    unmap(slot->base - GUARD_PAGE, GUARD_PAGE, slot->since);
    unmap(slot->base + slot->bytes, GUARD_PAGE, slot->since);
  }
  DRIVER(cuMemRelease, slot->handle);
  for (int i = 0; i < MOST_USERS && slot->events[i]; i++) DRIVER(cuEventDestroy_v2, slot->events[i]);
  Reservation *oldest = &quarantine[unmapped_count++ % QUARANTINED];
  if (oldest->bytes) DRIVER(cuMemAddressFree, oldest->start, oldest->bytes);
  *oldest = reservation_of(slot);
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
  for (const Slot *slot = slots; slot; slot = slot->older) write_reservation(json, reservation_of(slot));
  for (size_t i = 0; i < QUARANTINED && quarantine[i].bytes; i++) write_reservation(json, quarantine[i]);
  json_add(json, "]");
}
