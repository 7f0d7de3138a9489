#include "transfer_calls.h"

#include "graphs.h"
#include "guard.h"
#include "marks.h"
#include "transfer_log.h"

// The arguments are read only once the driver has accepted them.
static int run(const Call *call, Transfer (*describe)(const Word *), Word given_stream) {
  int64_t time = wall_time();
  int result = pass_through(call);
  if (result != CUDA_SUCCESS) return result;
  Transfer transfer = describe(call->argument);
  Word stream = stream_of(call, given_stream);
  if (transfer.from_host) marks_note_upload();
  if (graphs_is_capturing(stream)) graphs_note_captured(stream, NULL);
  else if (transfer.bytes || transfer.kind == TRANSFER_UNKNOWN)
    transfer_log_add(&transfer, identity_of(stream), time), guard_note_work(identity_of(stream));
  return result;
}

static Transfer copy(const Word *a) { return (Transfer){.to = a[0], .from = a[1], .bytes = a[2]}; }
static Transfer upload(const Word *a) { return (Transfer){.to = a[0], .from = a[1], .bytes = a[2], .from_host = true}; }
static Transfer peer_copy(const Word *a) { return (Transfer){.to = a[0], .from = a[2], .bytes = a[4]}; }
static Transfer copy_2d(const Word *a) { return transfer_of_2d((const void *)a[0]); }
static Transfer copy_3d(const Word *a) { return transfer_of_3d((const void *)a[0]); }
static Transfer unknown(const Word *a) { return (void)a, (Transfer){.kind = TRANSFER_UNKNOWN}; }

#define FILLS(bits)                                                                                         \
  static Transfer fill_##bits(const Word *a) { return transfer_of_fill(bits / 8, a[0], a[1], a[2], 0, 0); } \
  static Transfer fill_rows_##bits(const Word *a) { return transfer_of_fill(bits / 8, a[0], a[2], a[3], a[4], a[1]); }
FILLS(8)
FILLS(16)
FILLS(32)

// Each has a second form that takes a stream, as the argument of that index.
#define EACH_TRANSFER(F)            \
  F(cuMemcpy, copy, 3)              \
  F(cuMemcpyDtoD, copy, 3)          \
  F(cuMemcpyHtoD, upload, 3)        \
  F(cuMemcpyPeer, peer_copy, 5)     \
  F(cuMemcpy2D, copy_2d, 1)         \
  F(cuMemcpy3D, copy_3d, 1)         \
  F(cuMemcpy3DPeer, copy_3d, 1)     \
  F(cuMemsetD8, fill_8, 3)          \
  F(cuMemsetD16, fill_16, 3)        \
  F(cuMemsetD32, fill_32, 3)        \
  F(cuMemsetD2D8, fill_rows_8, 5)   \
  F(cuMemsetD2D16, fill_rows_16, 5) \
  F(cuMemsetD2D32, fill_rows_32, 5)

#define DEFINE_HANDLERS(name, describe, stream)                             \
  static int on_##name(const Call *call) { return run(call, describe, 0); } \
  static int on_##name##Async(const Call *call) { return run(call, describe, call->argument[stream]); }
EACH_TRANSFER(DEFINE_HANDLERS)
static int on_unknown(const Call *call) { return run(call, unknown, 0); }

Handler transfer_handler_for(const char *name) {
#define LIST_HANDLERS(name, ...) {#name, on_##name}, {#name "Async", on_##name##Async},
  static const struct {
    const char *name;
    Handler handler;
  } HANDLERS[] = {EACH_TRANSFER(LIST_HANDLERS){"cuMemcpy2DUnaligned", on_cuMemcpy2D}};
  size_t length = strcspn(name, "_");
  for (size_t i = 0; i < sizeof HANDLERS / sizeof *HANDLERS; i++) {
    if (strncmp(name, HANDLERS[i].name, length) == 0 && !HANDLERS[i].name[length]) return HANDLERS[i].handler;
  }
  // Those to the host or to an array are wrapped too: any of them may be the call that first reports a fault.
  return strstr(name, "toH") || strstr(name, "toA") ? pass_through : on_unknown;
}
