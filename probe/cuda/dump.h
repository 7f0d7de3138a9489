// Tells that the driver is preparing a core. It opens the file only once it has read every warp, which takes 50 ms for
// a small kernel and seconds for one that fills the GPU. The first sign is that it loads its debugger library.
#pragma once
#include "probe.h"

// Called before the first launch.
void dump_start_watching(void);
// False where the library was loaded from the start, so that its presence says nothing.
bool dump_would_be_announced(void);
bool dump_is_announced(void);
// Whether that library is loaded at all.
bool dump_is_possible(void);
// Whether the driver's threads have been idle for seconds, as one thread sees it by asking again and again.
// Driver 580 deadlocks so when thousands of warps fault at once.
bool dump_has_stalled(void);
