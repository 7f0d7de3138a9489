#include "dump.h"

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

enum { STALL_MS = 3000, IDLE_TICKS = 2 };

static bool loaded_at_first_launch;

static int is_debugger(struct dl_phdr_info *library, size_t size, void *unused) {
  (void)size, (void)unused;
  return strstr(library->dlpi_name, "libcudadebugger") != NULL;
}

bool dump_is_possible(void) { return dl_iterate_phdr(is_debugger, NULL); }
void dump_start_watching(void) { loaded_at_first_launch = dump_is_possible(); }
bool dump_would_be_announced(void) { return !loaded_at_first_launch; }
bool dump_is_announced(void) { return !loaded_at_first_launch && dump_is_possible(); }

typedef struct {
  int threads;
  bool awake;
  unsigned long ticks;
} Effort;

static void add_thread(Effort *effort, const char *id) {
  char path[320], text[512] = "", state;
  snprintf(path, sizeof path, "/proc/self/task/%s/stat", id);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  bool was_read = read(file, text, sizeof text - 1) > 0;
  close(file);
  unsigned long user, system;
  const char *format = "%*d (cuda-EvtHandlr) %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %lu %lu";
  if (!was_read || sscanf(text, format, &state, &user, &system) != 3) return;
  *effort = (Effort){effort->threads + 1, effort->awake || state != 'S', effort->ticks + user + system};
}

static Effort driver_effort(void) {
  Effort effort = {0};
  DIR *threads = opendir("/proc/self/task");
  for (struct dirent *thread; threads && (thread = readdir(threads));) add_thread(&effort, thread->d_name);
  if (threads) closedir(threads);
  return effort;
}

bool dump_has_stalled(void) {
  static int64_t idle_since;
  static unsigned long ticks_then;
  Effort now = driver_effort();
  if (!idle_since || !now.threads || now.awake || now.ticks > ticks_then + IDLE_TICKS) {
    idle_since = steady_ms();
    ticks_then = now.ticks;
  }
  return steady_ms() - idle_since > STALL_MS;
}
