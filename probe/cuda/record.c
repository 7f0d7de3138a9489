#include "record.h"

enum { FRAME_BITS = 14, KERNEL_BITS = 14 };

struct Tables {
  Json kernels, frames;
  uint32_t frame_count;
  const Kernel *seen_kernels[1 << KERNEL_BITS];
  struct {
    PythonFrame frame;
    uint32_t number;
  } seen_frames[1 << FRAME_BITS];
};

static size_t parameter_bytes(const Kernel *kernel) { return kernel ? kernel->parameter_bytes : 0; }

size_t record_size(const Launch *launch, uint32_t frame_count) {
  return (sizeof(Record) + frame_count * sizeof(PythonFrame) + parameter_bytes(launch->kernel) + 7) & ~(size_t)7;
}

// `extra` is a list of keys and values that may give all the parameters as one buffer.
static bool copy_packed(char *to, size_t bytes, void **extra) {
  enum { BUFFER_POINTER = 1, BUFFER_SIZE = 2 };
  const void *buffer = NULL;
  const size_t *size = NULL;
  for (; extra && extra[0]; extra += 2) {
    if ((Word)extra[0] == BUFFER_POINTER) buffer = extra[1];
    else if ((Word)extra[0] == BUFFER_SIZE) size = extra[1];
    else return false;
  }
  if (!buffer || !size || *size < bytes) return false;
  memcpy(to, buffer, bytes);
  return true;
}

static bool copy_parameters(char *to, const Launch *launch) {
  const Kernel *kernel = launch->kernel;
  if (!kernel || !kernel->has_layout) return false;
  if (!launch->arguments)
    return kernel->parameter_count == 0 || copy_packed(to, kernel->parameter_bytes, launch->extra);
  uint32_t end = 0;
  for (uint32_t i = 0; i < kernel->parameter_count; i++) {
    uint32_t offset = kernel->parameters[i].offset, bytes = kernel->parameters[i].bytes;
    const void *value = launch->arguments[i];
    if (!value) return false;
    if (offset > end) memset(to + end, 0, offset - end);
    // The two usual sizes compile to one move each.
    if (bytes == 8) memcpy(to + offset, value, 8);
    else if (bytes == 4) memcpy(to + offset, value, 4);
    else memcpy(to + offset, value, bytes);
    end = offset + bytes;
  }
  return true;
}

void record_fill(Record *record, const Launch *launch, const PythonFrame *frames, uint32_t frame_count) {
  *record = (Record){.kernel = launch->kernel,
                     .dimensions = launch->dimensions,
                     .frame_count = frame_count,
                     .cooperative = launch->cooperative};
  memcpy(record->cluster, launch->cluster, sizeof record->cluster);
  if (frame_count) memcpy(record->frames, frames, frame_count * sizeof *frames);
  record->has_parameters = copy_parameters((char *)(record->frames + frame_count), launch);
}

Tables *tables_new(void) { return calloc(1, sizeof(Tables)); }

static void write_table(Json *json, const char *opening, Json *table, const char *closing) {
  json_item(json, "%s", opening);
  for (size_t at = 0; at < table->length; at += 256) {
    json_add(json, "%.*s", (int)(table->length - at < 256 ? table->length - at : 256), table->bytes + at);
  }
  json_add(json, "%s", closing);
  json->failed |= table->failed;
  free(table->bytes);
}

void tables_write(Json *json, Tables *tables) {
  write_table(json, "\"kernels\":{", &tables->kernels, "}");
  write_table(json, "\"frames\":[", &tables->frames, "]");
  free(tables);
}

// Both tables are caches: a collision only writes an entry twice.
static uint32_t frame_number(Tables *tables, PythonFrame frame) {
  __auto_type seen = &tables->seen_frames[hash_of((uintptr_t)frame.code + frame.offset, FRAME_BITS)];
  if (memcmp(&seen->frame, &frame, sizeof frame) != 0) {
    seen->frame = frame;
    seen->number = tables->frame_count++;
    json_comma(&tables->frames);
    python_frame_write(&tables->frames, frame);
  }
  return seen->number;
}

static uint32_t kernel_number(Tables *tables, const Kernel *kernel) {
  const Kernel **seen = &tables->seen_kernels[kernel->id % (1 << KERNEL_BITS)];
  if (*seen != kernel) kernel_write(&tables->kernels, *seen = kernel);
  return kernel->id;
}

static void write_triple(Json *json, const char *key, const uint32_t *values) {
  json_item(json, "\"%s\":[%u,%u,%u]", key, values[0], values[1], values[2]);
}

void stack_write(Json *json, const PythonFrame *frames, uint32_t count, Tables *tables) {
  json_item(json, "\"stack\":[");
  for (uint32_t i = 0; i < count; i++) json_item(json, "%u", frame_number(tables, frames[i]));
  json_add(json, "]");
}

void record_write(Json *json, const Record *record, Tables *tables) {
  if (record->time) json_item(json, "\"time\":\"%ld\"", record->time);
  if (record->kernel) json_item(json, "\"kernel\":%u", kernel_number(tables, record->kernel));
  write_triple(json, "grid", record->dimensions.grid);
  write_triple(json, "block", record->dimensions.block);
  if (record->cluster[0]) write_triple(json, "cluster", record->cluster);
  if (record->cooperative) json_item(json, "\"cooperative\":true");
  json_item(json, "\"shared\":%u", record->dimensions.shared_bytes);
  stack_write(json, record->frames, record->frame_count, tables);
  if (record->has_parameters) {
    json_item(json, "\"parameters\":");
    json_hex(json, record->frames + record->frame_count, record->kernel->parameter_bytes);
  }
}
