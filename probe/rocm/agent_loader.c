// A tool for ROCr (HSA_TOOLS_LIB) that loads ROCm's debug agent, unless the agent would abort this process. The agent
// aborts where it cannot open its output or take the driver's debug interface (debug_agent.cpp, ROCdbgapi process.cpp).
// What happened is written to process-PID, which src/vendors/amd/capture/agent.ts reads.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define OPTIONS "ROCM_DEBUG_AGENT_OPTIONS"

typedef bool Load(void *table, uint64_t version, uint64_t failed_count, const char *const *failed_names);

static void *agent;
static int lock = -1;

static bool is_traced(void) {
  FILE *status = fopen("/proc/self/status", "re");
  char line[256];
  int tracer = 0;
  while (status && fgets(line, sizeof line, status) && sscanf(line, "TracerPid: %d", &tracer) != 1) continue;
  if (status) fclose(status);
  return tracer != 0;
}

// Of the runtime that owns `table`, which may be a copy that PyTorch brought. It is the first field of r_debug.
static int debug_interface_version(void *table) {
  Dl_info owner;
  void *runtime = dladdr(table, &owner) ? dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  const int *r_debug = runtime ? dlsym(runtime, "_amdgpu_r_debug") : NULL;
  int version = r_debug ? *r_debug : 0;
  if (runtime) dlclose(runtime);
  return version;
}

// The agent's own file is one that every run on the machine shares.
static bool take_turn(const char *path) {
  lock = open(path, O_RDONLY | O_CLOEXEC);
  return flock(lock, LOCK_EX | LOCK_NB) == 0;
}

static void end_turn(void) {
  if (lock >= 0) close(lock);
  lock = -1;
}

static const char *obstacle(const char *path, int version) {
  const char *tried = getenv("FAULTSCENE_ROCM_TRIED_VERSION");
  if (is_traced()) return "traced";
  if (tried && atoi(tried) != version) return "other-runtime";
  if (getenv("FAULTSCENE_ROCM_ONE_PROCESS") && !take_turn(path)) return "busy";
  agent = dlopen(path, RTLD_LAZY);
  return agent && dlsym(agent, "OnLoad") ? NULL : "broken";
}

// Only newer agents expand %p themselves. The variable is there already, so the environment is never reallocated.
static bool start_agent(void *table, uint64_t version, uint64_t failed_count, const char *const *failed_names) {
  char *options = getenv(OPTIONS), *own = NULL;
  const char *mark = options ? strstr(options, "-%p.log") : NULL;
  if (mark && asprintf(&own, "%.*s-%d%s", (int)(mark - options), options, (int)getpid(), mark + 3) < 0) own = NULL;
  char *given = own ? strdup(options) : NULL;
  if (given) setenv(OPTIONS, own, 1);
  bool started = ((Load *)dlsym(agent, "OnLoad"))(table, version, failed_count, failed_names);
  if (given) setenv(OPTIONS, given, 1);
  free(given);
  free(own);
  return started;
}

EXPORT bool OnLoad(void *table, uint64_t version, uint64_t failed_count, const char *const *failed_names) {
  const char *path = getenv("FAULTSCENE_ROCM_AGENT"), *folder = getenv("FAULTSCENE_ROCM_FOLDER");
  char name[PATH_MAX];
  if (!path || !folder || snprintf(name, sizeof name, "%s/process-%d", folder, (int)getpid()) >= PATH_MAX) return false;
  // This fails on another node, for another user, and after the run has ended.
  FILE *outcome = fopen(name, "we");
  if (!outcome) return false;
  int interface = debug_interface_version(table);
  const char *why_not = obstacle(path, interface);
  fprintf(outcome, "%s %d\n", why_not ? why_not : "loaded", interface);
  fclose(outcome);
  if (!why_not && start_agent(table, version, failed_count, failed_names)) return true;
  end_turn();
  return false;
}

EXPORT void OnUnload(void) {
  void (*unload)(void) = agent ? (void (*)(void))dlsym(agent, "OnUnload") : NULL;
  if (unload) unload();
  end_turn();
}
