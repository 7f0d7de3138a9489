// One call of a driver function that the probe wraps.
#pragma once
#include "driver.h"

// Every wrapped function takes at most this many arguments, all integers or pointers. Passing on more than a function
// takes is harmless on x86-64 and arm64, so one signature serves them all. It has room for the eight words of an IPC
// handle, which x86-64 passes on the stack.
enum { ARGUMENT_COUNT = 14 };
#define WORDS \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, Word m, Word n
typedef int (*DriverFunction)(WORDS);

typedef struct Call Call;
typedef int (*Handler)(const Call *call);

typedef struct {
  DriverFunction real;
  Handler handler;
  bool per_thread;  // stream 0 is the thread's own, not the legacy one
} Hook;

struct Call {
  const Hook *hook;
  Word argument[ARGUMENT_COUNT];
};

static inline int pass_through(const Call *call) {
  const Word *a = call->argument;
  return call->hook->real(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]);
}

static inline Word stream_of(const Call *call, Word stream) {
  return stream ?: call->hook->per_thread ? STREAM_PER_THREAD : STREAM_LEGACY;
}

// Every thread has a per-thread stream under the same handle.
static inline Word identity_of(Word stream) { return stream == STREAM_PER_THREAD ? (Word)&busy : stream; }
