/** Real launchers, with the stand-in driver for a GPU. */
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { expect, it } from "vitest";
import { explain } from "../../../src/explain/explain.js";
import { group } from "../../../src/group/group.js";
import { BIN, fixture, scratch } from "../../support/cli.js";
import { scenesIn, standInEnv } from "../../support/driver.js";
import { condaTool, describeWith, tool } from "../../support/needs.js";

const WATCH = [BIN, "run", "--"];
const SIZE = 3;

/** Runs a job in a new folder, which then holds its log and its scenes. */
function runJob([launcher, ...words]: string[], faulting: number[], env: NodeJS.ProcessEnv = {}) {
  const folder = scratch();
  const rank = ["python3", fixture("jobs/rank.py"), scratch(), SIZE, ...faulting].map(String);
  const done = spawnSync(launcher!, [...words, ...rank], { cwd: folder, env: standInEnv(env), timeout: 90_000 });
  writeFileSync(join(folder, "job.log"), Buffer.concat([done.stdout, done.stderr]));
  const manifests = scenesIn(join(folder, "faultscene")).map((scene) =>
    JSON.parse(readFileSync(join(scene, "scene.json"), "utf8")),
  );
  return { folder, manifests, status: done.status };
}

async function expectRankOne({ folder, manifests, status }: ReturnType<typeof runJob>) {
  const process = { host: hostname(), rank: 1, job: expect.any(String) };
  expect(status).toBeGreaterThan(0);
  expect(manifests).toMatchObject([{ complete: true, process }]);
  const fault = { category: "memory-fault", kernel: { name: "read_pages" } };
  expect((await explain([folder])).findings).toMatchObject([{ ...fault, basis: "dump", process }]);
  expect((await explain([join(folder, "job.log")])).findings).toMatchObject([{ ...fault, process: { rank: 1 } }]);
  expect((await group([folder])).groups).toMatchObject([{ count: 1, kernel: "read_pages" }]);
}

const STAND_IN = { cc: tool("cc"), python3: tool("python3") };

describeWith({ ...STAND_IN, mpirun: tool("mpirun") }, "a real mpirun job", ({ mpirun }) => {
  const local = ["--mca", "oob_tcp_if_include", "lo", "--mca", "plm", "isolated"];
  const launch = [mpirun, "--allow-run-as-root", "--oversubscribe", "--tag-output", ...local, "-n", String(SIZE)];

  it("with run around it", () => expectRankOne(runJob([...WATCH, ...launch], [1])));

  it("with run inside it", () => expectRankOne(runJob([...launch, ...WATCH], [1])));

  it.each([
    ["around", [...WATCH, ...launch]],
    ["inside", [...launch, ...WATCH]],
  ])("in which all ranks fault at once gives one finding, with run %s it", async (_, command) => {
    const { folder, manifests } = runJob(command, [0, 1, 2]);
    const ranks = manifests.map(({ process }) => process.rank);
    expect(new Set(ranks).size).toBe(ranks.length);
    const { findings } = await explain([folder]);
    expect(findings).toMatchObject([{ basis: "dump", kernel: { name: "read_pages" } }]);
    const faulted = findings[0]!.ranks?.filter(({ state }) => state === "faulted") ?? [findings[0]!.process!];
    expect(faulted.map(({ rank }) => rank)).toEqual(expect.arrayContaining(ranks));
  });
});

describeWith({ ...STAND_IN, torch: condaTool("python", "python") }, "a real torchrun job", ({ torch }) => {
  const local = ["--standalone", "--local-addr=127.0.0.1"];
  const launch = [torch, "-m", "torch.distributed.run", ...local, `--nproc-per-node=${SIZE}`, "--no-python"];

  it("with run around it", () => expectRankOne(runJob([...WATCH, ...launch], [1])));

  it("with run inside it", () => expectRankOne(runJob([...launch, ...WATCH], [1])));
});
