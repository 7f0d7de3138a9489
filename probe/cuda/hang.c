#include "hang.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "ending.h"
#include "graphs.h"
#include "hold.h"
#include "settings.h"

enum { STREAMS = 256, QUEUED = 2048, POLL_MS = 100, EVENT_NO_TIMING = 2 };

struct Watch {
  void *start, *end;
  bool collective;
  atomic_bool recorded;
};

typedef struct {
  Current owner;
  Word identity;
  uint64_t oldest, next;
  int64_t running_since;  // of the oldest; 0 until it is seen running
  Watch watches[QUEUED];
} Queue;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Queue *queues[STREAMS];

// Drops finished launches. Returns the one that is running, if any.
static const Watch *advance(Queue *queue) {
  for (; queue->oldest < queue->next; queue->oldest++, queue->running_since = 0) {
    const Watch *watch = &queue->watches[queue->oldest % QUEUED];
    if (!watch->recorded) return NULL;
    if (DRIVER(cuEventQuery, watch->end) != CUDA_NOT_READY) continue;
    return DRIVER(cuEventQuery, watch->start) == CUDA_SUCCESS ? watch : NULL;
  }
  return NULL;
}

// A collective may rightly wait minutes for a peer, and may hold the processors that another kernel needs.
static bool any_kernel_hangs(void) {
  bool overdue = false, in_collective = false;
  pthread_mutex_lock(&lock);
  for (size_t i = 0; i < STREAMS; i++) {
    Queue *queue = queues[i];
    const Watch *running = queue && !DRIVER(cuCtxSetCurrent, queue->owner.context) ? advance(queue) : NULL;
    if (!running) continue;
    if (!queue->running_since) queue->running_since = steady_ms();
    in_collective |= running->collective;
    overdue |= steady_ms() - queue->running_since >= settings.hang_ms;
  }
  for (size_t i = 0; in_collective && i < STREAMS; i++) {
    if (queues[i]) queues[i]->running_since = 0;
  }
  DRIVER(cuCtxSetCurrent, NULL);
  pthread_mutex_unlock(&lock);
  return overdue && !in_collective;
}

// The driver dumps when its pipe is written to, and may miss a short write.
static void ask_for_core(void) {
  static const char ZEROS[4096];
  char path[PATH_BYTES];
  int pipe = settings_expand(settings.core_pipe, path) ? open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
  for (int sent = 0; pipe >= 0 && sent < 256 && !hold_is_active(); sent++) {
    if (poll(&(struct pollfd){pipe, POLLOUT, 0}, 1, 1000) != 1 || write(pipe, ZEROS, sizeof ZEROS) < 0) break;
  }
  if (pipe >= 0) close(pipe);
}

static void *watch_for_hangs(void *unused) {
  busy = true;
  // In the default mode, a query from any thread would invalidate a graph capture.
  DRIVER(cuThreadExchangeStreamCaptureMode, &(int){CAPTURE_RELAXED});
  do {
    sleep_ms(POLL_MS);
    if (hold_is_active() || ending_has_begun()) return unused;
  } while (graphs_any_capture() || !any_kernel_hangs());
  hold_note_hang();
  if (settings.core_on_fault) ask_for_core();
  hold_after_fault(0);
  return unused;
}

static void start_watching(void) { start_thread(watch_for_hangs); }

static Queue *queue_of(Current current, Word identity) {
  Queue **vacant = NULL;
  for (size_t i = 0; i < STREAMS; i++) {
    Queue *queue = queues[i];
    if (queue && queue->owner.context == current.context && queue->identity == identity) return queue;
    if (!queue && !vacant) vacant = &queues[i];
  }
  // Streams come and go, so with no room an idle queue changes hands, events and all.
  for (size_t i = 0; !vacant && i < STREAMS; i++) {
    Queue *queue = queues[i];
    if (queue->owner.context == current.context && queue->oldest == queue->next)
      return queue->identity = identity, queue;
  }
  if (!vacant || !(*vacant = calloc(1, sizeof **vacant))) return NULL;
  (*vacant)->owner = current;
  (*vacant)->identity = identity;
  return *vacant;
}

static Watch *next_watch(Queue *queue) {
  if (queue->next - queue->oldest == QUEUED && !graphs_any_capture()) advance(queue);
  if (queue->next - queue->oldest == QUEUED) return NULL;
  Watch *watch = &queue->watches[queue->next % QUEUED];
  if (!watch->start && DRIVER(cuEventCreate, &watch->start, EVENT_NO_TIMING)) return NULL;
  if (!watch->end && DRIVER(cuEventCreate, &watch->end, EVENT_NO_TIMING)) return NULL;
  watch->recorded = false;
  queue->next++;
  return watch;
}

Watch *hang_before_launch(Current current, Word stream, Word identity, bool collective) {
  if (!settings.hang_ms || !current.context) return NULL;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_watching);
  pthread_mutex_lock(&lock);
  Queue *queue = queue_of(current, identity);
  Watch *watch = queue ? next_watch(queue) : NULL;
  if (watch) watch->collective = collective;
  pthread_mutex_unlock(&lock);
  if (watch) DRIVER(cuEventRecord, watch->start, stream);
  return watch;
}

void hang_after_launch(Watch *watch, Word stream) {
  if (!watch) return;
  DRIVER(cuEventRecord, watch->end, stream);
  watch->recorded = true;
}

void hang_forget(Current owner) {
  pthread_mutex_lock(&lock);
  for (size_t i = 0; i < STREAMS; i++) {
    Queue *queue = queues[i];
    if (queue && (owner.context ? queue->owner.context == owner.context : queue->owner.device == owner.device)) {
      free(queue);
      queues[i] = NULL;
    }
  }
  pthread_mutex_unlock(&lock);
}
