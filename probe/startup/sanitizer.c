// A program linked to AddressSanitizer refuses to start behind any preloaded library. No option can switch that off
// for sure: scripts set ASAN_OPTIONS, and programs define __asan_default_options. But the check passes over libraries
// with no name (compiler-rt, asan_linux.cpp), so ours have none until it is done.
#define _GNU_SOURCE
#include <link.h>
#include <stdbool.h>

#ifdef __GLIBC__
extern void __asan_init(void) __attribute__((weak, visibility("default")));

enum { MOST_LIBRARIES = 8 };
static struct {
  struct link_map *library;
  char *name;
} hidden[MOST_LIBRARIES];

// The C library cannot be called yet.
static bool is_ours(const char *path) {
  for (; *path; path++) {
    const char *rest = path, *wanted = "/libfaultscene-";
    while (*wanted && *rest == *wanted) rest++, wanted++;
    if (!*wanted) return true;
  }
  return false;
}

static void give_names_back(void) {
  for (int i = 0; i < MOST_LIBRARIES && hidden[i].library; i++) hidden[i].library->l_name = hidden[i].name;
}

// The sanitizer starts before any constructor, but after the loader has called the resolvers of indirect functions.
__attribute__((used)) static void (*hide_names(void))(void) {
  int count = 0;
  for (struct link_map *each = __asan_init ? _r_debug.r_map : 0; each && count < MOST_LIBRARIES; each = each->l_next) {
    if (!is_ours(each->l_name)) continue;
    hidden[count].library = each, hidden[count++].name = each->l_name;
    each->l_name = "";
  }
  return give_names_back;
}

void after_sanitizer(void) __attribute__((ifunc("hide_names"), visibility("hidden")));

__attribute__((constructor)) static void finish(void) { after_sanitizer(); }
#endif
