// Runs a Python statement in a held process, on whichever thread can get the GIL.
#pragma once
#include "probe.h"

// Returns whether it ended in time.
bool python_call(const char *statement, int64_t patience_ms);

// A parked thread that has the GIL will never give it up, so it counts itself here and polls for the statement.
extern atomic_int parked_with_gil;
void python_call_poll(void);
