// What the recorder asks for. It comes over the control socket, so that the program's variables (LD_PRELOAD) do not
// apply to the launcher, and bytes that are not UTF-8 arrive whole.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

typedef struct {
  const char *work_folder, *tail_path;
  uint64_t tail_bytes;
  uint64_t ignored_signals, closed_descriptors;  // masks
  rlim_t open_file_limit;                        // 0 leaves it as it is
  bool recorder_mimics;                          // the recorder will end as the program did
  char **arguments, **variables;
} Request;

// Reads a length (4 bytes, native order) and then strings that end in NUL: the fields above in order, the count of
// arguments, the arguments, and the variables.
bool request_read(int control, Request *request);
