// What every part of the probe shares. The probe is preloaded into the watched process: it notes launches and
// allocations while all is well, and at a fault holds the process while the recorder takes what it needs.
#pragma once
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

// One argument of a driver call. The upper half of a 32-bit one is undefined.
typedef uintptr_t Word;

// Set while a thread is in the driver or in the probe: its nested calls pass straight through.
extern THREAD_LOCAL bool busy;

static inline int64_t nanoseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// PyTorch's allocation trace uses this clock too.
static inline int64_t wall_time(void) { return nanoseconds(CLOCK_REALTIME); }
static inline int64_t steady_ms(void) { return nanoseconds(CLOCK_MONOTONIC) / 1000000; }
static inline void sleep_ms(long count) { nanosleep(&(struct timespec){count / 1000, count % 1000 * 1000000}, NULL); }
static inline uint32_t hash_of(uintptr_t key, int bits) { return key * 0x9e3779b97f4a7c15ULL >> (64 - bits); }

// A detached thread that takes none of the program's signals.
bool start_thread(void *(*body)(void *));

typedef void *(*Dlsym)(void *, const char *);
// libc's own dlsym, which no library wraps.
void *plain_dlsym(void *handle, const char *name);
// The function that one of our exports stands in front of.
#define NEXT(name)                                  \
  ({                                                \
    static __typeof__(&name) next;                  \
    next ?: (next = plain_dlsym(RTLD_NEXT, #name)); \
  })

// Copies through a pipe, so that an address that is not mapped gives an error and not a crash.
bool copy_if_mapped(void *to, const void *from, size_t count);

// A loaded part of the program or of a library. `library` is null for the heap and for any other memory.
typedef struct {
  const char *library;
  uintptr_t start, bytes;
  bool writable;
} Segment;
Segment segment_at(const void *address);

// Returns 0 or a negated errno.
int write_all(int file, const void *bytes, size_t count);
