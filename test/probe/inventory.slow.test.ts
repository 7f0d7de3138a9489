import { spawnSync } from "node:child_process";
import { join } from "node:path";
import * as v from "valibot";
import { expect, test } from "vitest";
import { PythonInventory } from "../../src/execution/python-file.js";
import { rankInGroup } from "../../src/frameworks/distributed/identity.js";
import { faultscene, folderOf, ROOT, scratch } from "../support/cli.js";
import { standInEnv } from "../support/driver.js";
import { condaTool, describeWith } from "../support/needs.js";

const SUPPORT = join(ROOT, "test/support/pytorch");
const SPAWNING = `
import sys, torch.distributed as dist, torch.multiprocessing as mp
def work(rank):
    dist.init_process_group("gloo", init_method="file://" + sys.argv[1], rank=rank, world_size=2)
    if rank == 1:
        sys.modules["faultscene_probe.fault"].save(b"/dev/stdout", False)
    dist.barrier()
    dist.destroy_process_group()
if __name__ == "__main__":
    mp.spawn(work, nprocs=2)
`;

describeWith({ PyTorch: condaTool("python", "python") }, "PyTorch, on a stand-in allocator", ({ PyTorch: python }) => {
  function watched(args: string[], env: NodeJS.ProcessEnv = {}): string {
    const done = faultscene(["run", "--", python, ...args], {
      cwd: scratch(),
      env: standInEnv({ PYTHONPATH: SUPPORT, ...env }),
    });
    expect(done.status, done.stderr).toBe(0);
    return done.stdout;
  }

  test("the program's memory history is the same with faultscene as without", () => {
    const program = join(ROOT, "test/faults/capture/history.py");
    const alone = spawnSync(python, [program], { env: standInEnv({ PYTHONPATH: SUPPORT }), encoding: "utf8" });
    expect(alone.stdout, alone.stderr).toMatch(
      /^RESULT never on False .*^RESULT small ring True .*'alloc'.*^RESULT compiled/ms,
    );
    expect(watched([program])).toBe(alone.stdout);
  });

  test("the inventory leaves no trace, finds frozen tensors, and claims no more of the trace than it has", () => {
    const clean = { names: ["local", "odd[0]", "weights['layer'][0]"], same: true, warnings: 1, freed: true };
    expect(JSON.parse(watched([join(SUPPORT, "inventory.py")]))).toEqual({
      plain: clean,
      "no collector": clean,
      frozen: { ...clean, refrozen: false },
      traces: {
        ours: [true, true],
        theirs: [true, true],
        "ours again": [true, true],
        small: [false, true],
        grown: [false, true],
        state: [false, false],
      },
      "their entries": [],
    });
  });

  test("with cudaMallocAsync there is no trace, and the tensors are listed", () => {
    expect(JSON.parse(watched([join(SUPPORT, "inventory.py")], { STANDIN_BACKEND: "cudaMallocAsync" }))).toEqual({
      names: ["weights['layer'][0]"],
      parts: ["versions", "tensors", "tritonKernels"],
    });
  });

  test("an optimizer's steps are counted, with the time at which each ended", () => {
    const { optimizer } = JSON.parse(watched([join(SUPPORT, "steps.py")]).match(/^\{"optimizer".*/m)![0]);
    expect(optimizer).toMatchObject({ name: "Adam", counted: 3, seen: 3, ends: Array(3).fill(expect.any(String)) });
  });

  test("a worker of mp.spawn knows its rank", () => {
    const folder = folderOf({ "spawning.py": SPAWNING });
    const printed = watched([join(folder, "spawning.py"), join(folder, "store")], {
      PYTHONPATH: "",
      GLOO_SOCKET_IFNAME: "lo",
    });
    const inventory = v.parse(
      PythonInventory,
      Object.assign({}, ...printed.match(/^\{.*/gm)!.map((line) => JSON.parse(line))),
    );
    expect(rankInGroup(inventory)).toEqual({ rank: 1 });
    expect(rankInGroup({ processGroup: { rank: 0, size: 1 } })).toEqual({});
  });
});
