// Where a launch stands in PyTorch's autograd, which numbers its nodes on each thread as the forward pass makes them.
#pragma once
#include "json.h"

typedef struct {
  const char *node;   // the mangled type of the node whose backward is running, if one is
  uint32_t sequence;  // that node's number
  uint32_t made;      // how many nodes this thread has made
  uint32_t thread;
} Autograd;

// All zero without PyTorch.
Autograd autograd_now(void);
void autograd_write(Json *json, Autograd autograd);
