#include "graphs.h"

#include "transfer.h"

enum { BUCKET_BITS = 12, DEEPEST_CHILD = 8, KEPT_AFTER_DESTROY = 16 };
enum { NODE_KERNEL = 0, NODE_CHILD = 4, NODE_CONDITIONAL = 13, CAPTURE_ACTIVE = 1 };

typedef struct Capture {
  void *node, *graph;
  Kernel *kernel;
  int64_t time;
  uint32_t frame_count;
  struct Capture *next;
  PythonFrame frames[];
} Capture;

typedef struct Node {
  void *handle;
  Record *record;  // of a copy or fill it has only the time and the stack
  Transfer *transfer;
  struct Node *next;
} Node;

typedef struct Executable {
  void *handle;
  GraphState state;
  bool wanted, incomplete, launched;
  Node *nodes, **end;
  struct Executable *next;
} Executable;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Capture *captures[1 << BUCKET_BITS];
// The last bucket is no handle's. It holds destroyed graphs, newest first, whose launches may still be running.
enum { DESTROYED = 1 << BUCKET_BITS };
static Executable *executables[DESTROYED + 1];
static uint64_t last_id;
static size_t capture_count;
static atomic_int capturing;

void graphs_capture_began(void) { capturing++; }
void graphs_capture_ended(void) { capturing--; }
bool graphs_any_capture(void) { return capturing != 0; }

bool graphs_is_capturing(Word stream) {
  int status = 0;
  return capturing && DRIVER(cuStreamGetCaptureInfo_v2, stream, &status, NULL, NULL, NULL, NULL) == CUDA_SUCCESS &&
         status;
}

void graphs_note_captured(Word stream, Kernel *kernel) {
  int status = 0;
  void *graph, **newest;
  size_t count = 0;
  if (DRIVER(cuStreamGetCaptureInfo_v2, stream, &status, NULL, &graph, &newest, &count) || status != CAPTURE_ACTIVE ||
      count != 1)
    return;
  PythonFrame frames[MOST_FRAMES];
  uint32_t frame_count = python_stack(frames);
  Capture *capture = malloc(sizeof *capture + frame_count * sizeof *frames);
  if (!capture) return;
  pthread_mutex_lock(&lock);
  Capture **bucket = &captures[hash_of((uintptr_t)newest[0], BUCKET_BITS)];
  *capture = (Capture){newest[0], graph, kernel, wall_time(), frame_count, *bucket};
  memcpy(capture->frames, frames, frame_count * sizeof *frames);
  *bucket = capture;
  capture_count++;
  pthread_mutex_unlock(&lock);
}

void graphs_forget_graph(void *graph) {
  pthread_mutex_lock(&lock);
  for (size_t bucket = 0; capture_count > 0 && bucket < 1 << BUCKET_BITS; bucket++) {
    for (Capture **link = &captures[bucket], *capture; (capture = *link);) {
      if (capture->graph == graph) *link = capture->next, free(capture), capture_count--;
      else link = &capture->next;
    }
  }
  pthread_mutex_unlock(&lock);
}

static const Capture *capture_of(void *node) {
  const Capture *capture = captures[hash_of((uintptr_t)node, BUCKET_BITS)];
  while (capture && capture->node != node) capture = capture->next;
  return capture;
}

static Record *new_record(const Launch *launch, const Capture *capture) {
  uint32_t frame_count = capture ? capture->frame_count : 0;
  Record *record = malloc(record_size(launch, frame_count));
  if (record) record_fill(record, launch, capture ? capture->frames : NULL, frame_count);
  if (record && capture) record->time = capture->time;
  return record;
}

