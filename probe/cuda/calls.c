#include "calls.h"

#include "ending.h"
#include "graphs.h"
#include "guard.h"
#include "guard_calls.h"
#include "hang.h"
#include "hold.h"
#include "marks.h"
#include "memory.h"
#include "modules.h"
#include "order.h"
#include "ring.h"
#include "settings.h"
#include "transfer_calls.h"

#define ARGUMENT(type, index) ((type)call->argument[index])

// Once a dump has begun, the driver may report success for work that faulted.
static bool succeeded(int result) { return result == CUDA_SUCCESS && !hold_is_active(); }

static int enqueue(const Call *call, const Launch *launch, GraphState graph, Word given_stream) {
  Word stream = stream_of(call, given_stream);
  guard_before_launch(launch);
  if (graphs_is_capturing(stream)) {
    int result = pass_through(call);
    if (result == CUDA_SUCCESS && !graph.id) graphs_note_captured(stream, launch->kernel);
    return result;
  }
  ending_note_launch();
  // Noted first, since a blocking launch faults before it returns.
  Current current = driver_current();
  Marks *marks = marks_enter(current.context, identity_of(stream));
  Record *record = ring_add(launch, graph.id, identity_of(stream), current);
  marks_before_launch(marks, stream, launch, record);
  uint64_t sequence = record ? record->sequence : 0;
  bool collective = graph.id ? graph.collective : !launch->kernel || launch->kernel->collective;
  Watch *watch = hang_before_launch(current, stream, identity_of(stream), collective);
  int result = pass_through(call);
  hang_after_launch(watch, stream);
  marks_leave(marks);
  guard_note_work(identity_of(stream));
  if (result && !is_device_fault(result) && record && record->sequence == sequence) record->refused = true;
  return result;
}

static Launch plain_launch(const Call *call) {
  const Word *a = call->argument;
  return (Launch){.kernel = kernel_of((void *)a[0]),
                  .dimensions = {{a[1], a[2], a[3]}, {a[4], a[5], a[6]}, a[7]},
                  .arguments = (void **)a[9]};
}

static int launch_kernel(const Call *call) {
  Launch launch = plain_launch(call);
  launch.extra = ARGUMENT(void **, 10);
  return enqueue(call, &launch, (GraphState){0}, call->argument[8]);
}

static int launch_cooperative(const Call *call) {
  Launch launch = plain_launch(call);
  launch.cooperative = true;
  return enqueue(call, &launch, (GraphState){0}, call->argument[8]);
}

typedef struct {
  Dimensions dimensions;
  Word stream;
  const struct { uint32_t id, padding, value[16]; } * attributes;
  uint32_t attribute_count;
} LaunchConfig;

static int launch_with_config(const Call *call) {
  const LaunchConfig *config = ARGUMENT(const LaunchConfig *, 0);
  if (!config) return pass_through(call);
  Launch launch = {.kernel = kernel_of(ARGUMENT(void *, 1)),
                   .dimensions = config->dimensions,
                   .arguments = ARGUMENT(void **, 2),
                   .extra = ARGUMENT(void **, 3)};
  for (uint32_t i = 0; config->attributes && i < config->attribute_count; i++) {
    if (config->attributes[i].id == ATTRIBUTE_COOPERATIVE) launch.cooperative = config->attributes[i].value[0];
    if (config->attributes[i].id == ATTRIBUTE_OVERLAPS) launch.overlaps = config->attributes[i].value[0];
    if (config->attributes[i].id == ATTRIBUTE_CLUSTER)
      memcpy(launch.cluster, config->attributes[i].value, sizeof launch.cluster);
  }
  return enqueue(call, &launch, (GraphState){0}, config->stream);
}

// The entry points of CUDA 3 keep their arguments in the driver, so only the kernel is known.
static int launch_legacy(const Call *call) {
  return enqueue(call, &(Launch){.kernel = kernel_of(ARGUMENT(void *, 0))}, (GraphState){0}, 0);
}

static int launch_graph(const Call *call) {
  return enqueue(call, &(Launch){0}, graphs_note_launch(ARGUMENT(void *, 0)), call->argument[1]);
}

static int wait_for(const Call *call, Position position) {
  int result = pass_through(call);
  if (succeeded(result)) ring_note_finished(position), order_note_wait(0, position), guard_note_finished(position);
  return result;
}

static Position end_of_stream(const Call *call, Word stream) {
  return ring_position(driver_current().context, identity_of(stream_of(call, stream)));
}

static int wait_for_stream(const Call *call) { return wait_for(call, end_of_stream(call, call->argument[0])); }

