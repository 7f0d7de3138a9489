import { chmodSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { openScene } from "../../../../src/scene/open.js";
import { DUMP_NAMES, writeAscendFolder } from "../../../support/ascend/gather.js";
import { asPlog, faultMessages } from "../../../support/ascend/plog-writer.js";
import { bareEnv, explainJson, faultscene, fixture, scratch } from "../../../support/cli.js";
import { writeFile } from "../../../support/files.js";

const templates = scratch();
for (const level of ["brief", "norm", "detail"] as const) writeAscendFolder(join(templates, level), level);

interface Setup {
  flags?: string[];
  env?: Record<string, string>;
  chip?: string;
  driver?: string;
  behaviour?: string;
  prepare?(home: string): void;
}

function run({ flags = [], env, chip = "910B3", driver = "25.2.0", behaviour = "fault", prepare }: Setup = {}) {
  const home = scratch();
  const table = `| npu-smi ${driver} Version: ${driver} |\n| 0 ${chip} | OK | 90 |\n| 0 | 0000:C1:00.0 | 0 0 / 0 1 / 65536 |`;
  chmodSync(writeFile(join(home, "bin/npu-smi"), `#!/bin/sh\necho '${table}'\n`), 0o755);
  prepare?.(home);
  const done = faultscene(
    ["run", "--out", "scenes", ...flags, "--", fixture("ascend/stand-in.sh"), templates, behaviour],
    {
      cwd: home,
      env: { ...bareEnv(home), PATH: `${home}/bin:${process.env.PATH}`, ...env },
    },
  );
  const folders = existsSync(join(home, "scenes")) ? readdirSync(join(home, "scenes")) : [];
  const scene = folders[0] ? openScene(join(home, "scenes", folders[0])) : undefined;
  const setting = (label: string) => scene?.manifest.environment.find((fact) => fact.label === label)?.value;
  const saved = (role: string) =>
    scene?.files.filter((file) => file.role === role).map(({ path }) => path.split("/").at(-1));
  return { ...done, home, folders, scene, setting, saved, notes: scene?.notes.join("\n") };
}

describe("levels", () => {
  it.each(["brief", "norm", "detail"] as const)("%s is armed, gathered and explained", (level) => {
    const { stdout, stderr, status, folders, scene, saved, setting } = run({ flags: ["--level", level] });
    expect(status).toBe(1);
    expect(stdout).toMatch(new RegExp(`^scene=aic_err_${level}_dump .* lines=0\n$`));
    expect(stderr).toContain("`indices[37]` is 900000000");
    expect(folders).toEqual([expect.stringMatching(/^GatherV2-/)]);
    expect(scene?.manifest).toMatchObject({ vendor: "ascend", level, complete: true });
    expect(saved(level === "detail" ? "core" : "dump")).toEqual([DUMP_NAMES[level]]);
    expect(saved("metadata")).toHaveLength(1);
    expect(setting("Ascend dumps")).toBe(`${level}, set by faultscene run`);
    expect(explainJson(scene!.folder).findings).toHaveLength(1);
  });

  it("leaves nothing after a healthy run, and warns before it", () => {
    const { status, stderr, home } = run({ behaviour: "healthy", flags: ["--level", "detail"] });
    expect([status, existsSync(join(home, "scenes"))]).toEqual([0, false]);
    expect(stderr).toMatch(/size budget cannot cap[\s\S]*disturb other processes/);
  });

  it.each([
    [{ chip: "310P3" }, "this is Atlas inference series"],
    [{ chip: "Ascend950PR_9599" }, "this is Atlas 350"],
    [{ driver: "24.1.rc2" }, "needs driver 25.0.RC1"],
  ])("falls back from detail with %o, and says so", (machine, why) => {
    const { stdout, scene, notes } = run({ ...machine, flags: ["--level", "detail"] });
    expect([stdout, scene?.manifest.level, notes]).toEqual([
      expect.stringContaining("aic_err_brief_dump"),
      "brief",
      expect.stringContaining(why),
    ]);
  });

  it("says that CANN fell back to brief when detail leaves no core", () => {
    const { scene, notes } = run({ flags: ["--level", "detail"], behaviour: "shared-device" });
    expect([scene?.manifest.level, notes]).toEqual(["brief", expect.stringContaining("fell back")]);
  });

  it("names the level to use when norm saves no tensors", () => {
    const { notes, stderr } = run({ behaviour: "unregistered", flags: ["--level", "norm"] });
    expect(notes).toContain("--level brief");
    expect(stderr).toContain("`GatherV2` read from a bad address");
  });

  it("with no level saves an unregistered operator's tensors, as torch_npu alone would", () => {
    const { scene, saved, stderr } = run({ behaviour: "unregistered" });
    expect([scene?.manifest.level, saved("dump")]).toEqual(["brief", [DUMP_NAMES.brief]]);
    expect(stderr).toContain("`indices[37]` is 900000000");
  });

  it("takes FAULTSCENE_LEVEL for a choice", () => {
    expect(run({ behaviour: "healthy", env: { FAULTSCENE_LEVEL: "norm" } }).stdout).toContain("aic_err_norm_dump");
  });

  it("says that a short timeout kept CANN from writing", () => {
    const { stderr } = run({ behaviour: "short-timeout" });
    expect(stderr.replace(/\s+/g, " ")).toContain("timeout is 100 ms: under 500 ms, `brief` writes no file");
    expect(stderr).not.toContain("hardware errors");
  });

  it("with --no-buffers keeps no tensor, and says where those that torch_npu asked for are", () => {
    const { stdout, saved, notes, home } = run({ flags: ["--no-buffers"], behaviour: "torch-npu" });
    expect([stdout, saved("dump")]).toEqual(["scene= path= lines=0\n", []]);
    expect(notes).toContain(`left in ${home}/extra-info/data-dump/0.`);
  });
});

describe("the user's own settings", () => {
  const acl = (home: string) =>
    writeFile(join(home, "acl.json"), '{"dump":{"dump_scene":"lite_exception","dump_path":"from-acl"}}');

  it.each<[string, Setup, string, string]>([
    [
      "ASCEND_DUMP_SCENE over NPU_COLLECT_PATH",
      { env: { ASCEND_DUMP_SCENE: "aic_err_brief_dump", NPU_COLLECT_PATH: "collect" } },
      "brief, set by ASCEND_DUMP_SCENE",
      ".",
    ],
    [
      "NPU_COLLECT_PATH over acl.json",
      { env: { NPU_COLLECT_PATH: "collect", ASCEND_DUMP_PATH: "dump" }, prepare: acl },
      "norm, set by NPU_COLLECT_PATH",
      "collect",
    ],
    ["acl.json over the default", { prepare: acl }, "brief, set by acl.json", "from-acl"],
    [
      "torch_npu's file over acl.json",
      {
        env: { TORCH_ACL_INIT_CONFIG_PATH: "own.json" },
        prepare: (home) => [
          acl(home),
          writeFile(join(home, "own.json"), '{"dump":{"dump_scene":"aic_err_norm_dump"}}'),
        ],
      },
      "norm, set by own.json",
      ".",
    ],
    [
      "the folder of acl.json's other dumps",
      {
        prepare: (home) =>
          writeFile(join(home, "acl.json"), '{"dump":{"dump_kernel_data":"all","dump_path":"prints"}}'),
      },
      "brief, set by faultscene run",
      "prints",
    ],
    [
      "ASCEND_DUMP_PATH over ASCEND_WORK_PATH",
      { env: { ASCEND_DUMP_PATH: "dump", ASCEND_WORK_PATH: "work" } },
      "brief, set by faultscene run",
      "dump",
    ],
    [
      "ASCEND_WORK_PATH over the working directory",
      { env: { ASCEND_WORK_PATH: "work" } },
      "brief, set by faultscene run",
      "work",
    ],
  ])("hold: %s", (_, setup, dumps, folder) => {
    const { home, setting, saved, stderr } = run(setup);
    expect(setting("Ascend dumps")).toBe(dumps);
    expect(readdirSync(join(home, folder, "extra-info/data-dump/0"))).toContain(saved("dump")?.[0]);
    expect(stderr).toContain("`indices[37]` is 900000000");
  });

  it("are told what overrides what, and keep Triton's line information off", () => {
    const { notes, stdout } = run({
      flags: ["--level", "norm"],
      env: { ASCEND_DUMP_SCENE: "aic_err_brief_dump", NPU_COLLECT_PATH: "c", TRITON_DISABLE_LINE_INFO: "1" },
    });
    expect(notes).toMatch(/kept in place of `norm`[\s\S]*ASCEND_DUMP_SCENE overrides NPU_COLLECT_PATH/);
    expect(stdout).toBe("scene=aic_err_brief_dump path= lines=1\n");
  });

  it("do not hold when they name no scene", () => {
    const { stdout, stderr } = run({ env: { ASCEND_DUMP_SCENE: "brief" } });
    expect([stdout, stderr]).toEqual([
      expect.stringContaining("aic_err_brief_dump"),
      expect.stringContaining("has no effect"),
    ]);
  });

  it("keep an earlier run's dumps and logs out of the scene", () => {
    const { saved } = run({
      env: { ASCEND_DUMP_PATH: "dump", ASCEND_PROCESS_LOG_PATH: "logs" },
      prepare(home) {
        writeFile(join(home, "dump/extra-info/data-dump/0/exception_info.1.1.20250101000000000"), "old");
        writeFile(
          join(home, "logs/debug/plog/plog-999999999_20250101000000000.log"),
          asPlog(faultMessages({ kernel: "old" })),
        );
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150);
      },
    });
    expect(saved("dump")).toEqual([DUMP_NAMES.brief]);
    expect(saved("log")?.filter((name) => name?.startsWith("plog"))).toEqual([expect.stringContaining("_2026")]);
  });
});
