// Writes one Triton launch into a mapped ring, for probe/python/faultscene_probe/triton_record, which loads it with
// ctypes. In Python the same takes 0.3 µs a tensor. src/frameworks/triton/record/ring.ts reads it.
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/types.h>

#define EXPORT __attribute__((visibility("default")))
// Python's stable ABI, so that one build serves every version. Weak, since the build is checked outside Python.
#define PYTHON extern __attribute__((weak, visibility("default")))

typedef struct Object Object;
typedef struct {
  const char *name;
  Object *(*function)(Object *self, Object *const *arguments, ssize_t count);
  int flags;
  const char *doc;
} MethodDef;
enum { METH_FASTCALL = 0x80 };

PYTHON Object PyLong_Type, PyBool_Type, PyFloat_Type, PyTuple_Type, PyList_Type;
PYTHON Object *PyCFunction_NewEx(MethodDef *, Object *, Object *), *PyObject_Type(Object *);
PYTHON Object *PyObject_CallFunctionObjArgs(Object *, ...), *PyTuple_GetItem(Object *, ssize_t);
PYTHON Object *PySequence_Tuple(Object *);
PYTHON ssize_t PyTuple_Size(Object *);
PYTHON unsigned long long PyLong_AsUnsignedLongLongMask(Object *);
PYTHON double PyFloat_AsDouble(Object *);
PYTHON int PyType_IsSubtype(Object *, Object *);
PYTHON void Py_IncRef(Object *), Py_DecRef(Object *);

// A launch is its number, its site, its grid, the count of its arguments, and then each one's tag and words.
enum { LAUNCHES = 1024, LAUNCH_WORDS = 256, MAX_RANK = 8, MAX_ARGUMENT_WORDS = 2 + 2 * MAX_RANK };
enum { NUMBER, SITE, GRID, COUNT = GRID + 3, ARGUMENTS };
// A tensor's tag is TENSOR plus its rank, and its words are its address, sizes and strides.
enum { UNKNOWN, INTEGER, FLOAT, TENSOR };

static uint64_t *ring, launches;
static Object *describe;

// PyTorch's stable C interface (aoti_torch_get_*). A handle is the address of a tensor's pointer to its TensorImpl.
typedef struct {
  Object *tensor, *parameter;
  size_t handle_offset;
  int32_t (*address)(void *handle, uint64_t *), (*rank)(void *handle, int64_t *);
  int32_t (*sizes)(void *handle, int64_t **), (*strides)(void *handle, int64_t **);
} Torch;
static Torch torch;

static Object *type_of(Object *object) {
  Object *type = PyObject_Type(object);
  Py_DecRef(type);
  return type;
}

static uint64_t *put_plain_tensor(uint64_t *out, Object *tensor) {
  void *handle = (char *)tensor + torch.handle_offset;
  int64_t rank, *sizes, *strides;
  *out = UNKNOWN;
  if (torch.rank(handle, &rank) || rank > MAX_RANK || torch.address(handle, out + 1)) return out + 1;
  if (torch.sizes(handle, &sizes) || torch.strides(handle, &strides)) return out + 1;
  *out = TENSOR + rank;
  for (int axis = 0; axis < rank; axis++) out[2 + axis] = sizes[axis], out[2 + rank + axis] = strides[axis];
  return out + 2 + 2 * rank;
}

// `describe` gives a tensor's words, or none. Returns NULL if it raised.
static uint64_t *put_described(uint64_t *out, Object *value) {
  Object *words = PyObject_CallFunctionObjArgs(describe, value, NULL);
  if (!words) return NULL;
  ssize_t count = PyTuple_Size(words);
  if (count >= MAX_ARGUMENT_WORDS) count = 0;
  *out++ = count > 0 ? TENSOR + count / 2 : UNKNOWN;
  for (ssize_t at = 0; at < count; at++) *out++ = PyLong_AsUnsignedLongLongMask(PyTuple_GetItem(words, at));
  Py_DecRef(words);
  return out;
}

// Only exact types are read here, so none of the program's code runs.
static uint64_t *put_argument(uint64_t *out, Object *value) {
  Object *type = type_of(value);
  if (type == &PyLong_Type || type == &PyBool_Type) {
    out[0] = INTEGER, out[1] = PyLong_AsUnsignedLongLongMask(value);
    return out + 2;
  }
  if (type == &PyFloat_Type) {
    double number = PyFloat_AsDouble(value);
    out[0] = FLOAT, memcpy(out + 1, &number, sizeof number);
    return out + 2;
  }
  if (torch.handle_offset && (type == torch.tensor || type == torch.parameter)) return put_plain_tensor(out, value);
  if (!torch.tensor || PyType_IsSubtype(type, torch.tensor)) return put_described(out, value);
  *out = UNKNOWN;
  return out + 1;
}

// A size that is not known is -1.
static bool put_grid(uint64_t *out, Object *given) {
  out[0] = -1, out[1] = out[2] = 1;
  if (type_of(given) != &PyTuple_Type && type_of(given) != &PyList_Type) return true;
  Object *grid = PySequence_Tuple(given);
  if (!grid) return false;
  for (ssize_t axis = 0; axis < 3 && axis < PyTuple_Size(grid); axis++) {
    Object *size = PyTuple_GetItem(grid, axis);
    out[axis] = type_of(size) == &PyLong_Type ? PyLong_AsUnsignedLongLongMask(size) : -1ull;
  }
  Py_DecRef(grid);
  return true;
}

// write(site: int, grid, arguments: tuple). The number goes in last, so a launch that is half written has none.
static Object *write_launch(Object *self, Object *const *given, ssize_t given_count) {
  (void)self, (void)given_count;
  uint64_t number = __atomic_add_fetch(&launches, 1, __ATOMIC_RELAXED);
  uint64_t *launch = ring + number % LAUNCHES * LAUNCH_WORDS, *out = launch + ARGUMENTS;
  __atomic_store_n(launch + NUMBER, 0, __ATOMIC_RELEASE);
  launch[SITE] = PyLong_AsUnsignedLongLongMask(given[0]);
  if (!put_grid(launch + GRID, given[1])) return NULL;
  ssize_t count = PyTuple_Size(given[2]), at = 0;
  for (; at < count && out + MAX_ARGUMENT_WORDS < launch + LAUNCH_WORDS; at++) {
    if (!(out = put_argument(out, PyTuple_GetItem(given[2], at)))) return NULL;
  }
  // Those that did not fit.
  if (at < count) memset(out, UNKNOWN, (launch + LAUNCH_WORDS - out) * sizeof *out);
  launch[COUNT] = count;
  __atomic_store_n(launch + NUMBER, number, __ATOMIC_RELEASE);
  Py_IncRef(given[0]);
  return given[0];
}

EXPORT size_t faultscene_ring_bytes(void) { return LAUNCHES * LAUNCH_WORDS * sizeof *ring; }

// The ring is never unmapped, and `describe` never freed: a launch may come while Python shuts down.
EXPORT bool faultscene_ring_open(int file, Object *describer) {
  if (!PyCFunction_NewEx) return false;
  void *mapped = mmap(NULL, faultscene_ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) return false;
  Py_IncRef(describer);
  ring = mapped, launches = 0, describe = describer;
  return true;
}

EXPORT void faultscene_ring_use_torch(const Torch *given) { torch = *given; }

EXPORT Object *faultscene_ring_writer(void) {
  static MethodDef method = {"write", write_launch, METH_FASTCALL, NULL};
  return PyCFunction_NewEx(&method, NULL, NULL);
}
