// What orders the work of different streams: each wait of a stream or of the host, and which streams never wait for
// the legacy one.
#pragma once
#include "ring.h"

// What `waiter` is given from now on runs after that point. A waiter of 0 is the host, and so every stream.
void order_note_wait(Word waiter, Position awaited);
void order_note_stream(Word stream, unsigned flags);

// Writes "waits" and "nonBlocking". Returns the time since which no wait is lost, or 0 if none ever was.
int64_t order_write(Json *json);
