#define _GNU_SOURCE
#include "relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

enum { CHUNK = 1 << 16, MOST_BUFFERED = 1 << 20 };

typedef struct {
  int destination, reader, writer;
  int drained;  // closed once a drain is done
  bool terminal, started;
  struct termios modes;
  pthread_t thread;
  char chunk[CHUNK];
} Stream;

static Stream streams[2];
static int stream_count;
static bool merged;
static int drain_request[2], drain_done[2];

static struct {
  int file;
  uint64_t capacity, total;
  pthread_mutex_t lock;
} tail = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void keep(const char *bytes, size_t count) {
  pthread_mutex_lock(&tail.lock);
  while (count > 0 && tail.file >= 0) {
    uint64_t at = tail.total % tail.capacity, room = tail.capacity - at;
    ssize_t kept = pwrite(tail.file, bytes, count < room ? count : room, sizeof tail.total + at);
    if (kept > 0) tail.total += kept, bytes += kept, count -= kept;
    // On a full disk, stop keeping: a ring with holes would join lines that never met.
    if (kept <= 0 || pwrite(tail.file, &tail.total, sizeof tail.total, 0) < 0) tail.file = -1;
  }
  pthread_mutex_unlock(&tail.lock);
}

// Returns false when the reader is gone. Other errors, such as a full disk, lose the bytes and no more.
static bool pass_on(int destination, const char *bytes, size_t count) {
  while (count > 0) {
    ssize_t written = write(destination, bytes, count);
    if (written >= 0) bytes += written, count -= written;
    else if (errno == EAGAIN) poll(&(struct pollfd){destination, POLLOUT, 0}, 1, -1);
    else if (errno != EINTR) return errno != EPIPE && errno != ECONNRESET;
  }
  return true;
}

// curses sets the keyboard's modes through stdout, which is ours, and reads stdin, which is the real terminal.
static void mirror_modes(Stream *stream) {
  struct termios now = stream->modes, real;
  if (tcgetattr(stream->reader, &now) != 0 || memcmp(&now, &stream->modes, sizeof now) == 0) return;
  stream->modes = now;
  if (tcgetpgrp(stream->destination) != getpgrp() || tcgetattr(stream->destination, &real) != 0) return;
  now.c_oflag = real.c_oflag;
  tcsetattr(stream->destination, TCSANOW, &now);
}

// Returns the bytes copied, 0 if there are none for now, and -1 at the end.
static ssize_t copy_chunk(Stream *stream) {
  ssize_t count = read(stream->reader, stream->chunk, CHUNK);
  if (stream->terminal) mirror_modes(stream);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  if (count <= 0) return -1;
  keep(stream->chunk, count);
  return pass_on(stream->destination, stream->chunk, count) ? count : -1;
}

static void *copy_stream(void *argument) {
  Stream *stream = argument;
  struct pollfd watched[] = {{stream->reader, POLLIN, 0}, {drain_request[0], POLLIN, 0}};
  for (ssize_t count = 0; count >= 0;) {
    poll(watched, 2, -1);
    count = copy_chunk(stream);
    if (!watched[1].revents) continue;
    // Bounded, since a child that outlives the program may never stop writing.
    for (ssize_t total = 0; count > 0 && total < MOST_BUFFERED; total += count) count = copy_chunk(stream);
    close(stream->drained);
    stream->drained = watched[1].fd = -1;
  }
  close(stream->reader);  // the program's next write gets SIGPIPE, as it would have
  close(stream->drained);
  return NULL;
}

static bool open_terminal(Stream *stream) {
  if (tcgetattr(stream->destination, &stream->modes) != 0) return false;
  stream->reader = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (stream->reader < 0 || unlockpt(stream->reader) != 0) return false;
  stream->writer = open(ptsname(stream->reader), O_RDWR | O_NOCTTY | O_CLOEXEC);
  stream->modes.c_oflag &= ~OPOST;  // the real terminal translates newlines
  stream->terminal = stream->writer >= 0 && tcsetattr(stream->writer, TCSANOW, &stream->modes) == 0;
  tcgetattr(stream->reader, &stream->modes);
  return stream->terminal;
}

static bool open_pipe(Stream *stream) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return false;
  stream->reader = ends[0], stream->writer = ends[1];
  fcntl(stream->reader, F_SETPIPE_SZ, MOST_BUFFERED / 4);
  return true;
}

void relay_open(const char *tail_path, uint64_t capacity) {
  tail.file = open(tail_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  tail.capacity = capacity;
  if (pipe2(drain_request, O_CLOEXEC) != 0 || pipe2(drain_done, O_CLOEXEC) != 0) return;
  // Two streams to one place share a relay, which keeps their order.
  struct stat out, err;
  merged = fstat(1, &out) == 0 && fstat(2, &err) == 0 && out.st_dev == err.st_dev && out.st_ino == err.st_ino;
  for (int destination = 1; destination <= (merged ? 1 : 2); destination++) {
    Stream *stream = &streams[stream_count];
    stream->destination = destination;
    // A terminal that we cannot imitate is left to the program, unrecorded.
    if (isatty(destination) ? open_terminal(stream) : open_pipe(stream)) stream_count++;
  }
  relay_resize();
}

void relay_attach(void) {
  for (int i = 0; i < stream_count; i++) {
    dup2(streams[i].writer, streams[i].destination);
    if (merged) dup2(streams[i].writer, 2);
  }
}

void relay_start(void) {
  for (int i = 0; i < stream_count; i++) {
    Stream *stream = &streams[i];
    close(stream->writer);
    fcntl(stream->reader, F_SETFL, O_NONBLOCK);
    stream->drained = dup(drain_done[1]);
    stream->started = pthread_create(&stream->thread, NULL, copy_stream, stream) == 0;
    if (!stream->started) close(stream->reader), close(stream->drained);
  }
  close(drain_done[1]);
}

bool relay_resize(void) {
  bool changed = false;
  for (int i = 0; i < stream_count; i++) {
    struct winsize real, ours;
    if (!streams[i].terminal || ioctl(streams[i].destination, TIOCGWINSZ, &real) != 0) continue;
    if (ioctl(streams[i].reader, TIOCGWINSZ, &ours) != 0 || memcmp(&real, &ours, sizeof real) == 0) continue;
    changed |= ioctl(streams[i].reader, TIOCSWINSZ, &real) == 0;
  }
  return changed;
}

int relay_drain(void) {
  close(drain_request[1]);
  return drain_done[0];
}

void relay_join(void) {
  for (int i = 0; i < stream_count; i++) {
    if (streams[i].started) pthread_join(streams[i].thread, NULL);
  }
}
