/** What a scene holds: the very bytes that the program uploaded, and as much as its level says. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { faultNamed, faultsceneJson, record, WORK } from "./harness.mjs";
import { checkFacts } from "./reports.mjs";

async function checkRescue(test, name) {
  const recorded = await record(faultNamed("capture", name));
  const { tensors } = await faultsceneJson(`${name}.tensors`, [
    "tensors",
    recorded.scene,
    "--out",
    join(WORK, "tensors", name),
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

async function checkUnreachable(test) {
  const recorded = await record(faultNamed("capture", "pool"));
  checkFacts(test, recorded);
  assert.match(recorded.report.notes.join(" "), /2 buffers could not be saved: .*cannot be opened by another process/);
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
  ...["plain", "struct", "managed", "triton-expandable"].map((name) => [
    `the rescued bytes are those uploaded: ${name}`,
    (test) => checkRescue(test, name),
  ]),
  ["a pool's memory gives the verdict, and says why it is not saved", checkUnreachable],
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
