// The newest copies to the device and fills, which may have written what a kernel later read.
#pragma once
#include "record.h"
#include "transfer.h"

void transfer_log_add(const Transfer *transfer, Word stream, int64_t time);
// Writes "transfers". Returns the time since which none is lost, or 0 if none ever was.
int64_t transfer_log_write(Json *json, Tables *tables);
