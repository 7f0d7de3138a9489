/** Whatever befalls a run, the program's output and status are its own, no process is left, and what was saved opens. */
import { readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { explain } from "../../src/explain/explain.js";
import { tryReadText } from "../../src/host/files.js";
import { readManifest } from "../../src/scene/open.js";
import { abortingEnv, standInEnv } from "../support/driver.js";
import { describeWith } from "../support/needs.js";
import { CRASHES, FAILS, FAULT_LINE, NAMESPACES, NEEDS, PATIENCE, Sandbox, UNSHARE } from "./support.js";

/** Drawn from the suite's seed; FUZZ_SEED gives others. */
const drawn = (min: number, max: number, count: number) =>
  fc.sample(fc.noBias(fc.integer({ min, max })), { numRuns: count });

/** Prints its own status, which a killed recorder cannot pass on. */
const REPORTING_CRASH = `sh -c 'echo before; ${CRASHES}; echo status $?'`;
const OUTPUT = { raise: "before\nstatus 1\n", abort: "before\nstatus 134\n" };

async function expectWholeCapture(scene: string | undefined): Promise<void> {
  expect(readManifest(scene!).complete).toBe(true);
  const { findings, notes } = await explain([scene!]);
  expect(findings, notes.join("\n")).toMatchObject([{ kernel: { name: "read_pages" }, cause: { kind: "bad-index" } }]);
}

/** Every step of a capture ends in a rename: of the core, a file or the manifest. */
const SIGNAL_AT_STEP = `
const fs = require("node:fs");
const rename = fs.renameSync;
let step = 0;
fs.renameSync = (from, to) => {
  rename(from, to);
  if (!to.startsWith(process.cwd()) || ++step !== Number(process.env.STEP)) return;
  fs.writeFileSync("../signalled", "");
  process.kill(process.env.TO_GROUP ? 0 : process.pid, process.env.SIGNAL);
};
require("node:module").syncBuiltinESMExports();`;

function signalledAtStep(variables: NodeJS.ProcessEnv): Sandbox {
  return new Sandbox(standInEnv(variables))
    .write("../steps.cjs", SIGNAL_AT_STEP)
    .write("../bin/node", `#!/bin/sh\nexec '${process.execPath}' --require "$SANDBOX/steps.cjs" "$@"\n`);
}

describeWith(NEEDS, "a recorder that is killed", () => {
  test.each([
    ["raise", []],
    ["abort", [{ kernel: { name: "read_pages" } }]],
  ])("before the fault: the program ends as under %s, which leaves %j", async (mode, findings) => {
    const place = new Sandbox(standInEnv({ FAULTSCENE_ON_FAULT: mode })).write("empty.log", "healthy\n");
    const { child, prints, ended } = place.start(
      `mkfifo ../gate; exec $RUN sh -c 'echo before; cat ../gate; ${CRASHES}; echo status $?'`,
    );
    await prints("before");
    child.kill("SIGKILL");
    await place.run(": > ../gate");
    expect((await ended).stdout).toBe(OUTPUT[mode]);
    await place.expectNothingLeft();
    expect((await explain([place.cwd])).findings).toMatchObject(findings);
  });

  test.each(["raise", "abort"])(
    "at each step of a capture: the program ends as under %s, and the partial scene opens",
    async (mode) => {
      let step = 1;
      // A replay has many more steps, and each takes two processes.
      for (let isKilled = true; isKilled; step += mode === "raise" ? 3 : 1) {
        const place = signalledAtStep({ FAULTSCENE_ON_FAULT: mode, SIGNAL: "SIGKILL", STEP: String(step) });
        const done = await place.run(`exec $RUN ${REPORTING_CRASH}`);
        isKilled = done.signal === "SIGKILL";
        expect(done.stdout, `step ${step}`).toBe(OUTPUT[mode]);
        await place.expectNothingLeft();
        const [scene] = place.scenes();
        const { notes } = await explain([scene!]);
        expect(notes.join().includes("partial"), `step ${step}`).toBe(!readManifest(scene!).complete);
        // The program's own core is in the scene, or still beside it. With no core, the launches name the kernel.
        if (mode === "raise" && !readManifest(scene!).files.some(({ role }) => role === "probe")) continue;
        const [finding] = (await explain([place.cwd])).findings;
        expect(finding, `step ${step}`).toMatchObject({
          kernel: { name: "read_pages" },
          ...(mode === "abort" && { basis: "dump" }),
        });
      }
      expect(step).toBeGreaterThan(10);
    },
  );

  test("while its own processes are stuck in the driver: they end too", async () => {
    const place = new Sandbox(standInEnv({ CUDA_MPS_PIPE_DIRECTORY: "stuck" }));
    const { child, ended } = place.start(`exec $RUN ${REPORTING_CRASH}`);
    await expect.poll(() => readdirSync(place.cwd), PATIENCE).toContain("stuck");
    child.kill("SIGKILL");
    expect((await ended).stdout).toBe(OUTPUT.raise);
    await place.expectNothingLeft();
  });
});

describeWith(NEEDS, "Ctrl-C and SIGTERM", () => {
  test.each(drawn(1, 10, 4).map((step, at) => [at % 2 ? "SIGINT" : "SIGTERM", step]))(
    "%s to the whole job at step %i of a capture under abort does not cost the scene",
    async (signal, step) => {
      const place = signalledAtStep({
        FAULTSCENE_ON_FAULT: "abort",
        SIGNAL: String(signal),
        STEP: String(step),
        TO_GROUP: "1",
      });
      const done = await place.run(`exec $RUN ${CRASHES}`);
      expect(place.read("../signalled")).toBe("");
      expect(done.signal).toBe("SIGABRT");
      await expectWholeCapture(place.scenes()[0]);
      await place.expectNothingLeft();
    },
  );

  test.each(drawn(1, 10, 4).map((step, at) => [at % 2 ? "SIGINT" : "SIGTERM", step]))(
    "%s to the whole job at step %i of a capture leaves a scene that names the kernel",
    async (signal, step) => {
      const place = signalledAtStep({ SIGNAL: String(signal), STEP: String(step), TO_GROUP: "1" });
      await place.run(`exec $RUN ${CRASHES}`);
      expect(place.read("../signalled")).toBe("");
      expect(readManifest(place.scenes()[0]!)).toMatchObject({ complete: true, verdict: { kernel: "read_pages" } });
      await place.expectNothingLeft();
    },
  );

  test.each(drawn(0, 400, 12).map((delay, at) => [at % 2 ? "SIGINT" : "SIGTERM", at % 4 < 2 ? 1 : -1, delay] as const))(
    "%s (to pid times %i) %i ms into the start ends everything",
    async (signal, sign, delay) => {
      const place = new Sandbox(standInEnv());
      const { child, ended } = place.start("exec $RUN sleep 1000");
      await sleep(delay);
      process.kill(sign * child.pid!, signal);
      expect(await ended).toEqual({ status: null, signal, stdout: "", stderr: "" });
      await place.expectNothingLeft();
      expect(readdirSync(place.cwd)).toEqual([]);
    },
  );
});

describeWith(NEEDS, "unruly programs", () => {
  test.each([
    ["forks", "if os.fork():\n  os.wait()\n  sys.exit(5)", 5],
    ["execs", "os.execvp('python3', ['python3', '-m', 'gpu'])", 1],
    ["closes its descriptors", "os.closerange(0, 4096)", 1],
    ["changes its folder", "os.chdir('/')", 1],
    [
      "daemonises, and is waited for",
      "reader, writer = os.pipe()\nif os.fork():\n  os.close(writer)\n  os.read(reader, 1)\n  sys.exit(0)\nos.setsid()\nif os.fork():\n  os._exit(0)",
      0,
    ],
  ])("one that %s before its fault gets its scene", async (_, prelude, ending) => {
    const program = `import gpu, os, sys\nprint('before', flush=True)\n${prelude}\ngpu.Gpu().fault()`;
    const place = new Sandbox(standInEnv()).write("program.py", program);
    const done = await place.run("exec $RUN python3 program.py");
    expect([done.status ?? done.signal, done.stdout]).toEqual([ending, "before\n"]);
    expect(place.scenes()).toHaveLength(1);
    await expectWholeCapture(place.scenes()[0]);
    await place.expectNothingLeft();
  });

  test("a daemon does not hold the run, and under abort its fault after the end leaves a core", async () => {
    const place = new Sandbox(abortingEnv()).write("daemon", `cat ../gate; ${CRASHES}; echo status $? > ../status`);
    const done = await place.run("mkfifo ../gate; exec $RUN sh -c 'setsid sh daemon >/dev/null 2>&1 </dev/null &'");
    expect(done).toMatchObject({ status: 0, stderr: "" });
    expect(place.processes().join()).not.toMatch(/relay|node/);
    await place.run(": > ../gate");
    await place.expectNothingLeft();
    expect(place.read("../status")).toBe("status 134\n");
    expect((await explain([place.cwd])).findings).toMatchObject([{ kernel: { name: "read_pages" } }]);
  });

  // More than 32 bits can count.
  test("one that prints 5 GB loses none of it, and only its end is kept", async () => {
    const place = new Sandbox().write(
      "program",
      `dd if=/dev/zero bs=1000000 count=5000 status=none; du -sk $TMPDIR > kept; printf '\\n%s\\n' "${FAULT_LINE}"; exit 1`,
    );
    const done = await place.run("$RUN sh program | wc -c; exit $PIPESTATUS");
    expect(done).toMatchObject({ status: 1, stdout: `${5e9 + FAULT_LINE.length + 2}\n` });
    expect(Number.parseInt(place.read("kept")!, 10)).toBeLessThan(9000);
    expect(tryReadText(place.scenes()[0]!, "output.log")).toBe(`${FAULT_LINE}\n`);
  });

  test("64 processes that fault at once get a scene each, and one report", async () => {
    const program = `import gpu, os
ready, go = os.pipe(), os.pipe()
for rank in range(64):
    if os.fork() == 0:
        os.environ["RANK"] = str(rank)
        device = gpu.Gpu()
        os.write(ready[1], b".")
        os.read(go[0], 1)
        device.fault()
for _ in range(64):
    os.read(ready[0], 1)
os.write(go[1], b"." * 64)
print({os.waitstatus_to_exitcode(os.wait()[1]) for _ in range(64)})`;
    const place = new Sandbox(standInEnv()).write("program.py", program);
    const done = await place.run("exec $RUN python3 program.py");
    expect(done).toMatchObject({ status: 0, stdout: "{1}\n" });
    expect(done.stderr).not.toContain("failed");
    const ranks = place.scenes().map((scene) => readManifest(scene).process.rank!);
    expect(ranks.sort((a, b) => a - b)).toEqual([...Array(64).keys()]);
    for (const scene of place.scenes()) await expectWholeCapture(scene);
    expect(done.stderr.match(/^fault: /gm)).toHaveLength(1);
    expect(readdirSync(place.cwd).sort()).toEqual(["faultscene", "program.py"]);
    await place.expectNothingLeft();
  });

  test("a crash loop keeps the first scene of each signature, and the latest", async () => {
    const place = new Sandbox(standInEnv({ FAULTSCENE_MAX_SCENES: "4" })).write("faultscene/notes/mine.txt", "mine");
    const [other] = drawn(1, 3, 1);
    const programs = Array.from({ length: 8 }, (_, turn) => (turn === other ? FAILS : CRASHES));
    for (const [turn, program] of programs.entries()) await place.run(`CUDA_TURN=${turn} $RUN ${program}`);
    const kept = place.scenes().filter((scene) => basename(scene) !== "notes");
    expect(kept.map((scene) => Number(readManifest(scene).variables.CUDA_TURN)).sort()).toEqual([0, other, 6, 7]);
    expect(place.read("faultscene/notes/mine.txt")).toBe("mine");
  });

  test.each(["café ünï 模型", "100%p 'a' $b:c"])("every path may be under %j", async (name) => {
    const place = new Sandbox(standInEnv(), name);
    const folders = 'TMPDIR="$PWD/t m p" XDG_CACHE_HOME="$PWD/ca che" XDG_STATE_HOME="$PWD/st ate"';
    const done = await place.run(`mkdir 't m p'; ${folders} exec faultscene run --out 'mes scènes' -- ${CRASHES}`);
    expect(done.status).toBe(1);
    expect(done.stderr).toContain("scene saved in 'mes scènes/read_pages-");
    await expectWholeCapture(place.scenes(join(place.cwd, "mes scènes"))[0]);
  });
});

describeWith(NAMESPACES, "a disk that is full or read-only", () => {
  /** `disk` is a small file system of its own, whose content is copied to `saved` afterwards. */
  async function onDisk(options: string, script: string) {
    const place = new Sandbox(standInEnv()).write(
      "script",
      `mkdir disk; mount -t tmpfs -o ${options} none disk; ${script}; echo exit $?; cp -a disk saved`,
    );
    const done = await place.run(`${UNSHARE} sh script`);
    await place.expectNothingLeft();
    return { place, done, spares: place.scenes(join(place.temporary, "faultscene-scenes-0")) };
  }
  const FILL = "head -c 100M /dev/zero > disk/filler 2>/dev/null";

  test.each([
    ["read-only", "ro", "true", "EROFS"],
    ["full", "size=2m", FILL, "full"],
    ["out of inodes", "nr_inodes=1", "true", "ENOSPC"],
  ])("with the scenes' disk %s, the whole scene goes elsewhere", async (_, options, prepare, cause) => {
    const { done, spares } = await onDisk(options, `${prepare}; faultscene run --out disk/scenes -- ${CRASHES}`);
    expect(done.stdout).toBe("exit 1\n");
    expect(done.stderr).toContain(cause);
    expect(spares).toHaveLength(1);
    await expectWholeCapture(spares[0]);
  });

  test("a folder that cannot be made, though its parent exists", async () => {
    const { done, spares } = await onDisk("ro", `faultscene run --out /proc/no/scenes -- ${FAILS}`);
    expect([done.stdout, spares.length]).toEqual(["exit 1\n", 1]);
  });

  test.each(drawn(1500, 4000, 3))(
    "a disk of %i KiB that fills leaves a scene that says what was lost",
    async (size) => {
      const program = `sh -c 'seq 700000 >&2; exec ${CRASHES}'`;
      const { place, done } = await onDisk(`size=${size}k`, `faultscene run --out disk -- ${program} 2>/dev/null`);
      expect(done.stdout).toBe("exit 1\n");
      const [scene] = place.scenes(join(place.cwd, "saved"));
      await expectWholeCapture(scene);
      expect(readManifest(scene!).notes.join()).toContain("output.log could not be saved: ENOSPC");
      expect(tryReadText(scene!, "output.log")).toMatch(/\n700000\n/);
      for (const { path } of readManifest(scene!).files) expect(statSync(join(scene!, path)).isFile()).toBe(true);
    },
  );

  test("a disk that fills while the program runs, under the temporary folder too", async () => {
    const program = `sh -c '${FILL}; seq 100000 | tail -n 1; exec ${CRASHES}'`;
    const { place, done } = await onDisk(
      "size=2m",
      `mkdir elsewhere; TMPDIR=$PWD/disk faultscene run --out elsewhere -- ${program}`,
    );
    expect(done.stdout).toBe("100000\nexit 1\n");
    const { findings } = await explain([join(place.cwd, "elsewhere")]);
    expect(findings).toMatchObject([{ kernel: { name: "read_pages" }, basis: "dump" }]);
  });

  test("with nowhere at all to write, the program runs as it would have", async () => {
    const done = await new Sandbox().run(
      `${UNSHARE} sh -c 'for f in $TMPDIR /dev/shm /tmp; do mount --rbind $f $f; mount -o remount,bind,ro $f; done; nohup $RUN sh -c "kill -HUP \\$\\$; echo out; exit 6"'`,
    );
    expect(done).toMatchObject({
      status: 6,
      stdout: "out\n",
      stderr: "faultscene: nothing is recorded: no temporary folder can be written to\n",
    });
  });
});
