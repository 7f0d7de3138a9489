// Unwinds another process's stacks with GCC's unwinder, which every machine has, but which knows only its own process.
// So the other's memory is mirrored here, at the same addresses, a page at a time as it is touched. A damaged stack
// can then crash nothing but us.
//
// Descriptor 3 is its /proc/PID/mem. Stdin has "map START END IS_FILE_START" for each readable mapping, and then for
// each thread "at PC SP" or "context ADDRESS", all in hex. A thread is answered with one line of "PC:SP". "!ADDRESS"
// or "!" stands before a frame that a signal interrupted, with the address whose access failed.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
enum { MEMORY = 3, MOST_MAPS = 1 << 16, MOST_FRAMES = 256, SEARCHED_WORDS = 512, GO_ON = 0, STOP = 4, PAGE_FAULT = 14 };

#if defined(__x86_64__)
#define PC(registers) (registers).gregs[REG_RIP]
#define SP(registers) (registers).gregs[REG_RSP]
#define FP(registers) (registers).gregs[REG_RBP]
#define FAULT(registers) ((registers).gregs[REG_TRAPNO] == PAGE_FAULT ? (registers).gregs[REG_CR2] : -1)
#define CONTEXT_IN_SIGNAL_FRAME 0
#else
#define PC(registers) (registers).pc
#define SP(registers) (registers).sp
#define FP(registers) (registers).regs[29]
#define FAULT(registers) (registers).fault_address
#define CONTEXT_IN_SIGNAL_FRAME sizeof(siginfo_t)
#endif

typedef struct {
  uintptr_t start, end;
  const ElfW(Ehdr) * file;  // the nearest start of a file at or below it
} Map;

static Map maps[MOST_MAPS];
static int map_count;
static sigjmp_buf escape;
static mcontext_t start;
static struct {
  uintptr_t pc, sp, fault;
  bool interrupted;
} frames[MOST_FRAMES];
static int frame_count;
static bool has_entered, is_whole;
static uintptr_t wanted;

static int (*backtrace_with)(int (*)(void *, void *), void *);
static uintptr_t (*ip_of)(void *, int *), (*sp_of)(void *);

static const Map *map_at(uintptr_t address) {
  for (int i = 0; i < map_count; i++) {
    if (address - maps[i].start < maps[i].end - maps[i].start) return &maps[i];
  }
  return NULL;
}

static void mirror_page(int number, siginfo_t *info, void *context) {
  (void)context;
  size_t size = getpagesize();
  uintptr_t page = (uintptr_t)info->si_addr & -size;
  bool is_copied = number == SIGSEGV && map_at(page) && mprotect((void *)page, size, PROT_READ | PROT_WRITE) == 0 &&
                   pread(MEMORY, (void *)page, size, page) == (ssize_t)size;
  if (!is_copied) siglongjmp(escape, 1);
}

static bool library_at(uintptr_t address, struct dl_phdr_info *library) {
  const Map *map = map_at(address);
  if (!map || !map->file || memcmp(map->file->e_ident, ELFMAG, SELFMAG) != 0) return false;
  uintptr_t base = (uintptr_t)map->file;
  *library = (struct dl_phdr_info){.dlpi_addr = map->file->e_type == ET_EXEC ? 0 : base,
                                   .dlpi_name = "",
                                   .dlpi_phdr = (void *)(base + map->file->e_phoff),
                                   .dlpi_phnum = map->file->e_phnum};
  return true;
}

// The unwinder asks the loader for a library's tables in one of two ways. This is that of glibc 2.35 and later.
typedef struct {
  uint64_t flags;
  void *start, *end, *link_map, *tables;
} FoundObject;

EXPORT int find_object(void *address, FoundObject *found) __asm__("_dl_find_object");
int find_object(void *address, FoundObject *found) {
  struct dl_phdr_info library;
  if (!library_at((uintptr_t)address, &library))
    return ((__typeof__(find_object) *)dlsym(RTLD_NEXT, "_dl_find_object"))(address, found);
  for (const ElfW(Phdr) *part = library.dlpi_phdr; part < library.dlpi_phdr + library.dlpi_phnum; part++) {
    if (part->p_type == PT_GNU_EH_FRAME)
      return *found = (FoundObject){.tables = (void *)(library.dlpi_addr + part->p_vaddr)}, 0;
  }
  return -1;
}

