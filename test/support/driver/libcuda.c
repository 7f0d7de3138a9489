// A stand-in for libcuda.so.1 that knows one kernel, the demo's, so that a capture can be tested with no GPU.
// With cores armed it does at a fault what the real driver was seen to do: it writes the core through stdio on a thread
// of its own, and aborts. The core is the file that CORE names, and STANDIN_ADDRESSES gives the allocations that it
// refers to. When it is preloaded too, it also stands for the kernel driver.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OK = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_FOUND = 500, NOT_READY = 600, ILLEGAL_ADDRESS = 700 };
// A page table entry of this value makes the kernel spin for ever.
enum { SPIN = -1, MOST_ALLOCATIONS = 1024 };

static atomic_int sticky_error, spinning, dumping;
static __thread void *current_context;

typedef struct {
  uint64_t address, bytes;
  int pid, descriptor;
} Allocation;
static Allocation allocations[MOST_ALLOCATIONS];
static atomic_int allocation_count;

static void expand(const char *pattern, char *path) {
  for (; *pattern; pattern++) {
    if (strncmp(pattern, "%p", 2) == 0) path += sprintf(path, "%d", getpid()), pattern++;
    else if (strncmp(pattern, "%h", 2) == 0) gethostname(path, 256), path += strlen(path), pattern++;
    else *path++ = *pattern;
  }
  *path = 0;
}

static void *dump_core(void *unused) {
  char path[4096], block[65536];
  expand(getenv("CUDA_COREDUMP_FILE"), path);
  FILE *from = fopen(CORE, "r"), *to = fopen(path, "w");
  for (size_t count; from && to && (count = fread(block, 1, sizeof block, from)) > 0;) fwrite(block, 1, count, to);
  if (to) fclose(to);
  if (!strstr(getenv("CUDA_COREDUMP_GENERATION_FLAGS"), "skip_abort")) abort();
  return unused;
}

static void *dump_when_asked(void *unused) {
  char path[4096], byte;
  expand(getenv("CUDA_COREDUMP_PIPE"), path);
  mkfifo(path, 0600);
  return read(open(path, O_RDWR), &byte, 1) == 1 ? dump_core(unused) : unused;
}

static int is_on(const char *name) { return getenv(name) && strcmp(getenv(name), "1") == 0; }

// A rescue's or a replay's process gets few of the program's variables.
static int is_worker(void) { return !getenv("STANDIN_ADDRESSES"); }

static void start(void *(*body)(void *)) {
  pthread_t thread;
  pthread_create(&thread, NULL, body, NULL);
}

// As for a kernel that fills the GPU: the driver reads every warp before it opens the core.
static void *dump_slowly(void *unused) {
  dlopen("libcudadebugger.so.1", RTLD_LAZY);
  static const char OPENING[] = "Starting GPU coredump generation\n";
  if (getenv("STANDIN_STALL")) {
    pthread_setname_np(pthread_self(), "cuda-EvtHandlr");
    fwrite(OPENING, 1, sizeof OPENING - 1, stderr);
    for (;;) pause();
  }
  usleep(1000 * atoi(getenv("STANDIN_DUMP_MS") ?: "0"));
  return dump_core(unused);
}

// The kernel driver. Its one memory object for each allocation is that allocation's index, plus one.
enum { DEVICE_FILE = 1000000, CLIENT = 0xc1d00001, DEVICE = 0x5c000002, DEBUGGER = 0x5c000089 };
static uint64_t faulting_page;

typedef struct {
  uint32_t client, object, command, flags;
  void *data;
  uint32_t bytes, status;
} Control;

int ioctl(int descriptor, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  Control *control = va_arg(arguments, Control *);
  va_end(arguments);
  if (descriptor != DEVICE_FILE) return syscall(SYS_ioctl, descriptor, request, control);
  if ((request & 0xffff) != 0x462a) return 0;
  uint64_t *words = control->data;
  control->status = 0;
  if (control->command == 0xd02) words[1] = DEVICE;
  else if (control->command == 0x83de0328) words[0] = faulting_page, words[8] = faulting_page != 0;
  else if (control->command == 0x83de0315)
    control->status =
        pread(allocations[(uint32_t)words[0] - 1].descriptor, (void *)words[2], words[0] >> 32, words[1]) < 0;
  else control->status = 0x56;
  return 0;
}

