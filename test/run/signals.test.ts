import { once } from "node:events";
import { expect, test } from "vitest";
import { describeWith } from "../support/needs.js";
import { NEEDS, Sandbox } from "./support.js";

/** Prints each signal that it gets. SIGUSR2 is sent last, and ends it. */
const COUNTER = `
import os, signal, sys
names = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2]
signal.pthread_sigmask(signal.SIG_BLOCK, names)
if "apart" in sys.argv:
    os.setpgid(0, 0)
print("ready", flush=True)
while (number := signal.sigwait(names)) != signal.SIGUSR2:
    print(number.name, flush=True)
for number in signal.sigpending():
    print(number.name)
sys.exit(9)
`;

describeWith(NEEDS, "signals under run", () => {
  test.each([
    ["the recorder", 1, ""],
    ["its process group", -1, ""],
    ["a group that the program has left", -1, "apart"],
  ])("each one sent to %s reaches the program once", async (_, sign, flag) => {
    const place = new Sandbox().write("counter.py", COUNTER);
    const { child, prints, ended } = place.start(`exec $RUN python3 counter.py ${flag}`);
    await prints("ready");
    const signals = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1"];
    for (const signal of signals) {
      process.kill(sign * child.pid!, signal);
      await prints(signal);
    }
    child.kill("SIGUSR2");
    expect(await ended).toEqual({ status: 9, signal: null, stdout: `ready\n${signals.join("\n")}\n`, stderr: "" });
    await place.expectNothingLeft();
  });

  test.each(["SIGINT", "SIGTERM", "SIGKILL", "SIGSEGV", "SIGABRT", "SIGPIPE", "SIGUSR1", "SIGXFSZ"])(
    "a program that dies of %s takes run with it",
    async (signal) => {
      const place = new Sandbox();
      const done = await place.run(`ulimit -c 0; exec $RUN sh -c 'echo last words; kill -${signal.slice(3)} $$'`);
      expect(done).toEqual({ status: null, signal, stdout: "last words\n", stderr: "" });
      await place.expectNothingLeft();
    },
  );

  test.each(["SIGWINCH", "SIGIO"])("%s is forwarded", async (signal) => {
    const { child, prints, ended } = new Sandbox().start(
      `exec $RUN bash -c 'trap "exit 9" ${signal}; echo ready; while :; do sleep 0.05; done'`,
    );
    await prints("ready");
    child.kill(signal as NodeJS.Signals);
    expect(await ended).toMatchObject({ status: 9, stderr: "" });
  });

  test("SIGUSR1 while Node.js starts reaches the program's handler, and no inspector is announced", async () => {
    // Node.js blocks it first of all, and this `node` does so a little sooner.
    const early = `#!/usr/bin/env python3
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.kill(os.getpid(), signal.SIGUSR1)
os.execv("${process.execPath}", sys.argv)`;
    const done = await new Sandbox()
      .write("early/node", early)
      .run(`PATH=$PWD/early:$PATH exec $RUN sh -c 'trap "exit 9" USR1; for i in $(seq 600); do sleep 0.05; done'`);
    expect(done).toMatchObject({ status: 9, stdout: "", stderr: "" });
  });

  test("a real-time signal gives a shell's status", async () => {
    expect((await new Sandbox().run("exec $RUN sh -c 'kill -40 $$'")).status).toBe(168);
  });

  test("the recorder leaves no core of its own", async () => {
    const script = "ulimit -c hard; $RUN sh -c 'ulimit -c 0; kill -ABRT $$'; ls";
    expect((await new Sandbox().run(script)).stdout).toBe("");
  });

  test("under nohup a hang-up ends neither of them", async () => {
    const { child, prints, ended } = new Sandbox().start(`exec nohup $RUN sh -c 'echo ready; cat; exit 4'`);
    await prints("ready");
    process.kill(-child.pid!, "SIGHUP");
    child.kill("SIGHUP");
    child.stdin!.end("alive\n");
    expect(await ended).toMatchObject({ status: 4, stdout: "ready\nalive\n" });
  });

  test("the program outlives a killed recorder, with its input and output", async () => {
    const place = new Sandbox();
    const { child, prints, ended } = place.start(
      `mkfifo gate; exec $RUN sh -c 'echo ready; cat gate; seq 100000 | tail -n 1; echo err >&2'`,
    );
    await prints("ready");
    child.kill("SIGKILL");
    await once(child, "exit");
    await place.run("echo on > gate");
    expect(await ended).toMatchObject({ stdout: "ready\non\n100000\n", stderr: "err\n" });
    await place.expectNothingLeft();
  });

  test("a killed launcher is told of, and its status is not taken for the program's success", async () => {
    const place = new Sandbox();
    const done = await place.run("exec $RUN sh -c 'echo ready; sleep 0.2; kill -KILL $PPID'");
    expect(done).toMatchObject({ signal: "SIGKILL", stderr: expect.stringContaining("the launcher was killed") });
    await place.expectNothingLeft();
  });

  test("a signal ends the wait for a reader that has stopped", async () => {
    const place = new Sandbox();
    const { child, prints } = place.start(
      `mkfifo out; exec 9<>out; exec $RUN sh -c 'head -c 200000 /dev/zero; echo written >&2' > out`,
    );
    await prints("written");
    const exited = once(child, "exit");
    const signalling = setInterval(() => child.kill("SIGTERM"), 200);
    const [status, signal] = await exited.finally(() => clearInterval(signalling));
    expect([0, "SIGTERM"]).toContain(status ?? signal);
    await place.expectNothingLeft();
  });
});
