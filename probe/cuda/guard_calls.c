#include "guard_calls.h"

#include <unistd.h>

#include "graphs.h"
#include "guard.h"
#include "guard_exempt.h"
#include "guard_ledger.h"
#include "memory.h"
#include "settings.h"

enum { OUT_OF_MEMORY = 2, PORTABLE_AND_MAPPED = 3, MOST_ON_HOST = 4096 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct { uint64_t address, bytes; } on_host[MOST_ON_HOST];
static size_t host_count;
static uint64_t host_bytes;

int with_room(const Call *call, Handler plain) {
  int result = plain(call);
  return result == OUT_OF_MEMORY && settings.guard.folder ? (guard_trim(), plain(call)) : result;
}

// The padding of a live buffer cannot be given back. A request that fails for want of just that gets the host's memory.
static bool allocate_on_host(uint64_t *address, uint64_t bytes, uint64_t wasted) {
  size_t free_bytes = 0, total = 0;
  void *host = NULL;
  pthread_mutex_lock(&lock);
  bool would_fit = !DRIVER(cuMemGetInfo_v2, &free_bytes, &total) && host_bytes + bytes <= free_bytes + wasted;
  bool has_room = host_count < MOST_ON_HOST && bytes <= (uint64_t)sysconf(_SC_AVPHYS_PAGES) * getpagesize() / 2;
  bool is_made = wasted && would_fit && has_room && !DRIVER(cuMemHostAlloc, &host, bytes, PORTABLE_AND_MAPPED);
  if (is_made)
    on_host[host_count++] = (__typeof__(on_host[0])){ *address = (uintptr_t)host, bytes}, host_bytes += bytes;
  pthread_mutex_unlock(&lock);
  if (is_made) memory_note_allocated(MEMORY_PINNED, *address, bytes), tally_add(TALLY_ON_HOST, bytes);
  return is_made;
}

static bool forget_on_host(uint64_t address) {
  pthread_mutex_lock(&lock);
  size_t at = 0;
  while (at < host_count && on_host[at].address != address) at++;
  bool is_there = at < host_count;
  if (is_there) host_bytes -= on_host[at].bytes, on_host[at] = on_host[--host_count];
  pthread_mutex_unlock(&lock);
  return is_there;
}

int guarded_allocate(const Call *call, Handler plain) {
  static THREAD_LOCAL uint64_t last_refused;
  uint64_t *address = (uint64_t *)call->argument[0], bytes = call->argument[1];
  if (!settings.guard.folder || !address || graphs_any_capture()) return plain(call);
  Caller caller = allocating_caller();
  uint64_t guarded = caller == CALLER_PROGRAM ? guard_allocate(bytes, 0, NULL) : 0;
  if (guarded) return *address = guarded, CUDA_SUCCESS;
  if (caller == CALLER_EXEMPT) tally_add(TALLY_EXEMPT, 1);
  int result = with_room(call, plain);
  bool is_last_try = caller != CALLER_POOL || last_refused == bytes;
  if (result == OUT_OF_MEMORY && is_last_try && allocate_on_host(address, bytes, guard_trim())) result = CUDA_SUCCESS;
  last_refused = result ? bytes : 0;
  return result;
}

// The driver's own free waits for the device too, and returns its error.
int guarded_free(const Call *call, Handler plain) {
  uint64_t address = call->argument[0];
  if (settings.guard.folder && forget_on_host(address))
    return memory_note_freed(address, 0, wall_time()), DRIVER(cuMemFreeHost, (void *)address);
  if (!settings.guard.folder || !guard_holds(address)) return plain(call);
  int result = DRIVER(cuCtxSynchronize);
  if (result == CUDA_SUCCESS) guard_free(address, true);
  return result;
}

int guarded_export(const Call *call) {
  int result = pass_through(call);
  if (result && settings.guard.folder && guard_covers(call->argument[1])) tally_add(TALLY_NOT_SHARED, 1);
  return result;
}
