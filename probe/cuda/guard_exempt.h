// What `--guard-skip` names, and the libraries whose own allocations are never guarded.
#pragma once
#include "kernels.h"

bool is_exempt_kernel(const Kernel *kernel);
// By the calling thread's Python stack.
bool is_exempt_site(void);

// Who has called the driver's allocator, or the runtime's.
typedef enum { CALLER_PROGRAM, CALLER_EXEMPT, CALLER_LIBRARY, CALLER_POOL } Caller;
Caller allocating_caller(void);
