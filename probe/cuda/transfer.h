// A copy or a fill, as the probe keeps it.
#pragma once
#include "json.h"

enum { ON_HOST = 1 };  // a CUmemorytype

typedef enum { TRANSFER_COPY, TRANSFER_FILL, TRANSFER_UNKNOWN } TransferKind;

// `rows` rows of `bytes` each, a pitch apart. A fill repeats the low `unit` bytes of `value`.
typedef struct {
  TransferKind kind;
  uint32_t value, unit;
  uint64_t to, from, bytes, rows, to_pitch, from_pitch;
  bool from_host;  // where this is false the driver may still have found `from` in host memory
} Transfer;

// `count` is in units. A single row has 0 `rows`.
Transfer transfer_of_fill(uint32_t unit, uint64_t to, uint32_t value, uint64_t count, uint64_t rows, uint64_t pitch);
// Of a CUDA_MEMCPY2D; and of a CUDA_MEMCPY3D or a CUDA_MEMCPY3D_PEER, which are laid out alike.
Transfer transfer_of_2d(const void *arguments);
Transfer transfer_of_3d(const void *arguments);
// Whether a node of a graph, of that CUgraphNodeType, writes to memory as a copy or fill; and if so, where.
bool transfer_of_node(void *node, int type, Transfer *transfer);

// Writes a transfer's fields, without the braces.
void transfer_write(Json *json, const Transfer *transfer);
