#include "hold.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "driver.h"
#include "dump.h"
#include "python.h"
#include "python_call.h"
#include "serve.h"
#include "settings.h"

// The three in which threads wait have a low bit set, for hold_is_active.
enum { HEALTHY = 0, DUMPING = 1, SERVING = 2, DYING = 3, OVER = 4 };
enum { CORE_START_MS = 2000, UNANNOUNCED_CORE_MS = 15000, DUMP_MS = 90000, SILENCE_MS = 15000, ABORT_MS = 10000 };
enum { ANSWER_MS = 200 };

atomic_int hold_phase;
static _Atomic int64_t deadline;
static Fault fault;
static atomic_bool core_is_open;

static bool enter(int from, int to, int64_t patience_ms) {
  if (hold_phase != from) return false;
  deadline = steady_ms() + patience_ms;
  return atomic_compare_exchange_strong(&hold_phase, &from, to);
}

// After a core the driver aborts. Until then its calls may report success, so the other threads stay parked.
static void release(void) {
  if (!fault.core && fault.dump_began) abort();  // in place of a driver whose dump has stalled
  // A kernel that was only slow may yet be followed by one that faults.
  bool may_fault = atomic_exchange(&fault.is_hang, false) && !fault.error;
  enter(SERVING, fault.core ? DYING : may_fault ? HEALTHY : OVER, ABORT_MS);
}

static void extend(void) { deadline = steady_ms() + SILENCE_MS; }

static void *serve(void *unused) {
  busy = true;
  serve_recorder(&fault, extend);
  release();
  return unused;
}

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
    if (!start_thread(serve)) release();
  }
}

static void *ask_for_error(void *unused) {
  busy = true;
  int result = DRIVER(cuCtxSetCurrent, driver_last_context()) ?: DRIVER(cuStreamQuery, STREAM_LEGACY);
  if (is_device_fault(result)) fault.error = result;
  return unused;
}

// The launches are left to tell of, and the error. That is asked for on a thread of its own, since the call may stall
// too.
static void capture_after_stall(void) {
  if (!fault.error && start_thread(ask_for_error)) sleep_ms(ANSWER_MS);
  capture(DUMPING, NULL);
}

static void check_deadline(void) {
  int phase = hold_phase;
  if (steady_ms() <= deadline) return;
  if (phase == DUMPING) capture_after_stall();
  else give_up();
}

// The program may have no thread that waits, and a stalled dump must not leave it deaf to signals for ever.
static void *enforce_deadline(void *unused) {
  prctl(PR_SET_NAME, "faultscene");  // it may have inherited the name of the driver's threads
  for (; hold_is_active(); sleep_ms(100)) {
    if (hold_phase == DUMPING && !core_is_open && dump_has_stalled()) capture_after_stall();
    check_deadline();
  }
  give_up();
  return unused;
}

static void park_until(int last_phase) {
  bool was_busy = busy, has_gil = python_holds_gil();
  busy = true;
  parked_with_gil += has_gil;
  while (hold_is_active() && hold_phase <= last_phase) {
    check_deadline();
    if (has_gil) python_call_poll();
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

void hold_note_hang(void) { fault.is_hang = true; }

void hold_after_fault(int result) {
  if (!fault.error) fault.error = result;
  // The error can reach the program before the dump begins; and with a profiler attached, none ever does.
  bool core_expected = settings.core_on_fault;
  if (core_expected) hold_expect_core(dump_would_be_announced() ? CORE_START_MS : UNANNOUNCED_CORE_MS);
  capture(HEALTHY, NULL);
  hold_wait();
}

bool hold_awaits_core(void) { return settings.enabled && settings.core_file && hold_phase <= DUMPING && !core_is_open; }

void hold_note_dump(bool is_open) {
  busy = true;  // this is the driver's thread, and must never park
  fault.dump_began = true;
  core_is_open = is_open;
  begin_dump();
}

void hold_for_core(const char *core) {
  begin_dump();
  capture(DUMPING, core);
  park_until(SERVING);
}
