// Preloaded into a replay, it takes the page at $OCCUPY, so that the driver cannot give the buffers their old
// addresses.
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/mman.h>

__attribute__((constructor)) static void occupy(void) {
  void *page = (void *)(strtoull(getenv("OCCUPY"), NULL, 0) & ~0xfffull);
  mmap(page, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}
