// The kernels, copies and fills of each executable graph, with the Python stacks of their capture.
#pragma once
#include "record.h"

// Counts streams that are capturing, so that an ordinary launch need not ask the driver.
void graphs_capture_began(void);
void graphs_capture_ended(void);
bool graphs_any_capture(void);
bool graphs_is_capturing(Word stream);
// Call after a launch, or with no kernel a copy or fill, was captured: keeps its stack for the node that it made.
void graphs_note_captured(Word stream, Kernel *kernel);
void graphs_forget_graph(void *graph);

// Call after instantiating or updating `executable` from `graph`. A null graph means that its kernels are unknown.
void graphs_note_executable(void *executable, void *graph);
void graphs_note_node_change(void *executable, void *node, const KernelNode *parameters);
void graphs_note_transfer_change(void *executable, void *node);
void graphs_forget_executable(void *executable);

typedef struct {
  uint64_t id;  // changes whenever the kernels do, and is never 0
  bool collective;
} GraphState;
GraphState graphs_note_launch(void *executable);

void graphs_want(uint64_t id);
// Writes "graphs": those that are wanted and unchanged since.
void graphs_write(Json *json, Tables *tables);
