// The code of each loaded module, which a replay needs, and which module each handle came from.
#pragma once
#include "json.h"

typedef struct Module Module;

// `image` is a cubin, a fat binary or PTX. `is_preserved` is the program's promise to keep it until it is unloaded.
void modules_note_loaded(void *handle, const void *image, bool is_preserved);
void modules_note_loaded_file(void *handle, const char *path);
void modules_note_unloaded(void *handle);
// A function, kernel or module that the driver gave out of `parent`. `name` may be null.
void modules_note_derived(void *handle, void *parent, const char *name);
void modules_note_variable(void *parent, const char *name, uint64_t address, uint64_t bytes);

// These results are null if unknown, and are never freed.
const Module *module_of(void *handle);
// The only module out of which a kernel of that name was taken.
const Module *module_with(const char *name);
const char *modules_name_of(void *handle);

// Writes a kernel's "module" field.
void module_write(Json *json, const Module *module);
// Writes the image of the module with that id. Returns 0 or a negated errno.
int modules_save(uint32_t id, int file);
