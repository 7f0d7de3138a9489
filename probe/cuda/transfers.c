#include "transfers.h"

#include "graphs.h"
#include "guard.h"
#include "marks.h"
#include "order.h"

// What a small upload brought is kept, to tell later whether it is still there. Indices are small.
enum { KEPT = 1024, LARGEST_CONTENT = 8 << 10, CONTENT_BYTES = 256 << 10 };
enum { ON_HOST = 1, IN_ARRAY = 3, NODE_COPY = 1, NODE_FILL = 2 };

typedef struct {
  _Atomic uint64_t number;  // 0 while it is being written
  Transfer transfer;
  int64_t time;
  void *context;
  Word stream;
  uint64_t content;  // one more than its place among all the bytes ever kept
  uint32_t frame_count;
  PythonFrame frames[MOST_FRAMES];
} Entry;

static Entry entries[KEPT];
static char contents[CONTENT_BYTES + LARGEST_CONTENT];
static _Atomic uint64_t entry_count, content_end;

// The driver also takes the device's own memory for the host's, and a read of that here would crash.
static bool is_readable(uint64_t address) {
  enum { MEMORY_TYPE = 2, NOT_THE_DRIVERS = 1 };
  int type = 0, result = DRIVER(cuPointerGetAttribute, &type, MEMORY_TYPE, address);
  return result == NOT_THE_DRIVERS || (result == CUDA_SUCCESS && type == ON_HOST);
}

static void add(const Transfer *transfer, Word stream, int64_t time) {
  uint64_t number = atomic_fetch_add_explicit(&entry_count, 1, memory_order_relaxed) + 1;
  Entry *entry = &entries[number % KEPT];
  atomic_store_explicit(&entry->number, 0, memory_order_relaxed);
  entry->transfer = *transfer;
  entry->time = time;
  entry->context = driver_current().context;
  entry->stream = identity_of(stream);
  entry->frame_count = python_stack(entry->frames);
  entry->content = 0;
  if (transfer->from_host && !transfer->rows && transfer->bytes <= LARGEST_CONTENT && is_readable(transfer->from)) {
    uint64_t start = atomic_fetch_add_explicit(&content_end, transfer->bytes, memory_order_relaxed);
    memcpy(contents + start % CONTENT_BYTES, (const void *)transfer->from, transfer->bytes);
    entry->content = start + 1;
  }
  atomic_store_explicit(&entry->number, number, memory_order_release);
}

// The arguments are read only once the driver has accepted them.
static int run(const Call *call, Transfer (*describe)(const Word *), Word given_stream) {
  int64_t time = wall_time();
  int result = pass_through(call);
  if (result != CUDA_SUCCESS) return result;
  Transfer transfer = describe(call->argument);
  Word stream = stream_of(call, given_stream);
  if (transfer.from_host) marks_note_upload();
  if (graphs_is_capturing(stream)) graphs_note_captured(stream, NULL);
  else if (transfer.bytes || transfer.kind == TRANSFER_UNKNOWN)
    add(&transfer, stream, time), guard_note_work(identity_of(stream));
  return result;
}

static Transfer copy(const Word *a) { return (Transfer){.to = a[0], .from = a[1], .bytes = a[2]}; }
static Transfer upload(const Word *a) { return (Transfer){.to = a[0], .from = a[1], .bytes = a[2], .from_host = true}; }
static Transfer peer_copy(const Word *a) { return (Transfer){.to = a[0], .from = a[2], .bytes = a[4]}; }
static Transfer unknown(const Word *a) { return (void)a, (Transfer){.kind = TRANSFER_UNKNOWN}; }

static Transfer fill(uint32_t unit, uint64_t to, uint32_t value, uint64_t count, uint64_t rows, uint64_t pitch) {
  return (Transfer){TRANSFER_FILL, value, unit, to, .bytes = unit * count, .rows = rows, .to_pitch = pitch};
}

#define FILLS(bits)                                                                             \
  static Transfer fill_##bits(const Word *a) { return fill(bits / 8, a[0], a[1], a[2], 0, 0); } \
  static Transfer fill_rows_##bits(const Word *a) { return fill(bits / 8, a[0], a[2], a[3], a[4], a[1]); }
FILLS(8)
FILLS(16)
FILLS(32)

// CUDA_MEMCPY2D and CUDA_MEMCPY3D. The latter is laid out as CUDA_MEMCPY3D_PEER is.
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

static Transfer rows_of(const Copy2D *copy) {
  if (copy->to.memory.type == IN_ARRAY) return (Transfer){0};
  if (copy->from.memory.type == IN_ARRAY) return unknown(NULL);
  return (Transfer){.to = start_of(copy->to.memory) + copy->to.y * copy->to.pitch + copy->to.x,
                    .from = start_of(copy->from.memory) + copy->from.y * copy->from.pitch + copy->from.x,
                    .bytes = copy->bytes,
                    .rows = copy->rows,
                    .to_pitch = copy->to.pitch,
                    .from_pitch = copy->from.pitch,
                    .from_host = copy->from.memory.type == ON_HOST};
}

