/** What `bundle` prints, and what happens to a bundle or a scene that comes from someone else. */
import {
  createWriteStream,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { describe, expect, test } from "vitest";
import { ZipFile } from "yazl";
import { ShareLevel } from "../../src/model/common.js";
import { sceneFolderOf } from "../../src/scene/bundle.js";
import { openScene } from "../../src/scene/open.js";
import { SceneWriter } from "../../src/scene/writer.js";
import { prepareReplay } from "../../src/vendors/nvidia/replay/prepare.js";
import { bare, reportOf } from "../render/samples.js";
import { explainJson, faultscene, scratch } from "../support/cli.js";
import { DEMO_SCENE } from "../support/driver.js";
import { describeWith, tool } from "../support/needs.js";
import { ascendScene, compilerScene } from "../support/scenes.js";
import { filesIn } from "./marks.js";

function bundled(scene: string, ...flags: string[]): string {
  const zip = join(scratch(), "report.zip");
  expect(faultscene(["bundle", scene, "--out", zip, ...flags])).toMatchObject({ status: 0 });
  return zip;
}

const textOf = async (zip: string) => Object.values(await filesIn(zip)).join("\n");

describe("bundle", () => {
  const scene = ascendScene();

  test("says what goes in and what stays out, and a dry run writes nothing", () => {
    const cwd = scratch();
    const { stdout } = faultscene(["bundle", scene, "--dry-run", "--out", "report.zip"], { cwd });
    expect(stdout).toMatch(/^dry run: nothing was written; level symbols\n/);
    expect(stdout).toMatch(/the report holds[\s\S]*tensor shapes[\s\S]*files[\s\S]*report\.html[\s\S]*withheld/);
    expect(stdout).toMatch(/plog-4242\S* \(log, .*needs --share data/);
    expect(readdirSync(cwd)).toEqual([]);
  });

  test("writes a private file, and never over something else", () => {
    expect(statSync(bundled(scene)).mode & 0o777).toBe(0o600);
    const log = join(scratch(), "job.log");
    writeFileSync(log, "keep me");
    expect(faultscene(["bundle", scene, "--out", log]).status).toBe(2);
    expect(readFileSync(log, "utf8")).toBe("keep me");
  });

  test.each(ShareLevel.options)("explain opens one of level %s, and shows its report", async (level) => {
    const zip = bundled(scene, "--share", level);
    const report = explainJson(zip);
    expect(report).toEqual(JSON.parse((await filesIn(zip))["report.json"].toString()));
    expect(report.findings.map(({ category }) => category)).toEqual(["memory-fault"]);
  });

  test("tensors takes one of level data, and says what a lower one lacks", () => {
    const out = scratch();
    expect(faultscene(["tensors", bundled(scene, "--share", "data"), "--out", out]).status).toBe(0);
    expect(readdirSync(out)).toContain("indices.npy");
    expect(faultscene(["replay", bundled(scene)]).stderr).toContain("--share data");
  });

  test("replay makes the same launch from one of level data as from its scene", async () => {
    const zip = bundled(DEMO_SCENE, "--share", "data");
    const launchOf = async (path: string) => {
      const { plan, image } = await prepareReplay(openScene(await sceneFolderOf(path, "data")), {});
      // Folders differ, since the bundle is unpacked to one of its own.
      return { plan: JSON.stringify(plan).replace(/"[^"]*\/buffers\//g, '"'), image };
    };
    expect(await launchOf(zip)).toEqual(await launchOf(DEMO_SCENE));
    expect(faultscene(["replay", zip]).stderr).toContain("--trust");
  });

  test("for SCALE, it asks about NVIDIA's compiler", async () => {
    const body = (await filesIn(bundled(scene, "--for", "scale")))["report.md"].toString();
    expect(body).toContain("Does the program work with NVIDIA's compiler?");
  });
});

describeWith({ "clang-14": tool("clang-14") }, "a bundle of a compiler crash", () => {
  test("keeps the error text at level minimal, and the reproducer at level code", async () => {
    const scene = compilerScene();
    const [{ evidence }] = explainJson(bundled(scene, "--no-reduce", "--share", "minimal")).findings;
    expect(evidence[0].text).toContain("error in backend: Cannot select");
    const files = await filesIn(bundled(scene, "--no-reduce", "--share", "code"));
    expect(Object.keys(files)).toContain("scene/reproducer/reproduce.sh");
    expect(files["report.md"].toString()).toContain("The attached bundle holds the reproducer");
  });
});

describe("files outside the scene", () => {
  const FAILURE = "RuntimeError: CUDA error: an illegal memory access was encountered";

  test("are never bundled, whatever the manifest says", async () => {
    const parent = scratch();
    writeFileSync(join(parent, "outside.log"), `${FAILURE} OUTSIDE\n`);
    mkdirSync(join(parent, "scene"));
    symlinkSync(join(parent, "outside.log"), join(parent, "scene/link"));
    symlinkSync(parent, join(parent, "scene/folder"));
    const paths = ["../outside.log", "link", "folder/outside.log", join(parent, "outside.log")];
    const files = paths.map((path) => ({ path, role: "log", share: "data" as const }));
    new SceneWriter(join(parent, "scene"), { vendor: "nvidia", level: "norm", command: [], process: {}, files });
    expect(await textOf(bundled(join(parent, "scene"), "--share", "data"))).not.toContain("OUTSIDE");
  });

  test("give source lines to a bundle or an issue body only when asked", async () => {
    const [source, log] = ["k.cu", "job.log"].map((name) => join(scratch(), name));
    writeFileSync(source, "__global__ void step(int i) {\n  assert(i < 4);  // LOCAL\n}\n");
    writeFileSync(log, `${source}:2: void step(int): block: [1,0,0], thread: [5,0,0] Assertion \`i < 4\` failed.\n`);
    expect(JSON.stringify(explainJson(log))).toContain("LOCAL");
    expect(await textOf(bundled(log, "--share", "data"))).not.toContain("LOCAL");
    expect(faultscene(["explain", log, "--markdown"]).stdout).not.toContain("LOCAL");
    expect(await textOf(bundled(log, "--share", "code", "--local-sources"))).toContain("LOCAL");
  });
});

describe("a bundle from someone else", () => {
  /** A sound bundle with one more entry. `patch` changes its bytes, since the writer refuses bad names and sizes. */
  async function crafted({
    name = "scene/extra",
    mode = 0o100600,
    report = reportOf(bare()),
    format = 1,
    patch = (_: Buffer) => {},
  }) {
    const zip = new ZipFile();
    zip.addBuffer(Buffer.from(JSON.stringify({ faultsceneBundle: format, writer: "0", share: "data" })), "bundle.json");
    zip.addBuffer(Buffer.from(JSON.stringify(report)), "report.json");
    zip.addBuffer(readFileSync(join(ascendScene(), "scene.json")), "scene/scene.json");
    zip.addBuffer(Buffer.alloc(1 << 16), name, { mode });
    zip.end();
    const path = join(scratch(), "crafted.zip");
    await pipeline(zip.outputStream, createWriteStream(path));
    const bytes = readFileSync(path);
    patch(bytes);
    writeFileSync(path, bytes);
    return path;
  }
  const renamed = (to: string) => {
    const name = "q".repeat(to.length);
    const patch = (bytes: Buffer) => bytes.write(bytes.toString("latin1").replaceAll(name, to), "latin1");
    return { name, patch };
  };
  const declaring = (size: number) => (bytes: Buffer) =>
    bytes.writeUInt32LE(size, bytes.lastIndexOf("PK\x01\x02") + 24);

  test("opens when it is sound", async () => {
    expect(explainJson(await crafted({})).findings).toHaveLength(1);
  });

  test.each([
    ["a ../ path", renamed("scene/../../escaped"), /refused.*outside/],
    ["a ..\\ path", renamed("scene\\..\\..\\escaped"), /refused.*outside/],
    ["a link", { mode: 0o120777 }, /refused.*link/],
    ["4 GB in a few bytes", { patch: declaring(4e9) }, /bomb/],
    ["a newer format", { format: 9 }, /format 9.*upgrade/],
    ["a damaged report", { report: { schema: 1, findings: [{}] } }, /damaged: findings\.0/],
  ])("is refused with %s", async (_, entry, message) => {
    const zip = await crafted(entry);
    const temporary = scratch();
    for (const command of [["explain"], ["replay", "--trust"], ["tensors", "--out", "out"], ["bundle", "--dry-run"]]) {
      const done = faultscene([...command, zip], { cwd: temporary, env: { ...process.env, TMPDIR: temporary } });
      expect(done).toMatchObject({ status: 2, stderr: expect.stringMatching(message) });
    }
    expect(readdirSync(temporary)).toEqual([]);
  });

  test("is refused when an entry is larger than it says", async () => {
    const out = join(scratch(), "out");
    const done = faultscene(["tensors", await crafted({ patch: declaring(16) }), "--out", out]);
    expect([done.status, existsSync(out)]).toEqual([2, false]);
  });

  test("cannot name a scene of the reader's", async () => {
    const zip = await crafted({ report: reportOf(bare({ scene: ascendScene() })) });
    expect(Object.keys(await filesIn(bundled(zip, "--share", "data")))).not.toContain("scene/scene.json");
  });
});
