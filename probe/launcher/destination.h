// What the place that an output goes to means for its relay.
#pragma once
#include <stdbool.h>

// Whether a write to it is likely to fail. A relay cannot pass an error back, so the program should write there itself.
bool destination_may_fail(int destination);
// Gives the program's end the destination's owner and mode, which decide who may open /dev/stdout.
void destination_copy_access(int destination, int writer);
// Node.js has put /dev/null in the place of a standard descriptor that was closed.
bool is_null_device(int descriptor);