static Record *record_of(void *node, const KernelNode *parameters, bool ask_attributes) {
  Launch launch = {
      .kernel = kernel_of(parameters->function ?: parameters->kernel),
      .dimensions = parameters->dimensions,
      .arguments = parameters->arguments,
      .extra = parameters->extra,
  };
  uint32_t value[16];  // CUlaunchAttributeValue
  if (ask_attributes && !DRIVER(cuGraphKernelNodeGetAttribute, node, ATTRIBUTE_COOPERATIVE, value))
    launch.cooperative = value[0];
  if (ask_attributes && !DRIVER(cuGraphKernelNodeGetAttribute, node, ATTRIBUTE_CLUSTER, value))
    memcpy(launch.cluster, value, sizeof launch.cluster);

  const Capture *capture = capture_of(node);
  if (capture && !(capture->kernel && launch.kernel && strcmp(capture->kernel->symbol, launch.kernel->symbol) == 0))
    capture = NULL;
  if (capture) launch.kernel = capture->kernel;  // a node has the driver's own function, whose module we never saw
  return new_record(&launch, capture);
}

static bool add_node(Executable *executable, void *handle, Record *record, const Transfer *transfer) {
  Node *node = record ? malloc(sizeof *node + (transfer ? sizeof *transfer : 0)) : NULL;
  if (!node) return free(record), false;
  *node = (Node){handle, record, transfer ? memcpy(node + 1, transfer, sizeof *transfer) : NULL, NULL};
  *executable->end = node;
  executable->end = &node->next;
  executable->state.collective |= record->kernel && record->kernel->collective;
  return true;
}

static bool add_transfer(Executable *executable, void *handle, const Transfer *transfer) {
  const Capture *capture = capture_of(handle);
  return add_node(executable, handle, new_record(&(Launch){0}, capture && !capture->kernel ? capture : NULL), transfer);
}

static bool add_kernel(Executable *executable, void *handle) {
  KernelNode parameters = {0};
  if (DRIVER(cuGraphKernelNodeGetParams_v2, handle, &parameters) != CUDA_SUCCESS) return false;
  return add_node(executable, handle, record_of(handle, &parameters, true), NULL);
}

// Returns whether every kernel of the graph was seen.
static bool add_graph(Executable *executable, void *graph, int depth) {
  size_t count = 0;
  if (!graph || depth > DEEPEST_CHILD || DRIVER(cuGraphGetNodes, graph, NULL, &count) != CUDA_SUCCESS) return false;
  if (count == 0) return true;
  void **nodes = malloc(count * sizeof *nodes);
  if (!nodes || DRIVER(cuGraphGetNodes, graph, nodes, &count) != CUDA_SUCCESS) return free(nodes), false;
  bool complete = true;
  for (size_t i = 0; i < count; i++) {
    int type = NODE_CONDITIONAL;  // whose body the driver does not give
    void *child = NULL;
    Transfer transfer;
    DRIVER(cuGraphNodeGetType, nodes[i], &type);
    if (type == NODE_CHILD) DRIVER(cuGraphChildGraphNodeGetGraph, nodes[i], &child);
    if (type == NODE_KERNEL) complete &= add_kernel(executable, nodes[i]);
    else if (type == NODE_CHILD || type == NODE_CONDITIONAL) complete &= add_graph(executable, child, depth + 1);
    else if (transfer_of_node(nodes[i], type, &transfer)) complete &= add_transfer(executable, nodes[i], &transfer);
  }
  free(nodes);
  return complete;
}

static Executable **link_to(void *handle) {
  Executable **link = &executables[hash_of((uintptr_t)handle, BUCKET_BITS)];
  while (*link && (*link)->handle != handle) link = &(*link)->next;
  return link;
}

// Returns the one that has been kept longest, if it must now go.
static Executable *retire(Executable *executable) {
  executable->next = executables[DESTROYED];
  executables[DESTROYED] = executable;
  Executable **link = &executables[DESTROYED];
  for (int kept = 0; *link && kept < KEPT_AFTER_DESTROY; kept++) link = &(*link)->next;
  Executable *oldest = *link;
  *link = NULL;
  return oldest;
}

void graphs_forget_executable(void *handle) {
  pthread_mutex_lock(&lock);
  Executable **link = link_to(handle), *executable = *link;
  if (executable) *link = executable->next;
  if (executable && executable->launched) executable = retire(executable);
  pthread_mutex_unlock(&lock);
  for (Node *node = executable ? executable->nodes : NULL, *next; node; node = next) {
    next = node->next;
    free(node->record), free(node);
  }
  free(executable);
}