// Through the first ioctl of the process, which is the probe's.
static void ask_kernel(unsigned long request, void *argument) {
  volatile int result =
      ((int (*)(int, unsigned long, void *))dlsym(RTLD_DEFAULT, "ioctl"))(DEVICE_FILE, request, argument);
  (void)result;
}

static void fault(uint64_t address) {
  // STANDIN_PAGE stands for hardware that recorded another fault than the one that a replay meets.
  faulting_page = getenv("STANDIN_PAGE") ? strtoull(getenv("STANDIN_PAGE"), NULL, 0) : address & ~4095;
  // After a fault in a kernel's last store, the driver reports success.
  if (!getenv("STANDIN_LAST_STORE")) sticky_error = ILLEGAL_ADDRESS;
  if (!is_on("CUDA_ENABLE_COREDUMP_ON_EXCEPTION")) return;
  if (getenv("CUDA_INJECTION64_PATH")) fputs("CUDA coredump is not supported with other developer tools\n", stderr);
  else if (!atomic_exchange(&dumping, 1)) start(dump_slowly);
}

int cuInit(unsigned flags) {
  // CUDA_MPS_PIPE_DIRECTORY stands for a driver that never answers a rescue or a replay. That folder is made first.
  if (getenv("CUDA_MPS_PIPE_DIRECTORY") && is_worker()) {
    mkdir(getenv("CUDA_MPS_PIPE_DIRECTORY"), 0700);
    for (;;) pause();
  }
  if (is_on("CUDA_ENABLE_USER_TRIGGERED_COREDUMP")) start(dump_when_asked);
  return flags ? INVALID_VALUE : OK;
}

int cuGetErrorName(int status, const char **name) {
  *name = status == ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR_UNKNOWN";
  return OK;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status) {
  char newest[128];
  snprintf(newest, sizeof newest, "%s_v2", name);
  void *self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  *function = dlsym(self, newest) ?: dlsym(self, name);
  return *function ? OK : NOT_FOUND;
}

// Each process has a GPU of its own, or tests would wait for each other's replays.
int cuDeviceGetUuid(char *uuid, int device) {
  return device ? INVALID_VALUE : (memset(uuid, 0x5a, 12), memcpy(uuid + 12, &(int){getpid()}, 4), OK);
}
int cuDevicePrimaryCtxRetain(void **context, int device) {
  // CUDA_DEVICE_ORDER, which reaches the rescue process too, stands for a GPU with no room for a second context.
  int full = getenv("CUDA_DEVICE_ORDER") && is_worker();
  ask_kernel(_IOWR('F', 0x2b, char[48]), (uint32_t[12]){CLIENT, DEVICE, DEBUGGER, 0x83de});
  *context = allocations;
  return full ? OUT_OF_MEMORY : OK;
}
int cuCtxSetCurrent(void *context) { return current_context = context, OK; }
int cuCtxGetCurrent(void **context) { return *context = current_context, OK; }
int cuCtxGetDevice(int *device) { return *device = 0, OK; }

int cuModuleLoadDataEx(void **module) { return *module = allocations, OK; }
int cuModuleLoadData(void **module) { return cuModuleLoadDataEx(module); }
int cuFuncGetAttribute(int *value) { return *value = 0, OK; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { MAJOR = 75 };
  return *value = attribute == MAJOR ? 9 : 0, device ? INVALID_VALUE : OK;
}
int cuFuncSetAttribute(void) { return OK; }
int cuModuleGetFunction(void **function, void *module, const char *name) { return *function = strdup(name), OK; }
int cuFuncGetName(const char **name, void *function) { return *name = function, OK; }
int cuFuncGetParamInfo(void *function, size_t index, size_t *offset, size_t *bytes) {
  *offset = 8 * index;
  *bytes = index < 3 ? 8 : 4;
  return index < 4 ? OK : INVALID_VALUE;
}

