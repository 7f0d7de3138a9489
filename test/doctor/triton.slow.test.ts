import { execFileSync, execSync } from "node:child_process";
import { existsSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { doctor } from "../../src/doctor/doctor.js";
import { faultscene, scratch } from "../support/cli.js";
import { writeTree } from "../support/files.js";
import { condaTool, describeWith } from "../support/needs.js";
import { type Package, PYTHON, wheelhouse } from "./support.js";

/** The shared files are equal in size, so only their hashes tell them apart. Importing any of them fails. */
function triton(name: string, version: string, requires: string[] = []): Package {
  const mark = `raise SystemExit("${`${name} ${version}`.padEnd(30)}")\n`;
  const backend = name === "triton-ascend" ? "ascend" : "nvidia";
  const files = {
    "triton/__init__.py": mark,
    "triton/_C/libtriton.so": mark,
    "triton/errors.py": "",
    [`triton/backends/${backend}/driver.py`]: mark,
  };
  return { name, version, requires, files };
}

const NEEDS = { python3: PYTHON, pip: condaTool("jupyter", "python") };

describeWith(NEEDS, "environments made by pip", ({ pip: withPip }) => {
  const venv = scratch();
  const python = join(venv, "bin/python");
  const withNpu = writeTree(scratch(), { "dev/davinci0": "", "usr/local/Ascend/cann/set_env.sh": "" });
  let env: NodeJS.ProcessEnv;
  let site: string;

  beforeAll(() => {
    const wheels = wheelhouse([
      ...["3.2.0", "3.5.0", "3.6.0"].map((version) => triton("triton", version)),
      triton("triton-ascend", "3.2.0"),
      triton("triton-ascend", "3.2.1", [
        'triton==3.2.0; platform_machine == "x86_64"',
        'triton==3.5.0; platform_machine != "x86_64"',
      ]),
      triton("pytorch-triton-rocm", "3.5.0"),
      { name: "torch", version: "2.9.0", requires: ["pytorch-triton-rocm==3.5.0"] },
      { name: "xgrammar", version: "0.1.0", requires: ["triton>=3.6"] },
      { name: "bystander", version: "1.0", requires: ['triton; extra == "gpu"'] },
    ]);
    env = {
      ...process.env,
      PIP_NO_INDEX: "1",
      PIP_FIND_LINKS: wheels,
      PIP_DISABLE_PIP_VERSION_CHECK: "1",
      PIP_QUIET: "3",
    };
    // A link to a pip that is installed already, which takes seconds less than `ensurepip`.
    execFileSync(withPip, ["-m", "venv", "--without-pip", venv]);
    const packages = join("lib", readdirSync(join(venv, "lib"))[0]!, "site-packages");
    site = join(venv, packages);
    symlinkSync(join(withPip, "../..", packages, "pip"), join(site, "pip"));
  });

  beforeEach(() => {
    for (const name of readdirSync(site)) if (!/^pip\b/.test(name)) rmSync(join(site, name), { recursive: true });
  });

  const pip = (...commands: string[]) => {
    for (const command of commands) execFileSync(python, ["-m", "pip", ...command.split(" ")], { env, stdio: "pipe" });
  };
  const problems = async (root = withNpu) =>
    (await doctor({ python: venv, root, env: { ASCEND_HOME_PATH: join(withNpu, "usr/local/Ascend/cann") } })).problems;

  test.each([
    [["install triton-ascend==3.2.0"], undefined],
    [["install triton==3.2.0", "install triton-ascend==3.2.0"], "triton-not-removed"],
    [["install triton-ascend==3.2.0", "install triton==3.2.0"], "triton-overwritten"],
    [["install triton==3.2.0", "install triton-ascend==3.2.0", "uninstall -y triton"], "triton-files-missing"],
    [["install triton-ascend==3.2.1"], undefined],
    [["install triton==3.6.0", "install triton-ascend==3.2.1"], undefined],
    [["install triton-ascend==3.2.1", "install --force-reinstall triton==3.2.0"], "triton-overwritten"],
    [["install triton==3.6.0", "install --no-deps triton-ascend==3.2.1"], "triton-mixed"],
  ])("%j gives %s, and its fix works", async (commands, id) => {
    pip(...commands);
    const found = await problems();
    expect(found.map((problem) => problem.id)).toEqual(id ? [id] : []);
    if (!id) return;
    execSync(found[0]!.fix.join("\n"), { env, stdio: "pipe" });
    expect(await problems()).toEqual([]);
  });

  test("the package that brought community Triton back is named", async () => {
    pip("install triton-ascend==3.2.1 bystander", "install xgrammar");
    const done = faultscene(["doctor", "--python", python]);
    expect(done.status).toBe(1);
    expect(done.stdout).toContain(
      "triton 3.6.0 has overwritten triton-ascend 3.2.1 and now owns triton/; it is required by xgrammar 0.1.0",
    );
    expect(done.stdout).toContain(`${python} -m pip uninstall -y triton triton-ascend\n`);
    expect(done.stdout).not.toContain("bystander");
  });

  test("Triton-Ascend is a warning with no accelerator, and an error beside a GPU", async () => {
    pip("install triton-ascend==3.2.0");
    expect(await problems(scratch())).toMatchObject([{ id: "triton-ascend-without-npu", severity: "warning" }]);
    expect(await problems(writeTree(scratch(), { "dev/nvidiactl": "" }))).toMatchObject([
      { id: "triton-ascend-without-npu", severity: "error" },
    ]);
  });

  test("PyTorch's own Triton is the one to keep", async () => {
    pip("install torch", "install triton==3.6.0");
    const [problem] = await problems(scratch());
    expect(problem).toMatchObject({
      id: "triton-overwritten",
      fix: [expect.anything(), expect.stringContaining("install pytorch-triton-rocm==3.5.0")],
    });
  });

  test("start-up hooks add their paths, and run no code", async () => {
    const trace = join(scratch(), "ran");
    const hook = `import os; open(${JSON.stringify(trace)}, "w")\n`;
    const more = writeTree(scratch(), { "jax-0.6.0.dist-info/METADATA": "" });
    writeTree(site, { "hook.pth": `${hook}${more}\n`, "sitecustomize.py": hook });
    const { facts } = await doctor({
      python: venv,
      root: scratch(),
      env: { PYTHONPATH: writeTree(scratch(), { "site.py": hook, "os.py": hook }) },
    });
    expect(facts).toContainEqual({ label: "jax", value: "0.6.0", share: "minimal" });
    expect(existsSync(trace)).toBe(false);
  });
});
