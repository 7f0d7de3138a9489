#include "transfer_log.h"

// What a small upload brought is kept, to tell later whether it is still there. Indices are small.
enum { KEPT = 1024, LARGEST_CONTENT = 8 << 10, CONTENT_BYTES = 256 << 10 };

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

void transfer_log_add(const Transfer *transfer, Word stream, int64_t time) {
  uint64_t number = atomic_fetch_add_explicit(&entry_count, 1, memory_order_relaxed) + 1;
  Entry *entry = &entries[number % KEPT];
  atomic_store_explicit(&entry->number, 0, memory_order_relaxed);
  entry->transfer = *transfer;
  entry->time = time;
  entry->context = driver_current().context;
  entry->stream = stream;
  entry->frame_count = python_stack(entry->frames);
  entry->content = 0;
  if (transfer->from_host && !transfer->rows && transfer->bytes <= LARGEST_CONTENT && is_readable(transfer->from)) {
    uint64_t start = atomic_fetch_add_explicit(&content_end, transfer->bytes, memory_order_relaxed);
    memcpy(contents + start % CONTENT_BYTES, (const void *)transfer->from, transfer->bytes);
    entry->content = start + 1;
  }
  atomic_store_explicit(&entry->number, number, memory_order_release);
}

int64_t transfer_log_write(Json *json, Tables *tables) {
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