static Transfer copy_2d(const Word *a) { return rows_of((const Copy2D *)a[0]); }

static Transfer copy_3d(const Word *a) {
  const Copy3D *copy = (const Copy3D *)a[0];
  if (copy->planes > 1) return unknown(NULL);
#define PLANE(side) \
  { copy->side.x, copy->side.y + copy->side.z * copy->side.rows, copy->side.memory, copy->side.pitch }
  return rows_of(&(Copy2D){PLANE(from), PLANE(to), copy->bytes, copy->rows});
}

// Each has a second form that takes a stream, as the argument of that index.
#define EACH_TRANSFER(F)            \
  F(cuMemcpy, copy, 3)              \
  F(cuMemcpyDtoD, copy, 3)          \
  F(cuMemcpyHtoD, upload, 3)        \
  F(cuMemcpyPeer, peer_copy, 5)     \
  F(cuMemcpy2D, copy_2d, 1)         \
  F(cuMemcpy3D, copy_3d, 1)         \
  F(cuMemcpy3DPeer, copy_3d, 1)     \
  F(cuMemsetD8, fill_8, 3)          \
  F(cuMemsetD16, fill_16, 3)        \
  F(cuMemsetD32, fill_32, 3)        \
  F(cuMemsetD2D8, fill_rows_8, 5)   \
  F(cuMemsetD2D16, fill_rows_16, 5) \
  F(cuMemsetD2D32, fill_rows_32, 5)

#define DEFINE_HANDLERS(name, describe, stream)                             \
  static int on_##name(const Call *call) { return run(call, describe, 0); } \
  static int on_##name##Async(const Call *call) { return run(call, describe, call->argument[stream]); }
EACH_TRANSFER(DEFINE_HANDLERS)
static int on_unknown(const Call *call) { return run(call, unknown, 0); }

Handler transfer_handler_for(const char *name) {
#define LIST_HANDLERS(name, ...) {#name, on_##name}, {#name "Async", on_##name##Async},
  static const struct {
    const char *name;
    Handler handler;
  } HANDLERS[] = {EACH_TRANSFER(LIST_HANDLERS){"cuMemcpy2DUnaligned", on_cuMemcpy2D}};
  size_t length = strcspn(name, "_");
  for (size_t i = 0; i < sizeof HANDLERS / sizeof *HANDLERS; i++) {
    if (strncmp(name, HANDLERS[i].name, length) == 0 && !HANDLERS[i].name[length]) return HANDLERS[i].handler;
  }
  // Those to the host or to an array are wrapped too: any of them may be the call that first reports a fault.
  return strstr(name, "toH") || strstr(name, "toA") ? pass_through : on_unknown;
}

bool transfer_of_node(void *node, int type, Transfer *transfer) {
  if (type != NODE_COPY && type != NODE_FILL) return false;
  Copy3D copied;
  struct {
    uint64_t to, pitch;
    uint32_t value, unit;
    size_t count, rows;
  } filled;
  if (type == NODE_COPY && !DRIVER(cuGraphMemcpyNodeGetParams, node, &copied))
    *transfer = copy_3d(&(Word){(Word)&copied});
  else if (type == NODE_FILL && !DRIVER(cuGraphMemsetNodeGetParams, node, &filled))
    *transfer = fill(filled.unit, filled.to, filled.value, filled.count, filled.rows, filled.pitch);
  else *transfer = unknown(NULL);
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

int64_t transfers_write(Json *json, Tables *tables) {
  json_item(json, "\"transfers\":[");
  uint64_t end = entry_count + 1, first = end > KEPT ? end - KEPT : 1;
  for (uint64_t number = first; number < end; number++) {
    const Entry *entry = &entries[number % KEPT];
    if (entry->number != number) continue;
    json_item(json, "{\"time\":\"%ld\",\"stream\":\"0x%lx\",\"context\":\"0x%lx\"", entry->time, entry->stream,
              (uintptr_t)entry->context);
    transfer_write(json, &entry->transfer);
    stack_write(json, entry->frames, entry->frame_count, tables);
    if (entry->content && content_end - entry->content < CONTENT_BYTES - LARGEST_CONTENT) {
      json_item(json, "\"content\":");
      json_hex(json, contents + (entry->content - 1) % CONTENT_BYTES, entry->transfer.bytes);
    }
    json_add(json, "}");
  }
  json_add(json, "]");
  return first > 1 ? entries[first % KEPT].time : 0;
}
