#include "probe.h"

#include <dlfcn.h>
#include <signal.h>

THREAD_LOCAL bool busy;

static Dlsym libc_dlsym(void) {
  static Dlsym found;
#if defined(__GLIBC__) && defined(__x86_64__)
  return found ?: (found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
#elif defined(__GLIBC__) && defined(__aarch64__)
  return found ?: (found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17"));
#else
#error "the probe needs glibc on x86-64 or arm64"
#endif
}

void *plain_dlsym(void *handle, const char *name) {
  void *volatile found = libc_dlsym()(handle, name);  // no tail call: RTLD_NEXT must count from this library
  return found;
}

bool start_thread(void *(*body)(void *)) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  bool started = pthread_create(&thread, NULL, body, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (started) pthread_detach(thread);
  return started;
}
