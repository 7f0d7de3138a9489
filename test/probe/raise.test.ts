/** The default: the program gets its error, and a replay in a process of ours gives the core. */
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../support/cli.js";
import { withKernelDriver } from "../support/driver.js";
import { watchedPython } from "./support.js";

const WHOLE = {
  kernel: { name: "read_pages" },
  block: [37, 0, 0],
  stack: [{ line: 4 }],
  cause: { kind: "bad-index", element: { argument: 1, index: [37], value: "900000000" } },
};
const rolesOf = (done) => [...new Set(done.json("scene.json").files.map(({ role }) => role))];
/** A launch with buffers of its own, and no upload before it. */
const AGAIN = `def again(rows):
  values = [gpu.cache, good, gpu.out, ctypes.c_int(PAGE_SIZE)]
  gpu.call("cuLaunchKernel", gpu.kernel, rows, 1, 1, 32, 1, 1, 0, None, (ctypes.c_void_p * 4)(*map(ctypes.addressof, values)), None)
good = gpu.get("cuMemAlloc_v2", ctypes.c_size_t(256))`;

test.each([
  [
    "the kernel driver reads its memory",
    withKernelDriver,
    /GPU recorded a fault on page 0x\w+000, and a replay comes to it/,
  ],
  ["its memory was exported beforehand", () => ({}), /a replay met this kind of fault/],
])("the program gets its error, its handlers and its status, and we the whole answer, where %s", (_, env, checked) => {
  const body = `import atexit; atexit.register(print, "atexit")
try:
  gpu.fault()
except RuntimeError as error:
  print(error)
  raise SystemExit(7)`;
  const done = watchedPython(body, { env: env() });
  expect(done).toMatchObject({ status: 7, stdout: "CUDA error: an illegal memory access was encountered\natexit\n" });
  const { findings } = done.report();
  expect(findings).toMatchObject([WHOLE]);
  expect(findings[0].facts.at(-1).value).toMatch(checked);
  expect(readdirSync(done.scene).filter((name) => name.startsWith(".fault"))).toEqual([]);
});

test("an exit from a signal handler is not lost in the inventory of a thread that holds the GIL", () => {
  const body = `import os, signal, sys
def audit(event, arguments):
  if event == "import" and arguments[0].endswith(".inventory"): os.kill(os.getpid(), signal.SIGTERM)
sys.addaudithook(audit)
signal.signal(signal.SIGTERM, lambda *_: sys.exit(9))
gpu.driver = ctypes.PyDLL("libcuda.so.1")
gpu.fault()`;
  const done = watchedPython(body, { env: withKernelDriver() });
  expect(done.status).toBe(9);
  expect(done.report().findings).toMatchObject([WHOLE]);
});

test("nothing of the driver's is armed in the program", () => {
  const done = watchedPython("import os; print([name for name in os.environ if 'COREDUMP' in name])", {
    flags: ["--hang", "9"],
  });
  expect(done).toMatchObject({ status: 0, stdout: "[]\n", stderr: "", scenes: [] });
});

test("a replay that faults on another page than the program did is only a suspect", () => {
  const done = watchedPython("gpu.fault()", { env: { ...withKernelDriver(), STANDIN_PAGE: "0x123456000" } });
  const { findings, notes } = done.report();
  expect(findings).toMatchObject([{ kernel: { name: "read_pages" }, access: { kind: "read" }, basis: "launches" }]);
  expect([findings[0].cause, findings[0].stack, findings[0].block]).toEqual([undefined, undefined, undefined]);
  expect(findings[0].suspects.join()).toMatch(/`read_pages` at `read_pages.cu:4`, which faults when it is run again/);
  expect(notes.join()).toContain("--on-fault abort");
});

test("marks leave only the launches that were running", () => {
  const body = `${AGAIN}
for _ in range(200): again(8)
gpu.launch(BAD_PAGE)
for _ in range(200): again(9)
gpu.synchronize()`;
  const done = watchedPython(body, { env: { STANDIN_QUEUES: "1" } });
  const open = done.json("probe.json").launches.filter(({ finished }) => !finished);
  expect(open[0].grid).toEqual([64, 1, 1]);
  expect(open.findIndex(({ unreached }) => unreached)).toBeLessThanOrEqual(32);
  expect(done.report().findings).toMatchObject([WHOLE]);
});

