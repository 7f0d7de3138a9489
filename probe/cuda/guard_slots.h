// A slot is whole pages of device memory amid reserved addresses. It holds one buffer at a time. The caller has the
// guard's lock.
#pragma once
#include "driver.h"
#include "json.h"

enum { GUARD_PAGE = 2 << 20, GUARD_DEVICES = 64, MOST_USERS = 4, MOST_GROWTH = 8 };

typedef struct {
  uint64_t start, bytes;
} Reservation;

typedef struct Slot {
  uint64_t base, bytes;
  Reservation reservation;
  uint64_t most_bytes;  // that it can grow to
  struct Chunk *chunks;
  Current owner;
  Word stream;
  const void *pool;
  uint64_t open_for;       // an exempt kernel's buffer of this size has made its guards ordinary memory
  uint64_t address, size;  // of its buffer; the address is 0 while it has none
  uint64_t site;           // the Python instruction that asked for the buffer
  int64_t since;           // when it got or lost its buffer
  uint32_t user_count;     // may exceed MOST_USERS
  Word users[MOST_USERS];
  void *events[MOST_USERS];
  struct Slot *next;           // among the slots in the same state
  struct Slot *older, **link;  // among all
} Slot;

extern Slot *slots;

static inline uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

// Null if the driver refuses.
Slot *slot_map(uint64_t bytes, Current owner);
// Adds pages on the side that is not guarded.
bool slot_grow(Slot *slot, uint64_t bytes);
// No work may still use it. Its addresses stay reserved for a while, so that a use after that faults.
void slot_unmap(Slot *slot);
void slot_open(Slot *slot);
// Lets that device use every slot that it can reach, now and later.
void slots_share_with(int device);
bool slots_are_shared(void);
// Writes "reserved": every slot with its gaps, also those that are gone.
void slots_write(Json *json);
