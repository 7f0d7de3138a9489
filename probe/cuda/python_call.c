#include "python_call.h"

#include "python.h"

static _Atomic(const char *) python_statement;
static atomic_bool python_done;

void python_call_poll(void) {
  if (python_statement && python_run(&python_statement)) python_done = true;
}

static void *python_thread(void *unused) {
  busy = true;
  python_call_poll();
  return unused;
}

atomic_int parked_with_gil;

bool python_call(const char *statement, int64_t patience_ms) {
  if (!python_is_running()) return false;
  python_done = false;
  python_statement = statement;
  if (!parked_with_gil && !start_thread(python_thread)) return false;
  for (int64_t end = steady_ms() + patience_ms; !python_done && steady_ms() < end;) sleep_ms(2);
  python_statement = NULL;
  return python_done;
}