// Device addresses are only names. The bytes lie in a memory file, which another process can open through /proc.
static uint64_t add_allocation(uint64_t bytes, int descriptor) {
  int index = allocation_count++;
  char *given = getenv("STANDIN_ADDRESSES") ?: "";
  uint64_t address = 0;
  for (int i = 0; i <= index; i++) address = strtoull(given, &given, 0);
  allocations[index] = (Allocation){address ?: 0x500000000000 + (index * 1ULL << 32), bytes, getpid(), descriptor};
  return allocations[index].address;
}

int cuMemGetAllocationGranularity(size_t *bytes) { return *bytes = 2 << 20, OK; }
int cuMemAddressReserve(uint64_t *address, size_t bytes, size_t alignment, uint64_t wanted) {
  static _Atomic uint64_t next = 0x600000000000;
  return *address = wanted ?: atomic_fetch_add(&next, bytes), OK;
}
int cuMemAddressFree(void) { return OK; }
int cuMemRelease(uint64_t handle) { return close(handle); }
int cuMemHostAlloc(void **address, size_t bytes) { return *address = malloc(bytes), OK; }
int cuMemFreeHost(void *address) { return free(address), OK; }

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total) {
  *free_bytes = *total = strtoull(getenv("STANDIN_MEMORY_MIB") ?: "1000000", NULL, 0) << 20;
  for (int i = 0; i < allocation_count; i++) *free_bytes -= allocations[i].bytes;
  return OK;
}

static int has_room(size_t bytes) {
  size_t free_bytes, total;
  return cuMemGetInfo_v2(&free_bytes, &total), bytes <= free_bytes;
}

int cuMemCreate(uint64_t *handle, size_t bytes) {
  if (!has_room(bytes)) return OUT_OF_MEMORY;
  return ftruncate(*handle = memfd_create("device", MFD_CLOEXEC), bytes);
}
int cuMemMap(uint64_t address, size_t bytes, size_t offset, uint64_t handle) {
  return allocations[allocation_count++] = (Allocation){address, bytes, getpid(), handle}, OK;
}
int cuMemSetAccess(void) { return OK; }
int cuMemsetD32_v2(void) { return OK; }
int cuMemsetD32Async(void) { return OK; }

static Allocation *allocation_at(uint64_t address) {
  for (int i = 0; i < allocation_count; i++) {
    if (address - allocations[i].address < allocations[i].bytes) return &allocations[i];
  }
  return NULL;
}

int cuPointerGetAttribute(int *value, int attribute, uint64_t address) {
  enum { MEMORY_TYPE = 2, ON_DEVICE = 2 };
  return attribute == MEMORY_TYPE && allocation_at(address) ? (*value = ON_DEVICE, OK) : INVALID_VALUE;
}

int cuMemUnmap(uint64_t address) { return allocation_at(address)->bytes = 0, OK; }

int cuMemAlloc_v2(uint64_t *address, size_t bytes) {
  if (!has_room(bytes)) return OUT_OF_MEMORY;
  int descriptor = memfd_create("device", MFD_CLOEXEC);
  if (ftruncate(descriptor, bytes) != 0) return OUT_OF_MEMORY;
  *address = add_allocation(bytes, descriptor);
  struct {
    uint64_t address, bytes, offset;
    char attributes[256][36];
    uint64_t gpu_count;
    uint32_t descriptor, client, memory, status;
  } mapping = {*address, bytes, .gpu_count = 1, .client = CLIENT, .memory = allocation_count};
  ask_kernel(33, &mapping);
  return OK;
}

int cuMemAllocAsync(uint64_t *address, size_t bytes) { return cuMemAlloc_v2(address, bytes); }

int cuMemFree_v2(uint64_t address) { return allocation_at(address)->bytes = 0, sticky_error; }

int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t bytes) {
  Allocation *at = allocation_at(to);
  if (allocation_at((uint64_t)from)) return OK;  // the real one finds out where each address lies
  return sticky_error ?: at && pwrite(at->descriptor, from, bytes, to - at->address) >= 0 ? OK : INVALID_VALUE;
}

