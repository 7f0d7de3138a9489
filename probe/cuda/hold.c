#include "hold.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dump.h"
#include "python.h"
#include "serve.h"
#include "settings.h"

// The three in which threads wait have a low bit set, for hold_is_active.
enum { HEALTHY = 0, DUMPING = 1, SERVING = 2, DYING = 3, OVER = 4 };
enum { CORE_START_MS = 2000, UNANNOUNCED_CORE_MS = 15000, DUMP_MS = 90000, SILENCE_MS = 15000, ABORT_MS = 10000 };

atomic_int hold_phase;
static _Atomic int64_t deadline;
static Fault fault;
static char core_path[PATH_BYTES];
static _Atomic(FILE *) core_stream;

static bool enter(int from, int to, int64_t patience_ms) {
  if (hold_phase != from) return false;
  deadline = steady_ms() + patience_ms;
  return atomic_compare_exchange_strong(&hold_phase, &from, to);
}

const Fault *hold_fault(void) { return &fault; }
void hold_extend(void) { deadline = steady_ms() + SILENCE_MS; }

// After a core the driver aborts. Until then its calls may report success, so the other threads stay parked.
void hold_release(void) { enter(SERVING, fault.core ? DYING : OVER, ABORT_MS); }

// A launcher that is tearing the job down must not cut the capture short. The abort ends the process soon after.
static const int TERMINATING[] = {SIGTERM, SIGINT, SIGHUP};
static struct sigaction displaced[3];
static atomic_int deferred;
static atomic_bool deferring;

static void note_signal(int number) { deferred = number; }

static void defer_signals(void) {
  deferring = true;
  for (int i = 0; i < 3; i++)
    sigaction(TERMINATING[i], &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART}, &displaced[i]);
}

static void give_up(void) {
  hold_phase = OVER;
  if (!atomic_exchange(&deferring, false)) return;
  for (int i = 0; i < 3; i++) sigaction(TERMINATING[i], &displaced[i], NULL);
  if (deferred) kill(getpid(), deferred);
}

static void capture(int from, const char *core) {
  if (enter(from, SERVING, SILENCE_MS)) {
    fault.core = core;
    if (!start_thread(serve_recorder)) hold_release();
  }
}

// A dump that stalls still leaves the launches to tell of.
static void check_deadline(void) {
  int phase = hold_phase;
  if (steady_ms() <= deadline) return;
  if (phase == DUMPING) capture(DUMPING, NULL);
  else give_up();
}

// The program may have no thread that waits, and a stalled dump must not leave it deaf to signals for ever.
static void *enforce_deadline(void *unused) {
  for (; hold_is_active(); sleep_ms(50)) check_deadline();
  give_up();
  return unused;
}

static _Atomic(const char *) python_statement;
static atomic_bool python_done;

static void take_python_statement(void) {
  if (python_statement && python_run(&python_statement)) python_done = true;
}

static void *python_thread(void *unused) {
  busy = true;
  take_python_statement();
  return unused;
}

static atomic_int parked_with_gil;

bool hold_run_python(const char *statement, int64_t patience_ms) {
  if (!python_is_running()) return false;
  python_done = false;
  python_statement = statement;
  // A parked thread that has the GIL will never give it up, so it runs the statement itself.
  if (!parked_with_gil && !start_thread(python_thread)) return false;
  for (int64_t end = steady_ms() + patience_ms; !python_done && steady_ms() < end;) sleep_ms(2);
  python_statement = NULL;
  return python_done;
}

static void park_until(int last_phase) {
  bool was_busy = busy, has_gil = python_holds_gil();
  busy = true;
  parked_with_gil += has_gil;
  while (hold_is_active() && hold_phase <= last_phase) {
    check_deadline();
    if (has_gil) take_python_statement();
    sleep_ms(2);
  }
  parked_with_gil -= has_gil;
  busy = was_busy;
}

void hold_wait(void) { park_until(DYING); }

static void begin_dump(void) {
  if (enter(HEALTHY, DUMPING, DUMP_MS) && start_thread(enforce_deadline)) defer_signals();
}

void hold_expect_core(int64_t patience_ms) {
  for (int64_t end = steady_ms() + patience_ms; hold_phase == HEALTHY && steady_ms() < end; sleep_ms(2)) {
    if (dump_is_announced()) begin_dump();
  }
}

void hold_after_fault(int result) {
  if (!fault.error) fault.error = result;
  // The error can reach the program before the dump begins; and with a profiler attached, none ever does.
  bool core_expected = result ? settings.core_on_fault : settings.core_pipe != NULL;
  if (core_expected) hold_expect_core(dump_would_be_announced() ? CORE_START_MS : UNANNOUNCED_CORE_MS);
  capture(HEALTHY, NULL);
  hold_wait();
}

static bool is_core_path(const char *path) {
  if (!settings.enabled || !settings.core_file || !path || hold_phase > DUMPING) return false;
  const char *suffix = strrchr(settings.core_file, '.'), *ending = strrchr(path, '.');
  if (!suffix || !ending || strcmp(suffix, ending) != 0) return false;
  return settings_expand(settings.core_file, core_path) && strcmp(path, core_path) == 0;
}

#define NEXT(name)                                  \
  ({                                                \
    static __typeof__(&name) next;                  \
    next ?: (next = plain_dlsym(RTLD_NEXT, #name)); \
  })

// The driver writes its core through stdio, and aborts after closing it: these are the dump's start and end.
EXPORT FILE *fopen(const char *path, const char *mode) {
  FILE *stream = NEXT(fopen)(path, mode);
  if (mode[0] == 'w' && is_core_path(path)) {
    int error = errno;
    busy = true;  // this is the driver's thread, and must never park
    begin_dump();
    if (stream) fchmod(fileno(core_stream = stream), 0600);
    else capture(DUMPING, NULL), park_until(SERVING);
    errno = error;
  }
  return stream;
}

static void hold_for_core(int from) {
  int error = errno;
  capture(from, core_path);
  park_until(SERVING);
  errno = error;
}

EXPORT int fclose(FILE *stream) {
  bool is_core = stream && stream == core_stream && settings.enabled;
  if (is_core) core_stream = NULL;
  int result = NEXT(fclose)(stream);
  if (is_core) hold_for_core(DUMPING);
  return result;
}

// For a driver that writes its core some other way. No signal handler is involved, so the program's own stays.
EXPORT void abort(void) {
  int phase = hold_phase;
  bool may_be_dumping = settings.enabled && phase <= DUMPING && !core_stream;
  if (may_be_dumping && settings_expand(settings.core_file, core_path) && access(core_path, F_OK) == 0) {
    hold_for_core(phase);
  }
  NEXT(abort)();
  __builtin_unreachable();
}
