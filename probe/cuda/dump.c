#include "dump.h"

#include <link.h>

static bool loaded_at_first_launch;

static int is_debugger(struct dl_phdr_info *library, size_t size, void *unused) {
  (void)size, (void)unused;
  return strstr(library->dlpi_name, "libcudadebugger") != NULL;
}

void dump_start_watching(void) { loaded_at_first_launch = dl_iterate_phdr(is_debugger, NULL); }
bool dump_would_be_announced(void) { return !loaded_at_first_launch; }
bool dump_is_announced(void) { return !loaded_at_first_launch && dl_iterate_phdr(is_debugger, NULL); }
