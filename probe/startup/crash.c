// At a fatal signal, tells the recorder and waits while it reads our stacks from outside. Then the signal goes on to
// whatever would have had it. Only a process that uses an accelerator framework is armed.
#define _GNU_SOURCE
#include <errno.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
// The program's own handlers may come to use the spare stack too. It takes no memory until they do.
enum { MOST_HOLD_MS = 10000, SPARE_STACK_BYTES = 8 << 20, NAP_MS = 5 };

static const int FATAL_SIGNALS[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE};
static struct sigaction displaced[NSIG];
static struct sockaddr_un recorder = {.sun_family = AF_UNIX};
// The pid, while a thread of this process is held. A child of fork or vfork has another.
static atomic_int held;

// Another thread must not end the process in its own way meanwhile.
static void wait_for_held(void) {
  for (int waited = 0; held == getpid() && waited < MOST_HOLD_MS; waited += NAP_MS) poll(NULL, 0, NAP_MS);
}

// src/frameworks/processes/messages.ts reads it.
static void report(const siginfo_t *info, void *context) {
  bool has_handler = displaced[info->si_signo].sa_handler != SIG_DFL;
  uint64_t words[] = {0,
                      getpid(),
                      syscall(SYS_gettid),
                      info->si_signo,
                      info->si_code,
                      (uintptr_t)info->si_addr,
                      (uintptr_t)context,
                      has_handler};
  int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (link < 0) return;
  if (connect(link, (struct sockaddr *)&recorder, sizeof recorder) == 0 &&
      send(link, words, sizeof words, MSG_NOSIGNAL) == sizeof words && shutdown(link, SHUT_WR) == 0) {
    poll(&(struct pollfd){.fd = link, .events = POLLIN}, 1, MOST_HOLD_MS);
  }
  close(link);
}

static void on_signal(int number, siginfo_t *info, void *context) {
  int error = errno;
  struct sigaction now, *next = &displaced[number];
  sigaction(number, NULL, &now);
  // A later handler may call the one that it found. If that only leads on to another, neither is ours to replace.
  bool is_chained = now.sa_sigaction != on_signal && now.sa_handler != next->sa_handler;
  if (is_chained && next->sa_handler != SIG_DFL) {
    if (next->sa_flags & SA_SIGINFO) next->sa_sigaction(number, info, context);
    else next->sa_handler(number);
    return;
  }
  bool is_own = info && (info->si_code > 0 || info->si_pid == getpid());
  if (is_own && atomic_exchange(&held, getpid()) != getpid()) report(info, context);
  else wait_for_held();
  sigaction(number, next, NULL);
  // It stays blocked until we return, so the next handler and the core see the registers of the crash itself.
  if (!info || syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info) != 0) raise(number);
  if (next->sa_handler != SIG_DFL) held = 0;
  errno = error;
}

// With no stack left, a handler cannot run.
static void add_spare_stack(void) {
  stack_t stack;
  if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE)) return;
  void *bytes = mmap(NULL, SPARE_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (bytes != MAP_FAILED) sigaltstack(&(stack_t){.ss_sp = bytes, .ss_size = SPARE_STACK_BYTES}, NULL);
}

// Python calls this once it has imported a framework. A second call arms only the signals that have lost their handler,
// unless `again` says that those now set never lead back to ours.
__attribute__((visibility("default"))) void faultscene_watch_crashes(bool again) {
  const char *path = getenv("FAULTSCENE_PROCESS_SOCKET");
  if (!path || strlen(path) >= sizeof recorder.sun_path) return;
  bool is_first = !recorder.sun_path[0];
  strcpy(recorder.sun_path, path);
  if (is_first) atexit(wait_for_held);
  add_spare_stack();
  struct sigaction old, action = {.sa_sigaction = on_signal};
  sigfillset(&action.sa_mask);
  for (size_t at = 0; at < COUNT(FATAL_SIGNALS); at++) {
    int number = FATAL_SIGNALS[at];
    if (sigaction(number, NULL, &old) != 0 || old.sa_handler == SIG_IGN || old.sa_sigaction == on_signal) continue;
    if (!is_first && old.sa_handler != SIG_DFL && !(again && number != SIGABRT && number != SIGILL)) continue;
    displaced[number] = old;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | (old.sa_flags & SA_RESTART);
    sigaction(number, &action, NULL);
  }
}

static int is_framework(struct dl_phdr_info *library, size_t size, void *unused) {
  (void)size, (void)unused;
  static const char *const NAMES[] = {"/libtorch", "/libcudart", "/libamdhip64", "/libascendcl"};
  for (size_t at = 0; at < COUNT(NAMES); at++) {
    if (strstr(library->dlpi_name, NAMES[at])) return 1;
  }
  return 0;
}

// Python would show the program a handler that is set before it starts.
extern int Py_BytesMain(int, char **) __attribute__((weak, visibility("default")));

__attribute__((constructor)) static void watch_native_program(void) {
  if (!Py_BytesMain && dl_iterate_phdr(is_framework, NULL)) faultscene_watch_crashes(false);
}
