// Listens to what libcuda asks of the kernel driver. No request and no answer is changed.
#include "probe.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/ioctl.h>

#include "device_memory.h"
#include "fault_record.h"
#include "settings.h"

// How NVOS00_PARAMETERS, NVOS21_PARAMETERS and NVOS64_PARAMETERS all begin. A free has its status in `kind`.
typedef struct {
  uint32_t client, parent, object, kind;
} ObjectRequest;

enum { RM_FREE = 'F' << 8 | 0x29, RM_CONTROL = 'F' << 8 | 0x2a, RM_ALLOCATE = 'F' << 8 | 0x2b };
enum { UVM_MAP = 33, UVM_FREE = 34, UVM_UNMAP = 66 };
enum { DEBUGGER_CLASS = 0x83de };

// Any device may use the same numbers for requests of its own.
static bool is_libcuda(const void *caller) {
  static _Atomic(const void *) known;
  if (caller == known) return true;
  const char *library = segment_at(caller).library;
  return library && strstr(library, "/libcuda.so") && (known = caller);
}

static bool is_of_interest(uint32_t request) {
  uint32_t number = request & 0xffff;
  if (number == RM_CONTROL) return _IOC_SIZE(request) == sizeof(Control);
  if (number == RM_ALLOCATE || number == RM_FREE) return _IOC_SIZE(request) >= sizeof(ObjectRequest);
  return request == UVM_MAP || request == UVM_FREE || request == UVM_UNMAP;
}

static void overhear(int descriptor, uint32_t number, const void *argument) {
  static _Atomic uint32_t client;
  const ObjectRequest *object = argument;
  const uint64_t *range = argument;
  if (number == RM_CONTROL) fault_record_overhear(argument);
  if (number == RM_ALLOCATE && object->client) client = object->client;
  if (number == RM_ALLOCATE && object->kind == DEBUGGER_CLASS)
    debugger_note_made((Debugger){descriptor, object->client, object->parent, object->object});
  if (number == RM_FREE) debugger_note_freed(object->client, object->object);
  if (number == UVM_MAP) device_memory_note_mapped(argument, client);
  if (number == UVM_FREE) device_memory_note_unmapped(range[0], 0);
  if (number == UVM_UNMAP) device_memory_note_unmapped(range[0], range[1]);
}

EXPORT int ioctl(int descriptor, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void *argument = va_arg(arguments, void *);
  va_end(arguments);
  int result = NEXT(ioctl)(descriptor, request, argument);
  if (result != 0 || !argument || settings.is_forked || !is_of_interest(request)) return result;
  int error = errno;
  if (is_libcuda(__builtin_return_address(0))) overhear(descriptor, request & 0xffff, argument);
  errno = error;
  return result;
}

// Now, since a signal handler may call it, and a later dlsym would clear the program's dlerror.
__attribute__((constructor)) static void bind_ioctl(void) {
  int error = errno;
  ioctl(-1, 0, NULL);
  errno = error;
}
