#include "autograd.h"

// libstdc++'s shared_ptr. The third word makes C return it through memory, as C++ does for a class with a destructor.
typedef struct {
  const struct Node *node;
  struct {
    void *vtable;
    atomic_int uses;
  } * counts;
  Word unused;
} SharedNode;

// The start of torch::autograd::Node, which derives from enable_shared_from_this.
typedef struct Node {
  const char *const *const *vtable;  // the entry before its first is the type_info, whose second word is the name
  const void *self, *counts;
  uint64_t sequence;
} Node;

static _Atomic(uint64_t (*)(void)) nodes_made;
static SharedNode (*running_node)(void);

static void bind_torch(void) {
  void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  // Only a release that keeps its nodes in shared_ptrs has this function.
  if (library &&
      plain_dlsym(library, "_ZN5torch8autograd15AnomalyMetadata13assign_parentERKSt10shared_ptrINS0_4NodeEE") &&
      (running_node = plain_dlsym(library, "_ZN5torch8autograd16get_current_nodeEv")))
    nodes_made = plain_dlsym(library, "_ZN2at15sequence_number4peekEv");
  dlerror();
}

// A program that has launched anything before it loads PyTorch goes without.
Autograd autograd_now(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, bind_torch);
  if (!nodes_made) return (Autograd){0};
  Autograd now = {.made = nodes_made(), .thread = hash_of(pthread_self(), 32)};
  SharedNode running = running_node();
  const Node *node = running.node;
  if (node && node->self == node && node->counts == running.counts)
    now.node = node->vtable[-1][1], now.sequence = node->sequence;
  // Never the last use: the engine holds a node while it runs.
  if (running.counts) atomic_fetch_sub_explicit(&running.counts->uses, 1, memory_order_release);
  return now;
}

void autograd_write(Json *json, Autograd autograd) {
  if (!autograd.thread) return;
  json_item(json, "\"autograd\":{\"thread\":%u,\"made\":%u", autograd.thread, autograd.made);
  if (autograd.node) json_item(json, "\"sequence\":%u,\"node\":\"%.200s\"", autograd.sequence, autograd.node);
  json_add(json, "}");
}
