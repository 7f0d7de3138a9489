// The wheel's command preloads this into the single executable, which takes no options for Node.js's inspector. The
// first handler that Node.js sets for SIGUSR1 would open that. So the signal is kept for the second, which is ours.
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>

#ifdef __GLIBC__
extern int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

static volatile sig_atomic_t has_come;

static void note(int number) { has_come = number; }

__attribute__((visibility("default"))) int sigaction(int number, const struct sigaction *action,
                                                     struct sigaction *old) {
  static int handlers;
  if (number != SIGUSR1 || !action || action->sa_handler == SIG_DFL) return __sigaction(number, action, old);
  if (handlers++ == 0) return __sigaction(number, &(struct sigaction){.sa_handler = note, .sa_flags = SA_RESTART}, old);
  int result = __sigaction(number, action, old);
  if (has_come) has_come = 0, raise(number);
  return result;
}

// The caller's own value has been set aside.
__attribute__((constructor)) static void keep_from_children(void) { unsetenv("LD_PRELOAD"); }
#endif
