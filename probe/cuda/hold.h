// Keeps a faulted process, and so its GPU memory, alive until the recorder is done. Every wait here has a deadline.
#pragma once
#include "probe.h"

extern atomic_int hold_phase;
static inline bool hold_is_active(void) { return atomic_load_explicit(&hold_phase, memory_order_relaxed) & 3; }

// Parks the calling thread while a capture is under way.
void hold_wait(void);
// Waits this long for a sign that the driver is taking a core, and begins the hold if there is one.
void hold_expect_core(int64_t patience_ms);
void hold_note_hang(void);
// A driver call gave `result`, or there is no result to tell of (0): waits for the core, or starts a capture without
// one.
void hold_after_fault(int result);

// For the driver's thread, as it writes a core.
bool hold_awaits_core(void);
void hold_note_dump(bool is_open);
// The dump has ended: parks this thread until the recorder is done. `core` is null if it could not be written.
void hold_for_core(const char *core);