test("with no marks, replays find the launch among all that were unfinished, and no later one's buffers are kept", () => {
  const body = `${AGAIN}
for rows in range(1, 40): again(rows)
gpu.launch(BAD_PAGE)
good = gpu.get("cuMemAlloc_v2", ctypes.c_size_t(256))
again(50)
gpu.synchronize()`;
  const done = watchedPython(body, { env: { STANDIN_QUEUES: "1", STANDIN_NO_MARKS: "1" } });
  expect(done.json("replay.json")).toMatchObject({ launch: "39.0", rivals: 0 });
  expect(done.report().findings).toMatchObject([WHOLE]);
  // The fourth is that of the launches which wrote its output before it.
  expect(readdirSync(join(done.scene, "buffers"))).toHaveLength(4);
});

test("a wait for an event proves that the launches before it finished", () => {
  const body = `gpu.launch()
event = gpu.get("cuEventCreate", 0)
gpu.call("cuEventRecord", event, None)
gpu.launch()
gpu.call("cuEventQuery", event)
gpu.fault()`;
  const done = watchedPython(body, { env: { STANDIN_NO_MARKS: "1" } });
  expect(done.json("probe.json").launches.map(({ finished }) => finished)).toEqual([true, false, false]);
});

test("a pool's memory is rescued", () => {
  const body = `gpu.page_table = gpu.get("cuMemAllocAsync", ctypes.c_size_t(256), None)
gpu.fault()`;
  const done = watchedPython(body, { env: withKernelDriver() });
  expect(readdirSync(join(done.scene, "buffers"))).toHaveLength(3);
});

test("a fault that the program never asks about is reported, and the status stays 0", () => {
  const done = watchedPython("gpu.launch(BAD_PAGE)", { env: withKernelDriver() });
  expect(done.status).toBe(0);
  expect(done.report().findings).toMatchObject([{ category: "memory-fault", kernel: { name: "read_pages" } }]);
});

test("under --hang a kernel is reported, and the program goes on", () => {
  const done = watchedPython("gpu.launch(SPIN)\nimport time; time.sleep(1)\nprint('went on')", {
    flags: ["--hang", "0.2", "--no-core"],
  });
  expect(done).toMatchObject({ status: 0, stdout: "went on\n" });
  expect(done.report().findings).toMatchObject([{ category: "hang", kernel: { name: "read_pages" } }]);
});

function mpsFolder(): string {
  const folder = scratch();
  writeFileSync(join(folder, "control"), "");
  return folder;
}

test.each([
  ["--no-core", ["--no-core"], () => ({}), /--no-core/, ["probe", "code-object", "buffer"]],
  ["--no-buffers", ["--no-buffers"], () => ({}), /--no-buffers/, ["probe", "core", "code-object"]],
  [
    "a GPU that stays full",
    [],
    () => ({ CUDA_DEVICE_ORDER: "PCI_BUS_ID" }),
    /too little free memory/,
    ["probe", "code-object", "buffer"],
  ],
  ["MPS", [], () => ({ CUDA_MPS_PIPE_DIRECTORY: mpsFolder() }), /under MPS/, ["probe", "code-object", "buffer"]],
])("with %s the kernel is still named, and the report says what is missing", (_, flags, env, why, roles) => {
  const done = watchedPython("gpu.fault()", { flags, env: { ...withKernelDriver(), ...env() } });
  const { findings, notes } = done.report();
  expect([done.status, findings[0].kernel.name]).toEqual([1, "read_pages"]);
  expect(notes.join("\n")).toMatch(why);
  expect(rolesOf(done).filter((role: string) => ["core", "probe", "buffer", "code-object"].includes(role))).toEqual(
    roles,
  );
});

test("a hung kernel that then gives up is not run a second time", () => {
  const done = watchedPython(
    "gpu.launch(SPIN)\nimport time; time.sleep(1.5)\ngpu.driver.give_up()\ngpu.synchronize()",
    {
      flags: ["--hang", "0.2"],
      env: withKernelDriver(),
    },
  );
  expect(done.scenes).toHaveLength(2);
  expect(done.stderr).toContain("The kernel that had hung was not run again");
});
