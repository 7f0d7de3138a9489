// Copies the program's stdout and stderr to where they would have gone, and keeps their end in a file.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// The file holds the count of bytes so far (8 bytes, native order), then a ring of `capacity` bytes.
void relay_open(const char *tail_path, uint64_t capacity);
// In the forked child: makes the relay's ends its stdout and stderr.
void relay_attach(void);
void relay_start(void);
// Returns whether the size of a terminal changed.
bool relay_resize(void);
// Asks for all that has been written so far to be passed on. The descriptor reaches its end when that is done.
int relay_drain(void);
// Waits until nothing holds the program's ends any more.
void relay_join(void);
