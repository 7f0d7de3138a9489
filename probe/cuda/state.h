// All that the probe knows at a fault, which is its first message to the recorder.
#pragma once
#include "json.h"

typedef struct {
  const char *core;  // null where none was taken
  int error;
  atomic_bool is_hang;
  atomic_bool dump_began;  // which makes the fault certain
} Fault;

// Writes the fields, without the braces.
void state_write(Json *json, const Fault *fault);