static int copy_to_host(const Call *call) { return wait_for(call, end_of_stream(call, 0)); }

static int start_copy_to_host(const Call *call) {
  int result = pass_through(call);
  guard_note_work(identity_of(stream_of(call, call->argument[3])));
  return result;
}

static int wait_for_context(const Call *call) { return wait_for(call, ring_position(driver_current().context, 0)); }

static int wait_for_given_context(const Call *call) {
  return wait_for(call, ring_position(ARGUMENT(void *, 0) ?: driver_current().context, 0));
}

static int wait_for_event(const Call *call) { return wait_for(call, ring_event_position(ARGUMENT(void *, 0))); }

static int record_event(const Call *call) {
  Position position = end_of_stream(call, call->argument[1]);
  bool is_captured = graphs_is_capturing(stream_of(call, call->argument[1]));
  int result = pass_through(call);
  ring_note_event(ARGUMENT(void *, 0), result == CUDA_SUCCESS && !is_captured ? position : (Position){0});
  return result;
}

static void note_stream_wait(const Call *call) {
  Word stream = stream_of(call, call->argument[0]);
  if (!graphs_is_capturing(stream)) order_note_wait(identity_of(stream), ring_event_position(ARGUMENT(void *, 1)));
}

static void note_imported(uint64_t address) {
  size_t bytes = 0;
  if (!DRIVER(cuMemGetAddressRange_v2, &address, &bytes, address))
    memory_note_allocated(MEMORY_IMPORTED, address, bytes);
}

static bool preserves_image(const Call *call) {
  enum { BINARY_IS_PRESERVED = 1 };
  for (uint32_t i = 0; i < ARGUMENT(uint32_t, 7); i++) {
    if (ARGUMENT(const int *, 5)[i] == BINARY_IS_PRESERVED) return !call->argument[6] || ARGUMENT(void **, 6)[i];
  }
  return false;
}

