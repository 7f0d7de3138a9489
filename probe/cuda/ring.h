// The newest launches, and how far each stream is known to have got.
#pragma once
#include "record.h"

// Null if there is no memory for the ring. `graph` is 0 for a kernel.
Record *ring_add(const Launch *launch, uint64_t graph, Word stream, Current current);

// A point in a stream, which lies before the launch of that number. Stream 0 stands for all of the context.
typedef struct {
  void *context;
  Word stream;
  uint64_t sequence;
  int64_t time;
} Position;
Position ring_position(void *context, Word stream);
// A wait for that point has succeeded.
void ring_note_finished(Position reached);
// Where each event was last recorded, for the latest events. An empty position proves nothing.
void ring_note_event(void *event, Position position);
Position ring_event_position(void *event);

// Writes "launches", and marks the graphs among them as wanted. Returns the time since which none is lost, or 0 if
// none ever was.
int64_t ring_write(Json *json, Tables *tables);
