/** What a scene holds: the very bytes that the program uploaded, and as much as its level says. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { judge } from "./facts.mjs";
import { execute, faultNamed, faultscene, faultsceneJson, nvcc, record, sharedLibrary, WORK } from "./harness.mjs";
import { checkFacts } from "./reports.mjs";

async function checkRescue(test, name, ...options) {
  const recorded = await record(faultNamed("capture", name), ...options);
  const { tensors } = await faultsceneJson(`${recorded.label}.tensors`, [
    "tensors",
    recorded.scene,
    "--out",
    join(WORK, "tensors", recorded.label),
  ]);
  const files = tensors.map(({ file }) => readFileSync(file));
  const uploads = [...recorded.run.stdout.matchAll(/^uploaded (\d+) (\d+)/gm)];
  assert.equal(uploads.length, 2);
  for (const [line, seed, count] of uploads) {
    const bytes = Buffer.from(new Int32Array(Number(count)).map((_, at) => 7 * at + Number(seed)).buffer);
    assert.ok(
      files.some((file) => file.subarray(-bytes.length).equals(bytes)),
      `no tensor holds what was ${line}: ${recorded.report.notes}`,
    );
  }
  checkFacts(test, recorded);
}

async function checkWhole(test, name, ...options) {
  const recorded = await record(faultNamed("capture", name), ...options);
  assert.deepEqual(judge(recorded.finding, recorded.truth).absent, []);
  checkFacts(test, recorded);
}

async function checkSandbox() {
  const [out, source] = [join(WORK, "scenes", "sandbox"), faultNamed("basic", "bad-index").source];
  const command = ["run", "--out", out, "--", await nvcc(source, "faults", "-lcuda"), "bad-index"];
  const { status } = await faultscene("sandbox", command, { LD_PRELOAD: await sharedLibrary("sandbox") });
  const [finding] = (await faultsceneJson("sandbox.explain", ["explain", out])).findings;
  assert.deepEqual([status, finding.cause.element.index], [1, [777777]]);
  assert.doesNotMatch(JSON.stringify(finding.facts), /page/);
}

async function checkSmallScene(folder, name) {
  const { scene } = await record(faultNamed(folder, name));
  const files = readdirSync(scene, { recursive: true }).map((name) => statSync(join(scene, name)).size);
  assert.ok(files.reduce((sum, bytes) => sum + bytes) < 10e6);
}

async function checkBrief() {
  const { finding, truth } = await record(faultNamed("basic", "triton-bad-page"), "--level", "brief");
  assert.deepEqual([finding.block, finding.cause.element.value], [truth.block, "900000000"]);
  assert.equal(finding.arguments[0].buffer.shape, undefined);
  assert.equal(finding.arguments[1].buffer.savedBytes, 64 * 8);
}

async function checkNorm() {
  const { finding } = await record(faultNamed("basic", "triton-bad-page"));
  const { shape, strides, dtype, summary } = finding.arguments[0].buffer;
  assert.deepEqual([shape, strides, dtype, summary.max], [[16, 1024], [1024, 1], "bfloat16", "1"]);
}

async function checkDetail(test) {
  const recorded = await record(faultNamed("basic", "shared-overrun"), "--level", "detail");
  checkFacts(test, recorded);
  const titles = recorded.finding.tables.map(({ title }) => title).join("\n");
  assert.match(titles, /^Registers/m);
  assert.match(titles, /^Shared memory/m);
  const target = `target cudacore ${join(recorded.scene, "core.nvcudmp")}`;
  assert.match((await execute("cuda-gdb", ["-nx", "-batch", "-ex", target, "-ex", "bt"])).stdout, /histogram/);
}

async function checkHang() {
  const { finding } = await record(faultNamed("basic", "hang"));
  assert.match(finding.summary, /1 warp of block \(2, 0, 0\) running, 3 at a barrier/);
}

async function checkWithoutCore() {
  const { finding, truth, report } = await record(faultNamed("basic", "bad-index"), "--no-core");
  assert.deepEqual(
    [finding.category, finding.kernel.name, finding.kernel.grid],
    [truth.category, truth.kernel, truth.grid],
  );
  assert.match(report.notes.join(" "), /--no-core/);
}

async function checkLambdaWithoutCore(test, name) {
  checkFacts(test, await record(faultNamed("asserts", name), "--no-core"));
}

export const captures = [
  ...["plain", "struct", "managed", "pinned", "pool", "unshared", "imported", "triton-expandable"].map((name) => [
    `the rescued bytes are those uploaded: ${name}`,
    (test) => checkRescue(test, name),
  ]),
  ...["constant", "triton-queued", "triton-long-graph"].map((name) => [
    `the answer is whole: ${name}`,
    (test) => checkWhole(test, name),
  ]),
  ["under abort, a pool's memory is rescued too", (test) => checkRescue(test, "pool", "--on-fault", "abort")],
  ["a kernel driver that refuses our requests costs only the page", checkSandbox],
  ["a small Triton fault has a scene of under 10 MB", () => checkSmallScene("basic", "triton-bad-page")],
  ["an assert in a large module has a scene of under 10 MB", () => checkSmallScene("asserts", "torch-index-add")],
  ["level brief gives the verdict, with no shapes", checkBrief],
  ["level norm has shapes, strides and dtypes", checkNorm],
  ["level detail has registers and shared memory", checkDetail],
  ["--hang says which warps wait where", checkHang],
  ["with no core, the launches name the kernel", checkWithoutCore],
  ...["torch-index-put", "torch-odd-embedding"].map((name) => [
    `with no core, an assert in a lambda gives its launch: ${name}`,
    (test) => checkLambdaWithoutCore(test, name),
  ]),
];
