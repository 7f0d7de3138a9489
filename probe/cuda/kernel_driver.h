// Read-only requests to NVIDIA's kernel driver, through the debugger object that libcuda makes for each context.
// The layouts are those of NVIDIA/open-gpu-kernel-modules (nvos.h, ctrl83dedebug.h). The driver refuses a request
// whose size is not its own, so one that has changed costs only its answer.
#pragma once
#include "probe.h"

// NVOS54_PARAMETERS
typedef struct {
  uint32_t client, object, command, flags;
  void *data;
  uint32_t bytes, status;
} Control;

typedef struct {
  int descriptor;
  uint32_t client, device, object;
} Debugger;
enum { MOST_DEBUGGERS = 64 };

void debugger_note_made(Debugger debugger);
void debugger_note_freed(uint32_t client, uint32_t object);
// Fills `list` with those that are alive, and counts them.
size_t debuggers(Debugger list[MOST_DEBUGGERS]);

// Whether the request succeeded.
bool control(const Debugger *through, uint32_t object, uint32_t command, void *data, uint32_t bytes);
