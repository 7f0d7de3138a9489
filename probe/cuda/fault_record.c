#include "fault_record.h"

enum { READ_SM_ERRORS = 0x83de030c, READ_MMU_FAULTS = 0x83de0328 };
enum { SMS_PER_CALL = 100, KEPT_SM_ERRORS = 32, MMU_ENTRIES = 4 };

typedef struct {
  uint32_t global_error, warp_error, low_pc, masks[2];
  uint64_t address, pc;
  uint32_t cluster[2];
} SmState;

typedef struct {
  uint32_t channel, count;
  SmState states[SMS_PER_CALL];
  uint32_t deprecated;
  uint8_t has_mmu_fault;
  uint32_t mmu_info, first;
} SmStates;

typedef struct {
  struct {
    uint64_t page;
    uint32_t type, access;
  } entries[MMU_ENTRIES];
  uint32_t count;
} MmuFaults;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SmState sm_errors[KEPT_SM_ERRORS];
static size_t sm_error_count;
static _Atomic uint32_t mmu_info;
static atomic_bool has_mmu_fault;

void fault_record_overhear(const Control *control) {
  if (control->command != READ_SM_ERRORS || control->status || control->bytes != sizeof(SmStates)) return;
  const SmStates *read = control->data;
  if (read->has_mmu_fault) {
    mmu_info = read->mmu_info;
    has_mmu_fault = true;
  }
  pthread_mutex_lock(&lock);
  for (uint32_t i = 0; i < read->count && i < SMS_PER_CALL && sm_error_count < KEPT_SM_ERRORS; i++) {
    if (read->states[i].warp_error & 0xffff) sm_errors[sm_error_count++] = read->states[i];
  }
  pthread_mutex_unlock(&lock);
}

static MmuFaults mmu_faults(void) {
  Debugger list[MOST_DEBUGGERS];
  for (size_t i = 0, count = debuggers(list); i < count; i++) {
    MmuFaults faults = {0};
    bool answered = control(&list[i], list[i].object, READ_MMU_FAULTS, &faults, sizeof faults);
    if (answered && faults.count > 0 && faults.count <= MMU_ENTRIES) return faults;
  }
  return (MmuFaults){0};
}

bool fault_record_exists(void) { return has_mmu_fault || sm_error_count > 0 || mmu_faults().count > 0; }

// NV_PFAULT_ACCESS_TYPE. A prefetch, or an access by physical address, is none of a kernel's.
static void write_access(Json *json, uint32_t type) {
  static const char *const KINDS[] = {"read", "write", "atomic", NULL, "atomic"};
  if (type < sizeof KINDS / sizeof *KINDS && KINDS[type]) json_item(json, "\"access\":\"%s\"", KINDS[type]);
}

void fault_record_write(Json *json) {
  if (debuggers((Debugger[MOST_DEBUGGERS]){0}) == 0) return;
  json_item(json, "\"faultRecord\":{\"pages\":[");
  MmuFaults faults = mmu_faults();
  for (uint32_t i = 0; i < faults.count; i++) {
    json_item(json, "{\"address\":\"0x%lx\"", faults.entries[i].page);
    write_access(json, faults.entries[i].access);
    json_add(json, "}");
  }
  // A sandbox may pass libcuda's own requests and refuse ours.
  if (faults.count == 0 && has_mmu_fault)
    json_add(json, "{"), write_access(json, mmu_info >> 16 & 15), json_add(json, "}");
  json_add(json, "],\"warps\":[");
  pthread_mutex_lock(&lock);
  for (size_t i = 0; i < sm_error_count; i++) {
    json_item(json, "{\"error\":%u,\"pc\":\"0x%lx\",\"address\":\"0x%lx\"}", sm_errors[i].warp_error & 0xffff,
              sm_errors[i].pc, sm_errors[i].address);
  }
  pthread_mutex_unlock(&lock);
  json_add(json, "]}");
}

// For a replay's worker, which is a process of ours.
EXPORT const char *faultscene_fault_record(void) {
  Json json = {0};
  json_add(&json, "{");
  fault_record_write(&json);
  json_add(&json, "}");
  return json.failed ? "{}" : json.bytes;
}
