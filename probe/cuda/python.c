#include "python.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

// Byte offsets in CPython's structures, on 64-bit Linux with the GIL. Each stays fixed through its minor version.
typedef struct {
  int thread_frame;  // PyThreadState: frame, cframe or current_frame
  int cframe_frame;  // _PyCFrame: current_frame; -1 where there is no such step
  int previous, code, instruction, first_local;
  int owner;  // -1 where every frame is Python's own
  int bytecode, filename, name, first_line, line_table;
} Layout;

enum { OLDEST_MINOR = 10, FIRST_SHIM_OWNER = 3, CODE_HEADER_BYTES = 144 };
static const Layout LAYOUTS[] = {
    {24, -1, 24, 32, 96, 352, -1, 0, 104, 112, 40, 120},  // 3.10: the instruction is an index, not a pointer
    {56, 8, 48, 32, 56, 72, -1, 184, 112, 120, 72, 136},  // 3.11
    {56, 0, 8, 0, 56, 72, 70, 192, 112, 120, 68, 136},    // 3.12
    {72, -1, 8, 0, 56, 72, 70, 200, 112, 120, 68, 136},   // 3.13
    {72, -1, 8, 0, 56, 80, 74, 208, 112, 120, 68, 136},   // 3.14
};

static const Layout *layout;
static struct {
  const char *(*Py_GetVersion)(void);
  int (*Py_IsInitialized)(void);
  char *(*PyGILState_GetThisThreadState)(void);
  char *(*attached_thread_state)(void);
  int (*PyGILState_Ensure)(void);
  void (*PyGILState_Release)(int);
  void *(*PyDict_New)(void);
  void *(*PyRun_StringFlags)(const char *, int, void *, void *, void *);
  void (*Py_DecRef)(void *);
  int (*Py_AddPendingCall)(int (*)(void *), void *);
  void (*PyErr_Fetch)(void **, void **, void **);
  void (*PyErr_Restore)(void *, void *, void *);
  int (*PyCode_Addr2Line)(const char *, int);
  ptrdiff_t (*PyUnicode_GetLength)(const char *);
  uint32_t (*PyUnicode_ReadChar)(const char *, ptrdiff_t);
  int (*PyUnicode_CompareWithASCIIString)(const char *, const char *);
  const char *PyCode_Type;
  bool bound;
} python;

#define FIELD(type, base, offset) (*(const type *)((const char *)(base) + (offset)))
typedef const char *Pointer;

static void *symbol(const char *name) { return plain_dlsym(RTLD_DEFAULT, name); }

static void bind_python(void) {
#define BIND(name) (python.name = symbol(#name))
  python.attached_thread_state = symbol("PyThreadState_GetUnchecked") ?: symbol("_PyThreadState_UncheckedGet");
  python.bound = python.attached_thread_state && BIND(Py_GetVersion) && BIND(Py_IsInitialized) &&
                 BIND(PyGILState_GetThisThreadState) && BIND(PyGILState_Ensure) && BIND(PyGILState_Release) &&
                 BIND(PyDict_New) && BIND(PyRun_StringFlags) && BIND(Py_DecRef) && BIND(Py_AddPendingCall) &&
                 BIND(PyErr_Fetch) && BIND(PyErr_Restore) && BIND(PyCode_Addr2Line) && BIND(PyUnicode_GetLength) &&
                 BIND(PyUnicode_ReadChar) && BIND(PyUnicode_CompareWithASCIIString) && BIND(PyCode_Type);
  // Free-threaded and debug builds, and alphas and betas, lay their structures out otherwise.
  bool plain_build = !symbol("_Py_DecRefShared") && !symbol("_Py_NegativeRefcount");
  dlerror();
  unsigned minor, patch;
  char after;
  if (!python.bound || !plain_build || sscanf(python.Py_GetVersion(), "3.%u.%u%c", &minor, &patch, &after) != 3) return;
  if (strchr(" +r", after) && minor - OLDEST_MINOR < sizeof LAYOUTS / sizeof *LAYOUTS)
    layout = &LAYOUTS[minor - OLDEST_MINOR];
}

bool python_is_running(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, bind_python);
  return python.bound && python.Py_IsInitialized();
}

static uint32_t fingerprint_of(const char *code) {
  uintptr_t mixed = FIELD(uintptr_t, code, layout->filename) + 3 * FIELD(uintptr_t, code, layout->name) +
                    5 * FIELD(uintptr_t, code, layout->line_table) + FIELD(int, code, layout->first_line);
  return hash_of(mixed, 32);
}

// The code through which PyTorch calls every module. Its frames are noted with their `self` in place of the code.
static _Atomic(Pointer) module_call;
enum { HOLDS_MODULE = 1 << 30, TEXT_LENGTH = 16 };