int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t bytes) {
  Allocation *at = allocation_at(from);
  return sticky_error ?: at && pread(at->descriptor, to, bytes, from - at->address) >= 0 ? OK : INVALID_VALUE;
}

typedef union {
  Allocation allocation;
  char bytes[64];
} IpcHandle;

int cuIpcGetMemHandle(IpcHandle *handle, uint64_t address) {
  Allocation *at = allocation_at(address);
  if (sticky_error && !dumping) return sticky_error;
  return at ? (*handle = (IpcHandle){*at}, OK) : INVALID_VALUE;
}

int cuIpcOpenMemHandle_v2(uint64_t *address, IpcHandle handle, unsigned flags) {
  char path[64];
  sprintf(path, "/proc/%d/fd/%d", handle.allocation.pid, handle.allocation.descriptor);
  int descriptor = open(path, O_RDONLY);
  return descriptor < 0 ? INVALID_VALUE : (*address = add_allocation(handle.allocation.bytes, descriptor), OK);
}

int cuLaunchKernel(void *function, unsigned rows, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   void *stream, uint64_t **parameters, void **extra) {
  // With STANDIN_QUEUES the host runs ahead, and its later launches never start.
  if (sticky_error) return getenv("STANDIN_QUEUES") ? OK : sticky_error;
  // STANDIN_GLITCH stands for a fault that the inputs do not explain. A replay does not get that variable.
  if (getenv("STANDIN_GLITCH")) return fault(*parameters[0] + (1ull << 40)), OK;
  Allocation *cache = allocation_at(*parameters[0]);
  int pages = cache ? (cache->address + cache->bytes - *parameters[0]) / sizeof(float) / *(int *)parameters[3] : 0,
      page = 0;
  for (unsigned row = 0; row < rows && !cuMemcpyDtoH_v2(&page, *parameters[1] + 4 * row, 4); row++) {
    if (page == SPIN) spinning = 1;
    else if (page < 0 || page >= pages) fault(*parameters[0] + sizeof(float) * page * *(int *)parameters[3]);
  }
  return OK;
}

int cuLaunchKernelEx(const unsigned *config, void *function, uint64_t **parameters) {
  return cuLaunchKernel(function, config[0], 1, 1, 1, 1, 1, 0, NULL, parameters, NULL);
}

// STANDIN_NO_MARKS stands for a driver that will not map host memory.
int cuThreadExchangeStreamCaptureMode(void) { return OK; }
int cuMemHostRegister_v2(void) { return getenv("STANDIN_NO_MARKS") ? INVALID_VALUE : OK; }
int cuMemHostGetDevicePointer_v2(void **device, void *host) { return *device = host, OK; }
int cuStreamWriteValue32_v2(void *stream, uint32_t *to, uint32_t value) {
  if (!sticky_error && !spinning) *to = value;
  return OK;
}

// The spinning kernel runs a trap.
void give_up(void) { sticky_error = 719, spinning = 0; }

int cuCtxSynchronize(void) {
  while (spinning) usleep(1000);
  return sticky_error;
}
int cuStreamQuery(void *stream) { return sticky_error ?: spinning ? NOT_READY : OK; }
int cuStreamSynchronize(void *stream) { return cuCtxSynchronize(); }

static int is_capturing;
int cuStreamBeginCapture_v2(void) { return is_capturing = 1, OK; }
int cuStreamEndCapture(void) { return is_capturing = 0, OK; }
int cuStreamGetCaptureInfo_v2(void *stream, int *status) { return *status = is_capturing, OK; }

// An event holds the answer to its query.
int cuEventCreate(int **event, unsigned flags) { return *event = calloc(1, sizeof **event), OK; }
int cuEventRecord(int *event, void *stream) { return *event = spinning ? NOT_READY : OK, sticky_error; }
int cuStreamCreate(void **stream, unsigned flags) { return *stream = malloc(1), OK; }
int cuStreamWaitEvent(void) { return OK; }
int cuEventQuery(int *event) { return sticky_error ?: *event; }
