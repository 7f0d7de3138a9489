// The newest launches, and how far each stream is known to have got.
#pragma once
#include "record.h"

// Null if there is no memory for the ring. `graph` is 0 for a kernel.
Record *ring_add(const Launch *launch, uint64_t graph, Word stream, Current current);

// The sequence number that the next launch will get.
uint64_t ring_position(void);
// A wait that began at `position` has succeeded. Stream 0 stands for all of the context.
void ring_note_finished(void *context, Word stream, uint64_t position);

// Writes "launches", and marks the graphs among them as wanted.
void ring_write(Json *json, Tables *tables);
