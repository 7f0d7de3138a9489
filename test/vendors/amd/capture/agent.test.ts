import { execFileSync, spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DEFAULT_SETTINGS } from "../../../../src/run/settings.js";
import { planArming } from "../../../../src/vendors/amd/capture/arming.js";
import { builtOnce } from "../../../support/cache.js";
import { explainJson, fixture } from "../../../support/cli.js";
import { writeFile } from "../../../support/files.js";
import { describeWith, tool } from "../../../support/needs.js";
import { codeObjectFor, LLVM, RUNTIME_LINE, waveDump } from "../support.js";
import { machine } from "./machine.js";

const AGENT = "lib/librocm-debug-agent.so.2";
const MAIN = "int start(const char *); int main(int count, char **words) { return start(words[1]); }";
const FAULT = `"echo '${RUNTIME_LINE}' >&2; false"`;

describeWith({ ...LLVM, cc: tool("cc") }, "the debug agent", ({ cc }) => {
  const [runtime, agent] = [fixture("rocm/runtime.c"), fixture("rocm/agent.c")];
  const built = builtOnce([readFileSync(runtime), readFileSync(agent), MAIN], (cwd) => {
    execFileSync(cc, ["-shared", "-fPIC", "-o", "libruntime.so", runtime, "-ldl"], { cwd });
    execFileSync(cc, ["-shared", "-fPIC", "-o", "agent.so", agent], { cwd });
    execFileSync(cc, ["-xc", "-", "-o", "app", "-L.", "-lruntime", "-Wl,-rpath,$ORIGIN"], { cwd, input: MAIN });
  });

  /** `./app COMMAND` starts the runtime, then runs the command. */
  function withAgent() {
    const made = machine(AGENT, "ROCM_PATH");
    const at = (name: string) => join(made.folder, name);
    copyFileSync(join(built, "agent.so"), at(`install/${AGENT}`));
    mkdirSync(at("install/bin"));
    for (const name of ["app", "install/bin/rocminfo"]) symlinkSync(join(built, "app"), at(name));
    copyFileSync(codeObjectFor("gfx90a"), at("object"));
    return { ...made, at, report: () => explainJson(made.scene()) };
  }

  function crash(flags: string[], { stored = undefined as bigint | undefined, waves = 1, ranks = 1 } = {}) {
    const { at, run, scene, report } = withAgent();
    writeFileSync(at("waves"), `${waveDump(at("object"), { stored })}\n`.repeat(waves));
    const script = `objects=\${ROCM_DEBUG_AGENT_OPTIONS##*objects=}; objects=\${objects%% *}
      cp object "$objects/1_memory___42_offset_0x5000_size_$(wc -c < object)"; cp object "$objects/unrelated"
      ${`WAVES=waves ./app ${FAULT};`.repeat(ranks)}`;
    const done = run(script, flags);
    return { done, files: readdirSync(join(scene(), "amd")), scene: scene(), ...report() };
  }

  test("each rank's dump, and the one code object that matters, are gathered and explained", () => {
    const { done, files, findings } = crash([], { ranks: 2 });
    expect(done).toMatchObject({
      status: 134,
      stderr: expect.stringContaining("`scatter` wrote 4 bytes at 0x7f00aa000044"),
    });
    const dump = expect.stringMatching(/^waves-\d+\.log$/);
    expect(files).toEqual(["code-object-0.co", dump, dump]);
    expect(findings).toMatchObject([{ stack: [{ line: 7 }] }]);
  });

  test("at level detail the instruction before the PC is the access, whatever the registers hold", () => {
    const { done, findings } = crash(["--level", "detail"], { stored: 0n });
    expect(done.stderr).toContain("run much slower");
    expect(findings).toMatchObject([{ stack: [{ line: 7 }], access: { kind: "write", bytes: 4 } }]);
    expect(findings[0]!.access!.address).toBeUndefined();
  });

  test("a dump over the budget keeps the answer, and the count of waves", () => {
    const [one, many] = [crash([]), crash(["--max-size", "1M"], { waves: 500 })];
    const stopped = ({ findings }: typeof one) =>
      Number.parseInt(findings[0]!.facts!.find(({ label }) => label === "waves stopped")!.value, 10);
    expect(readFileSync(join(many.scene, "amd", many.files[1]!)).length).toBeLessThan(512 << 10);
    expect([many.findings[0]!.summary, stopped(many)]).toEqual([one.findings[0]!.summary, 500 * stopped(one)]);
    expect(many.notes.join()).toContain("only the first wave at each place");
  });

  test("where it would abort every program, it stays off, and the user is told why", () => {
    const { status, stdout, stderr } = withAgent().run("./app 'echo healthy'", [], { RESTRICTED: "1" });
    expect([status, stdout]).toEqual([0, "healthy\n"]);
    expect(stderr).toMatch(/debug agent is off.*restriction error/);
  });

  test.each([
    ["RUNTIME_VERSION=11", [], "brings a ROCm whose debug interface"],
    ["UNDER_PROFILER=1", [], "under rocprofv3"],
    ["FAULTSCENE_ROCM_FOLDER=/no/such/folder RESTRICTED=1", [], "another node"],
    ["RESTRICTED=1", ["--no-probe"], "`--no-probe` keeps it out"],
  ])(
    "with %s %j the program reaches its own fault, and the scene says why it has no waves",
    (variables, flags, why) => {
      const { run, report } = withAgent();
      run(`${variables} ./app ${FAULT}`, flags);
      expect(report()).toMatchObject({ findings: [{ category: "memory-fault" }] });
      expect(report().notes.join()).toContain(why);
    },
  );

  test.each([
    [90008, 0],
    [100300, 0],
    [90402, 134],
  ])("on target %i, a second process ends with %i if the driver serves only one", (version, status) => {
    const { folder, at } = withAgent();
    writeFile(at("sys/class/kfd/kfd/topology/nodes/1/properties"), `gfx_target_version ${version}\n`);
    const env = { ...process.env, ROCM_PATH: at("install"), ONE_DEBUGGER: at("object") };
    const armed = planArming({ env, root: folder }, DEFAULT_SETTINGS, at("run"))!;
    expect(spawnSync(at("app"), ["./app"], { cwd: folder, env: { ...env, ...armed.env } }).status).toBe(status);
  });

  test("if it aborts the program all the same, that is the finding", () => {
    const { run, report } = withAgent();
    expect(run("RESTRICTED=1 ./app").stderr).toContain("debug agent aborted the program: unable to enable");
    expect(report().findings).toMatchObject([
      { category: "install", advice: expect.arrayContaining([expect.stringContaining("--no-probe")]) },
    ]);
  });

  test.each(["libprofiler.so", "/own/librocm-debug-agent.so.2"])("the user's own %s is left alone", (tools) => {
    const { stdout } = withAgent().run('echo "$HSA_TOOLS_LIB$ROCM_DEBUG_AGENT_OPTIONS"', [], { HSA_TOOLS_LIB: tools });
    expect(stdout).toBe(`${tools}\n`);
  });
});
