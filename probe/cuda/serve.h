// Talks to the recorder while the process is held. The probe first sends its state, then answers requests, one line
// each way, until the recorder hangs up:
//   ping                              {}
//   inventory MS PATH                 {"done"}: Python lists its tensors in PATH, within MS
//   ipc CONTEXT ADDRESS               {"handle"} or {"error"}
//   export CONTEXT ADDRESS SOCKET     {} or {"error"}: sends a mapped chunk's descriptor to the datagram SOCKET
//   read ADDRESS BYTES PATH           {} or {"error"}: copies pinned host memory to PATH
#pragma once
#include "probe.h"

typedef struct {
  const char *core;  // null where none was taken
  int error;
  atomic_bool is_hang;
  atomic_bool dump_began;  // which makes the fault certain
} Fault;

void serve_recorder(const Fault *fault, void (*on_request)(void));
