#include "settings.h"

#include <stdio.h>
#include <unistd.h>

#include "driver.h"

struct Settings settings;

static const char *copy_of(const char *name) {
  const char *value = getenv(name);
  return value && *value ? strdup(value) : NULL;
}

static int64_t number_in(const char *name) { return atoll(getenv(name) ?: "0"); }

// Such a child cannot use CUDA, and our locks may be held by threads that it does not have.
static void after_fork(void) {
  if (driver_last_context()) settings.enabled = false, settings.is_forked = true;
}

__attribute__((constructor)) static void read_settings(void) {
  settings.socket = copy_of("FAULTSCENE_PROBE_SOCKET");
  settings.core_file = copy_of("CUDA_COREDUMP_FILE");
  // Cores that the user armed are the user's own.
  if (settings.core_file && !strstr(settings.core_file, "/faultscene-")) settings.core_file = NULL;
  settings.core_pipe = copy_of("CUDA_COREDUMP_PIPE");
  const char *on_fault = getenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION");
  settings.core_on_fault = settings.core_file && on_fault && strcmp(on_fault, "1") == 0;
  settings.hang_ms = number_in("FAULTSCENE_PROBE_HANG_MS");
  settings.guard.folder = copy_of("FAULTSCENE_PROBE_GUARD_FOLDER");
  settings.guard.skip = copy_of("FAULTSCENE_PROBE_GUARD_SKIP");
  settings.guard.at_start = number_in("FAULTSCENE_PROBE_GUARD_START");
  settings.guard.alignment = number_in("FAULTSCENE_PROBE_GUARD_ALIGNMENT") ?: 1;
  settings.guard.budget = number_in("FAULTSCENE_PROBE_GUARD_BUDGET");
  settings.enabled = settings.socket && pthread_atfork(NULL, NULL, after_fork) == 0;
}

bool settings_expand(const char *pattern, char path[PATH_BYTES]) {
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  int length = 0;
  for (; pattern && *pattern && length < PATH_BYTES; pattern++) {
    size_t room = PATH_BYTES - length;
    if (strncmp(pattern, "%h", 2) == 0) length += snprintf(path + length, room, "%s", host), pattern++;
    else if (strncmp(pattern, "%p", 2) == 0) length += snprintf(path + length, room, "%d", getpid()), pattern++;
    else length += snprintf(path + length, room, "%c", *pattern);
  }
  return length > 0 && length < PATH_BYTES;
}
