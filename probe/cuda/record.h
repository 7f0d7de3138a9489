// One launch as the probe keeps it, in the ring or in a graph.
#pragma once
#include "autograd.h"
#include "driver.h"
#include "kernels.h"
#include "python.h"

// A launch as the program asked for it.
typedef struct {
  Kernel *kernel;
  Dimensions dimensions;
  uint32_t cluster[3];
  bool cooperative;
  bool overlaps;  // it may start before the kernel ahead of it has ended
  void **arguments, **extra;
} Launch;

// Followed by its frames, then its parameter bytes.
typedef struct {
  uint64_t sequence;
  int64_t time;
  const Kernel *kernel;
  void *context;
  Word stream;
  uint64_t graph;  // for the launch of a graph, the id of its kernels
  Autograd autograd;
  Dimensions dimensions;
  uint32_t cluster[3];
  int32_t device;
  uint16_t frame_count;
  bool cooperative, has_parameters, refused, marked;
  PythonFrame frames[];
} Record;

size_t record_size(const Launch *launch, uint32_t frame_count);
// Fills in the kernel's part, and zeroes the rest.
void record_fill(Record *record, const Launch *launch, const PythonFrame *frames, uint32_t frame_count);

// Records refer to kernels and frames by number, and each of those is written once.
typedef struct Tables Tables;
Tables *tables_new(void);
// Writes the tables as fields, and frees them.
void tables_write(Json *json, Tables *tables);
// Writes "stack".
void stack_write(Json *json, const PythonFrame *frames, uint32_t count, Tables *tables);
// Writes a record's fields, without the braces.
void record_write(Json *json, const Record *record, Tables *tables);