void graphs_note_executable(void *handle, void *graph) {
  graphs_forget_executable(handle);
  Executable *executable = calloc(1, sizeof *executable);
  if (!executable) return;
  pthread_mutex_lock(&lock);
  executable->handle = handle;
  executable->state.id = ++last_id;
  executable->end = &executable->nodes;
  executable->incomplete = !add_graph(executable, graph, 0);
  *link_to(handle) = executable;
  pthread_mutex_unlock(&lock);
}

void graphs_note_node_change(void *handle, void *changed, const KernelNode *parameters) {
  pthread_mutex_lock(&lock);
  Executable *executable = *link_to(handle);
  Node *node = executable ? executable->nodes : NULL;
  while (node && node->handle != changed) node = node->next;
  if (executable) executable->state.id = ++last_id;
  Record *record = node ? record_of(changed, parameters, false) : NULL;
  if (record) {
    memcpy(record->cluster, node->record->cluster, sizeof record->cluster);
    record->cooperative = node->record->cooperative;
    free(node->record);
    node->record = record;
  }
  pthread_mutex_unlock(&lock);
  if (!record) graphs_forget_executable(handle);
}

void graphs_note_transfer_change(void *handle, void *changed) {
  pthread_mutex_lock(&lock);
  Executable *executable = *link_to(handle);
  for (Node *node = executable ? executable->nodes : NULL; node; node = node->next) {
    if (node->handle == changed && node->transfer) *node->transfer = (Transfer){.kind = TRANSFER_UNKNOWN};
  }
  pthread_mutex_unlock(&lock);
}

GraphState graphs_note_launch(void *handle) {
  pthread_mutex_lock(&lock);
  Executable *executable = *link_to(handle);
  if (executable) executable->launched = true;
  // What we cannot see may hold a collective.
  GraphState state = executable ? executable->state : (GraphState){UINT32_MAX, true};
  state.collective |= executable && executable->incomplete;
  pthread_mutex_unlock(&lock);
  return state;
}

#define FOR_EACH_EXECUTABLE(name)                        \
  for (size_t bucket = 0; bucket <= DESTROYED; bucket++) \
    for (Executable *name = executables[bucket]; name; name = name->next)

void graphs_want(uint64_t id) {
  static uint64_t last_wanted;  // a ring may hold thousands of launches of one graph
  if (id == last_wanted) return;
  last_wanted = id;
  pthread_mutex_lock(&lock);
  FOR_EACH_EXECUTABLE(executable) executable->wanted |= executable->state.id == id;
  pthread_mutex_unlock(&lock);
}

void graphs_write(Json *json, Tables *tables) {
  json_item(json, "\"graphs\":{");
  pthread_mutex_lock(&lock);
  FOR_EACH_EXECUTABLE(executable) {
    if (!executable->wanted) continue;
    json_item(json, "\"%lu\":{\"complete\":%s,\"kernels\":[", executable->state.id,
              executable->incomplete ? "false" : "true");
    for (const Node *node = executable->nodes; node; node = node->next) {
      if (node->transfer) continue;
      json_item(json, "{");
      record_write(json, node->record, tables);
      json_add(json, "}");
    }
    json_add(json, "],\"transfers\":[");
    uint32_t kernels = 0;
    for (const Node *node = executable->nodes; node; node = node->next) {
      kernels += !node->transfer;
      if (!node->transfer) continue;
      json_item(json, "{\"after\":%u", kernels);
      if (node->record->time) json_item(json, "\"time\":\"%ld\"", node->record->time);
      transfer_write(json, node->transfer);
      stack_write(json, node->record->frames, node->record->frame_count, tables);
      json_add(json, "}");
    }
    json_add(json, "]}");
  }
  pthread_mutex_unlock(&lock);
  json_add(json, "}");
}
