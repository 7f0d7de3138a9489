// Follows the driver's dump by its calls into libc: it announces the core, opens it, closes it, and aborts.
#include "probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dump.h"
#include "hold.h"
#include "settings.h"

static char core_path[PATH_BYTES];
static _Atomic(FILE *) core_stream;

static bool is_core_path(const char *path) {
  if (!path || !hold_awaits_core()) return false;
  const char *suffix = strrchr(settings.core_file, '.'), *ending = strrchr(path, '.');
  if (!suffix || !ending || strcmp(suffix, ending) != 0) return false;
  return settings_expand(settings.core_file, core_path) && strcmp(path, core_path) == 0;
}

// The program's threads may all be stuck inside the driver, so this line is the one sure sign that a dump has begun.
EXPORT size_t fwrite(const void *bytes, size_t size, size_t count, FILE *stream) {
  static const char OPENING[] = "Starting GPU coredump generation";
  enum { LENGTH = sizeof OPENING - 1 };
  bool is_opening = stream == stderr && size * count >= LENGTH && memcmp(bytes, OPENING, LENGTH) == 0;
  if (is_opening && hold_awaits_core() && dump_is_possible()) hold_note_dump(false);
  return NEXT(fwrite)(bytes, size, count, stream);
}

EXPORT FILE *fopen(const char *path, const char *mode) {
  FILE *stream = NEXT(fopen)(path, mode);
  if (mode[0] != 'w' || !is_core_path(path)) return stream;
  int error = errno;
  hold_note_dump(true);
  core_stream = stream;
  if (stream) fchmod(fileno(stream), 0600);
  else hold_for_core(NULL);
  errno = error;
  return stream;
}

EXPORT int fclose(FILE *stream) {
  bool is_core = stream && stream == core_stream && settings.enabled;
  if (is_core) core_stream = NULL;
  int result = NEXT(fclose)(stream), error = errno;
  if (is_core) hold_for_core(core_path);
  errno = error;
  return result;
}

// For a driver that writes its core some other way. No signal handler is involved, so the program's own stays.
EXPORT void abort(void) {
  bool has_core = hold_awaits_core() && settings_expand(settings.core_file, core_path) && access(core_path, F_OK) == 0;
  if (has_core) hold_for_core(core_path);
  NEXT(abort)();
  __builtin_unreachable();
}
