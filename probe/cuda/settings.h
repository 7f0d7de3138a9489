// What `run` asked for, copied from the environment as the process starts.
#pragma once
#include "probe.h"

enum { PATH_BYTES = 4096 };

extern struct Settings {
  bool enabled;  // false with no recorder, and in a child forked after CUDA was in use
  bool is_forked;
  const char *socket;     // the recorder's
  const char *core_file;  // null where no core is armed
  const char *core_pipe;
  bool core_on_fault;
  int64_t hang_ms;
  struct {
    const char *folder;  // null without --guard
    const char *skip;
    bool at_start;
    uint64_t alignment, budget;
  } guard;
} settings;

// Fills in %h and %p as the driver does. Returns false for a null pattern or a result that is too long.
bool settings_expand(const char *pattern, char path[PATH_BYTES]);
