#include "probe.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <unistd.h>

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

bool copy_if_mapped(void *to, const void *from, size_t count) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return false;
  bool copied = write(ends[1], from, count) == (ssize_t)count && read(ends[0], to, count) == (ssize_t)count;
  close(ends[0]), close(ends[1]);
  return copied;
}

typedef struct {
  uintptr_t address;
  Segment found;
} SegmentSearch;

static int search_library(struct dl_phdr_info *library, size_t size, void *argument) {
  (void)size;
  SegmentSearch *search = argument;
  for (int i = 0; i < library->dlpi_phnum; i++) {
    const ElfW(Phdr) *part = &library->dlpi_phdr[i];
    uintptr_t start = library->dlpi_addr + part->p_vaddr;
    if (part->p_type != PT_LOAD || search->address - start >= part->p_memsz) continue;
    search->found = (Segment){library->dlpi_name, start, part->p_memsz, part->p_flags & PF_W};
    return 1;
  }
  return 0;
}

Segment segment_at(const void *address) {
  SegmentSearch search = {.address = (uintptr_t)address};
  dl_iterate_phdr(search_library, &search);
  return search.found;
}

int write_all(int file, const void *bytes, size_t count) {
  for (ssize_t written; count > 0; bytes = (const char *)bytes + written, count -= written) {
    if ((written = write(file, bytes, count)) < 0) return -errno;
  }
  return 0;
}
