import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { condaTool, describeWith } from "../support/needs.js";
import { watchedPython } from "./support.js";

const BODY = `
import functools
class Model:
    def __call__(self, *pages):
        for page in pages:
            yield gpu.launch(page)
def step():
    return list(functools.partial(Model())(1, BAD_PAGE))
step()
gpu.synchronize()`.trimStart();

function pyenvPython(version: string): string | undefined {
  const versions = join(homedir(), ".pyenv/versions");
  const found = existsSync(versions) ? readdirSync(versions).find((name) => name.startsWith(`${version}.`)) : undefined;
  return found && join(versions, found, "bin/python");
}

for (const version of ["3.10", "3.11", "3.12", "3.13", "3.14"]) {
  const python = condaTool(`python${version.replace(".", "")}`, "python") ?? pyenvPython(version);
  describeWith({ [`Python ${version}`]: python }, `launches from Python ${version}`, () => {
    test("have their stack, through a generator and a call from C", () => {
      const { frames, launches } = watchedPython(BODY, { python }).json("probe.json");
      const stack = launches.at(-1).stack.map((at) => frames[at]);
      expect(stack.map((frame) => frame.function)).toEqual(["call", "launch", "__call__", "step", "<module>"]);
      expect(stack.slice(2).map(({ line }) => line)).toEqual([7, 9, 10]);
    });

    test("leave out a frame whose code has been freed", () => {
      const body = "exec('def once(): gpu.launch()\\nonce()', names := {'gpu': gpu})\nnames.clear()\ngpu.fault()";
      const { frames, launches } = watchedPython(body, { python }).json("probe.json");
      const functions = launches[0].stack.map((at) => frames[at].function);
      expect(functions.slice(0, 3)).toEqual(["call", "launch", undefined]);
    });
  });
}
