#define _GNU_SOURCE
#include "tail.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static int file = -1;
static uint64_t ring_bytes, total;
static int stream_in_mid_line;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void tail_open(const char *path, uint64_t capacity) {
  file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  ring_bytes = capacity;
}

static void append(const char *bytes, size_t count) {
  while (count > 0 && file >= 0) {
    uint64_t at = total % ring_bytes, room = ring_bytes - at;
    ssize_t kept = pwrite(file, bytes, count < room ? count : room, sizeof total + at);
    if (kept > 0) total += kept, bytes += kept, count -= kept;
    // On a full disk, stop keeping: a ring with holes would join lines that never met.
    if (kept <= 0 || pwrite(file, &total, sizeof total, 0) < 0) file = -1;
  }
}

void tail_keep(int stream, const char *bytes, size_t count) {
  pthread_mutex_lock(&lock);
  if (stream_in_mid_line && stream_in_mid_line != stream) append("\n", 1);
  append(bytes, count);
  stream_in_mid_line = bytes[count - 1] == '\n' ? 0 : stream;
  pthread_mutex_unlock(&lock);
}
