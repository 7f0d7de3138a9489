import { join } from "node:path";
import { expect, test } from "vitest";
import { tryReadText } from "../../src/host/files.js";
import { readManifest } from "../../src/scene/open.js";
import { explainJson } from "../support/cli.js";
import { abortingEnv, standInEnv } from "../support/driver.js";
import { describeWith } from "../support/needs.js";
import { CRASHES, FAILS, FAULT_LINE, NAMESPACES, NEEDS, PATIENCE, Sandbox, UNSHARE } from "./support.js";

const AS_PID_1 = `exec ${UNSHARE} --pid --fork --mount-proc`;
const IN_CONTAINER = `${AS_PID_1} sh ${join(import.meta.dirname, "container.sh")}`;
const LAYER_WARNING = "/scenes is on the container's own layer";

/** The namespace's first process, by its number outside. */
const initOf = (pid: number) => Number(tryReadText(`/proc/${pid}/task/${pid}/children`));

describeWith(NAMESPACES, "run as PID 1", () => {
  test("SIGTERM from outside reaches the program, whose status is the container's", async () => {
    const { child, prints, ended } = new Sandbox().start(
      `${AS_PID_1} $RUN sh -c 'trap "echo stopping; exit 3" TERM; sleep 1000 & echo ready; wait'`,
    );
    await prints("ready");
    process.kill(initOf(child.pid!), "SIGTERM");
    expect(await ended).toMatchObject({ status: 3, stdout: "ready\nstopping\n" });
  });

  test("a program with no handler dies of it, which as PID 1 itself it would not", async () => {
    const { child, prints, ended } = new Sandbox().start(`${AS_PID_1} $RUN sh -c 'echo ready; exec sleep 1000'`);
    await prints("ready");
    process.kill(initOf(child.pid!), "SIGTERM");
    expect((await ended).status).toBe(143);
  });

  test("orphans are reaped: the program's, and those of a command run in the container from outside", async () => {
    const place = new Sandbox().write("orphans", "for i in $(seq 50); do (true &); done\n");
    const { child, prints, ended } = place.start(`${AS_PID_1} $RUN sh -c 'sh orphans; echo ready; cat; exit 8'`);
    await prints("ready");
    const init = initOf(child.pid!);
    const entered = await place.run(`nsenter --target ${init} --user --preserve-credentials --pid sh orphans`);
    expect(entered).toMatchObject({ status: 0, stderr: "" });
    const children = () => tryReadText(`/proc/${init}/task/${init}/children`)!.trim().split(" ");
    await expect.poll(children, PATIENCE).toHaveLength(1);
    child.stdin!.end();
    expect((await ended).status).toBe(8);
  });

  test("a fault is saved before the container ends, and its verdict is in the termination log", async () => {
    const place = new Sandbox(standInEnv());
    const done = await place.run(`${IN_CONTAINER} $RUN ${CRASHES}`);
    expect(done.status).toBe(1);
    expect(done.stderr).not.toContain("layer");
    const [scene] = place.scenes();
    const [{ summary, signature, cause }] = explainJson(scene!).findings as any;
    expect(place.terminationLog()!.split("\n")).toEqual([
      `faultscene: memory-fault: ${summary}`,
      expect.stringMatching(/^at read_pages\.cu:4/),
      expect.stringMatching(/^from .*gpu\.py:\d+/),
      `because ${cause.text}`,
      `signature ${signature}, scene ${scene}`,
      "",
    ]);
  });

  test("a folder on the container's own layer is warned of before the program starts", async () => {
    const place = new Sandbox();
    const done = await place.run(`${IN_CONTAINER} faultscene run --out /scenes -- sh -c 'echo started >&2'`);
    expect(done.stderr).toMatch(new RegExp(`^faultscene: ${LAYER_WARNING}.*--out.*\nstarted\n$`));
    expect(place.terminationLog()).toBe("");
  });

  test("in a container that outlives the run, only a saved scene is warned of, unless it is a pod's", async () => {
    const place = new Sandbox({ FAULTSCENE_OUT: "/scenes" }).write(
      "session",
      `$RUN echo healthy; $RUN ${FAILS} 2>&1 | tail -n 1; KUBERNETES_SERVICE_HOST=pod $RUN true 2>&1; true`,
    );
    const { stdout, stderr } = await place.run(`${IN_CONTAINER} sh session`);
    const warning = expect.stringContaining(LAYER_WARNING);
    expect([stderr, ...stdout.split("\n")]).toEqual(["", "healthy", warning, warning, ""]);
  });

  test("under FAULTSCENE_DISABLE the program is PID 1, and nothing is said or saved", async () => {
    const place = new Sandbox({ FAULTSCENE_DISABLE: "1", FAULTSCENE_OUT: "/scenes" });
    const done = await place.run(`${IN_CONTAINER} $RUN sh -c 'echo $$ ${FAULT_LINE}; exit 1'`);
    expect(done).toMatchObject({ status: 1, stdout: `1 ${FAULT_LINE}\n`, stderr: "" });
    expect(place.terminationLog()).toBe("");
  });
});

