// With cores armed, a kernel whose last store faults still finishes, and a wait for it succeeds. The driver notices
// about 1 ms later. A program that ended at once would end well, with no core, where without us it gets its error.
// With nothing armed there is no wait, but a program may end without having asked after a kernel that faulted.
#include "ending.h"

#include <dlfcn.h>
#include <unistd.h>

#include "dump.h"
#include "fault_record.h"
#include "hold.h"
#include "settings.h"

enum { NOTICE_MS = 20, UNANNOUNCED_DUMP_MS = 250 };

static atomic_bool begun, unsettled;
static pid_t launcher;
static void (*next_exit)(int);

bool ending_has_begun(void) { return begun; }

void ending_wait(void) {
  if (!settings.enabled) return;
  if (atomic_exchange(&unsettled, false)) {
    if (settings.core_on_fault) hold_expect_core(dump_would_be_announced() ? NOTICE_MS : UNANNOUNCED_DUMP_MS);
    else if (fault_record_exists()) hold_after_fault(0);
  }
  hold_wait();
}

static void before_exit(void) {
  begun = true;
  ending_wait();
}

static void note_first_launch(void) {
  dump_start_watching();
  launcher = getpid();
  atexit(before_exit);  // for an exit from another thread than the main one
}

void ending_note_launch(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, note_first_launch);
  atomic_store_explicit(&unsettled, true, memory_order_relaxed);
}

// Python's forked workers end this way. So does a child of vfork, which shares our memory but not our GPU.
EXPORT void _exit(int status) {
  if (launcher && launcher == getpid()) before_exit();
  if (!next_exit) next_exit = plain_dlsym(RTLD_NEXT, "_exit");
  next_exit(status);
  __builtin_unreachable();
}

static void at_main_thread_exit(void *unused) {
  (void)unused;
  before_exit();
}

// The main thread's thread-local destructors run before every atexit handler, the CUDA runtime's among them.
__attribute__((constructor)) static void watch_exits(void) {
  next_exit = plain_dlsym(RTLD_NEXT, "_exit");  // now, since a signal handler may call it
  int (*at_thread_exit)(void (*)(void *), void *, void *) = plain_dlsym(RTLD_DEFAULT, "__cxa_thread_atexit_impl");
  if (at_thread_exit) at_thread_exit(at_main_thread_exit, NULL, &launcher);
  else dlerror();
}
