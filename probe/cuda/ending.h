// Keeps a process from ending, or from dropping its context, before a fault has been captured.
#pragma once
#include "probe.h"

// Called at every launch: only a process that has launched a kernel has anything to wait for.
void ending_note_launch(void);
// Waits for a fault that the driver has not told of yet, and for its capture.
void ending_wait(void);
bool ending_has_begun(void);
