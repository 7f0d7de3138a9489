// Preloaded into every process of a run, and idle in all but compilers. When a compiler has crashed, it sends the
// recorder its folder, command and environment, and waits while the recorder takes what it needs: a build may delete
// its sources, and seldom prints its commands.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MAX_HOLD_MS 120000
// Names the compiler that started this one, which alone reports.
#define DRIVER_VARIABLE "FAULTSCENE_COMPILER_DRIVER"

static const char *const COMPILERS[] = {
    "clang", "clang-[0-9]*", "*gcc",       "*gcc-[0-9]*", "*[gc]++", "*g++-[0-9]*", "cc",
    "cc1",   "cc1plus",      "nvcc",       "cudafe++",    "cicc",    "ptxas",       "llc",
    "opt",   "mlir-opt",     "triton-opt", "bisheng",     "lld",     "ld.lld",
};
static const int FATAL_SIGNALS[] = {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV};

static struct sockaddr_un recorder = {.sun_family = AF_UNIX};
// A file that says that a program under the driver crashed, since some drivers then exit as for any error.
static char crashed_mark[sizeof recorder.sun_path + 32];
static char folder[PATH_MAX], parent[16], program[PATH_MAX];
static char **arguments, **variables;
static bool is_driver;
static pid_t watched;

static void send_text(int socket, const char *text) {
  for (size_t left = strlen(text) + 1; left > 0;) {
    ssize_t sent = send(socket, text, left, MSG_NOSIGNAL);
    if (sent <= 0) return;
    text += sent;
    left -= sent;
  }
}

// Runs in signal handlers too.
static void report(void) {
  if (getpid() != watched) return;
  watched = 0;
  if (!is_driver) {
    close(open(crashed_mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    return;
  }
  int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  struct timeval patience = {.tv_sec = 5};
  setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  if (connect(link, (struct sockaddr *)&recorder, sizeof recorder) == 0) {
    send_text(link, parent);
    send_text(link, folder);
    send_text(link, program);
    for (char **each = variables; *each; each++) {
      if (**each) send_text(link, *each);
    }
    send_text(link, "");
    for (char **each = arguments; *each; each++) send_text(link, *each);
    shutdown(link, SHUT_WR);
    poll(&(struct pollfd){.fd = link, .events = POLLIN}, 1, MAX_HOLD_MS);
  }
  close(link);
}

// 4 is GCC's and cudafe++'s internal error, 70 LLVM's fatal error, 254 clang's word for a signal, and 255 ptxas's
// refusal. A driver may also pass a signal on, with or without 128.
static bool is_crash(int status) {
  for (size_t at = 0; at < COUNT(FATAL_SIGNALS); at++) {
    if ((status & 127) == FATAL_SIGNALS[at]) return true;
  }
  return status == 70 || status >= 254;
}

static void on_ending(int status, void *unused) {
  (void)unused;
  if (status != 0 && ((is_driver && unlink(crashed_mark) == 0) || is_crash(status & 255))) report();
}

static void on_signal(int number) {
  report();
  raise(number);
}

static bool is_compiler(const char *path) {
  const char *name = strrchr(path, '/');
  for (size_t at = 0; name && at < COUNT(COMPILERS); at++) {
    if (fnmatch(COMPILERS[at], name + 1, 0) == 0) return true;
  }
  return false;
}

// Compilers edit their own arguments and environment.
static char **copy_of(char **list) {
  size_t count = 0;
  while (list[count]) count++;
  char **copy = calloc(count + 1, sizeof *copy);
  for (size_t at = 0; copy && at < count; at++) copy[at] = strdup(list[at]);
  return copy;
}

// Only glibc hands a constructor the arguments, and has on_exit.
#ifdef __GLIBC__
// LLVM's handler of SIGABRT returns, and libc then ends the process without ours. So the two ways there are watched.
// Under other names these are not `noreturn`, and so end in tail calls that leave no frame in anyone's stack.
typedef void AssertFail(const char *condition, const char *file, unsigned line, const char *function);
__attribute__((visibility("default"))) void on_abort(void) __asm__("abort");
__attribute__((visibility("default"))) AssertFail on_assert_fail __asm__("__assert_fail");

void on_abort(void) {
  report();
  ((void (*)(void))dlsym(RTLD_NEXT, "abort"))();
}

void on_assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
  report();
  ((AssertFail *)dlsym(RTLD_NEXT, "__assert_fail"))(condition, file, line, function);
}

__attribute__((constructor)) static void watch(int count, char **given, char **environment) {
  const char *socket = getenv("FAULTSCENE_COMPILER_SOCKET");
  if (!socket || strlen(socket) >= sizeof recorder.sun_path || count < 2) return;
  if (readlink("/proc/self/exe", program, sizeof program - 1) < 0 || !is_compiler(program)) return;
  arguments = copy_of(given);
  variables = copy_of(environment);
  if (!arguments || !variables || !getcwd(folder, sizeof folder)) return;
  strcpy(recorder.sun_path, socket);
  watched = getpid();
  snprintf(parent, sizeof parent, "%d", getppid());

  char own[16];
  snprintf(own, sizeof own, "%d", watched);
  const char *driver = getenv(DRIVER_VARIABLE);
  // A driver may replace itself with another.
  is_driver = !driver || strcmp(driver, own) == 0;
  snprintf(crashed_mark, sizeof crashed_mark, "%s.%.15s", socket, is_driver ? own : driver);
  if (is_driver) setenv(DRIVER_VARIABLE, own, 1);

  on_exit(on_ending, NULL);
  // LLVM puts its own handlers over these, and restores them once it has printed its stack.
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_NODEFER | SA_ONSTACK}, old;
  static char spare_stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
  for (size_t at = 0; at < COUNT(FATAL_SIGNALS); at++) {
    if (sigaction(FATAL_SIGNALS[at], NULL, &old) == 0 && old.sa_handler == SIG_DFL) {
      sigaction(FATAL_SIGNALS[at], &action, NULL);
    }
  }
}
#endif
