// What the probe does around each driver call that it wraps.
#pragma once
#include "hook.h"

// Null for a function that is not wrapped. The name may have its _v2, _ptsz or _ptds suffixes.
Handler handler_for(const char *name);
int run_hook(const Call *call);