EXPORT int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
  // The unwinder's request starts with the address that it looks for. A short size keeps it from caching.
  struct dl_phdr_info library;
  if (backtrace_with && library_at(*(uintptr_t *)data, &library))
    return visit(&library, __builtin_offsetof(struct dl_phdr_info, dlpi_adds), data);
  return ((__typeof__(dl_iterate_phdr) *)dlsym(RTLD_NEXT, "dl_iterate_phdr"))(visit, data);
}

static int note_frame(void *frame, void *unused) {
  (void)unused;
  int interrupted;
  uintptr_t pc = ip_of(frame, &interrupted), fault = -1;
  if (!(has_entered |= interrupted && pc == wanted)) return GO_ON;
  is_whole = !pc && frame_count > 0;
  // A call through a bad pointer has no code. Any other such address is a wrong turn.
  if (frame_count == MOST_FRAMES || (frame_count > 0 && !interrupted && !map_at(pc))) return STOP;
  if (interrupted && frame_count > 0)
    fault = FAULT(((ucontext_t *)(frames[frame_count - 1].sp + CONTEXT_IN_SIGNAL_FRAME))->uc_mcontext);
  frames[frame_count] = (__typeof__(*frames)){pc, sp_of(frame), fault, interrupted && frame_count > 0};
  frame_count++;
  return GO_ON;
}

// The unwinder steps from a signal's handler to the registers that the signal saved, and those are the other thread's.
static void unwind_from_start(int number, siginfo_t *info, void *context) {
  (void)number, (void)info;
  ((ucontext_t *)context)->uc_mcontext = start;
  backtrace_with(note_frame, NULL);
  siglongjmp(escape, 1);
}

static void unwind(void) {
  frame_count = 0, has_entered = is_whole = false, wanted = PC(start);
  if (!sigsetjmp(escape, 1)) raise(SIGUSR1);
}

// The kernel does not tell a sleeping thread's frame pointer, which some frames need. The lowest one that leads all
// the way to the thread's start is taken.
static void unwind_without_frame_pointer(void) {
  unwind();
  if (is_whole || frame_count == 0 || frame_count == MOST_FRAMES) return;
  uintptr_t lowest = frames[frame_count - 1].sp, record[2];
  for (uintptr_t at = lowest; !is_whole && at < lowest + SEARCHED_WORDS * sizeof at; at += sizeof at) {
    if (pread(MEMORY, record, sizeof record, at) == sizeof record && map_at(record[1])) FP(start) = at, unwind();
  }
  if (!is_whole) FP(start) = 0, unwind();
}

static void print_frames(void) {
  for (int i = 0; i < frame_count; i++) {
    if (frames[i].interrupted) printf(frames[i].fault == (uintptr_t)-1 ? "! " : "!%lx ", frames[i].fault);
    printf("%lx:%lx ", frames[i].pc, frames[i].sp);
  }
  puts("");
  fflush(stdout);
}

// A range that we use ourselves is left out, and a stack ends where it enters one.
static void reserve(uintptr_t from, uintptr_t to, bool starts_file) {
  static const void *file;
  void *got = mmap((void *)from, to - from, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (starts_file) file = got == (void *)from ? got : NULL;
  if (got == (void *)from && map_count < MOST_MAPS) maps[map_count++] = (Map){from, to, file};
  else if (got != MAP_FAILED) munmap(got, to - from);
}

int main(void) {
  void *unwinder = dlopen("libgcc_s.so.1", RTLD_NOW);
  if (!unwinder) return 1;
  ip_of = dlsym(unwinder, "_Unwind_GetIPInfo"), sp_of = dlsym(unwinder, "_Unwind_GetCFA");
  backtrace_with = dlsym(unwinder, "_Unwind_Backtrace");
  struct sigaction action = {.sa_sigaction = mirror_page, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL), sigaction(SIGBUS, &action, NULL), sigaction(SIGABRT, &action, NULL);
  action.sa_sigaction = unwind_from_start;
  sigaction(SIGUSR1, &action, NULL);

  char line[128];
  while (fgets(line, sizeof line, stdin)) {
    unsigned long first, second, third;
    if (sscanf(line, "map %lx %lx %lx", &first, &second, &third) == 3) {
      reserve(first, second, third);
      continue;
    }
    start = (mcontext_t){0}, frame_count = 0;
    if (sscanf(line, "at %lx %lx", &first, &second) == 2) {
      PC(start) = first, SP(start) = second;
      unwind_without_frame_pointer();
    } else if (sscanf(line, "context %lx", &first) == 1) {
      if (pread(MEMORY, &start, sizeof start, first + __builtin_offsetof(ucontext_t, uc_mcontext)) > 0) unwind();
    }
    print_frames();
  }
  return 0;
}
