#include "request.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static char *next, *end;

static char *take_text(void) {
  char *text = next;
  if (next < end) next += strlen(next) + 1;
  return text;
}

static uint64_t take_number(int base) { return strtoull(take_text(), NULL, base); }

// At most `count` strings, and a NULL after them.
static char **take_list(size_t count) {
  char **list = calloc(count + 1, sizeof *list);
  for (size_t i = 0; list && i < count && next < end; i++) list[i] = take_text();
  return list;
}

bool request_read(int control, Request *request) {
  uint32_t length;
  if (recv(control, &length, sizeof length, MSG_WAITALL) != (ssize_t)sizeof length) return false;
  next = calloc((size_t)length + 1, 1);
  if (!next || recv(control, next, length, MSG_WAITALL) != (ssize_t)length) return false;
  end = next + length;
  request->work_folder = take_text();
  request->tail_path = take_text();
  request->tail_bytes = take_number(10);
  request->ignored_signals = take_number(16);
  request->closed_descriptors = take_number(16);
  request->open_file_limit = take_number(10);
  request->recorder_mimics = take_number(10);
  request->arguments = take_list(take_number(10));
  request->variables = take_list(end - next);
  return request->tail_bytes > 0 && request->arguments && request->arguments[0] && request->variables;
}
