// Before some launches, has the stream write that launch's number to host memory. After a fault the last number
// written tells which few launches can have been running. A mark costs about 1 µs, so most launches get none.
#pragma once
#include "record.h"

typedef struct Marks Marks;

// These two bracket a launch, and the taking of its place in the ring. The result may be null.
Marks *marks_enter(void *context, Word identity);
void marks_leave(Marks *marks);

// Marks the launch if it is due, and says so in its record.
void marks_before_launch(Marks *marks, Word stream, const Launch *launch, Record *record);
// The next launch may find other inputs than the last did.
void marks_note_upload(void);

// The number of the last marked launch that the record's stream reached, or 0 if that is not known.
uint64_t marks_reached(const Record *record);
