import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { explain } from "../../../src/explain/explain.js";
import { faultscene, scratch } from "../../support/cli.js";
import { gpuProgram, standInEnv } from "../../support/driver.js";
import { libraryOf, programOf, TORCH_STAND_IN } from "./support.js";

const EXTENSION = `#include <assert.h>
#include <signal.h>
#include <sys/mman.h>
#include <pthread.h>
int first(const int *values) { return values[2]; }
int deep(int depth) { volatile char room[512]; room[0] = depth; return deep(depth + 1) + room[0]; }
void check(int count) { assert(count > 0); }
static char *page;
static void open_page(int number) { mprotect(page, 4096, PROT_READ); }
void handle(void) { page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); signal(SIGSEGV, open_page); }
static void *work(void *values) { return (void *)(long)first(values); }
void in_thread(void) { pthread_t id; pthread_create(&id, 0, work, 0); pthread_join(id, 0); }
int touch(void) { return *page; }
`;
const OPENING = "import ctypes, faulthandler, signal, sys; ext = ctypes.CDLL(sys.argv[1])\n";

/** Also checks that the program ends and prints as it does alone. */
async function crashOf(body: string) {
  const [cwd, env] = [scratch(), { ...process.env, ...TORCH_STAND_IN }];
  const command = [programOf(OPENING + body), libraryOf(EXTENSION)];
  const plain = spawnSync("python3", command, { cwd, env, encoding: "utf8" });
  const done = faultscene(["run", "--out", "scenes", "--", "python3", ...command], { cwd, env });
  expect([done.status, done.signal, done.stdout]).toEqual([plain.status, plain.signal, plain.stdout]);
  const out = join(cwd, "scenes");
  return { stderr: done.stderr, findings: existsSync(out) ? (await explain([out])).findings : [] };
}

test.each([
  ["before", "faulthandler.enable(); import torch"],
  ["after", "import torch; faulthandler.enable()"],
])("a null pointer has both stacks, and a handler that was set %s ours still runs", async (_, imports) => {
  const { findings, stderr } = await crashOf(
    `${imports}; print(signal.getsignal(signal.SIGBUS), flush=True)\next.first(None)`,
  );
  expect(stderr).toContain("Fatal Python error: Segmentation fault");
  expect(findings).toMatchObject([
    { category: "host", summary: "SIGSEGV in `first`", cause: { kind: "null-pointer" } },
  ]);
  expect(findings[0]?.stack?.[0]).toMatchObject({ function: "first", line: 5 });
  expect(findings[0]?.process?.stack).toMatchObject([{ line: 3, source: "ext.first(None)" }]);
});

test("an abort has its caller and its message", async () => {
  const [finding] = (await crashOf("import torch; ext.check(0)")).findings;
  expect(finding).toMatchObject({ category: "host", summary: "SIGABRT in `check`" });
  expect(finding?.evidence[0]?.text).toContain("count > 0");
});

test("a crash in a library's own thread is shown with the main thread's line", async () => {
  const [finding] = (await crashOf("import torch\next.in_thread()")).findings;
  expect(finding?.facts).toContainEqual(expect.objectContaining({ value: expect.stringMatching(/job\.py:3`$/) }));
});

test("endless recursion is told from a bad pointer", async () => {
  const { findings } = await crashOf("import torch; ext.deep(0)");
  expect(findings).toMatchObject([{ summary: "SIGSEGV in `deep`: the thread ran out of stack" }]);
});

test.each([
  ["a fault that the program's own handler mends", "ext.handle(); import torch; print(ext.touch())"],
  ["a crash with no framework", "ext.first(None)"],
])("%s is no finding", async (_, body) => {
  expect((await crashOf(body)).findings).toEqual([]);
});

test("an address in an allocation that the CUDA probe saw is device memory", async () => {
  const [cwd, env] = [scratch(), standInEnv()];
  const body = `import ctypes, sys; sys.path.append("${TORCH_STAND_IN.PYTHONPATH}"); import torch
ctypes.CDLL(None).mprotect(ctypes.c_void_p(gpu.out.value + 4095 & -4096), 4096, 0)
ctypes.CDLL("${libraryOf(EXTENSION)}").first(ctypes.c_void_p(gpu.out.value + 4095 & -4096))`;
  const done = faultscene(["run", "--out", "scenes", "--", "python3", "-B", gpuProgram(cwd, body)], { cwd, env });
  expect(done.signal).toBe("SIGSEGV");
  const { findings } = await explain([join(cwd, "scenes")]);
  expect(findings).toMatchObject([{ category: "host", causes: [{ kind: "device-pointer", space: "GPU 0" }] }]);
});
