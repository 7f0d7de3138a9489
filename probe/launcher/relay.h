// Copies the program's stdout and stderr to where they would have gone, and to the tail.
#pragma once
#include <stdbool.h>

// Returns whether a stream is left to the program, unrecorded, because writes to it are likely to fail.
bool relay_open(void);
// In the forked child: makes the relay's ends its stdout and stderr.
void relay_attach(void);
// `on_loss` is told, once for each stream, of an errno that lost output.
void relay_start(void (*on_loss)(int destination, int error));
// Returns whether the size of a terminal changed.
bool relay_resize(void);
// Asks for all that has been written so far to be passed on. The descriptor reaches its end when that is done.
int relay_drain(void);
// Waits until nothing holds the program's ends any more.
void relay_join(void);