static void note_variable(const Call *call) {
  const uint64_t *address = ARGUMENT(uint64_t *, 0);
  size_t *bytes = ARGUMENT(size_t *, 1), asked = 0;
  if (address && !bytes)
    call->hook->real(0, (Word)&asked, call->argument[2], call->argument[3], 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
  if (address) modules_note_variable(ARGUMENT(void *, 2), ARGUMENT(const char *, 3), *address, bytes ? *bytes : asked);
}

// Defines a handler that does `note` after the call has succeeded.
#define ON_SUCCESS(name, note)        \
  static int name(const Call *call) { \
    int result = pass_through(call);  \
    if (result == CUDA_SUCCESS) note; \
    return result;                    \
  }

ON_SUCCESS(allocate_plainly, memory_note_allocated(MEMORY_DEVICE, *ARGUMENT(uint64_t *, 0), call->argument[1]))
ON_SUCCESS(allocate_pitched,
           memory_note_allocated(MEMORY_DEVICE, *ARGUMENT(uint64_t *, 0), *ARGUMENT(size_t *, 1) * call->argument[3]))
ON_SUCCESS(allocate_pooled, memory_note_allocated(MEMORY_POOL, *ARGUMENT(uint64_t *, 0), call->argument[1]))
ON_SUCCESS(allocate_managed, memory_note_allocated(MEMORY_MANAGED, *ARGUMENT(uint64_t *, 0), call->argument[1]))
ON_SUCCESS(allocate_pinned, memory_note_allocated(MEMORY_PINNED, *ARGUMENT(uint64_t *, 0), call->argument[1]))
ON_SUCCESS(register_pinned, memory_note_allocated(MEMORY_PINNED, call->argument[0], call->argument[1]))
ON_SUCCESS(map, memory_note_allocated(MEMORY_MAPPED, call->argument[0], call->argument[1]))
ON_SUCCESS(enable_peer, (memory_note_peer_access(), guard_share_with(driver_current().device)))
ON_SUCCESS(import, note_imported(*ARGUMENT(uint64_t *, 0)))
ON_SUCCESS(load_module, modules_note_loaded(*ARGUMENT(void **, 0), ARGUMENT(void *, 1), false))
ON_SUCCESS(load_library, modules_note_loaded(*ARGUMENT(void **, 0), ARGUMENT(void *, 1), preserves_image(call)))
ON_SUCCESS(load_file, modules_note_loaded_file(*ARGUMENT(void **, 0), ARGUMENT(const char *, 1)))
ON_SUCCESS(get_by_name, modules_note_derived(*ARGUMENT(void **, 0), ARGUMENT(void *, 1), ARGUMENT(const char *, 2)))
ON_SUCCESS(get_handle, modules_note_derived(*ARGUMENT(void **, 0), ARGUMENT(void *, 1), NULL))
ON_SUCCESS(get_variable, note_variable(call))
ON_SUCCESS(create_stream, order_note_stream(*ARGUMENT(Word *, 0), call->argument[1]))
ON_SUCCESS(wait_in_stream, note_stream_wait(call))
ON_SUCCESS(update_transfer_node, graphs_note_transfer_change(ARGUMENT(void *, 0), ARGUMENT(void *, 1)))
ON_SUCCESS(begin_capture, graphs_capture_began())
ON_SUCCESS(instantiate, graphs_note_executable(*ARGUMENT(void **, 0), ARGUMENT(void *, 1)))
ON_SUCCESS(update_graph, graphs_note_executable(ARGUMENT(void *, 0), ARGUMENT(void *, 1)))
ON_SUCCESS(update_kernel_node,
           graphs_note_node_change(ARGUMENT(void *, 0), ARGUMENT(void *, 1), ARGUMENT(const KernelNode *, 2)))
ON_SUCCESS(update_other_node, graphs_forget_executable(ARGUMENT(void *, 0)))

static int release(const Call *call, uint64_t bytes) {
  int64_t time = wall_time();
  int result = pass_through(call);
  if (succeeded(result)) memory_note_freed(call->argument[0], bytes, time);
  return result;
}

static int free_memory(const Call *call) { return release(call, 0); }
static int allocate(const Call *call) { return guarded_allocate(call, allocate_plainly); }
static int free_device_memory(const Call *call) { return guarded_free(call, free_memory); }
static int allocate_pitched_with_room(const Call *call) { return with_room(call, allocate_pitched); }
static int allocate_pooled_with_room(const Call *call) { return with_room(call, allocate_pooled); }
static int create_with_room(const Call *call) { return with_room(call, pass_through); }
static int unmap(const Call *call) { return release(call, call->argument[1]); }

// A stream that a graph is captured in never runs its work, so a free there says nothing of when memory is gone.
static int free_pooled(const Call *call) {
  return graphs_is_capturing(stream_of(call, call->argument[1])) ? pass_through(call) : free_device_memory(call);
}

static int end_capture(const Call *call) {
  Word stream = stream_of(call, call->argument[0]);
  bool was_capturing = graphs_is_capturing(stream);
  int result = pass_through(call);
  if (was_capturing && !graphs_is_capturing(stream)) graphs_capture_ended();
  return result;
}

// These forget first: once the call returns, another thread may be given the same handle.
static int destroy_graph(const Call *call) { return graphs_forget_graph(ARGUMENT(void *, 0)), pass_through(call); }
static int destroy_event(const Call *call) {
  return ring_note_event(ARGUMENT(void *, 0), (Position){0}), pass_through(call);
}

static int destroy_executable(const Call *call) {
  return graphs_forget_executable(ARGUMENT(void *, 0)), pass_through(call);
}

static int unload(const Call *call) {
  kernels_recheck();
  int result = pass_through(call);
  kernels_recheck();
  return result;
}

static int unload_module(const Call *call) { return modules_note_unloaded(ARGUMENT(void *, 0)), unload(call); }

static int drop_context(const Call *call, Current owner) {
  ending_wait();
  hang_forget(owner);
  int result = unload(call);
  driver_forget_contexts();
  if (succeeded(result)) guard_forget(owner), memory_forget(owner);
  return result;
}

static int destroy_context(const Call *call) { return drop_context(call, (Current){ARGUMENT(void *, 0), -1}); }
static int reset_device(const Call *call) { return drop_context(call, (Current){NULL, ARGUMENT(int, 0)}); }

// Only the last release destroys the context, and nothing says which one that is. Its memory stays listed.
static int release_device(const Call *call) {
  hang_forget((Current){NULL, ARGUMENT(int, 0)});
  driver_forget_contexts();
  return unload(call);
}

static const struct {
  const char *name;
  Handler handler;
} HANDLERS[] = {
    {"cuLaunchKernel", launch_kernel},
    {"cuLaunchKernelEx", launch_with_config},
    {"cuLaunchCooperativeKernel", launch_cooperative},
    {"cuLaunch", launch_legacy},
    {"cuLaunchGrid", launch_legacy},
    {"cuGraphLaunch", launch_graph},
    {"cuCtxSynchronize_v2", wait_for_given_context},
    {"cuCtxSynchronize", wait_for_context},
    {"cuStreamSynchronize", wait_for_stream},
    {"cuStreamQuery", wait_for_stream},
    {"cuMemcpyDtoH", copy_to_host},
    {"cuMemcpyDtoHAsync", start_copy_to_host},
    {"cuEventSynchronize", wait_for_event},
    {"cuEventQuery", wait_for_event},
    {"cuEventRecord", record_event},
    {"cuEventRecordWithFlags", record_event},
    {"cuEventDestroy", destroy_event},
    {"cuEventElapsedTime", pass_through},
    {"cuStreamWaitEvent", wait_in_stream},
    {"cuStreamCreate", create_stream},
    {"cuStreamCreateWithPriority", create_stream},
    {"cuPointerGetAttribute", pass_through},
    {"cuMemGetInfo", pass_through},
    {"cuStreamIsCapturing", pass_through},
    {"cuMemAlloc", allocate},
    {"cuMemAllocPitch", allocate_pitched_with_room},
    {"cuMemAllocAsync", allocate_pooled_with_room},
    {"cuMemAllocFromPoolAsync", allocate_pooled_with_room},
    {"cuMemAllocManaged", allocate_managed},
    {"cuMemAllocHost", allocate_pinned},
    {"cuMemHostAlloc", allocate_pinned},
    {"cuMemHostRegister", register_pinned},
    {"cuMemCreate", create_with_room},
    {"cuMemMap", map},
    {"cuIpcGetMemHandle", guarded_export},
    {"cuCtxEnablePeerAccess", enable_peer},
    {"cuMemPoolSetAccess", enable_peer},
    {"cuIpcOpenMemHandle", import},
    {"cuMemPoolImportPointer", import},
    {"cuIpcCloseMemHandle", free_memory},
    {"cuMemFree", free_device_memory},
    {"cuMemFreeHost", free_memory},
    {"cuMemHostUnregister", free_memory},
    {"cuMemFreeAsync", free_pooled},
    {"cuMemUnmap", unmap},
    {"cuStreamBeginCapture", begin_capture},
    {"cuStreamBeginCaptureToGraph", begin_capture},
    {"cuStreamEndCapture", end_capture},
    {"cuGraphInstantiate", instantiate},
    {"cuGraphInstantiateWithFlags", instantiate},
    {"cuGraphInstantiateWithParams", instantiate},
    {"cuGraphExecUpdate", update_graph},
    {"cuGraphExecKernelNodeSetParams", update_kernel_node},
    {"cuGraphExecMemcpyNodeSetParams", update_transfer_node},
    {"cuGraphExecMemsetNodeSetParams", update_transfer_node},
    {"cuGraphExecNodeSetParams", update_other_node},
    {"cuGraphExecChildGraphNodeSetParams", update_other_node},
    {"cuGraphDestroy", destroy_graph},
    {"cuGraphExecDestroy", destroy_executable},
    {"cuModuleLoad", load_file},
    {"cuModuleLoadData", load_module},
    {"cuModuleLoadDataEx", load_module},
    {"cuModuleLoadFatBinary", load_module},
    {"cuModuleGetFunction", get_by_name},
    {"cuModuleGetGlobal", get_variable},
    {"cuModuleUnload", unload_module},
    {"cuLibraryLoadData", load_library},
    {"cuLibraryLoadFromFile", load_file},
    {"cuLibraryGetKernel", get_by_name},
    {"cuLibraryGetModule", get_handle},
    {"cuLibraryGetGlobal", get_variable},
    {"cuKernelGetFunction", get_handle},
    {"cuLibraryUnload", unload_module},
    {"cuCtxDestroy", destroy_context},
    {"cuDevicePrimaryCtxReset", reset_device},
    {"cuDevicePrimaryCtxRelease", release_device},
};

Handler handler_for(const char *name) {
  for (size_t i = 0; i < sizeof HANDLERS / sizeof *HANDLERS; i++) {
    size_t length = strlen(HANDLERS[i].name);
    if (strncmp(name, HANDLERS[i].name, length) == 0 && (!name[length] || name[length] == '_'))
      return HANDLERS[i].handler;
  }
  return strncmp(name, "cuMemcpy", 8) == 0 || strncmp(name, "cuMemset", 8) == 0 ? transfer_handler_for(name) : NULL;
}

int run_hook(const Call *call) {
  if (busy || !settings.enabled) return pass_through(call);
  busy = true;
  driver_bind();
  if (hold_is_active()) hold_wait();
  int result = call->hook->handler(call);
  if (result && is_device_fault(result)) hold_after_fault(result);
  else if (hold_is_active()) hold_wait();
  busy = false;
  return result;
}
