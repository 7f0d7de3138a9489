import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { redactReport } from "../../../src/bundle/bundle.js";
import { explain } from "../../../src/explain/explain.js";
import { openScene } from "../../../src/scene/open.js";
import { SceneWriter } from "../../../src/scene/writer.js";
import { scratch } from "../../support/cli.js";
import { ascendScene, recordScene } from "../../support/scenes.js";
import { ascendLog, type Launched, recordOf } from "./records.js";

const ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered\n";
const BLOCKING = { CUDA_LAUNCH_BLOCKING: "1" };
const TWO_KERNELS: Launched[] = [
  ["gather", 10],
  ["scale", 20],
];
const TWO_LINES: Launched[] = [
  ["gather", 10],
  ["gather", 20, "0x2000"],
];

const traceback = (file: string, name: string) =>
  `Traceback (most recent call last):\n  File "/app/model.py", line 20, in forward\n  File "${file}", line 7, in ${name}\n${ILLEGAL}`;
const IN_LAUNCH = traceback("/lib/site-packages/triton/backends/nvidia/driver.py", "__call__");
const asserted = (place: string) =>
  `${place}: unknown: block: [0,0,0], thread: [0,0,0] Assertion \`row < n\` failed.\n`;

/** The stated line, the suspects' lines, and the stated shape. */
async function joined(log: string, records: object[], variables = {}) {
  const [finding] = (await explain([recordScene(log, records, variables)])).findings;
  const suspects = finding?.causes?.flatMap((cause) => ("place" in cause ? Number(cause.place?.split(":")[1]) : []));
  return [finding?.process?.stack?.[0]?.line, suspects ?? [], finding?.arguments?.[0]?.buffer?.shape];
}
const NOTHING = [undefined, [], undefined];

describe("a kernel that the log names", () => {
  const LONG = `${"very_".repeat(12)}long`;

  it.each<[string, string, object, unknown[]]>([
    ["has its one line, though it was not the last", ascendLog("gather_0"), recordOf(TWO_KERNELS), [10, [], [4]]],
    [
      "has only suspects if two lines launch it",
      ascendLog("gather"),
      recordOf(TWO_LINES),
      [undefined, [20, 10], undefined],
    ],
    [
      "is told from its other launches by its tensors",
      ascendLog("gather", "0x1000"),
      recordOf(TWO_LINES),
      [10, [], [4]],
    ],
    [
      "has no certain shape once launches are lost",
      ascendLog("gather"),
      recordOf(TWO_KERNELS, { isPartial: true }),
      [10, [], undefined],
    ],
    [
      "may be from a line that has left the ring",
      ascendLog("gather"),
      recordOf(TWO_LINES, { isPartial: true, launches: [{ site: 1, passed: [] }] }),
      [undefined, [20, 10], undefined],
    ],
    [
      "may be from Inductor",
      ascendLog("gather"),
      recordOf(TWO_KERNELS, { hasInductor: true }),
      [undefined, [10], undefined],
    ],
    ["is known by the end of a long name", ascendLog(LONG.slice(-49)), recordOf([[LONG, 10]]), [10, [], [4]]],
    ["gets nothing if it is not Triton's", ascendLog("MatMul"), recordOf(TWO_KERNELS), NOTHING],
    ["gets nothing from another process", ascendLog("gather", undefined, 7), recordOf(TWO_KERNELS), NOTHING],
  ])("%s", async (_, log, record, expected) => {
    expect(await joined(log, [record])).toEqual(expected);
  });

  it("gives its names to the tensors of a dump, which keep their places", async () => {
    const { folder, manifest, files } = openScene(ascendScene());
    const dumped = (await explain([folder])).findings[0]!;
    const record = recordOf([["GatherV2", 10, dumped.arguments![1]!.buffer!.address]]);
    const scene = new SceneWriter(scratch(), { ...manifest, files: [] });
    for (const { path, role, share } of files) scene.copy({ path, role: role as "log", share }, join(folder, path));
    scene.write({ path: "triton/record.json", role: "triton-record", share: "data" }, JSON.stringify(record));
    const [finding] = (await explain([scene.folder])).findings;
    expect([finding?.cause, finding?.process?.stack?.[0]?.line]).toEqual([dumped.cause, 10]);
    expect(finding?.arguments?.[1]).toMatchObject({ name: "indices", buffer: { name: "rows", shape: [64] } });
  });
});

describe("a fault with no kernel's name", () => {
  it.each<[string, string, object, unknown[]]>([
    ["has the last launches as suspects", ILLEGAL, {}, [undefined, [20, 10], undefined]],
    ["puts last the launch that only met the error", IN_LAUNCH, {}, [undefined, [10, 20], undefined]],
    ["is that launch's own if launches block", IN_LAUNCH, BLOCKING, [20, [], [4]]],
    ["is then not Triton's if another call met it", traceback("/lib/torch/f.py", "linear"), BLOCKING, NOTHING],
    ["is the kernel's that alone holds the assert", asserted("/app/gather.py:4"), {}, [10, [], [4]]],
    ["is no kernel's for sure if two hold it", asserted("/app/k.py:3"), {}, NOTHING],
    ["is not Triton's if none does", asserted("Loss.cu:9"), {}, NOTHING],
    [
      "gets nothing if no kernel caused it",
      "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n",
      {},
      NOTHING,
    ],
  ])("%s", async (_, log, variables, expected) => {
    expect(await joined(log, [recordOf(TWO_KERNELS)], variables)).toEqual(expected);
  });

  it("takes the record of its own rank", async () => {
    const records = [0, 1].map((rank) => recordOf([["gather", 10 + rank]], { process: { pid: 100 + rank, rank } }));
    expect(await joined(`[rank1]: ${ILLEGAL}`, records)).toEqual([undefined, [11], undefined]);
  });

  it("shows none of the record's names at level minimal", async () => {
    const report = await explain([recordScene(ILLEGAL, [recordOf([["secret_kernel", 10]])])]);
    expect(JSON.stringify(report)).toContain("secret_kernel");
    expect(JSON.stringify(await redactReport(report, "minimal"))).not.toMatch(/secret_kernel|model\.py|0x1000/);
  });
});

it("a damaged record is a note, and the finding stands", async () => {
  const scene = recordScene(ILLEGAL, [recordOf(TWO_KERNELS)]);
  writeFileSync(join(scene, "triton/record-0.json"), '{"faultsceneTritonRecord":1,');
  const { findings, notes } = await explain([scene]);
  expect([findings.length, notes.join()]).toEqual([1, expect.stringContaining("record-0.json is damaged")]);
});
