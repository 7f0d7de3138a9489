// Stands in front of PyTorch's allocator, which keeps all that is not guarded. A pluggable allocator would lose its
// OutOfMemoryError, its statistics and torch.compile's graphs. So the object gets a copy of its table of virtual
// functions, with some replaced. Their places differ between releases, and are found by name in the exported table of
// CUDAPluggableAllocator, which has the same base class.
#include "guard.h"

#include <link.h>

#include "graphs.h"
#include "guard_ledger.h"
#include "settings.h"

enum { TABLE_HEAD = 2, MOST_METHODS = 128, MOST_POOLS = 4096 };

// c10::Device, c10::DataPtr with libstdc++'s unique_ptr, c10::cuda::CUDAStream and c10::MempoolId_t.
typedef struct {
  int8_t type, index;
} TorchDevice;
typedef struct {
  void *data;
  void (*deleter)(void *);
  void *context;
  TorchDevice device;
} DataPtr;
typedef struct {
  TorchDevice device;
  int64_t id;
} TorchStream;
typedef struct {
  uint64_t of_graph, of_user;
} PoolId;

typedef struct {
  PoolId id;
  int users;
  bool is_own;  // it was used outside a capture, so someone counts on its memory
} Pool;

typedef struct {
  int open_pools;
  Pool *pool;
  double fraction;  // of its memory that the program allows itself; 0 until it is known
  uint64_t total, lent;
} Device;

static struct {
  DataPtr (*allocate)(void *, size_t);
  void (*record_stream)(void *, const DataPtr *, TorchStream);
  void (*empty_cache)(void *, PoolId);
  void (*begin_pool)(void *, int8_t, PoolId, void *);
  void (*end_pool)(void *, int8_t, PoolId);
  void (*release_pool)(void *, int8_t, PoolId);
  void (*reset_peaks)(void *, int8_t);
  void (*reset_sums)(void *, int8_t);
  void (*set_fraction)(void *, double, int8_t);
  double (*get_fraction)(void *, int8_t);
} own;
static TorchStream (*current_stream)(int8_t);
static Word (*handle_of)(const TorchStream *);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Device devices[GUARD_DEVICES];
static Pool pools[MOST_POOLS];
static atomic_bool leaves_graphs;
static THREAD_LOCAL bool is_paused;

static void release(void *address) { guard_free((uintptr_t)address, false); }

static Device *device_at(int8_t index) { return index >= 0 && index < GUARD_DEVICES ? &devices[index] : NULL; }

// False for memory of a pool that PyTorch must keep track of.
static bool choose_pool(Device *device, Word stream, const Pool **chosen) {
  bool is_capturing = graphs_is_capturing(stream);
  if (!device->open_pools) return !is_capturing;
  pthread_mutex_lock(&lock);
  Pool *pool = device->open_pools == 1 ? device->pool : NULL;
  if (pool && !is_capturing && !graphs_any_capture()) pool->is_own = true;
  *chosen = pool;
  pthread_mutex_unlock(&lock);
  return pool && is_capturing && !pool->is_own && !leaves_graphs;
}

// Under a cap, guards may have half of it.
static bool fits_cap(void *self, int8_t index, size_t bytes) {
  Device *device = &devices[index];
  if (!device->fraction) device->fraction = own.get_fraction(self, index);
  if (device->fraction <= 0 || device->fraction >= 1) return true;
  if (!device->total) DRIVER(cuDeviceTotalMem_v2, &device->total, index);
  return guard_requested(index) + bytes <= device->fraction * device->total / 2;
}

// PyTorch enforces what is left of it.
static void share_cap(void *self, int8_t index) {
  Device *device = device_at(index);
  if (!device || !device->total || device->fraction >= 1 || device->lent == guard_requested(index)) return;
  device->lent = guard_requested(index);
  double left = device->fraction - (double)device->lent / device->total;
  own.set_fraction(self, left > 0 ? left : 0, index);
}

// Its own allocator throws, so nothing here may be left to do after calling that.
static DataPtr allocate(void *self, size_t bytes) {
  static atomic_int layout_fits = -1;
  if (!bytes || !settings.enabled) return own.allocate(self, bytes);
  if (layout_fits < 0) {
    DataPtr empty = own.allocate(self, 0);
    if (!(layout_fits = !empty.data && empty.deleter && !empty.context)) tally_add(TALLY_UNKNOWN_TORCH, 1);
  }
  TorchStream torch_stream = current_stream(-1);
  int8_t index = torch_stream.device.index;
  Word stream = handle_of(&torch_stream) ?: STREAM_LEGACY;
  const Pool *pool = NULL;
  void *address = NULL;
  if (!layout_fits || is_paused || !device_at(index) || !guard_enter_device(index)) tally_add(TALLY_EXEMPT, 1);
  else if (stream == STREAM_PER_THREAD || !choose_pool(&devices[index], stream, &pool)) tally_add(TALLY_POOLED, 1);
  else if (!fits_cap(self, index, bytes)) tally_add(TALLY_OVER_BUDGET, 1);
  else address = (void *)guard_allocate(bytes, stream, pool);
  if (address) return (DataPtr){address, release, address, torch_stream.device};
  share_cap(self, index);
  return own.allocate(self, bytes);
}

static void record_stream(void *self, const DataPtr *pointer, TorchStream stream) {
  if (pointer->deleter != release) own.record_stream(self, pointer, stream);
  else if (settings.enabled) guard_note_user((uintptr_t)pointer->context, handle_of(&stream) ?: STREAM_LEGACY);
}

