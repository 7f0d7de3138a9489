import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, scratch } from "../support/cli.js";
import { condaTool, describeWith } from "../support/needs.js";

const PROGRAM = `
import json, torch
from faultscene_probe.names import names_of

class Trap:
    def __getattribute__(self, name):
        raise SystemExit("the program's own code ran")

trap = Trap()
model = torch.nn.Sequential(torch.nn.Embedding(4, 4), torch.nn.BatchNorm1d(4))
caches = {"layers": [torch.ones(1), torch.ones(1)]}

def step(batch):
    ids = [id(tensor) for tensor in (batch, model[0].weight, model[1].running_mean, caches["layers"][1])]
    names = names_of(set(ids))
    print(json.dumps([names.get(each) for each in ids]))

step(caches["layers"][0])
`;

describeWith({ PyTorch: condaTool("python", "python") }, "tensors' names", ({ PyTorch: python }) => {
  test("are the shortest expressions that the program would use, found without running its code", () => {
    const path = join(scratch(), "program.py");
    writeFileSync(path, PROGRAM);
    const env = { ...process.env, PYTHONPATH: join(ROOT, "probe/python"), FAULTSCENE_PYTHON_HOOKS: "fault" };
    const names = JSON.parse(execFileSync(python, [path], { encoding: "utf8", env }));
    expect(names).toEqual(["batch", "model[0].weight", "model[1].running_mean", "caches['layers'][1]"]);
  });

  test("come with the temporaries that autograd saved and the paths of modules, and no hook is run", () => {
    const env = { ...process.env, PYTHONPATH: join(ROOT, "probe/python"), FAULTSCENE_PYTHON_HOOKS: "fault" };
    const printed = execFileSync(python, [join(ROOT, "test/support/pytorch/saved.py")], { encoding: "utf8", env });
    expect(JSON.parse(printed)).toEqual({ shapes: [[2, 2]], runs: 1, paths: ["Sequential.0"] });
  });
});
