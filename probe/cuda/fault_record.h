// What the hardware recorded of a fault: the page and the kind of access, or an SM's error with its PC.
#pragma once
#include "json.h"
#include "kernel_driver.h"

// Sees each control that libcuda has made. After a fault it reads every SM's error state.
void fault_record_overhear(const Control *control);
// Whether a context has faulted, which the program may never have been told.
bool fault_record_exists(void);
// Writes "faultRecord", unless the kernel driver is not within reach.
void fault_record_write(Json *json);
