#include "state.h"

#include <stdio.h>
#include <unistd.h>

#include "fault_record.h"
#include "graphs.h"
#include "guard.h"
#include "memory.h"
#include "order.h"
#include "ring.h"
#include "transfer_log.h"

enum { MOST_DEVICES = 64 };

// Tells a host pointer from a wild one. The driver's own mappings are shared or inaccessible, so they stay out.
static void write_host_memory(Json *json) {
  json_item(json, "\"hostMemory\":[");
  FILE *maps = fopen("/proc/self/maps", "re");
  unsigned long start, end;
  char access[5];
  while (maps && fscanf(maps, "%lx-%lx %4s%*[^\n]", &start, &end, access) == 3) {
    if (access[0] == 'r' && access[3] == 'p')
      json_item(json, "{\"address\":\"0x%lx\",\"bytes\":%lu}", start, end - start);
  }
  if (maps) fclose(maps);
  json_add(json, "]");
}

static void write_process(Json *json) {
  json_item(json, "\"pid\":%d,\"environment\":[", getpid());
  for (char **variable = environ; variable && *variable; variable++) json_comma(json), json_string(json, *variable);
  json_add(json, "],\"devices\":[");
  char uuid[16];
  for (int device = 0; device < MOST_DEVICES && !DRIVER(cuDeviceGetUuid, uuid, device); device++)
    json_comma(json), json_hex(json, uuid, sizeof uuid);
  json_add(json, "],\"python\":%s", python_is_running() ? "true" : "false");
}

// What tells who wrote an element, beside the launches. "sm" chooses among the builds in a fat binary.
static void write_history(Json *json, Tables *tables, int64_t launches_since) {
  enum { MAJOR = 75, MINOR = 76 };
  json_item(json, "\"history\":{\"sm\":[");
  for (int device = 0, major, minor; device < MOST_DEVICES && !DRIVER(cuDeviceGetAttribute, &major, MAJOR, device) &&
                                     !DRIVER(cuDeviceGetAttribute, &minor, MINOR, device);
       device++)
    json_item(json, "%d", 10 * major + minor);
  json_add(json, "]");
  int64_t transfers_since = transfer_log_write(json, tables), waits_since = order_write(json);
  json_item(json, "\"since\":\"%ld\",\"waitsSince\":\"%ld\"}",
            launches_since > transfers_since ? launches_since : transfers_since, waits_since);
}

void state_write(Json *json, const Fault *fault) {
  Tables *tables = tables_new();
  json->failed |= !tables;
  if (!tables) return;
  json_item(json, "\"trigger\":\"%s\"", fault->is_hang ? "hang" : fault->core ? "core" : "error");
  if (fault->error) json_item(json, "\"errorCode\":%d", fault->error);
  if (fault->dump_began) json_item(json, "\"dumpBegan\":true");
  if (fault->core) json_item(json, "\"core\":"), json_string(json, fault->core);
  if (!fault->is_hang) fault_record_write(json);
  if (memory_is_readable()) json_item(json, "\"readsDevice\":true");
  write_process(json);
  int64_t launches_since = ring_write(json, tables);
  write_history(json, tables, launches_since);
  graphs_write(json, tables);
  tables_write(json, tables);
  memory_write(json);
  guard_write(json);
  write_host_memory(json);
}
