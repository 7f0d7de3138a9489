import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PATHS } from "../../src/compilers/capture/record.js";
import { explain } from "../../src/explain/explain.js";
import { SceneWriter } from "../../src/scene/writer.js";
import { fixture, scratch } from "../support/cli.js";

async function adviceOf(output: string, record: object): Promise<string[]> {
  const scene = new SceneWriter(scratch(), { vendor: "none", level: "norm", command: ["build"], process: {} });
  scene.write({ path: PATHS.record, role: "metadata", share: "symbols" }, JSON.stringify(record));
  scene.write({ path: PATHS.output, role: "tool-output", share: "code" }, output);
  scene.update({ complete: true });
  return (await explain([scene.folder])).findings[0].advice;
}

test("the recorded block size replaces the general advice on an on-chip overflow", async () => {
  const output = `///------------------[ERROR][Triton][BEG]------------------
[ConvertLinalgRToBinary] encounters error:
loc("kernel.ttadapter.mlir":2:3): error: ub overflow, requires 3072256 bits while 1572864 bits available!
///------------------[ERROR][Triton][END]------------------
`;
  expect(await adviceOf(output, { kernel: "add", settings: { BLOCK: 32768 } })).toEqual([
    expect.stringMatching(/^BLOCK=16384 \(now 32768\) should fit/),
    expect.stringContaining("multibuffer=False"),
    expect.stringContaining("loop over sub-blocks"),
  ]);
});

test.each(["", "clang: note: diagnostic msg: /tmp/k-1a2b.sh\n"])(
  "a scene's crash has no advice on reducing",
  async (more) => {
    const printed = readFileSync(fixture("compilers", "nvptx-acquire-load", "stderr.txt"), "utf8");
    const output = printed.replace(/.*diagnostic msg.*\n/g, "") + more;
    expect(await adviceOf(output, {})).toEqual([expect.stringContaining("The back end has no instruction")]);
  },
);
