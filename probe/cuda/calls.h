// What the probe does around each driver call that it wraps.
#pragma once
#include "probe.h"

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

// Null for a function that is not wrapped. The name may have its _v2, _ptsz or _ptds suffixes.
Handler handler_for(const char *name);
int run_hook(const Call *call);
int pass_through(const Call *call);