static void empty_cache(void *self, PoolId id) { guard_trim(), own.empty_cache(self, id); }

static Pool *pool_of(PoolId id) {
  Pool *vacant = NULL;
  for (Pool *pool = pools; pool < pools + MOST_POOLS; pool++) {
    if (pool->users && pool->id.of_graph == id.of_graph && pool->id.of_user == id.of_user) return pool;
    if (!pool->users && !vacant) vacant = pool;
  }
  if (vacant) *vacant = (Pool){.id = id};
  return vacant;
}

static void begin_pool(void *self, int8_t index, PoolId id, void *filter) {
  own.begin_pool(self, index, id, filter);
  Device *device = device_at(index);
  pthread_mutex_lock(&lock);
  Pool *pool = pool_of(id);
  if (pool) pool->users++;
  if (device) device->pool = device->open_pools++ ? NULL : pool;
  pthread_mutex_unlock(&lock);
}

static void end_pool(void *self, int8_t index, PoolId id) {
  own.end_pool(self, index, id);
  Device *device = device_at(index);
  pthread_mutex_lock(&lock);
  if (device && device->open_pools) device->open_pools--;
  pthread_mutex_unlock(&lock);
}

// A MemPool releases its pool once more than it began, so a pool of the user's may still have a graph.
static void release_pool(void *self, int8_t index, PoolId id) {
  pthread_mutex_lock(&lock);
  Pool *pool = id.of_graph && settings.enabled ? pool_of(id) : NULL;
  if (pool && pool->users && !--pool->users) guard_release_pool(pool);
  pthread_mutex_unlock(&lock);
  own.release_pool(self, index, id);
}

static void reset_peaks(void *self, int8_t index) { own.reset_peaks(self, index), guard_reset_stats(index, true); }
static void reset_sums(void *self, int8_t index) { own.reset_sums(self, index), guard_reset_stats(index, false); }

static void set_fraction(void *self, double fraction, int8_t index) {
  own.set_fraction(self, fraction, index);
  if (device_at(index)) devices[index].fraction = own.get_fraction(self, index), devices[index].lent = 0;
}

static double get_fraction(void *self, int8_t index) {
  return device_at(index) && devices[index].lent ? devices[index].fraction : own.get_fraction(self, index);
}

// Each mangled name has the types of the parameters, so a release that changes one is refused.
static const struct {
  const char *name;
  void *ours, *own;
} METHODS[] = {
#define METHOD(function, name) \
  { "Allocator" name, function, &own.function }
    METHOD(allocate, "8allocateEm"),
    METHOD(record_stream, "12recordStreamERKN3c107DataPtrENS3_4cuda10CUDAStreamE"),
    METHOD(empty_cache, "10emptyCacheE"),
    METHOD(begin_pool, "19beginAllocateToPoolEaSt4pairIyyESt8function"),
    METHOD(end_pool, "17endAllocateToPoolEaSt4pairIyyE"),
    METHOD(release_pool, "11releasePoolEaSt4pairIyyE"),
    METHOD(reset_peaks, "14resetPeakStatsEa"),
    METHOD(reset_sums, "21resetAccumulatedStatsEa"),
    METHOD(set_fraction, "17setMemoryFractionEda"),
    METHOD(get_fraction, "17getMemoryFractionEa"),
};

static size_t place_of(const char *name, void *const *table, size_t count) {
  Dl_info info;
  for (size_t at = TABLE_HEAD; at < count; at++) {
    if (dladdr(table[at], &info) && info.dli_saddr == table[at] && info.dli_sname && strstr(info.dli_sname, name))
      return at;
  }
  return 0;
}

static bool stand_in_front(void *library) {
  static void *table[MOST_METHODS];
  void ****allocator = plain_dlsym(library, "_ZN3c104cuda20CUDACachingAllocator9allocatorE");
  void **named = plain_dlsym(library, "_ZTVN5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocatorE");
  current_stream = plain_dlsym(library, "_ZN3c104cuda20getCurrentCUDAStreamEa");
  handle_of = plain_dlsym(library, "_ZNK3c104cuda10CUDAStream6streamEv");
  const ElfW(Sym) *symbol = NULL;
  if (!allocator || !*allocator || !named || !current_stream || !handle_of ||
      !dladdr1(named, &(Dl_info){0}, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
    return false;
  // The object's own class may add functions after those of the base.
  size_t count = symbol->st_size / sizeof *table, copied = count + 16;
  if (copied > MOST_METHODS || !copy_if_mapped(table, **allocator - TABLE_HEAD, copied * sizeof *table)) return false;
  for (size_t i = 0; i < sizeof METHODS / sizeof *METHODS; i++) {
    size_t at = place_of(METHODS[i].name, named, count);
    if (!at) return false;
    memcpy(METHODS[i].own, &table[at], sizeof *table);
    table[at] = METHODS[i].ours;
  }
  **allocator = table + TABLE_HEAD;
  return true;
}

// For probe/python/faultscene_probe/guard. `path` is that of torch._C, which links all the rest.
EXPORT bool faultscene_guard_torch(const char *path) {
  void *library = settings.guard.folder && !own.allocate ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  bool stands = library && stand_in_front(library);
  dlerror();
  if (library && !stands) tally_add(TALLY_UNKNOWN_TORCH, 1);
  return stands;
}

EXPORT void faultscene_guard_leave_graphs(void) { leaves_graphs = true; }
EXPORT void faultscene_guard_pause(bool pauses) { is_paused = pauses; }
