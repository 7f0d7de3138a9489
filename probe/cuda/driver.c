#include "driver.h"

#include <dlfcn.h>

struct Driver driver;
static atomic_uint context_generation;
static _Atomic(void *) last_context;

void *driver_symbol(const char *name) {
  static void *library;
  if (!library) library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return library ? plain_dlsym(library, name) : NULL;
}

static void bind_functions(void) {
#define BIND(name, ...) driver.name = driver_symbol(#name);
  DRIVER_FUNCTIONS(BIND)
  dlerror();  // a function that this driver lacks must not show as the program's own error
}

void driver_bind(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, bind_functions);
}

Current driver_current(void) {
  static THREAD_LOCAL Current known;
  static THREAD_LOCAL unsigned known_generation;
  void *context = NULL;
  DRIVER(cuCtxGetCurrent, &context);
  if (!context) return (Current){NULL, -1};
  if (context != known.context || known_generation != context_generation) {
    known = (Current){context, -1};
    known_generation = context_generation;
    last_context = context;
    DRIVER(cuCtxGetDevice, &known.device);
  }
  return known;
}

void driver_forget_contexts(void) { context_generation++; }
unsigned driver_context_generation(void) { return context_generation; }

void *driver_last_context(void) { return last_context; }

bool is_device_fault(int result) {
  // Uncorrectable errors of memory and of NVLink, and one that the GPU has contained.
  if (result == 214 || result == 220 || result == 226) return true;
  // Illegal address, timeout, assert; then stack, instruction, alignment, address space, PC and any other exception.
  return result == 700 || result == 702 || result == 710 || (result >= 714 && result <= 719) || result == 721;
}
