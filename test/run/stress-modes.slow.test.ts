/** The same promises as in stress.slow.test.ts, for crashes on the host, stuck jobs, `--nan`, `--guard` and out of memory. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { explain } from "../../src/explain/explain.js";
import { readManifest } from "../../src/scene/open.js";
import { TORCH_STAND_IN } from "../frameworks/processes/support.js";
import { fixture, ROOT, scratch } from "../support/cli.js";
import { gpuProgram, standInEnv } from "../support/driver.js";
import { condaTool, describeWith } from "../support/needs.js";
import { NEEDS, Sandbox } from "./support.js";

const SEGFAULT = "python3 -c 'import ctypes, torch; ctypes.string_at(8)'";

/** Starts `command`, which prints its own status, only once the recorder has had `signal`. */
async function afterRecorderGets(signal: NodeJS.Signals, place: Sandbox, command: string) {
  place.write("job", `echo before; cat ../gate; ${command}; echo status $?`);
  const started = place.start("mkfifo ../gate; exec $RUN sh job");
  await started.prints("before");
  started.child.kill(signal);
  await place.run(": > ../gate");
  return started;
}

describeWith(NEEDS, "a crash on the host", () => {
  test("ends the program when the recorder is gone", async () => {
    const place = new Sandbox(TORCH_STAND_IN);
    const { ended } = await afterRecorderGets("SIGKILL", place, SEGFAULT);
    expect((await ended).stdout).toBe("before\nstatus 139\n");
    await place.expectNothingLeft();
  });

  test("ends the program when the recorder never answers", async () => {
    const place = new Sandbox(TORCH_STAND_IN);
    const { child, prints, ended } = await afterRecorderGets("SIGSTOP", place, SEGFAULT);
    await prints("status 139");
    child.kill("SIGCONT");
    expect(await ended).toMatchObject({ status: 0, stderr: expect.not.stringContaining("failed") });
    await place.expectNothingLeft();
  });

  test("in 16 processes at once gives a scene each, and one report", async () => {
    const program = `import ctypes, os, torch
for _ in range(16):
    if os.fork() == 0:
        ctypes.string_at(8)
print({os.waitstatus_to_exitcode(os.wait()[1]) for _ in range(16)})
raise SystemExit(1)`;
    const place = new Sandbox(TORCH_STAND_IN).write("program.py", program);
    const done = await place.run("exec $RUN python3 program.py");
    expect(done).toMatchObject({ status: 1, stdout: "{-11}\n" });
    expect(place.scenes().map((scene) => readManifest(scene).complete)).toEqual(Array(16).fill(true));
    expect(done.stderr.match(/^fault: /gm)).toHaveLength(1);
    await place.expectNothingLeft();
  });
});

describeWith(NEEDS, "a stuck job", () => {
  const program = `import threading
lock = threading.Lock()
lock.acquire()
threading.Thread(target=lambda: [open("../gate").close(), lock.release()]).start()
with lock:
    print("went on")`;

  test("goes on when its recorder is killed, and the scene opens", async () => {
    const place = new Sandbox({ RUN: "faultscene run --hang 0.5 --" }).write("program.py", program);
    const { child, prints, ended } = place.start("mkfifo ../gate; exec $RUN python3 program.py");
    await prints("unless the job goes on");
    child.kill("SIGKILL");
    await place.run(": > ../gate");
    expect((await ended).stdout).toBe("went on\n");
    await place.expectNothingLeft();
    expect((await explain([place.cwd])).findings).toMatchObject([{ category: "hang" }]);
  });

  test("is not disturbed by processes that come and go as it is watched", async () => {
    const churn = "for turn in $(seq 40); do python3 -c 'import torch, time; time.sleep(0.02)'; done; echo done";
    const place = new Sandbox({ ...TORCH_STAND_IN, RUN: "faultscene run --hang 0.5 --" }).write("job", churn);
    expect(await place.run("exec $RUN sh job")).toMatchObject({ status: 0, stdout: "done\n", stderr: "" });
    expect(place.scenes()).toEqual([]);
    await place.expectNothingLeft();
  });
});

describeWith(NEEDS, "under guards", () => {
  test("threads allocate and free beside forks, with the recorder and its folder gone", async () => {
    const body = `
import os, threading
def churn():
    gpu.call("cuCtxSetCurrent", gpu.get("cuDevicePrimaryCtxRetain", 0))
    for size in range(1, 200): gpu.call("cuMemFree_v2", gpu.get("cuMemAlloc_v2", ctypes.c_size_t(size * 30001)))
    os.write(1, b"done\\n")
threads = [threading.Thread(target=churn) for _ in range(4)]
for thread in threads: thread.start()
for _ in range(20): os.waitpid(os.fork() or os._exit(gpu.driver.cuMemFree_v2(gpu.out)), 0)`;
    const place = new Sandbox(standInEnv({ RUN: "faultscene run --guard --" }));
    const job = `rm -rf "$TMPDIR"/faultscene-??????; python3 -W ignore ${gpuProgram(scratch(), body)}`;
    const { ended } = await afterRecorderGets("SIGKILL", place, job);
    expect((await ended).stdout).toBe(`before\n${"done\n".repeat(4)}status 0\n`);
  });
});

describeWith({ ...NEEDS, python: condaTool("python", "python") }, "PyTorch, with its recorder gone", ({ python }) => {
  /** The recorder's folder goes too, as when a cleaner of /tmp has been by. */
  const withoutFolder = (command: string) => `rm -rf "$TMPDIR"/faultscene-??????; ${command} 2>errors`;

  test("trains through a NaN", async () => {
    const place = new Sandbox({ RUN: "faultscene run --nan --" });
    const job = withoutFolder(`${python} -B ${fixture("nan", "cases.py")} log_of_zero >/dev/null`);
    const { ended } = await afterRecorderGets("SIGKILL", place, job);
    expect((await ended).stdout).toBe("before\nstatus 0\n");
    expect(place.read("errors")).not.toMatch(/faultscene|Traceback/);
  });

  test("ends with its own status when out of memory", async () => {
    const place = new Sandbox(standInEnv({ PYTHONPATH: join(ROOT, "test/support/pytorch") }));
    const job = withoutFolder(`${python} -B ${fixture("memory", "holders.py")} >/dev/null`);
    const { ended } = await afterRecorderGets("SIGKILL", place, job);
    expect((await ended).stdout).toBe("before\nstatus 7\n");
    expect(place.read("errors")).not.toContain("faultscene_probe");
  });
});
