#include "kernel_driver.h"

#include <sys/ioctl.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Debugger alive[MOST_DEBUGGERS];
static size_t count;

void debugger_note_made(Debugger debugger) {
  pthread_mutex_lock(&lock);
  if (count < MOST_DEBUGGERS) alive[count++] = debugger;
  pthread_mutex_unlock(&lock);
}

void debugger_note_freed(uint32_t client, uint32_t object) {
  pthread_mutex_lock(&lock);
  for (size_t i = count; i-- > 0;) {
    bool goes = alive[i].object == object || alive[i].device == object || client == object;
    if (alive[i].client == client && goes) alive[i] = alive[--count];
  }
  pthread_mutex_unlock(&lock);
}

size_t debuggers(Debugger list[MOST_DEBUGGERS]) {
  // A signal handler that exits comes here too, and may have interrupted the lock's holder.
  for (int tries = 0; pthread_mutex_trylock(&lock) != 0; sleep_ms(1)) {
    if (++tries == 10) return 0;
  }
  size_t listed = count;
  memcpy(list, alive, listed * sizeof *list);
  pthread_mutex_unlock(&lock);
  return listed;
}

bool control(const Debugger *through, uint32_t object, uint32_t command, void *data, uint32_t bytes) {
  Control request = {through->client, object, command, 0, data, bytes, UINT32_MAX};
  return NEXT(ioctl)(through->descriptor, _IOWR('F', 0x2a, Control), &request) == 0 && request.status == 0;
}
