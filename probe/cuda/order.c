#include "order.h"

enum { KEPT = 2048, STREAM_BITS = 12, STREAMS = 1 << STREAM_BITS, PROBES = 16, NON_BLOCKING = 1 };

typedef struct {
  int64_t time;
  Word waiter;
  Position awaited;
} Wait;

static Wait waits[KEPT];
static _Atomic uint64_t wait_count;
// Each stream's handle, with its flag in the lowest bit. One that is lost is taken to wait for the legacy stream.
static _Atomic Word streams[STREAMS];

void order_note_wait(Word waiter, Position awaited) {
  waits[atomic_fetch_add_explicit(&wait_count, 1, memory_order_relaxed) % KEPT] = (Wait){wall_time(), waiter, awaited};
}

void order_note_stream(Word stream, unsigned flags) {
  uint32_t home = hash_of(stream, STREAM_BITS), at = home;
  for (uint32_t i = 0; i < PROBES; i++) {
    Word other = 0;
    _Atomic Word *entry = &streams[(home + i) % STREAMS];
    if (!atomic_compare_exchange_strong(entry, &other, stream) && (other & ~(Word)NON_BLOCKING) != stream) continue;
    at = entry - streams;
    break;
  }
  streams[at] = stream | (flags & NON_BLOCKING);
}

int64_t order_write(Json *json) {
  json_item(json, "\"nonBlocking\":[");
  for (size_t i = 0; i < STREAMS; i++) {
    if (streams[i] & NON_BLOCKING) json_item(json, "\"0x%lx\"", streams[i] - NON_BLOCKING);
  }
  json_add(json, "],\"waits\":[");
  uint64_t end = wait_count, first = end > KEPT ? end - KEPT : 0;
  for (uint64_t at = first; at < end; at++) {
    const Wait *wait = &waits[at % KEPT];
    json_item(json, "{\"time\":\"%ld\"", wait->time);
    if (wait->waiter) json_item(json, "\"waiter\":\"0x%lx\"", wait->waiter);
    if (wait->awaited.stream) json_item(json, "\"on\":\"0x%lx\"", wait->awaited.stream);
    if (wait->awaited.time) json_item(json, "\"upTo\":\"%ld\"", wait->awaited.time);
    json_add(json, "}");
  }
  json_add(json, "]");
  return first ? waits[first % KEPT].time : 0;
}
