// What the probe does around each copy and fill.
#pragma once
#include "hook.h"

// The handler of a function whose name starts with cuMemcpy or cuMemset. The name may have its suffixes.
Handler transfer_handler_for(const char *name);
