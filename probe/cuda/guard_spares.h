// Slots between two buffers: when one may be used again, and when it is unmapped. The caller has the guard's lock.
#pragma once
#include "guard_slots.h"
#include "ring.h"

// The smallest that fits, of no more than `most_bytes`, for the device, stream, pool and size of `wanted`.
Slot *spares_take(const Slot *wanted, uint64_t most_bytes);
// The largest that is too small, and can grow to fit.
Slot *spares_take_smaller(const Slot *wanted);
void spares_add(Slot *slot);
// Holds a slot back to be unmapped, if there is time and room for that. Otherwise it is a spare.
void spares_quarantine(Slot *slot, int64_t lifetime);
void spares_release_pool(const void *pool);
// Has the spares that have lain unused for that long unmapped, once the device is next seen idle.
void spares_expire(int device, int64_t age);
// The device is idle.
void spares_unmap_all(int device);

void spares_note_work(Current owner, Word stream);
void spares_note_finished(Position reached);
