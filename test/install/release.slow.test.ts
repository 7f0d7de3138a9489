/** Builds the executable and the wheel once, and uses them with no Node.js on the PATH. */
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import iconv from "iconv-lite";
import { beforeAll, describe, expect, it } from "vitest";
import { isSupported } from "../../scripts/package/runtime.js";
import { NEEDS, PYTHON } from "../python/support.js";
import { fixture, ROOT, scratch } from "../support/cli.js";
import { FAULTING_PROGRAM, scenesIn, standInEnv } from "../support/driver.js";
import { describeWith, tool } from "../support/needs.js";

const SOURCES = ["package.json", "LICENSE", "assets", "bin", "dist", "probe", "python", "scripts", "src"];
const UTILITIES = ["sh", "ls", "grep", "base64"];
const VERDICT = "element 37 of argument 1 is 900000000";

// A distribution's Node.js links to its own libraries, and cannot be made into an executable.
const standsAlone = !process.config.variables.node_shared_openssl && process.platform === "linux";

it("a release takes only a Node.js that is still supported", () => {
  const supportedOn = (day: string) =>
    [20, 22, 23, 24, 25, 26, 28].filter((major) => isSupported(`${major}.1.0`, new Date(day)));
  expect([supportedOn("2026-12-25"), supportedOn("2027-05-01")]).toEqual([
    [22, 24, 26, 28],
    [24, 26, 28],
  ]);
});

describeWith(
  { ...NEEDS, "a Node.js that stands alone": standsAlone ? process.execPath : undefined },
  "a release",
  () => {
    const [release, path] = [scratch(), scratch()];
    const executable = join(release, `faultscene-linux-${process.arch}`);

    beforeAll(() => {
      // In a copy, as other tests are using this tree's probe.
      const cwd = scratch();
      for (const name of SOURCES) cpSync(join(ROOT, name), join(cwd, name), { recursive: true });
      symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
      execFileSync("node_modules/.bin/tsx", ["scripts/package/prebuild-probe.ts"], { cwd });
      execFileSync("node_modules/.bin/tsx", ["scripts/release.ts", "--out", release, "--unsupported"], { cwd });
      for (const name of UTILITIES) symlinkSync(tool(name)!, join(path, name));
    });

    function start([file, ...args]: string[], home = scratch(), more: NodeJS.ProcessEnv = {}) {
      const env = standInEnv({ PATH: path, HOME: home, XDG_CACHE_HOME: "", ...more });
      return { home, ...spawnSync(file!, args, { cwd: home, env, encoding: "utf8" }) };
    }

    it("records a fault with the executable, buffers and all", () => {
      const { stderr, status, home } = start([executable, "run", "--", PYTHON, FAULTING_PROGRAM]);
      expect([status, stderr]).toEqual([1, expect.stringContaining(VERDICT)]);
      expect(scenesIn(join(home, "faultscene"))).toHaveLength(1);
    });

    it("unpacks nothing for --help, and mends a cache that has lost a file", () => {
      const { stdout, home } = start([executable, "--help"]);
      expect([stdout, readdirSync(home)]).toEqual([expect.stringContaining("Usage: faultscene"), []]);
      const explain = () => start([executable, "explain", fixture("cores/misaligned.gz")], home).stdout;
      expect(explain()).toContain("`sumRows`");
      const [build] = readdirSync(join(home, ".cache/faultscene"));
      rmSync(join(home, ".cache/faultscene", build!, "node_modules"), { recursive: true });
      expect(explain()).toContain("`sumRows`");
    });

    it("reads a GBK log, whose decoder is outside the bundle", () => {
      const log = join(scratch(), "job.log");
      writeFileSync(log, iconv.encode("训练失败 RuntimeError: CUDA error: misaligned address\n", "gbk"));
      expect(start([executable, "explain", log]).stdout).toContain("训练失败");
    });

    function expectInheritanceKept(command: string) {
      const program = `sh -c 'grep SigIgn /proc/$$/status; ls /proc/$$/fd; ulimit -Sn'`;
      const under = (prefix: string) =>
        start([tool("sh")!, "-c", `trap '' HUP; ulimit -Sn 500; ${prefix} ${program} 7</dev/zero; exit`]).stdout;
      expect(under("")).toMatch(/1\n0\n.*\n7\n.*500\n$/s);
      expect(under(`${command} run --`)).toBe(under(""));
    }

    it("hands the program its caller's descriptors, limit and ignored SIGHUP", () => expectInheritanceKept(executable));

    describe("its wheel", () => {
      const venv = scratch();
      const [command, python] = [join(venv, "bin/faultscene"), join(venv, "bin/python")];

      beforeAll(() => {
        execFileSync(PYTHON, ["-m", "venv", "--without-pip", venv]);
        const wheel = readdirSync(release).find((name) => name.endsWith(".whl"))!;
        execFileSync(PYTHON, ["-m", "pip", "--python", python, "install", "--no-index", join(release, wheel)]);
      });

      it("gives the command", () => {
        expect(start([command, "run", "--", python, FAULTING_PROGRAM]).stderr).toContain(VERDICT);
        expect(start([python, "-m", "faultscene", "--help"]).stdout).toContain("Usage: faultscene");
        expectInheritanceKept(command);
      });

      it("can be turned off where Node.js cannot start", () => {
        for (const prefix of [command, `${python} -m faultscene`]) {
          const script = `ulimit -v 500000; FAULTSCENE_DISABLE=1 ${prefix} run -- sh -c 'exit 3'`;
          expect(start([tool("sh")!, "-c", script])).toMatchObject({ status: 3, stderr: "" });
        }
      });

      it("passes on a SIGUSR1 that comes while Node.js starts, and opens no inspector", () => {
        // A copy of the command, whose executable gets the signal at once. Node.js blocks it first of all.
        const folder = scratch();
        for (const name of ["faultscene", "faultscene-signals.so"]) cpSync(join(venv, "bin", name), join(folder, name));
        const early = `#!${python}
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.kill(os.getpid(), signal.SIGUSR1)
os.execve("${executable}", sys.argv, dict(entry.split("=", 1) for entry in open("/proc/self/environ").read().split("\\0")[:-1]))`;
        writeFileSync(join(folder, "faultscene-executable"), early, { mode: 0o755 });
        const program =
          "import signal, sys, time; signal.signal(signal.SIGUSR1, lambda *_: sys.exit(9)); time.sleep(60)";
        expect(start([join(folder, "faultscene"), "run", "--", python, "-c", program])).toMatchObject({
          status: 9,
          stderr: "",
        });
        expect(start([command, "run", "--", "sh", "-c", "echo $LD_PRELOAD $NODE_OPTIONS"]).stdout).not.toMatch(
          /signals|inspect/,
        );
      });

      it("says what the Jupyter kernel lacks", () => {
        expect(start([python, "-m", "faultscene.jupyter"]).stderr).toContain("pip install ipykernel");
      });

      it("gives pytest its option", () => {
        const home = scratch();
        writeFileSync(join(home, "test_it.py"), "import gpu\ndef test_it(): gpu.Gpu().fault()");
        const pytestFolder = start([PYTHON, "-c", "import site; print(site.getsitepackages()[0], end='')"]).stdout;
        const PYTHONPATH = [dirname(FAULTING_PROGRAM), pytestFolder].join(delimiter);
        const { status, stdout } = start([python, "-m", "pytest", "--faultscene"], home, { PYTHONPATH });
        expect([status, stdout]).toEqual([1, expect.stringContaining("fault: `read_pages`")]);
      });
    });
  },
);
