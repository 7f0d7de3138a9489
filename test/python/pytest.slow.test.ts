import { spawnSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { readManifest } from "../../src/scene/open.js";
import { ROOT, scratch } from "../support/cli.js";
import { scenesIn } from "../support/driver.js";
import { describeWith } from "../support/needs.js";
import { NEEDS, PYTHON, pythonEnv } from "./support.js";

const FAULTING = `
from gpu import Gpu
gpu = Gpu()
def test_before(): gpu.launch(); gpu.synchronize()
def test_pages(): print("about to fault"); gpu.fault()
def test_after(): gpu.launch(); gpu.synchronize()
def test_plain(): assert 1 == 2
`;
const OUT_OF_MEMORY = `raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 79.15 GiB")`;

function pytest(source: string, flags: string[] = [], env: NodeJS.ProcessEnv = {}, start = ["-m", "pytest"]) {
  const cwd = scratch();
  writeFileSync(join(cwd, "test_it.py"), source);
  const done = spawnSync(PYTHON, [...start, "--faultscene", "--junitxml=junit.xml", ...flags], {
    cwd,
    env: pythonEnv(env),
    encoding: "utf8",
  });
  const scenes = existsSync(join(cwd, "faultscene")) ? scenesIn(join(cwd, "faultscene")) : [];
  const cases = readFileSync(join(cwd, "junit.xml"), "utf8").split("<testcase ");
  const junit = (name: string) => cases.find((text) => text.includes(` name="${name}"`));
  return { ...done, scenes, junit, tests: scenes.map((scene) => readManifest(scene).test) };
}

describeWith(NEEDS, "pytest --faultscene", () => {
  it("says so when the command is missing", () => {
    const cwd = scratch();
    cpSync(join(ROOT, "python"), join(cwd, "site"), { recursive: true });
    const env = { ...pythonEnv(), PATH: cwd, PYTHONPATH: join(cwd, "site") };
    const { stderr } = spawnSync(PYTHON, ["-m", "pytest", "--faultscene"], { cwd, env, encoding: "utf8" });
    expect(stderr).toMatch(/^ERROR: --faultscene: the faultscene command was not found/);
  });

  it.each([[[]], [["-n", "1"]]])("puts the report in the failing test, and ends as usual, with %j", (flags) => {
    const { status, stdout, stderr, scenes, tests, junit } = pytest(FAULTING, flags);
    expect([status, tests]).toEqual([1, ["test_it.py::test_pages"]]);
    expect(stdout).toMatch(/_ test_pages _[\s\S]*- faultscene -+\nfault: `read_pages`[\s\S]*_ test_after _/);
    expect(stdout).toMatch(/= faultscene =+\ntest_it.py::test_pages: .*read_pages[\s\S]*3 failed, 1 passed/);
    expect(stderr).toMatch(/^faultscene: scene saved in faultscene\/\S+\n$/);
    expect(junit("test_pages")).toContain("fault: `read_pages`");
    expect(junit("test_pages")).toMatch(/read_pages\.cu:4[\s\S]*because .* is 900000000/);
    expect(junit("test_after")).toContain("an earlier fault, in test_it.py::test_pages");
    expect(junit("test_plain")).not.toContain("scene saved");
    expect(readFileSync(join(scenes[0]!, "failure.log"), "utf8")).toContain("about to fault");
  });

  it("leaves a healthy run alone", () => {
    const { status, stdout, stderr, scenes } = pytest("def test_fine(): pass");
    expect([status, stderr, scenes]).toEqual([0, "", []]);
    expect(stdout).toContain("1 passed");
  });

  it("lists a fault that the test expected", () => {
    const source = "import gpu, pytest\ndef test_it():\n  with pytest.raises(RuntimeError): gpu.Gpu().fault()";
    const { status, stdout, tests } = pytest(source);
    expect([status, tests]).toEqual([0, ["test_it.py::test_it"]]);
    expect(stdout).toMatch(/= faultscene =+\ntest_it.py::test_it: /);
  });

  it("gives a fault at import to the file", () => {
    const { status, stdout, tests } = pytest("import gpu\ngpu.Gpu().fault()");
    expect([status, tests]).toEqual([2, ["test_it.py"]]);
    expect(stdout).toContain("fault: `read_pages`");
  });

  it("gives a child's fault to the test that started it", () => {
    const source = "import subprocess, sys\ndef test_it(): subprocess.run([sys.executable, '-m', 'gpu'], check=True)";
    const { junit, tests } = pytest(source);
    expect(tests).toEqual(["test_it.py::test_it"]);
    expect(junit("test_it")).toContain("fault: `read_pages`");
  });

  it("explains an error that only the traceback shows, once", () => {
    const { junit, tests } = pytest(`def test_one(): ${OUT_OF_MEMORY}\ndef test_two(): ${OUT_OF_MEMORY}`);
    expect(tests).toEqual(["test_it.py::test_one"]);
    expect(junit("test_one")).toContain("scene saved in");
    expect(junit("test_two")).toContain("The same error was met before, in test_it.py::test_one");
  });

  it("runs the tests unwatched when faultscene is disabled", () => {
    const { status, stdout, scenes } = pytest(FAULTING, [], { FAULTSCENE_DISABLE: "1" });
    expect([status, scenes]).toEqual([1, []]);
    expect(stdout).toContain("3 failed, 1 passed");
  });

  it("does not run a script twice that calls pytest.main", () => {
    const script = "import pytest; print('started'); pytest.main()";
    const { stdout } = pytest("def test_fine(): pass", [], {}, ["-c", script]);
    expect(stdout.match(/started\n/g)).toHaveLength(1);
    expect(stdout).toContain("nothing is recorded");
  });
});
