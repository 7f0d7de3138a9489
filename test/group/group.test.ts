import { describe, expect, it } from "vitest";
import { group } from "../../src/group/group.js";
import { suspectMachines } from "../../src/group/suspects.js";
import type { Occurrence } from "../../src/model/group.js";
import { sceneOf } from "../explain/support.js";
import { assertLine, xidLine } from "../logs/support.js";
import { writeAscendFolder } from "../support/ascend/gather.js";
import { faultscene, folderOf } from "../support/cli.js";

const fault = (kernel: string, host: string, device: number): Occurrence => ({
  signature: kernel,
  category: "memory-fault",
  vendor: "nvidia",
  summary: "",
  kernel,
  process: { host, device },
});

describe("group", () => {
  const folder = folderOf({
    "a.log": `2026-12-03T10:00:00Z ${assertLine(1)}`,
    "b.log": `2026-12-01T10:00:00Z ${assertLine(2)}`,
    "healthy.log": "step 1",
    "kern.log": `Dec 25 06:00:00 node9 kernel: ${xidLine(79, "GPU has fallen off the bus.")}`,
    "junk.bin": Buffer.alloc(100),
  });
  sceneOf(folder, assertLine(3), { process: { host: "node1" }, created: "2026-12-09T00:00:00Z" });
  for (const [host, day] of [
    ["node1", 5],
    ["node2", 4],
    ["node2", 6],
    ["node2", 7],
  ] as const) {
    const verdict = { category: "memory-fault" as const, signature: "recorded", summary: "gather \x1b[2Jfaulted" };
    sceneOf(folder, assertLine(3), { process: { host }, created: `2026-12-0${day}T00:00:00Z`, verdict });
  }

  it("counts scenes and logs by signature, and trusts a recorded verdict", async () => {
    expect(await group([folder])).toMatchObject({
      inputs: 9,
      groups: [
        {
          signature: "recorded",
          count: 4,
          firstSeen: "2026-12-04T00:00:00Z",
          lastSeen: "2026-12-07T00:00:00Z",
          hosts: [
            { host: "node2", count: 3 },
            { host: "node1", count: 1 },
          ],
        },
        { kernel: "nll_loss_kernel", count: 3, firstSeen: "2026-12-01T10:00:00Z", lastSeen: "2026-12-09T00:00:00Z" },
        { category: "hardware", hosts: [{ host: "node9" }] },
      ],
      notes: [expect.stringContaining("junk.bin is binary")],
    });
  });

  it("counts an Ascend dump only when no log tells of its fault", async () => {
    const { folder: both, dump } = writeAscendFolder(folderOf({}), "brief");
    expect((await group([both])).groups).toMatchObject([{ count: 1, category: "memory-fault" }]);
    expect((await group([dump])).groups).toMatchObject([{ count: 1 }]);
  });

  it("prints them, with no control characters", () => {
    const { stdout, status } = faultscene(["group", folder]);
    expect(status).toBe(0);
    expect(stdout).toMatch(/^8 faults with 3 signatures in 9 inputs\n\n4×: gather/);
    expect(stdout).toContain("node2 (3), node1 (1)");
    expect(stdout).not.toContain("\x1b");
  });
});

describe("a suspect machine", () => {
  const commonBugs = Array.from({ length: 900 }, (_, at) => fault(`bug${at % 7}`, `node${at % 20}`, at % 8));
  const kernels = ["softmax", "gemm", "norm", "rope"];

  it("is a GPU on which unrelated kernels fault", () => {
    const faults = [...commonBugs, ...kernels.map((kernel) => fault(kernel, "node3", 5))];
    expect(suspectMachines(faults)).toEqual([{ host: "node3", device: "5", kernels, count: 4 }]);
  });

  it("is the host, when they move between its GPUs", () => {
    const faults = [...commonBugs, ...kernels.map((kernel, device) => fault(kernel, "node3", device))];
    expect(suspectMachines(faults)).toEqual([{ host: "node3", kernels, count: 4 }]);
  });

  it("is not made by common bugs, a lone machine, or one-off bugs all over a fleet", () => {
    expect(suspectMachines(commonBugs)).toEqual([]);
    expect(suspectMachines(kernels.map((kernel) => fault(kernel, "laptop", 0)))).toEqual([]);
    expect(suspectMachines(commonBugs.map((one, at) => ({ ...one, signature: `${at}`, kernel: `k${at}` })))).toEqual(
      [],
    );
  });
});
