/** Real Python programs that print an out-of-memory error, and then end in one way or another. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { explainJson, ROOT } from "../support/cli.js";
import { describeWith } from "../support/needs.js";
import { NEEDS, Sandbox } from "./support.js";

const START = `
import logging, multiprocessing, os, signal, subprocess, sys, traceback
class OutOfMemoryError(RuntimeError): pass
def step(): raise OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 79.15 GiB")
# One stream, since the order between two is lost when the recorder is late.
def say(error): print(error, file=sys.stderr)
def survive(show=lambda error: traceback.print_exc()):
    try: step()
    except OutOfMemoryError as error: show(error)
`;
const ILLEGAL = `RuntimeError("CUDA error: an illegal memory access was encountered")`;

async function run(body: string, flags = "") {
  const place = new Sandbox({ PYTHONPATH: join(ROOT, "python"), PYTHONUNBUFFERED: "1" }).write(
    "train.py",
    START + body,
  );
  const done = await place.run(`ulimit -c 0; exec faultscene run ${flags} -- python3 train.py`);
  expect(done.status).not.toBe(0);
  expect(done.stdout + done.stderr).toContain("Tried to allocate 2.00 GiB. GPU 0");
  const logged = /^faultscene: ([\w-]+):/.exec(place.terminationLog() ?? "")?.[1];
  return { logged, verdicts: place.scenes().map((scene) => explainJson(scene).findings[0]?.category), place, ...done };
}

describeWith(NEEDS, "an error that the program lived through", () => {
  test.each([
    ["a KeyError", `survive()\n{}["rank"]`],
    ["a KeyError, after a catch at the top", `try: step()\nexcept RuntimeError: traceback.print_exc()\n{}[1]`],
    ["a bare assert, after only its message", "survive(say)\nassert False"],
    ["a chain of others", `survive(logging.exception)\ntry: {}[1]\nexcept KeyError: raise RuntimeError("bad config")`],
    ["a crash", "survive()\nos.kill(os.getpid(), signal.SIGSEGV)"],
    ["being stopped", "survive()\nos.kill(os.getpid(), signal.SIGTERM)"],
  ])("is no verdict on %s", async (_, body) => {
    expect(await run(body)).toMatchObject({ logged: undefined, verdicts: [] });
  });

  test("gives way to a later fault, and is noted", async () => {
    const done = await run(`survive()\nraise ${ILLEGAL}`);
    expect(done).toMatchObject({ logged: "memory-fault", verdicts: ["memory-fault"] });
    expect(explainJson(done.place.scenes()[0]!).notes.join()).toMatch(
      /could not allocate 2.00 GiB. The program went on/,
    );
  });

  test("keeps the scene of its test or cell, but not the termination log", async () => {
    const tell =
      "from faultscene.recorder import Recorder\nsurvive(lambda error: say(error) or Recorder().reports('t', traceback.format_exc()))";
    const done = await run(`${tell}\n{}[1]`, "--on-fault raise");
    expect(done).toMatchObject({ logged: undefined, verdicts: ["out-of-memory"] });
    expect(await run(`${tell}\nstep()`, "--on-fault raise")).toMatchObject({
      logged: "out-of-memory",
      verdicts: ["out-of-memory"],
    });
  });

  test.each([
    ["comes again, uncaught", `survive()\ntry: {}[1]\nexcept KeyError: traceback.print_exc()\nstep()`],
    ["breaks its own handler", "survive(lambda error: {}[1])"],
    ["is printed before an exit", "survive()\nsys.exit(1)"],
    ["is given up on", `survive()\nraise RuntimeError("no batch size fits")`],
    [
      "ends a worker",
      "worker = multiprocessing.get_context('fork').Process(target=step)\nworker.start(); worker.join()\n{}[1]",
    ],
    ["ends a child", "if sys.argv[1:]: step()\nsubprocess.run([sys.executable, 'train.py', 'child'], check=True)"],
  ])("is still the verdict when it %s", async (_, body) => {
    expect(await run(body)).toMatchObject({ logged: "out-of-memory", verdicts: ["out-of-memory"] });
  });
});