static bool calls_module(Pointer code) {
  static const char NAME[] = "_wrapped_call_impl";
  Pointer known = atomic_load_explicit(&module_call, memory_order_relaxed);
  if (known) return code == known;
  Pointer name = FIELD(Pointer, code, layout->name);
  return FIELD(size_t, name, TEXT_LENGTH) == sizeof NAME - 1 &&
         python.PyUnicode_CompareWithASCIIString(name, NAME) == 0 && (module_call = code);
}

uint32_t python_stack(PythonFrame *frames) {
  Pointer thread = python_is_running() && layout ? python.PyGILState_GetThisThreadState() : NULL;
  if (!thread) return 0;
  const Layout at = *layout;
  Pointer frame = FIELD(Pointer, thread, at.thread_frame);
  if (frame && at.cframe_frame >= 0) frame = FIELD(Pointer, frame, at.cframe_frame);
  uint32_t count = 0;
  for (; frame && count < MOST_FRAMES; frame = FIELD(Pointer, frame, at.previous)) {
    if (at.owner >= 0 && FIELD(char, frame, at.owner) >= FIRST_SHIM_OWNER) continue;
    Pointer code = (Pointer)(FIELD(uintptr_t, frame, at.code) & ~(uintptr_t)3);  // 3.14 tags the low bits
    if (!code || FIELD(Pointer, code, 8) != python.PyCode_Type) continue;
    int32_t offset = at.bytecode ? FIELD(Pointer, frame, at.instruction) - code - at.bytecode
                                 : 2 * FIELD(int, frame, at.instruction);
    uint32_t fingerprint = fingerprint_of(code);
    if (offset >= 0 && calls_module(code)) {
      code = (Pointer)(FIELD(uintptr_t, frame, at.first_local) & ~(uintptr_t)3);
      offset |= HOLDS_MODULE;
    }
    frames[count++] = (PythonFrame){code, offset, fingerprint};
  }
  return count;
}

static bool is_alive(PythonFrame frame) {
  _Alignas(8) char header[CODE_HEADER_BYTES];
  if (!copy_if_mapped(header, frame.code, sizeof header)) return false;
  // Freeing leaves a count of 0, or the allocator's own pointer in its place. Immortal counts fit 32 bits too.
  uint64_t references;
  memcpy(&references, header, sizeof references);
  return references > 0 && references <= UINT32_MAX && FIELD(Pointer, header, 8) == python.PyCode_Type &&
         fingerprint_of(header) == frame.fingerprint;
}

// These two calls allocate nothing, so they need no GIL.
static void write_text(Json *json, const char *key, Pointer text) {
  json_item(json, "\"%s\":\"", key);
  for (ptrdiff_t i = 0, length = python.PyUnicode_GetLength(text); i < length; i++) {
    json_code_point(json, python.PyUnicode_ReadChar(text, i));
  }
  json_add(json, "\"");
}

void python_frame_write(Json *json, PythonFrame frame) {
  json_add(json, "{");
  if (frame.offset >= HOLDS_MODULE) {
    json_item(json, "\"self\":\"0x%lx\"", (uintptr_t)frame.code);
    frame.code = module_call, frame.offset -= HOLDS_MODULE;
  }
  if (python_is_running() && is_alive(frame)) {
    write_text(json, "function", FIELD(Pointer, frame.code, layout->name));
    write_text(json, "file", FIELD(Pointer, frame.code, layout->filename));
    int line = python.PyCode_Addr2Line(frame.code, frame.offset);
    if (line > 0) json_item(json, "\"line\":%d", line);
  }
  json_add(json, "}");
}

bool python_holds_gil(void) {
  Pointer thread = python_is_running() ? python.PyGILState_GetThisThreadState() : NULL;
  return thread && thread == python.attached_thread_state();
}

static int raise_again(void *exception) {
  void **parts = exception;
  python.PyErr_Restore(parts[0], parts[1], parts[2]);
  return -1;
}

// On the main thread the program's signal handlers may run inside our statement. What they raise is the program's.
static void run_statement(const char *statement) {
  enum { FILE_INPUT = 257 };
  static void *raised[3];
  void *globals = python.PyDict_New();
  void *result = globals ? python.PyRun_StringFlags(statement, FILE_INPUT, globals, globals, NULL) : NULL;
  if (!result && syscall(SYS_gettid) == getpid()) {
    python.PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
    python.Py_AddPendingCall(raise_again, raised);
  }
  python.Py_DecRef(result);
  python.Py_DecRef(globals);
}

bool python_run(_Atomic(const char *) *statement) {
  int state = python.PyGILState_Ensure();
  const char *taken = atomic_exchange(statement, NULL);
  void *type, *value, *traceback;  // this thread may be in the middle of raising
  python.PyErr_Fetch(&type, &value, &traceback);
  if (taken) run_statement(taken);
  python.PyErr_Restore(type, value, traceback);
  python.PyGILState_Release(state);
  return taken;
}
