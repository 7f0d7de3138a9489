/** `--on-fault abort`: the driver takes the program's own core. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { watchedPython as watchedWith } from "./support.js";

const watchedPython: typeof watchedWith = (body, { env, ...options } = {}) =>
  watchedWith(body, { ...options, env: { FAULTSCENE_ON_FAULT: "abort", ...env } });

const FAULT = "gpu.launch()\ngpu.synchronize()\ngpu.fault()\nprint('went on')";
const buffersOf = (done) => done.json("scene.json").files.filter(({ role }) => role === "buffer");

test("a fault gives its kernel, line, launch and cause, and ends the program with SIGABRT", () => {
  const done = watchedPython(FAULT);
  expect(done.signal).toBe("SIGABRT");
  expect(done.stdout).toBe("");
  const [finding] = done.report().findings;
  expect(finding).toMatchObject({
    kernel: { name: "read_pages" },
    block: [37, 0, 0],
    stack: [{ line: 4 }],
    cause: { kind: "bad-index", element: { argument: 1, index: [37], value: "900000000" } },
  });
  expect(finding.process.stack.at(-1)).toMatchObject({ line: 5, source: "gpu.fault()" });
  expect(done.stderr).toContain(finding.summary);
});

test("the rescued bytes are those that the program uploaded", () => {
  const done = watchedPython(FAULT);
  const [cache, pageTable] = buffersOf(done)
    .sort((a, b) => a.address.localeCompare(b.address))
    .map(({ path }) => readFileSync(join(done.scene, path)));
  expect(cache).toEqual(Buffer.from(Float32Array.from({ length: 512 }, (_, at) => at / 32).buffer));
  expect(pageTable).toEqual(
    Buffer.from(Int32Array.from({ length: 64 }, (_, at) => (at === 37 ? 9e8 : at % 16)).buffer),
  );
});

test("a healthy program leaves nothing", () => {
  const done = watchedPython("gpu.launch()\ngpu.synchronize()\nprint('done')");
  expect(done).toMatchObject({ status: 0, stdout: "done\n", stderr: "", scenes: [] });
});

test.each([
  ["returns", ""],
  ["calls os._exit", "import os; os._exit(0)"],
])("a fault that the driver tells of late is caught though the program %s at once", (_, ending) => {
  const done = watchedPython(`gpu.fault()\n${ending}`, { env: { STANDIN_LAST_STORE: "1", STANDIN_DUMP_MS: "400" } });
  expect(done.signal).toBe("SIGABRT");
  expect(done.report().findings[0].kernel.name).toBe("read_pages");
});

test("the program gets no error while the driver takes seconds over its core", () => {
  const done = watchedPython("try: gpu.fault()\nfinally: print('got it')", { env: { STANDIN_DUMP_MS: "2500" } });
  expect(done).toMatchObject({ signal: "SIGABRT", stdout: "" });
  expect(buffersOf(done)).toHaveLength(3);
});

test.each([
  ["an error", {}],
  ["no error", { STANDIN_LAST_STORE: "1" }],
])("when the driver's dump stalls with %s, the launch is reported and the program ended", (_, env) => {
  const done = watchedPython("gpu.launch(BAD_PAGE)\nimport time; time.sleep(600)", {
    env: { STANDIN_STALL: "1", ...env },
  });
  expect(done.signal).toBe("SIGABRT");
  expect(done.json("probe.json").errorCode).toBe(env.STANDIN_LAST_STORE ? undefined : 700);
  expect(done.json("probe.json").dumpBegan).toBe(true);
  expect(done.stderr).toContain("`read_pages`");
  expect(done.report().notes.join("\n")).toContain("began one and did not finish it");
});

test("a program that only prints the driver's words is left alone", () => {
  const words = "b'Starting GPU coredump generation'";
  const stderr = "ctypes.c_void_p.in_dll(libc, 'stderr')";
  const done = watchedPython(`libc = ctypes.CDLL(None)\nlibc.fwrite(${words}, 1, 32, ${stderr})\ngpu.launch()`);
  expect(done).toMatchObject({ status: 0, scenes: [] });
});

test("a core that fills the budget still leaves room for the small buffers", () => {
  const done = watchedPython("gpu.fault()", { flags: ["--max-size", "32K"] });
  expect(
    buffersOf(done)
      .map(({ path }) => path.split("-")[1])
      .sort(),
  ).toEqual(["1792.bin", "2048.bin", "256.bin"]);
  expect(done.report().notes.join("\n")).toMatch(/Of the 8 KiB .* 1.8 KiB fitted/);
});

test("what the program printed and had not flushed survives the abort", () => {
  expect(watchedPython("print('step 1')\ngpu.fault()").stdout).toBe("step 1\n");
});

test("Python's faulthandler still sees the abort", () => {
  const done = watchedPython("import faulthandler; faulthandler.enable()\ngpu.fault()");
  expect(done.stderr).toContain("Fatal Python error: Aborted");
  expect(buffersOf(done)).toHaveLength(3);
});

test("a thread that holds the GIL in the driver takes the inventory itself", () => {
  const done = watchedPython("gpu.driver = ctypes.PyDLL('libcuda.so.1')\ngpu.fault()");
  expect(done.json("python.json").versions.python).toMatch(/^3\./);
});

test.each([
  [["--no-buffers"], {}, /--no-buffers/, ["core", "probe"]],
  [["--no-probe"], {}, /--no-probe/, ["core"]],
  [["--no-core"], {}, /--no-core/, ["probe", "buffer"]],
  [[], { CUDA_INJECTION64_PATH: "profiler.so" }, /not supported with other developer tools/, ["probe"]],
  [[], { CUDA_DEVICE_ORDER: "PCI_BUS_ID" }, /too full/, ["core", "probe"]],
])("with %j %j the kernel is still named, and the report says what is missing", (flags, env, why, roles) => {
  const done = watchedPython("gpu.fault()", { flags, env });
  const { findings, notes } = done.report();
  expect(findings[0].kernel.name).toBe("read_pages");
  expect(notes.join("\n")).toMatch(why);
  const saved = done.json("scene.json").files.map(({ role }) => role);
  expect([...new Set(saved)].filter((role: string) => ["core", "probe", "buffer"].includes(role))).toEqual(roles);
});

test("each process that faults gets its own scene", () => {
  const child = "[sys.executable, '-c', 'import gpu; gpu.Gpu().fault()']";
  const done = watchedPython(
    `import subprocess, sys\nfor p in [subprocess.Popen(${child}) for _ in range(2)]: p.wait()`,
  );
  expect(done.status).toBe(0);
  expect(done.scenes).toHaveLength(2);
});

test("--hang takes a core of a kernel that does not finish", () => {
  const done = watchedPython("gpu.launch(SPIN)\ngpu.synchronize()", { flags: ["--hang", "0.3"] });
  expect(done.signal).toBe("SIGABRT");
  expect(done.json("probe.json").trigger).toBe("hang");
});

test.each([
  ["is only quiet", "gpu.launch()"],
  ["waits in a collective", "gpu.kernel = gpu.get('cuModuleGetFunction', None, b'ncclDevKernel')\ngpu.launch(SPIN)"],
])("--hang leaves alone a program that %s", (_, body) => {
  const done = watchedPython(`${body}\nimport time; time.sleep(1)`, { flags: ["--hang", "0.2"] });
  expect(done).toMatchObject({ status: 0, scenes: [] });
});