describeWith(NEEDS, "the termination log", () => {
  test("keeps the program's own message, and fits the kubelet's 4096 bytes", async () => {
    const place = new Sandbox().write(
      "program",
      `printf 'my words' > $FAULTSCENE_TERMINATION_LOG; echo "${FAULT_LINE} ${"é".repeat(3000)}"; exit 1`,
    );
    await place.run("$RUN sh program");
    expect(place.terminationLog()).toMatch(/^my words\nfaultscene: memory-fault: /);
    expect(Buffer.byteLength(place.terminationLog()!)).toBeLessThan(4096);
  });

  test("that cannot be written costs nothing else", async () => {
    const place = new Sandbox();
    const done = await place.run(`faultscene run --termination-log no/such/log -- ${FAILS}`);
    expect(done).toMatchObject({ status: 1, stderr: expect.stringContaining("termination log failed: ENOENT") });
    expect(done.stderr.match(/termination log failed/g)).toHaveLength(1);
    expect(place.scenes()).toHaveLength(1);
  });

  test.each([
    ["the log", "raise", standInEnv, { basis: "launches" }, { status: 1 }],
    ["stderr, with no log,", "abort", abortingEnv, { basis: "dump", block: [37, 0, 0] }, { signal: "SIGABRT" }],
  ])("%s has the verdict while a rescue of buffers is stuck, under %s", async (where, _, env, finding, ending) => {
    // The second process, which rescues buffers, loads a driver that never returns.
    const place = new Sandbox(env()).write(
      "stuck.c",
      "#include <unistd.h>\n__attribute__((constructor)) static void stick(void) { while (access(GATE, F_OK)) usleep(20000); }",
    );
    await place.run(`mkdir stuck; cc -shared -fPIC -DGATE="\\"$PWD/gate\\"" -o stuck/libcuda.so.1 stuck.c`);
    const program = `import gpu, os; device = gpu.Gpu(); os.putenv("LD_LIBRARY_PATH", os.path.abspath("stuck")); device.fault()`;
    const hasLog = where === "the log";
    const { prints, ended } = place.start(
      `${hasLog ? "" : "unset FAULTSCENE_TERMINATION_LOG;"} exec $RUN python3 -c '${program}'`,
    );
    if (hasLog) await expect.poll(() => place.terminationLog() ?? "", PATIENCE).toMatch(/memory-fault: .*read_pages/);
    else await prints("; still saving");
    const [scene] = place.scenes();
    expect(readManifest(scene!)).toMatchObject({ complete: false, verdict: { kernel: "read_pages" } });
    expect(explainJson(scene!).findings).toMatchObject([finding]);
    place.write("gate", "");
    expect(await ended).toMatchObject(ending);
    if (hasLog) expect(place.terminationLog()!.match(/^faultscene:/gm)).toHaveLength(1);
  });
});
