#include "modules.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUCKET_BITS = 12, MOST_COPIED_BYTES = 256 << 20, KEPT_AFTER_UNLOAD = 16, MOST_VARIABLES = 256 };
static const uint32_t WRAPPER_MAGIC = 0x466243b1, FATBIN_MAGIC = 0xba55ed50;

typedef struct Variable {
  uint64_t address, bytes;
  struct Variable *next;
  char name[];
} Variable;

struct Module {
  uint32_t id, variable_count;
  const void *image;    // null for a file, and where it was not kept
  size_t copied_bytes;  // 0 where the image is the program's own
  char *path;
  struct timespec modified;
  Variable *variables;
  Module *next;
};

typedef struct Handle {
  void *handle;
  Module *module;
  char *name;
  struct Handle *next;
} Handle;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Handle *handles[1 << BUCKET_BITS];
static Module *newest;
static size_t copied_bytes;

static Handle *find(void *handle) {
  Handle *entry = handles[hash_of((uintptr_t)handle, BUCKET_BITS)];
  while (entry && entry->handle != handle) entry = entry->next;
  return entry;
}

static Module *find_module(void *handle) { return (find(handle) ?: &(Handle){0})->module; }

// A handle that the driver gives out again takes over its entry.
static void put(void *handle, Module *module, const char *name) {
  Handle *entry = find(handle), **bucket = &handles[hash_of((uintptr_t)handle, BUCKET_BITS)];
  if (!entry && (entry = malloc(sizeof *entry))) *entry = (Handle){.handle = handle, .next = *bucket}, *bucket = entry;
  if (!entry) return;
  entry->module = module;
  if (!name || !entry->name || strcmp(name, entry->name) != 0) entry->name = name ? strdup(name) : NULL;
}

// The driver has accepted the image, so its headers are sound.
static size_t elf_bytes(const char *image) {
  Elf64_Ehdr header;
  memcpy(&header, image, sizeof header);
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return 0;
  size_t end = header.e_phoff + header.e_phnum * header.e_phentsize, count = header.e_shnum ?: header.e_shoff != 0;
  for (size_t i = 0; i < count; i++) {
    Elf64_Shdr section;
    memcpy(&section, image + header.e_shoff + i * header.e_shentsize, sizeof section);
    if (i == 0 && header.e_shnum == 0) count = section.sh_size;  // too many for the header's field
    // NVIDIA's own kinds of section may have a size and no contents.
    bool has_contents = section.sh_type != SHT_NULL && section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC;
    if (has_contents && section.sh_offset + section.sh_size > end) end = section.sh_offset + section.sh_size;
  }
  size_t table_end = header.e_shoff + count * header.e_shentsize;
  return table_end > end ? table_end : end;
}

static bool starts_with(const void *image, const void *magic) { return strncmp(image, magic, 4) == 0; }

static size_t image_bytes(const char *image) {
  if (starts_with(image, ELFMAG)) return elf_bytes(image);
  if (!starts_with(image, &FATBIN_MAGIC)) return strlen(image) + 1;
  struct {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t bytes;
  } header;
  memcpy(&header, image, sizeof header);
  return header.header_bytes + header.bytes;
}

static void add(void *handle, Module fields) {
  Module *module = malloc(sizeof *module);
  pthread_mutex_lock(&lock);
  if (module) {
    *module = fields;
    module->id = newest ? newest->id + 1 : 1;
    module->next = newest;
    newest = module;
    copied_bytes += module->copied_bytes;
  }
  put(handle, module, NULL);
  pthread_mutex_unlock(&lock);
}

void modules_note_loaded(void *handle, const void *image, bool is_preserved) {
  // The runtime passes a __fatBinC_Wrapper_t, whose second word points to the fat binary.
  if (starts_with(image, &WRAPPER_MAGIC)) image = ((const void *const *)image)[1];
  Segment segment = is_preserved ? (Segment){0} : segment_at(image);
  if (is_preserved || (segment.library && !segment.writable)) return add(handle, (Module){.image = image});
  size_t bytes = image_bytes(image);
  void *copy = bytes > 0 && copied_bytes + bytes <= MOST_COPIED_BYTES ? malloc(bytes) : NULL;
  add(handle, copy ? (Module){.image = memcpy(copy, image, bytes), .copied_bytes = bytes} : (Module){0});
}

static void *read_whole(const char *path, size_t bytes) {
  int source = open(path, O_RDONLY | O_CLOEXEC);
  if (source < 0) return NULL;
  void *copy = malloc(bytes);
  if (copy && read(source, copy, bytes) != (ssize_t)bytes) free(copy), copy = NULL;
  close(source);
  return copy;
}

