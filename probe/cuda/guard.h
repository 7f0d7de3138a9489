// `run --guard`: gives each buffer pages of its own, with one end against unmapped address space. docs/guard.md
#pragma once
#include "guard_slots.h"
#include "ring.h"

// On the current context's device. Returns 0 where the program's own allocator must serve. `pool` is null outside the
// capture of a graph, and `stream` is 0 for memory that any stream may use at once.
uint64_t guard_allocate(uint64_t bytes, Word stream, const void *pool);
// Makes the device's context current if the thread has none, as the runtime would. False if another is.
bool guard_enter_device(int device);

// Unless no work is left that may use it, its stream may have the memory again. A sample is unmapped all the same, so
// that a later use faults.
void guard_free(uint64_t address, bool is_idle);
// Whether a buffer starts there, and whether a slot lies there.
bool guard_holds(uint64_t address);
bool guard_covers(uint64_t address);
// Another stream uses the buffer, so its memory must wait for that stream too.
void guard_note_user(uint64_t address, Word stream);
// No graph uses that pool's memory any more.
void guard_release_pool(const void *pool);
// Waits for the device, and gives back all that holds no buffer. Returns the bytes that guards still waste there.
uint64_t guard_trim(void);
void guard_forget(Current owner);
void guard_share_with(int device);
// The bytes in that device's guarded buffers.
uint64_t guard_requested(int device);
void guard_reset_stats(int device, bool peaks);

// Maps a scratch page beside each guarded buffer that an exempt kernel is given.
void guard_before_launch(const Launch *launch);
// Memory can be unmapped once a wait has seen every stream finish its work.
void guard_note_work(Word stream);
void guard_note_finished(Position reached);

// Writes "guard".
void guard_write(Json *json);
