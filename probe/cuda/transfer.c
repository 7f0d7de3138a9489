#include "transfer.h"

#include "driver.h"

enum { IN_ARRAY = 3, NODE_COPY = 1, NODE_FILL = 2 };
static const Transfer UNKNOWN = {.kind = TRANSFER_UNKNOWN};

Transfer transfer_of_fill(uint32_t unit, uint64_t to, uint32_t value, uint64_t count, uint64_t rows, uint64_t pitch) {
  return (Transfer){TRANSFER_FILL, value, unit, to, .bytes = unit * count, .rows = rows, .to_pitch = pitch};
}

typedef struct {
  int type;
  uint64_t host, device, array;
} Memory;
typedef struct {
  struct {
    size_t x, y;
    Memory memory;
    size_t pitch;
  } from, to;
  size_t bytes, rows;
} Copy2D;
typedef struct {
  struct {
    size_t x, y, z, level;
    Memory memory;
    size_t context, pitch, rows;
  } from, to;
  size_t bytes, rows, planes;
} Copy3D;

static uint64_t start_of(Memory memory) { return memory.type == ON_HOST ? memory.host : memory.device; }

Transfer transfer_of_2d(const void *arguments) {
  const Copy2D *copy = arguments;
  if (copy->to.memory.type == IN_ARRAY) return (Transfer){0};
  if (copy->from.memory.type == IN_ARRAY) return UNKNOWN;
  return (Transfer){.to = start_of(copy->to.memory) + copy->to.y * copy->to.pitch + copy->to.x,
                    .from = start_of(copy->from.memory) + copy->from.y * copy->from.pitch + copy->from.x,
                    .bytes = copy->bytes,
                    .rows = copy->rows,
                    .to_pitch = copy->to.pitch,
                    .from_pitch = copy->from.pitch,
                    .from_host = copy->from.memory.type == ON_HOST};
}

Transfer transfer_of_3d(const void *arguments) {
  const Copy3D *copy = arguments;
  if (copy->planes > 1) return UNKNOWN;
#define PLANE(side) \
  { copy->side.x, copy->side.y + copy->side.z * copy->side.rows, copy->side.memory, copy->side.pitch }
  return transfer_of_2d(&(Copy2D){PLANE(from), PLANE(to), copy->bytes, copy->rows});
}

bool transfer_of_node(void *node, int type, Transfer *transfer) {
  if (type != NODE_COPY && type != NODE_FILL) return false;
  Copy3D copied;
  struct {
    uint64_t to, pitch;
    uint32_t value, unit;
    size_t count, rows;
  } filled;
  if (type == NODE_COPY && !DRIVER(cuGraphMemcpyNodeGetParams, node, &copied)) *transfer = transfer_of_3d(&copied);
  else if (type == NODE_FILL && !DRIVER(cuGraphMemsetNodeGetParams, node, &filled))
    *transfer = transfer_of_fill(filled.unit, filled.to, filled.value, filled.count, filled.rows, filled.pitch);
  else *transfer = UNKNOWN;
  return true;
}

void transfer_write(Json *json, const Transfer *transfer) {
  static const char *const KINDS[] = {"copy", "fill", "unknown"};
  json_item(json, "\"kind\":\"%s\",\"to\":\"0x%lx\",\"bytes\":%lu", KINDS[transfer->kind], transfer->to,
            transfer->bytes);
  if (transfer->from) json_item(json, "\"from\":\"0x%lx\"", transfer->from);
  if (transfer->from_host) json_item(json, "\"fromHost\":true");
  if (transfer->unit) json_item(json, "\"pattern\":"), json_hex(json, &transfer->value, transfer->unit);
  if (transfer->rows > 1)
    json_item(json, "\"rows\":{\"count\":%lu,\"toPitch\":%lu,\"fromPitch\":%lu}", transfer->rows, transfer->to_pitch,
              transfer->from_pitch);
}
