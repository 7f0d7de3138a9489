// What the guards hold and have held: for the budget, for PyTorch's statistics, for the scene and for the line at the
// end. The caller has the guard's lock, except for the tally.
#pragma once
#include "guard_slots.h"

// As c10::CachingAllocator::Stat.
typedef struct {
  int64_t current, peak, allocated, freed;
} Stat;
// probe/python/faultscene_probe/guard/statistics.py reads those before STAT_NEEDED. That one is the buffers' own pages.
enum { STAT_BUFFERS, STAT_ROUNDED, STAT_REQUESTED, STAT_SLOTS, STAT_MAPPED, STAT_NEEDED, STAT_KINDS };
enum { SIZE_ALL, SIZE_SMALL, SIZE_LARGE, SIZE_KINDS };
typedef Stat Stats[STAT_KINDS][SIZE_KINDS];
extern Stats ledger[GUARD_DEVICES];

Slot *ledger_map(uint64_t bytes, Current owner);
bool ledger_grow(Slot *slot, uint64_t bytes);
void ledger_unmap(Slot *slot);
// Call once a slot has its buffer, and before it loses it.
void ledger_note(const Slot *slot, bool is_freed);
void ledger_reset(int device, bool peaks);
// Writes "allocator", as python.json has it for PyTorch's own.
void ledger_write(Json *json);

// src/vendors/nvidia/capture/guard.ts reads them in this order.
typedef enum {
  TALLY_GUARDED,
  TALLY_OVER_BUDGET,
  TALLY_EXEMPT,
  TALLY_POOLED,
  TALLY_QUARANTINED,
  TALLY_MOST_WASTED,
  TALLY_ON_HOST,
  TALLY_NOT_SHARED,
  TALLY_UNKNOWN_TORCH,
  TALLY_COUNT
} Tally;
void tally_add(Tally which, int64_t amount);
