import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderOf, ROOT } from "../support/cli.js";
import { describeWith, tool } from "../support/needs.js";

/** Before Python 3.13, a frame keeps the copy of its variables that it has handed out. */
const PROGRAM = `
import gc, sys, weakref
from faultscene_probe import fault
class Tensor: pass
def step():
    batch = Tensor()
    freed, before = weakref.ref(batch), set(sys.modules)
    fault.save(b"/dev/stdout", False)
    print([name for name in set(sys.modules) - before if not name.startswith("faultscene_probe")])
    from faultscene_probe.names import names_of
    print(*names_of({id(batch)}).values())
    del batch
    print(freed())
gc.disable()
step()
`;

describeWith({ python3: tool("python3") }, "the inventory of a program that lives on", ({ python3 }) => {
  test("imports nothing, and keeps no variable alive", () => {
    const folder = folderOf({ "program.py": PROGRAM, "json.py": "print('the program has its own json')" });
    const env = { ...process.env, PYTHONPATH: join(ROOT, "probe/python"), FAULTSCENE_PYTHON_HOOKS: "fault" };
    const printed = execFileSync("sh", ["-c", `${python3} ${folder}/program.py | cat`], { env, encoding: "utf8" });
    expect(printed).toMatch(/^\{"versions": \{"python": "3[^"]+"\}\}\n.*^\[\]\nbatch\nNone\n$/ms);
  });
});
