// The driver's own allocator under `--guard`. `plain` is the handler that serves without it.
#pragma once
#include "hook.h"

int guarded_allocate(const Call *call, Handler plain);
int guarded_free(const Call *call, Handler plain);
// For any other call that takes device memory: if there is none, the guards give back what they can, and it is
// repeated.
int with_room(const Call *call, Handler plain);
int guarded_export(const Call *call);
