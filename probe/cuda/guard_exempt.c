#include "guard_exempt.h"

#include <execinfo.h>
#include <stdio.h>

#include "python.h"
#include "settings.h"

enum { CACHE_BITS = 12, NAME_BYTES = 1024, NATIVE_FRAMES = 24 };

// These only pass the call on.
static const char RUNTIMES[] = "libfaultscene-,/libcuda.so,/libcudart,/cupy_backends/";
// These cut their memory into many buffers, and ask again when they have given their cache back.
static const char POOLS[] = "/libc10_cuda,/cupy/cuda/memory.";
// These pool their memory or share it with other processes, which a guarded buffer cannot be.
static const char LIBRARIES[] =
    "/libtorch,/libnccl,/libnvshmem,/libmpi,/libmca_,/libuc,/libcublas,/libcudnn,/libcufft,/libcusolver,/libcusparse,"
    "/libcurand,/libcutensor,/libnvinfer,xla_cuda,/jaxlib/,/libtensorflow";

typedef bool (*Test)(const char *text, const char *word, size_t length);

static bool any_word(const char *words, Test test, const char *text) {
  for (size_t length; words && *words; words += length + (words[length] == ',')) {
    if ((length = strcspn(words, ",")) && test(text, words, length)) return true;
  }
  return false;
}

static bool contains(const char *text, const char *word, size_t length) {
  return memmem(text, strlen(text), word, length);
}

// Whole names only: `train.py:4` is not `pretrain.py:4`.
static bool ends_path(const char *text, const char *word, size_t length) {
  size_t all = strlen(text);
  return all >= length && !memcmp(text + all - length, word, length) &&
         (all == length || text[all - length - 1] == '/');
}

// Each entry is a key, with its answer in the lowest bit.
static bool cached(uint64_t key, bool (*ask)(const void *), const void *subject) {
  static _Atomic uint64_t answers[1 << CACHE_BITS];
  _Atomic uint64_t *entry = &answers[hash_of(key, CACHE_BITS)];
  uint64_t known = *entry;
  if (known >> 1 != (key << 1) >> 1) *entry = known = key << 1 | ask(subject);
  return known & 1;
}

static bool names_kernel(const void *symbol) { return any_word(settings.guard.skip, contains, symbol); }

bool is_exempt_kernel(const Kernel *kernel) {
  return settings.guard.skip && kernel && kernel->symbol && cached((uintptr_t)kernel, names_kernel, kernel->symbol);
}

static bool names_frame(const void *frame) {
  Json json = {0};
  python_frame_write(&json, *(const PythonFrame *)frame);
  char function[NAME_BYTES], file[NAME_BYTES], place[NAME_BYTES + 16];
  int line = 0;
  bool is_known = !json.failed && sscanf(json.bytes, "{\"function\":\"%1023[^\"]\",\"file\":\"%1023[^\"]\",\"line\":%d",
                                         function, file, &line) >= 2;
  free(json.bytes);
  if (!is_known) return false;
  snprintf(place, sizeof place, "%s:%d", file, line);
  const char *words = settings.guard.skip;
  return any_word(words, ends_path, function) || any_word(words, ends_path, file) || any_word(words, ends_path, place);
}

bool is_exempt_site(void) {
  PythonFrame frames[MOST_FRAMES];
  for (uint32_t i = settings.guard.skip ? python_stack(frames) : 0; i-- > 0;) {
    uint64_t key = (uintptr_t)frames[i].code ^ (uint64_t)frames[i].fingerprint << 30 ^ (uint64_t)frames[i].offset << 47;
    if (cached(key, names_frame, &frames[i])) return true;
  }
  return false;
}

Caller allocating_caller(void) {
  void *frames[NATIVE_FRAMES];
  for (int i = 0, count = backtrace(frames, NATIVE_FRAMES); i < count; i++) {
    Dl_info info;
    const char *library = dladdr(frames[i], &info) && info.dli_fname ? info.dli_fname : "";
    if (any_word(RUNTIMES, contains, library)) continue;
    if (any_word(POOLS, contains, library)) return CALLER_POOL;
    if (any_word(LIBRARIES, contains, library)) return CALLER_LIBRARY;
    return any_word(settings.guard.skip, ends_path, library) ? CALLER_EXEMPT : CALLER_PROGRAM;
  }
  return CALLER_PROGRAM;
}