// A small file is copied: Inductor loads from a cache, whose files the other ranks write again.
void modules_note_loaded_file(void *handle, const char *path) {
  enum { LARGEST_COPIED_FILE = 1 << 20 };
  struct stat status = {0};
  stat(path, &status);
  size_t bytes = S_ISREG(status.st_mode) ? status.st_size : 0;
  bool fits = bytes > 0 && bytes <= LARGEST_COPIED_FILE && copied_bytes + bytes <= MOST_COPIED_BYTES;
  void *copy = fits ? read_whole(path, bytes) : NULL;
  if (copy) return add(handle, (Module){.image = copy, .copied_bytes = bytes});
  add(handle, (Module){.path = realpath(path, NULL), .modified = status.st_mtim});
}

// A copy stays for a while, since a program may unload its module before it learns that a kernel of it faulted.
void modules_note_unloaded(void *handle) {
  static Module *unloaded[KEPT_AFTER_UNLOAD];
  static size_t unloaded_count;
  pthread_mutex_lock(&lock);
  Module *module = find_module(handle);
  if (module && module->copied_bytes) {
    Module **place = &unloaded[unloaded_count++ % KEPT_AFTER_UNLOAD], *oldest = *place;
    *place = module;
    module = oldest;
  }
  if (module && module->copied_bytes) free((void *)module->image), copied_bytes -= module->copied_bytes;
  if (module) module->image = NULL, module->copied_bytes = 0;
  if (find(handle)) put(handle, NULL, NULL);
  pthread_mutex_unlock(&lock);
}

void modules_note_derived(void *handle, void *parent, const char *name) {
  pthread_mutex_lock(&lock);
  const Handle *source = find(parent) ?: &(Handle){0};
  put(handle, source->module, name ?: source->name);
  pthread_mutex_unlock(&lock);
}

void modules_note_variable(void *parent, const char *name, uint64_t address, uint64_t bytes) {
  pthread_mutex_lock(&lock);
  Module *module = find_module(parent);
  Variable *variable = module ? module->variables : NULL;
  while (variable && variable->address != address) variable = variable->next;
  bool is_new = module && !variable && module->variable_count < MOST_VARIABLES;
  if (is_new && (variable = malloc(sizeof *variable + strlen(name) + 1))) {
    *variable = (Variable){address, bytes, module->variables};
    strcpy(variable->name, name);
    module->variables = variable;
    module->variable_count++;
  }
  pthread_mutex_unlock(&lock);
}

const Module *module_of(void *handle) {
  pthread_mutex_lock(&lock);
  const Module *module = find_module(handle);
  pthread_mutex_unlock(&lock);
  return module;
}

const Module *module_with(const char *name) {
  const Module *found = NULL;
  bool is_only = true;
  pthread_mutex_lock(&lock);
  for (size_t bucket = 0; bucket < 1 << BUCKET_BITS; bucket++) {
    for (const Handle *entry = handles[bucket]; entry; entry = entry->next) {
      if (!entry->name || strcmp(entry->name, name) != 0) continue;
      is_only &= !found || found == entry->module;
      found = entry->module;
    }
  }
  pthread_mutex_unlock(&lock);
  return is_only ? found : NULL;
}

const char *modules_name_of(void *handle) {
  pthread_mutex_lock(&lock);
  const char *name = (find(handle) ?: &(Handle){0})->name;
  pthread_mutex_unlock(&lock);
  return name;
}

void module_write(Json *json, const Module *module) {
  pthread_mutex_lock(&lock);
  json_item(json, "\"module\":{\"id\":%u,\"variables\":[", module->id);
  for (const Variable *variable = module->variables; variable; variable = variable->next) {
    json_item(json, "{\"address\":\"0x%lx\",\"bytes\":%lu,\"symbol\":", variable->address, variable->bytes);
    json_string(json, variable->name);
    json_add(json, "}");
  }
  json_add(json, "]}");
  pthread_mutex_unlock(&lock);
}

static int save_file(const Module *module, int file) {
  int source = open(module->path, O_RDONLY | O_CLOEXEC);
  struct stat status;
  bool is_same = source >= 0 && fstat(source, &status) == 0 &&
                 memcmp(&status.st_mtim, &module->modified, sizeof module->modified) == 0;
  bool saved = is_same && sendfile(file, source, NULL, status.st_size) == status.st_size;
  if (source >= 0) close(source);
  return saved ? 0 : -ESTALE;
}

int modules_save(uint32_t id, int file) {
  pthread_mutex_lock(&lock);
  const Module *module = newest;
  while (module && module->id != id) module = module->next;
  int error = -ENOENT;
  if (module && module->path) error = save_file(module, file);
  // A library may have been closed without unloading its modules.
  else if (module && copy_if_mapped(&(char){0}, module->image, 1))
    error = write_all(file, module->image, module->copied_bytes ?: image_bytes(module->image));
  pthread_mutex_unlock(&lock);
  return error;
}
