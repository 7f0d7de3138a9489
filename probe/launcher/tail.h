// Keeps the end of the program's output in a file: the count of bytes so far (8 bytes, native order), then a ring.
#pragma once
#include <stddef.h>
#include <stdint.h>

void tail_open(const char *path, uint64_t capacity);
// `stream` tells stdout from stderr, so that half a line of one is not joined to a line of the other.
void tail_keep(int stream, const char *bytes, size_t count);
