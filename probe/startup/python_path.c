// Puts our sitecustomize on the path of a Python as it starts, which then puts PYTHONPATH back. Set for the whole run,
// that variable would change what scripts make of it (`${PYTHONPATH:-.}`), and be lost when one replaces it.
#define _GNU_SOURCE
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Only a program that is, or embeds, Python 3.8 or later has it.
extern int Py_BytesMain(int, char **) __attribute__((weak, visibility("default")));

// Under -I, -E and -S nothing would put the variable back.
static bool skips_sitecustomize(char **arguments) {
  for (; *arguments && **arguments == '-'; arguments++) {
    const char *letters = *arguments + 1;
    size_t switches = strcspn(letters, "cmWX-");
    if (strcspn(letters, "IES") < switches) return true;
    if (letters[switches] == 'c' || letters[switches] == 'm') return false;
    if (letters[switches] && !letters[switches + 1] && arguments[1]) arguments++;
  }
  return false;
}

// Only glibc hands a constructor the arguments.
#ifdef __GLIBC__
__attribute__((constructor)) static void add_hooks(int count, char **arguments) {
  const char *hooks = getenv("FAULTSCENE_PYTHON_FOLDER"), *own = getenv("PYTHONPATH");
  if (!Py_BytesMain || !hooks || count < 1 || skips_sitecustomize(arguments + 1) || access(hooks, R_OK) != 0) return;
  char *path, *saved;
  if (asprintf(&path, own && *own ? "%s:%s" : "%s", hooks, own) < 0) return;
  if (asprintf(&saved, own ? "=%s" : "unset", own) >= 0) {
    if (setenv("FAULTSCENE_PYTHONPATH_WAS", saved, 1) == 0) setenv("PYTHONPATH", path, 1);
    free(saved);
  }
  free(path);
}
#endif
