// The newest copies to the device and fills, which may have written what a kernel later read.
#pragma once
#include "calls.h"
#include "record.h"

typedef enum { TRANSFER_COPY, TRANSFER_FILL, TRANSFER_UNKNOWN } TransferKind;

// `rows` rows of `bytes` each, a pitch apart. A fill repeats the low `unit` bytes of `value`.
typedef struct {
  TransferKind kind;
  uint32_t value, unit;
  uint64_t to, from, bytes, rows, to_pitch, from_pitch;
  bool from_host;  // where this is false the driver may still have found `from` in host memory
} Transfer;

// The handler of a function whose name starts with cuMemcpy or cuMemset. The name may have its suffixes.
Handler transfer_handler_for(const char *name);
// Whether a node of a graph, of that CUgraphNodeType, writes to memory as a copy or fill; and if so, where.
bool transfer_of_node(void *node, int type, Transfer *transfer);

// Writes a transfer's fields, without the braces.
void transfer_write(Json *json, const Transfer *transfer);
// Writes "transfers". Returns the time since which none is lost, or 0 if none ever was.
int64_t transfers_write(Json *json, Tables *tables);
