#include "serve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "device_memory.h"
#include "memory.h"
#include "modules.h"
#include "python_call.h"
#include "settings.h"

enum { POSIX_DESCRIPTOR = 1, IO_SECONDS = 15, READ_BYTES = 1 << 20 };

static int connect_to(const char *path, int type) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  if (strlen(path) >= sizeof address.sun_path) return -1;
  strcpy(address.sun_path, path);
  int connection = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
  if (connection < 0) return -1;
  struct timeval patience = {IO_SECONDS, 0};
  setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  if (connect(connection, (struct sockaddr *)&address, sizeof address) != 0) return close(connection), -1;
  return connection;
}

static bool send_line(int connection, Json *json) {
  json_add(json, "}\n");
  size_t sent = 0;
  for (ssize_t count; !json->failed && sent < json->length; sent += count) {
    if ((count = send(connection, json->bytes + sent, json->length - sent, MSG_NOSIGNAL)) <= 0) break;
  }
  free(json->bytes);
  return !json->failed && sent == json->length;
}

static bool receive_line(int connection, char *line, size_t capacity) {
  for (size_t length = 0; length < capacity && recv(connection, line + length, 1, 0) == 1; length++) {
    if (line[length] == '\n') return line[length] = 0, true;
  }
  return false;
}

static void answer_inventory(Json *answer, const Fault *fault, long patience_ms, const char *path) {
  // Never freed: the thread that runs it may outlast our patience.
  Json statement = {0};
  json_add(&statement, "(lambda hook: hook and hook.save(bytes.fromhex(");
  json_hex(&statement, path, strlen(path));
  json_add(&statement, "), %s))(__import__('sys').modules.get('faultscene_probe.fault'))",
           fault->core ? "True" : "False");
  bool done = !statement.failed && python_call(statement.bytes, patience_ms);
  json_item(answer, "\"done\":%s", done ? "true" : "false");
}

static int answer_ipc(Json *answer, uint64_t address) {
  char handle[IPC_HANDLE_BYTES];
  int error = memory_ipc_handle(address, handle);
  if (!error) json_item(answer, "\"handle\":"), json_hex(answer, handle, sizeof handle);
  return error;
}

static int export_chunk(uint64_t address, const char *path) {
  uint64_t handle;
  int descriptor, error = DRIVER(cuMemRetainAllocationHandle, &handle, address);
  if (error || (error = DRIVER(cuMemExportToShareableHandle, &descriptor, handle, POSIX_DESCRIPTOR, 0))) return error;
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {0};
  struct msghdr message = {
      .msg_iov = &(struct iovec){"", 1}, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  struct cmsghdr *header = CMSG_FIRSTHDR(&message);
  *header =
      (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
  int connection = connect_to(path, SOCK_DGRAM);
  if (connection < 0 || sendmsg(connection, &message, MSG_NOSIGNAL) < 0) error = -errno;
  if (connection >= 0) close(connection);
  close(descriptor);
  return error;
}

static int save_host_memory(int file, uint64_t address, uint64_t bytes) {
  return write_all(file, (void *)address, bytes);
}

static int save_device_memory(int file, uint64_t address, uint64_t bytes) {
  char *chunk = malloc(READ_BYTES);
  int error = chunk ? 0 : -ENOMEM;
  for (size_t done = 0, part; !error && done < bytes; done += part) {
    part = bytes - done < READ_BYTES ? bytes - done : READ_BYTES;
    error = device_memory_read(chunk, address + done, part) ? write_all(file, chunk, part) : -EIO;
  }
  free(chunk);
  return error;
}

static int save_module(int file, uint64_t id, uint64_t unused) { return (void)unused, modules_save(id, file); }

static int append_to(const char *path, int (*save)(int, uint64_t, uint64_t), uint64_t first, uint64_t second) {
  int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return -errno;
  lseek(file, 0, SEEK_END);  // sendfile refuses O_APPEND
  int error = save(file, first, second);
  close(file);
  return error;
}

// Errors are the driver's codes, or negated errno values.
static bool answer(int connection, const Fault *fault, const char *request) {
  Json json = {0};
  json_add(&json, "{");
  unsigned long first, second;
  int path_at, error = 0;
  if (sscanf(request, "inventory %lu %n", &first, &path_at) == 1) {
    answer_inventory(&json, fault, first, request + path_at);
  } else if (sscanf(request, "ipc %lx %lx", &first, &second) == 2) {
    error = DRIVER(cuCtxSetCurrent, (void *)first) ?: answer_ipc(&json, second);
  } else if (sscanf(request, "export %lx %lx %n", &first, &second, &path_at) == 2) {
    error = DRIVER(cuCtxSetCurrent, (void *)first) ?: export_chunk(second, request + path_at);
  } else if (sscanf(request, "read %lx %lu %n", &first, &second, &path_at) == 2) {
    error = append_to(request + path_at, save_host_memory, first, second);
  } else if (sscanf(request, "device %lx %lu %n", &first, &second, &path_at) == 2) {
    error = append_to(request + path_at, save_device_memory, first, second);
  } else if (sscanf(request, "module %lu %n", &first, &path_at) == 1) {
    error = append_to(request + path_at, save_module, first, 0);
  }
  if (error) json_item(&json, "\"error\":%d", error);
  return send_line(connection, &json);
}

static bool send_state(int connection, const Fault *fault) {
  Json json = {0};
  json_add(&json, "{");
  state_write(&json, fault);
  return send_line(connection, &json);
}

void serve_recorder(const Fault *fault, void (*on_request)(void)) {
  int connection = connect_to(settings.socket, SOCK_STREAM);
  char request[PATH_BYTES];
  bool talking = connection >= 0 && send_state(connection, fault);
  while (talking && receive_line(connection, request, sizeof request)) {
    on_request();
    talking = answer(connection, fault, request);
  }
  if (connection >= 0) close(connection);
  // An abort would lose what the program has printed but not yet flushed.
  if (fault->core && ftrylockfile(stdout) == 0) fflush_unlocked(stdout), funlockfile(stdout);
}
