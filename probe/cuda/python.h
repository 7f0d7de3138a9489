// Reads the launching thread's Python stack without the GIL: its frames cannot change while it is in our call.
#pragma once
#include "json.h"

enum { MOST_FRAMES = 64 };

typedef struct {
  const char *code;
  int32_t offset;        // of the running instruction, in bytes
  uint32_t fingerprint;  // tells this code object from a later one at its address
} PythonFrame;

// Innermost first. Returns 0 with no Python, on a thread with no frames, or under a version that we do not know.
uint32_t python_stack(PythonFrame *frames);
// Writes the frame's function, file and line, unless its code object is gone, and a PyTorch module's address.
void python_frame_write(Json *json, PythonFrame frame);

bool python_is_running(void);
bool python_holds_gil(void);
// Waits for the GIL, which may never come. Then takes the statement, unless another thread has, and runs it.
bool python_run(_Atomic(const char *) *statement);
