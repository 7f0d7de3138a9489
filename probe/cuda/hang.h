// Under --hang, brackets each launch with two events, and asks for a core when one has run for too long.
// The first event proves that the kernel is running, and not queued behind a copy or another stream.
#pragma once
#include "driver.h"

typedef struct Watch Watch;

// Null unless hangs are watched. `identity` tells per-thread streams apart.
Watch *hang_before_launch(Current current, Word stream, Word identity, bool collective);
void hang_after_launch(Watch *watch, Word stream);
// Call before contexts are destroyed, since their events go with them.
void hang_forget(Current owner);
