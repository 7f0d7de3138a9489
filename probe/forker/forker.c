// Preloaded into a compiler that `reduce` runs many times. Loading LLVM, or reading a megabyte of headers, takes far
// longer than compiling the few lines that have changed. So the program is paused, and each run is a fork of it.
// FAULTSCENE_FORK_AT says where: at `main`, or as it opens the file of that name.
//
// A request on descriptor 3 is its length in a line, then a folder and more arguments, each ended by a NUL. The answer
// on stdout is the child's output, between a marked line with its id and one with its status.
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define VARIABLE "FAULTSCENE_FORK_AT"
#define REQUESTS 3
#define MARK "\n\001faultscene "
#define MAX_FRAMES 24
#define MAX_REQUEST_BYTES (1 << 20)
#define MAX_ARGUMENTS (1 << 14)
#define SYMBOL_SLOTS 1021

typedef int Main(int, char **, char **);
typedef int Start(Main *, int, char **, void *, void *, void *, void *);
typedef int Backtrace(void **, int);
typedef int Dladdr(const void *, Dl_info *);

typedef struct {
  const void *_Atomic address;
  Dl_info info;
} Symbol;

static Main *real_main;
static char pause_at[64];
// Not on the heap, so that every run starts from the same one.
static char request[MAX_REQUEST_BYTES];
static char *arguments[MAX_ARGUMENTS];
// Shared by all runs, which have one layout until they load another library.
static Symbol *symbols;
static unsigned long long loads_at_pause;

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads) {
  (void)size;
  *(unsigned long long *)loads = info->dlpi_adds;
  return 1;
}

// Returns its length, or 0 at the end.
static size_t read_request(void) {
  size_t length = 0;
  for (char digit; read(REQUESTS, &digit, 1) == 1 && digit != '\n';) length = length * 10 + (digit - '0');
  if (length >= sizeof request) return 0;
  for (size_t have = 0; have < length;) {
    ssize_t got = read(REQUESTS, request + have, length - have);
    if (got <= 0) return 0;
    have += got;
  }
  return length;
}

// Returns only in a child, with the length of its request.
static size_t serve(void) {
  pause_at[0] = '\0';
  void *shared = mmap(NULL, SYMBOL_SLOTS * sizeof *symbols, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared != MAP_FAILED) symbols = shared;
  dl_iterate_phdr(count_loads, &loads_at_pause);
  dprintf(STDOUT_FILENO, MARK "ready\n");
  size_t length;
  for (;;) {
    length = read_request();
    pid_t child = length > 0 ? fork() : -1;
    if (child < 0) _exit(0);
    if (child == 0) break;
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    dprintf(STDOUT_FILENO, MARK "ended %d\n", WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
  }
  close(REQUESTS);
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dprintf(STDOUT_FILENO, MARK "started %d\n", getpid());
  if (chdir(request) != 0) _exit(127);
  return length;
}

static int paused_main(int count, char **given, char **environment) {
  (void)environment;
  char *end = request + serve();
  memcpy(arguments, given, count * sizeof *given);
  for (char *word = request + strlen(request) + 1; word < end; word += strlen(word) + 1) {
    if (count == MAX_ARGUMENTS - 1) return 127;
    arguments[count++] = word;
  }
  return real_main(count, arguments, environ);
}

EXPORTED int open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;
  va_end(rest);
  if (pause_at[0] && strcmp(basename(path), pause_at) == 0) serve();
  return openat(AT_FDCWD, path, flags, mode);
}
EXPORTED int open64(const char *path, int flags, ...) __attribute__((alias("open")));

// Naming the frames of a deep stack takes longer than the crash. A full one is left whole: it shows an overflow.
EXPORTED int backtrace(void **frames, int room) {
  int count = ((Backtrace *)dlsym(RTLD_NEXT, "backtrace"))(frames, room);
  return count < room && count > MAX_FRAMES ? MAX_FRAMES : count;
}

// libc searches all of a library's symbols for each frame, and most runs crash in the same frames.
EXPORTED int dladdr(const void *address, Dl_info *info) {
  Dladdr *real = (Dladdr *)dlsym(RTLD_NEXT, "dladdr");
  unsigned long long loads = 0;
  dl_iterate_phdr(count_loads, &loads);
  if (!symbols || loads != loads_at_pause) return real(address, info);
  Symbol *slot = &symbols[(uintptr_t)address % SYMBOL_SLOTS];
  if (slot->address && slot->address == address) {
    *info = slot->info;
    return 1;
  }
  if (!real(address, info)) return 0;
  // A run may be killed at any moment.
  slot->address = NULL;
  slot->info = *info;
  slot->address = address;
  return 1;
}

EXPORTED int __libc_start_main(Main *main, int count, char **given, void *init, void *fini, void *loader_fini,
                               void *stack_end) {
  const char *place = getenv(VARIABLE);
  snprintf(pause_at, sizeof pause_at, "%s", place ? place : "");
  // What the compiler starts runs as usual.
  unsetenv(VARIABLE);
  real_main = main;
  Start *start = (Start *)dlsym(RTLD_NEXT, "__libc_start_main");
  return start(strcmp(pause_at, "main") == 0 ? paused_main : main, count, given, init, fini, loader_fini, stack_end);
}
