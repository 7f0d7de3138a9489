#include "ring.h"

#include <sys/mman.h>

#include "graphs.h"
#include "marks.h"

// The driver queues about a thousand launches before it blocks the host, so the faulting one is still here.
enum { RECORDS = 4096, BYTES = 4 << 20, LARGEST_RECORD = 64 << 10, FINISH_BITS = 8, EVENT_BITS = 10, CACHE_LINE = 64 };

static char *bytes;
static _Atomic uint64_t next_sequence = 1, next_byte;
static _Atomic uint64_t starts[RECORDS];

static Position finished[1 << FINISH_BITS];
static pthread_mutex_t finished_lock = PTHREAD_MUTEX_INITIALIZER;

static void allocate(void) {
  // The extra room lets a record run past the end, where it would otherwise wrap.
  void *mapped =
      mmap(NULL, BYTES + LARGEST_RECORD, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (mapped != MAP_FAILED) bytes = mapped;
}

Record *ring_add(const Launch *launch, uint64_t graph, Word stream, Current current) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, allocate);
  PythonFrame frames[MOST_FRAMES];
  uint32_t frame_count = python_stack(frames);
  size_t size = record_size(launch, frame_count);
  if (!bytes || size > LARGEST_RECORD) return NULL;

  uint64_t sequence = atomic_fetch_add_explicit(&next_sequence, 1, memory_order_relaxed);
  uint64_t start = atomic_fetch_add_explicit(&next_byte, size, memory_order_relaxed);
  Record *record = (Record *)(bytes + start % BYTES);
  record_fill(record, launch, frames, frame_count);
  record->time = wall_time();
  record->context = current.context;
  record->device = current.device;
  record->stream = stream;
  record->graph = graph;
  record->autograd = autograd_now();
  record->sequence = sequence;
  atomic_store_explicit(&starts[sequence % RECORDS], start + 1, memory_order_release);
  // The ring is larger than a processor's own cache. The next record's place arrives while the driver does its work.
  for (size_t ahead = size; ahead < 2 * size; ahead += CACHE_LINE) __builtin_prefetch((char *)record + ahead, 1);
  return record;
}

Position ring_position(void *context, Word stream) {
  return (Position){context, stream, atomic_load_explicit(&next_sequence, memory_order_relaxed), wall_time()};
}

// A cache: losing an entry only leaves launches unproven.
static Position *finish_entry(void *context, Word stream) {
  return &finished[hash_of((uintptr_t)context + 31 * stream, FINISH_BITS)];
}

void ring_note_finished(Position reached) {
  if (!reached.context || pthread_mutex_trylock(&finished_lock) != 0) return;
  __auto_type entry = finish_entry(reached.context, reached.stream);
  if (entry->context != reached.context || entry->stream != reached.stream || entry->sequence < reached.sequence)
    *entry = reached;
  pthread_mutex_unlock(&finished_lock);
}

static pthread_mutex_t events_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
  void *event;
  Position recorded_at;
} events[1 << EVENT_BITS];

void ring_note_event(void *event, Position position) {
  pthread_mutex_lock(&events_lock);
  events[hash_of((uintptr_t)event, EVENT_BITS)] = (__typeof__(events[0])){event, position};
  pthread_mutex_unlock(&events_lock);
}

Position ring_event_position(void *event) {
  pthread_mutex_lock(&events_lock);
  __auto_type entry = events[hash_of((uintptr_t)event, EVENT_BITS)];
  pthread_mutex_unlock(&events_lock);
  return entry.event == event ? entry.recorded_at : (Position){0};
}

static bool finished_on(const Record *record, Word stream) {
  __auto_type entry = finish_entry(record->context, stream);
  return entry->context == record->context && entry->stream == stream && record->sequence < entry->sequence;
}

// Null if it has been overwritten, or is still being written.
static const Record *record_at(uint64_t sequence) {
  uint64_t start = starts[sequence % RECORDS];
  if (!start-- || next_byte - start > BYTES - LARGEST_RECORD) return NULL;
  const Record *record = (const Record *)(bytes + start % BYTES);
  return record->sequence == sequence ? record : NULL;
}

int64_t ring_write(Json *json, Tables *tables) {
  json_item(json, "\"launches\":[");
  pthread_mutex_lock(&finished_lock);
  uint64_t end = next_sequence;
  int64_t since = 0;
  bool has_gap = end > RECORDS;
  for (uint64_t sequence = end > RECORDS ? end - RECORDS : 1; sequence < end; sequence++) {
    const Record *record = record_at(sequence);
    if (record && has_gap) since = record->time;
    has_gap = !record;
    if (!record || record->refused) continue;
    json_item(json, "{\"stream\":\"0x%lx\",\"context\":\"0x%lx\",\"device\":%d", record->stream,
              (uintptr_t)record->context, record->device);
    uint64_t reached = marks_reached(record);
    bool has_finished = finished_on(record, 0) || finished_on(record, record->stream) || sequence < reached;
    json_item(json, "\"finished\":%s", has_finished ? "true" : "false");
    if (record->marked && reached && sequence > reached && !has_finished) json_item(json, "\"unreached\":true");
    if (record->graph) json_item(json, "\"graph\":%lu", record->graph), graphs_want(record->graph);
    autograd_write(json, record->autograd);
    record_write(json, record, tables);
    json_add(json, "}");
  }
  pthread_mutex_unlock(&finished_lock);
  json_add(json, "]");
  return since;
}

// For `run`, which reads a stuck process from outside: see src/frameworks/processes/stacks/cuda-probe.ts.
EXPORT const uintptr_t faultscene_launches[] = {
    (uintptr_t)&next_sequence, (uintptr_t)starts,       (uintptr_t)&bytes, RECORDS, BYTES,
    offsetof(Record, kernel),  offsetof(Kernel, symbol)};
