// The three ways in which a program reaches the driver, and how we get between: its own link, dlsym, and
// cuGetProcAddress.
#include "probe.h"

#include <dlfcn.h>

#include "calls.h"
#include "driver.h"
#include "settings.h"

// libc's, or that of a library preloaded after us.
static Dlsym next_dlsym(void) {
  static Dlsym found;
  return found ?: (found = plain_dlsym(RTLD_NEXT, "dlsym"));
}

// One thunk for each function pointer handed out, so that every version and variant keeps its own target.
enum { THUNK_COUNT = 256 };
static Hook hooks[THUNK_COUNT];
static size_t hook_count;
static pthread_mutex_t hooks_lock = PTHREAD_MUTEX_INITIALIZER;

#define RUN(hook) run_hook(&(Call){hook, {a, b, c, d, e, f, g, h, i, j, k, l, m, n}})
// clang-format off
#define SIXTEEN(M, x) M(x##0) M(x##1) M(x##2) M(x##3) M(x##4) M(x##5) M(x##6) M(x##7) \
                      M(x##8) M(x##9) M(x##a) M(x##b) M(x##c) M(x##d) M(x##e) M(x##f)
#define EACH_THUNK(M) SIXTEEN(M, 0x0) SIXTEEN(M, 0x1) SIXTEEN(M, 0x2) SIXTEEN(M, 0x3) \
                      SIXTEEN(M, 0x4) SIXTEEN(M, 0x5) SIXTEEN(M, 0x6) SIXTEEN(M, 0x7) \
                      SIXTEEN(M, 0x8) SIXTEEN(M, 0x9) SIXTEEN(M, 0xa) SIXTEEN(M, 0xb) \
                      SIXTEEN(M, 0xc) SIXTEEN(M, 0xd) SIXTEEN(M, 0xe) SIXTEEN(M, 0xf)
#define DEFINE_THUNK(n) static int thunk_##n(WORDS) { return RUN(&hooks[n]); }
#define LIST_THUNK(n) thunk_##n,
EACH_THUNK(DEFINE_THUNK)
static const DriverFunction THUNKS[THUNK_COUNT] = {EACH_THUNK(LIST_THUNK)};
// clang-format on

static const char *library_of(const void *address) {
  Dl_info info;
  return dladdr(address, &info) && info.dli_fname ? info.dli_fname : "";
}

static void *wrap(void *real, Handler handler, bool per_thread) {
  if (!real || !handler || library_of(real) == library_of(hooks)) return real;
  pthread_mutex_lock(&hooks_lock);
  size_t at = 0;
  while (at < hook_count && (hooks[at].real != real || hooks[at].handler != handler)) at++;
  if (at == hook_count && at < THUNK_COUNT) hooks[hook_count++] = (Hook){real, handler, per_thread};
  pthread_mutex_unlock(&hooks_lock);
  return at < THUNK_COUNT ? (void *)THUNKS[at] : real;
}

static bool is_per_thread(const char *symbol) { return strstr(symbol, "_ptsz") || strstr(symbol, "_ptds"); }

static int get_proc_address(const Call *call);

static Handler any_handler_for(const char *name) {
  return strncmp(name, "cuGetProcAddress", 16) == 0 ? get_proc_address : handler_for(name);
}

static int get_proc_address(const Call *call) {
  enum { PER_THREAD_STREAM = 2 };
  int result = pass_through(call);
  const char *name = (const char *)call->argument[0];
  void **function = (void **)call->argument[1];
  if (result != CUDA_SUCCESS || !name || !function) return result;
  // The name comes without its suffix, and this second version has one more argument.
  if (strcmp(name, "cuCtxSynchronize") == 0 && (int)call->argument[2] >= 13000) name = "cuCtxSynchronize_v2";
  *function = wrap(*function, any_handler_for(name), call->argument[3] & PER_THREAD_STREAM);
  return result;
}

static void *wrapping_dlsym(void *handle, const char *name) {
  return wrap(next_dlsym()(handle, name), any_handler_for(name), is_per_thread(name));
}

// RTLD_DEFAULT and RTLD_NEXT depend on the caller, so they go on untouched; they find our exports below.
// The driver's own libraries are left alone too: their threads must never be parked.
static Dlsym dlsym_for(void *handle, const char *name, const void *caller) {
  bool wrapped = settings.enabled && handle != RTLD_DEFAULT && handle != RTLD_NEXT && name[0] == 'c' &&
                 name[1] == 'u' && any_handler_for(name);
  const char *library = wrapped ? library_of(caller) : "";
  return wrapped && !strstr(library, "/libcuda.so") && !strstr(library, "/libcudadebugger") ? wrapping_dlsym
                                                                                            : next_dlsym();
}

EXPORT void *dlsym(void *handle, const char *name) {
  Dlsym target = dlsym_for(handle, name, __builtin_return_address(0));
#if __has_attribute(musttail)
  __attribute__((musttail))
#endif
  return target(handle, name);  // a tail call, or other libraries' RTLD_NEXT would count from us
}

// RTLD_NEXT misses a driver that came in as the dependency of a module loaded with RTLD_LOCAL.
static bool bind_export(Hook *hook, const char *symbol) {
  if (__atomic_load_n(&hook->real, __ATOMIC_ACQUIRE)) return true;
  hook->handler = any_handler_for(symbol);
  hook->per_thread = is_per_thread(symbol);
  DriverFunction real = plain_dlsym(RTLD_NEXT, symbol) ?: driver_symbol(symbol);
  __atomic_store_n(&hook->real, real, __ATOMIC_RELEASE);
  return real;
}

#define LINKED(symbol)                                                      \
  EXPORT int symbol(WORDS) {                                                \
    static Hook hook;                                                       \
    return bind_export(&hook, #symbol) ? RUN(&hook) : CUDA_NOT_INITIALIZED; \
  }
#define ON_STREAM(symbol) LINKED(symbol) LINKED(symbol##_ptsz)
#define TRANSFER(name, version) LINKED(name##version) LINKED(name##version##_ptds)

// clang-format off
LINKED(cuGetProcAddress) LINKED(cuGetProcAddress_v2)
ON_STREAM(cuLaunchKernel) ON_STREAM(cuLaunchKernelEx) ON_STREAM(cuLaunchCooperativeKernel) ON_STREAM(cuGraphLaunch)
LINKED(cuLaunch) LINKED(cuLaunchGrid)
LINKED(cuCtxSynchronize) LINKED(cuCtxSynchronize_v2) ON_STREAM(cuStreamSynchronize) ON_STREAM(cuStreamQuery)
LINKED(cuEventSynchronize) LINKED(cuEventQuery) LINKED(cuEventDestroy_v2)
ON_STREAM(cuEventRecord) ON_STREAM(cuEventRecordWithFlags)
ON_STREAM(cuStreamWaitEvent) LINKED(cuStreamCreate) LINKED(cuStreamCreateWithPriority)
TRANSFER(cuMemcpyHtoD, _v2) ON_STREAM(cuMemcpyHtoDAsync_v2) TRANSFER(cuMemcpyDtoD, _v2) ON_STREAM(cuMemcpyDtoDAsync_v2)
TRANSFER(cuMemcpy, ) ON_STREAM(cuMemcpyAsync) TRANSFER(cuMemcpyPeer, ) ON_STREAM(cuMemcpyPeerAsync)
TRANSFER(cuMemcpy2D, _v2) ON_STREAM(cuMemcpy2DAsync_v2) TRANSFER(cuMemcpy3D, _v2) ON_STREAM(cuMemcpy3DAsync_v2)
TRANSFER(cuMemsetD8, _v2) ON_STREAM(cuMemsetD8Async) TRANSFER(cuMemsetD16, _v2) ON_STREAM(cuMemsetD16Async)
TRANSFER(cuMemsetD32, _v2) ON_STREAM(cuMemsetD32Async)
LINKED(cuCtxEnablePeerAccess) LINKED(cuMemPoolSetAccess)
LINKED(cuIpcGetMemHandle) LINKED(cuIpcOpenMemHandle_v2) LINKED(cuIpcCloseMemHandle) LINKED(cuMemPoolImportPointer)
LINKED(cuModuleLoad) LINKED(cuModuleLoadData) LINKED(cuModuleLoadDataEx) LINKED(cuModuleLoadFatBinary)
LINKED(cuModuleGetFunction) LINKED(cuModuleGetGlobal_v2) LINKED(cuKernelGetFunction) LINKED(cuLibraryGetGlobal)
LINKED(cuLibraryLoadData) LINKED(cuLibraryLoadFromFile) LINKED(cuLibraryGetKernel) LINKED(cuLibraryGetModule)
TRANSFER(cuMemcpyDtoH, _v2) ON_STREAM(cuMemcpyDtoHAsync_v2)
LINKED(cuMemAlloc_v2) LINKED(cuMemAllocPitch_v2) LINKED(cuMemAllocManaged) LINKED(cuMemFree_v2)
ON_STREAM(cuMemAllocAsync) ON_STREAM(cuMemAllocFromPoolAsync) ON_STREAM(cuMemFreeAsync)
LINKED(cuMemAllocHost_v2) LINKED(cuMemHostAlloc) LINKED(cuMemFreeHost)
LINKED(cuMemHostRegister_v2) LINKED(cuMemHostUnregister) LINKED(cuMemCreate) LINKED(cuMemMap) LINKED(cuMemUnmap)
ON_STREAM(cuStreamBeginCapture_v2) ON_STREAM(cuStreamBeginCaptureToGraph) ON_STREAM(cuStreamEndCapture)
LINKED(cuGraphInstantiate_v2) LINKED(cuGraphInstantiateWithFlags) ON_STREAM(cuGraphInstantiateWithParams)
LINKED(cuGraphExecUpdate) LINKED(cuGraphExecUpdate_v2) LINKED(cuGraphExecKernelNodeSetParams_v2)
LINKED(cuGraphExecNodeSetParams) LINKED(cuGraphExecChildGraphNodeSetParams)
LINKED(cuGraphDestroy) LINKED(cuGraphExecDestroy) LINKED(cuModuleUnload) LINKED(cuLibraryUnload)
LINKED(cuCtxDestroy_v2) LINKED(cuDevicePrimaryCtxReset_v2) LINKED(cuDevicePrimaryCtxRelease_v2)
