// Talks to the recorder while the process is held. The probe first sends its state, then answers requests, one line
// each way, until the recorder hangs up:
//   ping                              {}
//   inventory MS PATH                 {"done"}: Python lists its tensors in PATH, within MS
//   ipc CONTEXT ADDRESS               {"handle"} or {"error"}
//   export CONTEXT ADDRESS SOCKET     {} or {"error"}: sends a mapped chunk's descriptor to the datagram SOCKET
//   read ADDRESS BYTES PATH           {} or {"error"}: appends pinned or managed memory to PATH
//   device ADDRESS BYTES PATH         {} or {"error"}: appends device memory to PATH
//   module ID PATH                    {} or {"error"}: appends a module's image to PATH
#pragma once
#include "state.h"

void serve_recorder(const Fault *fault, void (*on_request)(void));
