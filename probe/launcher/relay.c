#define _GNU_SOURCE
#include "relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "destination.h"
#include "tail.h"
#include "terminal.h"

enum { CHUNK = 1 << 16, MOST_BUFFERED = 1 << 20, MODES_CHECK_MS = 50 };

typedef struct {
  int destination, reader, writer;
  int drained;  // closed once a drain is done
  bool is_terminal, started, has_lost;
  Terminal terminal;
  pthread_t thread;
  char chunk[CHUNK];
} Stream;

static Stream streams[2];
static int stream_count;
static bool merged;
static int drain_request[2] = {-1, -1}, drain_done[2] = {-1, -1};
static void (*report_loss)(int destination, int error);

// Returns false when the reader is gone. Another error, such as a full disk, loses these bytes and no more: the only
// way to tell the program would be a SIGPIPE, which would kill it.
static bool pass_on(Stream *stream, const char *bytes, size_t count) {
  while (count > 0) {
    ssize_t written = write(stream->destination, bytes, count);
    if (written >= 0) bytes += written, count -= written;
    else if (errno == EAGAIN) poll(&(struct pollfd){stream->destination, POLLOUT, 0}, 1, -1);
    else if (errno == EPIPE || errno == ECONNRESET || (stream->is_terminal && errno == EIO)) return false;
    else if (errno != EINTR) {
      if (!stream->has_lost) report_loss(stream->destination, errno);
      return stream->has_lost = true;
    }
  }
  return true;
}

// A terminal gives 4 KiB at a time, which may split a "\r\n".
static ssize_t read_terminal(Stream *stream) {
  ssize_t count = read(stream->reader, stream->chunk, CHUNK - 1);
  int error = errno;
  if (count > 0 && stream->chunk[count - 1] == '\r') count += read(stream->reader, stream->chunk + count, 1) == 1;
  terminal_mirror_modes(&stream->terminal);
  errno = error;
  return count > 0 ? (ssize_t)terminal_untranslate(&stream->terminal, stream->chunk, count) : count;
}

// Returns the bytes copied, 0 if there are none for now, and -1 at the end.
static ssize_t copy_chunk(Stream *stream) {
  ssize_t count = stream->is_terminal ? read_terminal(stream) : read(stream->reader, stream->chunk, CHUNK);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  if (count <= 0) return -1;
  tail_keep(stream->destination, stream->chunk, count);
  return pass_on(stream, stream->chunk, count) ? count : -1;
}

// The program's next write gets SIGPIPE, and whoever reads its output sees the end, as each would have.
static void end_stream(Stream *stream) {
  close(stream->reader);
  close(stream->destination);
  close(stream->drained);
}

static void *copy_stream(void *argument) {
  Stream *stream = argument;
  enum { OUTPUT, DRAIN, DESTINATION_GONE, KEYS, WATCHED };
  struct pollfd watched[] = {
      {stream->reader, POLLIN, 0}, {drain_request[0], POLLIN, 0}, {stream->destination, 0, 0}, {-1, POLLIN, 0}};
  for (ssize_t count = 0; count >= 0 && !watched[DESTINATION_GONE].revents;) {
    if (stream->is_terminal) watched[KEYS].fd = terminal_serve_reader(&stream->terminal);
    poll(watched, WATCHED, stream->is_terminal ? MODES_CHECK_MS : -1);
    count = copy_chunk(stream);
    if (!watched[DRAIN].revents) continue;
    // Bounded, since a child that outlives the program may never stop writing.
    for (ssize_t total = 0; count > 0 && total < MOST_BUFFERED; total += count) count = copy_chunk(stream);
    close(stream->drained);
    stream->drained = watched[DRAIN].fd = -1;
  }
  end_stream(stream);
  return NULL;
}

static bool open_terminal(Stream *stream) {
  stream->writer = terminal_open(&stream->terminal, stream->destination);
  stream->reader = stream->terminal.master;
  return stream->is_terminal = stream->writer >= 0;
}

static bool open_pipe(Stream *stream) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return false;
  stream->reader = ends[0], stream->writer = ends[1];
  fcntl(stream->reader, F_SETPIPE_SZ, MOST_BUFFERED / 4);
  return true;
}

bool relay_open(void) {
  if (pipe2(drain_request, O_CLOEXEC) != 0 || pipe2(drain_done, O_CLOEXEC) != 0) return false;
  // Two streams to one place share a relay, which keeps their order.
  struct stat out, err;
  merged = fstat(1, &out) == 0 && fstat(2, &err) == 0 && out.st_dev == err.st_dev && out.st_ino == err.st_ino;
  bool may_fail[] = {[1] = destination_may_fail(1), [2] = destination_may_fail(2)};
  merged &= !may_fail[1] && !may_fail[2];
  for (int destination = 1; destination <= (merged ? 1 : 2); destination++) {
    Stream *stream = &streams[stream_count];
    stream->destination = destination;
    // A terminal that we cannot imitate is left to the program, unrecorded.
    if (may_fail[destination] || !(isatty(destination) ? open_terminal(stream) : open_pipe(stream))) continue;
    destination_copy_access(destination, stream->writer);
    stream_count++;
  }
  return may_fail[1] || may_fail[2];
}

void relay_attach(void) {
  for (int i = 0; i < stream_count; i++) {
    dup2(streams[i].writer, streams[i].destination);
    if (merged) dup2(streams[i].writer, 2);
  }
}

void relay_start(void (*on_loss)(int destination, int error)) {
  report_loss = on_loss;
  for (int descriptor = 1; descriptor <= 2; descriptor++) {
    bool relayed = false;
    for (int i = 0; i < stream_count; i++) relayed |= streams[i].destination == descriptor;
    if (!relayed) close(descriptor);
  }
  for (int i = 0; i < stream_count; i++) {
    Stream *stream = &streams[i];
    close(stream->writer);
    fcntl(stream->reader, F_SETFL, O_NONBLOCK);
    stream->drained = fcntl(drain_done[1], F_DUPFD_CLOEXEC, 3);
    stream->started = pthread_create(&stream->thread, NULL, copy_stream, stream) == 0;
    if (!stream->started) close(stream->reader), close(stream->drained);
  }
  close(drain_done[1]);
}

bool relay_resize(void) {
  bool changed = false;
  for (int i = 0; i < stream_count; i++) changed |= streams[i].is_terminal && terminal_resize(&streams[i].terminal);
  return changed;
}

int relay_drain(void) {
  close(drain_request[1]);
  return stream_count > 0 ? drain_done[0] : -1;
}

void relay_join(void) {
  for (int i = 0; i < stream_count; i++) {
    if (streams[i].started) pthread_join(streams[i].thread, NULL);
  }
}
