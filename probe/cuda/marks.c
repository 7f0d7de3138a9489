#include "marks.h"

#include <sys/mman.h>

#include "settings.h"

enum { CONTEXTS = 16, STREAM_BITS = 9, STREAMS = 1 << STREAM_BITS, PROBES = 8 };
enum { PORTABLE_AND_MAPPED = 3 };
// A mark is due after this many launches or this long, and on both sides of a kernel's first launches.
enum { LAUNCHES_APART = 32, GRAPH_WEIGHT = 8, NS_APART = 2000000, FIRST_LAUNCHES = 3 };

typedef struct Page Page;

struct Marks {
  _Atomic Word identity;
  Page *page;
  atomic_int launching;
  atomic_bool is_racy;  // two threads have launched at once, so the numbers may be out of order
  uint32_t weight, uploads;
  int64_t time;
  uint64_t graph, newest;
};

// One for each context, since a mapping dies with the context that made it.
struct Page {
  _Atomic(void *) context;
  volatile uint32_t *host;
  uint64_t device;      // 0 where marks cannot be written
  atomic_uint checked;  // one more than the generation of contexts in which `device` was found
  Marks streams[STREAMS];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Page pages[CONTEXTS];
static atomic_uint uploads;

void marks_note_upload(void) { atomic_fetch_add_explicit(&uploads, 1, memory_order_relaxed); }

static uint64_t device_address(Page *page) {
  enum { BYTES = STREAMS * sizeof *page->host };
  if (!page->host) {
    void *mapped = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return 0;
    page->host = mapped;
  }
  // In the default mode, registering memory would invalidate another stream's capture.
  int mode = CAPTURE_RELAXED;
  if (DRIVER(cuThreadExchangeStreamCaptureMode, &mode)) return 0;
  uint64_t address = 0;
  void *host = (void *)page->host;
  bool was_registered = page->device && !DRIVER(cuMemHostGetDevicePointer_v2, &address, host, 0);
  bool failed = !was_registered && (DRIVER(cuMemHostRegister_v2, host, BYTES, PORTABLE_AND_MAPPED) ||
                                    DRIVER(cuMemHostGetDevicePointer_v2, &address, host, 0));
  DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
  return failed ? 0 : address;
}

static Page *page_of(void *context, bool claim) {
  for (Page *page = pages; context && page < pages + CONTEXTS; page++) {
    void *owner = page->context;
    if (!owner && claim && atomic_compare_exchange_strong(&page->context, &owner, context)) return page;
    if (owner == context) return page;
  }
  return NULL;
}

static Marks *stream_of(Page *page, Word identity, bool claim) {
  for (uint32_t i = 0; page && i < PROBES; i++) {
    Marks *marks = &page->streams[(hash_of(identity, STREAM_BITS) + i) % STREAMS];
    Word owner = marks->identity;
    if (!owner && claim && atomic_compare_exchange_strong(&marks->identity, &owner, identity)) return marks;
    if (owner == identity) return marks;
  }
  return NULL;
}

Marks *marks_enter(void *context, Word identity) {
  Page *page = settings.core_on_fault || !driver.cuStreamWriteValue32_v2 ? NULL : page_of(context, true);
  unsigned now = driver_context_generation() + 1;
  if (page && page->checked != now) {
    pthread_mutex_lock(&lock);
    if (page->checked != now) page->device = device_address(page), page->checked = now;
    pthread_mutex_unlock(&lock);
  }
  Marks *marks = page && page->device ? stream_of(page, identity, true) : NULL;
  if (!marks) return NULL;
  marks->page = page;
  if (marks->launching++ > 0) marks->is_racy = true;
  return marks;
}

void marks_leave(Marks *marks) {
  if (marks) marks->launching--;
}

void marks_before_launch(Marks *marks, Word stream, const Launch *launch, Record *record) {
  if (!marks || !record || marks->is_racy) return;
  Kernel *kernel = launch->kernel;
  bool is_new = kernel && kernel->launches < FIRST_LAUNCHES && ++kernel->launches;
  bool is_due = is_new || settings.hang_ms || marks->weight >= LAUNCHES_APART || marks->uploads != uploads ||
                record->time - marks->time >= NS_APART || !marks->newest;
  // A mark would keep overlapping kernels apart. Replays of one graph need not be told apart.
  if (is_due && !launch->overlaps && !(record->graph && record->graph == marks->graph)) {
    uint64_t slot = marks->page->device + (marks - marks->page->streams) * sizeof(uint32_t);
    record->marked = DRIVER(cuStreamWriteValue32_v2, stream, slot, record->sequence, 0) == CUDA_SUCCESS;
    marks->newest = record->sequence;
    marks->time = record->time;
    marks->uploads = uploads;
    marks->weight = 0;
  }
  marks->weight += is_new ? LAUNCHES_APART : record->graph ? GRAPH_WEIGHT : 1;
  marks->graph = record->graph;
}

uint64_t marks_reached(const Record *record) {
  Page *page = page_of(record->context, false);
  const Marks *marks = stream_of(page, record->stream, false);
  uint32_t low_half = marks && !marks->is_racy ? page->host[marks - page->streams] : 0;
  return low_half ? marks->newest - (uint32_t)(marks->newest - low_half) : 0;
}
