#include "device_memory.h"

enum { READ_MEMORY = 0x83de0315, GET_HANDLE_INFO = 0xd02, INFO_PARENT = 1 };

// UVM_MAP_EXTERNAL_ALLOCATION_PARAMS is a head, attributes for each possible GPU, and a tail.
typedef struct {
  uint64_t address, bytes, offset;
} Head;
typedef struct {
  uint64_t gpu_count;
  int32_t descriptor;
  uint32_t client, memory, status;
} Tail;
enum { ATTRIBUTE_BYTES = 36 };
static const size_t POSSIBLE_GPUS[] = {32, 256};

typedef struct {
  Head range;
  uint32_t client, memory;
} Mapping;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Mapping *mappings;
static size_t count, capacity;

// The request carries no size, and its array has grown between drivers. The tail is where libcuda's client is.
static const Tail *tail_of(const char *request, uint32_t client) {
  static _Atomic size_t known_offset;
  for (size_t i = 0; !known_offset && client && i < sizeof POSSIBLE_GPUS / sizeof *POSSIBLE_GPUS; i++) {
    size_t offset = sizeof(Head) + ATTRIBUTE_BYTES * POSSIBLE_GPUS[i];
    Tail tail;
    if (!copy_if_mapped(&tail, request + offset, sizeof tail)) break;
    if (tail.client == client && tail.gpu_count - 1 < POSSIBLE_GPUS[i]) known_offset = offset;
  }
  return known_offset ? (const Tail *)(request + known_offset) : NULL;
}

void device_memory_note_unmapped(uint64_t address, uint64_t bytes) {
  pthread_mutex_lock(&lock);
  for (size_t i = count; i-- > 0;) {
    const Head *range = &mappings[i].range;
    if (address - range->address < range->bytes || range->address - address < bytes) mappings[i] = mappings[--count];
  }
  pthread_mutex_unlock(&lock);
}

void device_memory_note_mapped(const void *request, uint32_t client) {
  const Head *range = request;
  const Tail *tail = tail_of(request, client);
  if (!tail || tail->status) return;
  device_memory_note_unmapped(range->address, range->bytes);
  pthread_mutex_lock(&lock);
  Mapping *grown = count == capacity ? realloc(mappings, (2 * capacity + 64) * sizeof *mappings) : NULL;
  if (grown) mappings = grown, capacity = 2 * capacity + 64;
  if (count < capacity) mappings[count++] = (Mapping){*range, tail->client, tail->memory};
  pthread_mutex_unlock(&lock);
}

static Mapping mapping_at(uint64_t address) {
  Mapping found = {0};
  pthread_mutex_lock(&lock);
  for (size_t i = 0; i < count; i++) {
    if (address - mappings[i].range.address < mappings[i].range.bytes) found = mappings[i];
  }
  pthread_mutex_unlock(&lock);
  return found;
}

// Another GPU's debugger would read the same offset of the wrong memory.
static bool is_on_device_of(const Debugger *debugger, const Mapping *mapping) {
  uint32_t object = mapping->memory;
  for (int step = 0; step < 2 && debugger->client == mapping->client; step++) {
    struct {
      uint32_t object, index;
      uint64_t answer;
    } info = {object, INFO_PARENT, 0};
    if (!control(debugger, debugger->client, GET_HANDLE_INFO, &info, sizeof info)) return false;
    if ((object = info.answer) == debugger->device) return true;
  }
  return false;
}

static bool read_mapping(const Mapping *mapping, void *to, uint64_t offset, uint32_t bytes) {
  struct {
    uint32_t memory, bytes;
    uint64_t offset;
    void *to;
  } request = {mapping->memory, bytes, mapping->range.offset + offset, to};
  Debugger list[MOST_DEBUGGERS];
  for (size_t i = 0, listed = debuggers(list); i < listed; i++) {
    if (is_on_device_of(&list[i], mapping))
      return control(&list[i], list[i].object, READ_MEMORY, &request, sizeof request);
  }
  return false;
}

bool device_memory_read(void *to, uint64_t address, size_t bytes) {
  for (size_t done = 0, part; done < bytes; done += part) {
    Mapping mapping = mapping_at(address + done);
    if (!mapping.memory) return false;
    uint64_t offset = address + done - mapping.range.address;
    part = bytes - done < mapping.range.bytes - offset ? bytes - done : mapping.range.bytes - offset;
    if (!read_mapping(&mapping, (char *)to + done, offset, part)) return false;
  }
  return true;
}
