/** A replay brings each fault back, and a change that fixes it makes it go. */
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { faultNamed, faultsceneJson, faultsIn, nvcc, record, replay, sharedLibrary, WORK } from "./harness.mjs";

export async function checkReproduces(recorded) {
  const result = await replay(recorded, "replay");
  assert.deepEqual([result.status, result.reproduced], [0, true], JSON.stringify(result));
}

async function checkRunsClean(recorded, variant, ...options) {
  const result = await replay(recorded, variant, ...options);
  assert.deepEqual([result.status, result.replayed], [1, undefined]);
}

async function checkSanitizer(fault) {
  const recorded = await record(fault);
  const { reproduced, replayed } = await replay(recorded, "sanitize", "--sanitize");
  assert.ok(reproduced && replayed.thread);
  assert.deepEqual([replayed.block, replayed.thread], [recorded.finding.block, recorded.finding.thread]);
}

async function checkFixedBuild(format) {
  const fault = faultNamed("basic", "int32-overflow");
  const recorded = await record(fault);
  const source = join(WORK, `fixed-${format}.cu`);
  writeFileSync(source, fault.text.replace("int offset = slots[token]", "long offset = (long)slots[token]"));
  await checkRunsClean(recorded, format, "--kernel", await nvcc(source, `fixed.${format}`, `-${format}`));
  const unfixed = await nvcc(fault.source, `unfixed.${format}`, `-${format}`);
  assert.ok((await replay(recorded, `unfixed-${format}`, "--kernel", unfixed)).reproduced);
}

async function checkMoved(name) {
  const { label, scene, finding } = await record(faultNamed("basic", name));
  const env = { LD_PRELOAD: await sharedLibrary("occupy"), OCCUPY: finding.arguments[0].value };
  const { reproduced, addresses, replayed } = await faultsceneJson(`${label}.moved`, ["replay", scene], env);
  assert.deepEqual([reproduced, addresses, replayed.thread], [true, "moved", finding.thread]);
}

/** Beyond the basic ones, each has memory or a launch of another kind. */
const REPLAYED = [
  ...faultsIn("basic"),
  ...["host-pointer", "padding-expert", "stale-table", "jax-pallas"].map((name) => faultNamed("field", name)),
  ...["every-layer", "cooperative", "cluster", "staged-index"].map((name) => faultNamed("awkward", name)),
];
const FIXES = [
  ["basic", "bad-index", "index[777777]=3"],
  ["basic", "triton-bad-page", "page_table[37]=3"],
  ["basic", "torch-embedding", "idx[717]=0"],
  ["field", "short-matrix", "k=2176"],
];
/** Those in which one thread alone faults. */
const ONE_THREAD = [
  ...["bad-index", "int32-overflow", "misaligned", "shared-overrun", "null-in-call"].map((name) =>
    faultNamed("basic", name),
  ),
  faultNamed("field", "csr-row"),
];

export const replays = [
  ...REPLAYED.map((fault) => [`replay of ${fault.name}`, async () => checkReproduces(await record(fault))]),
  ...FIXES.map(([folder, name, fix]) => [
    `${name} runs clean with --set ${fix}`,
    async () => checkRunsClean(await record(faultNamed(folder, name)), "set", "--set", fix),
  ]),
  ...ONE_THREAD.map((fault) => [`the sanitizer names the same thread in ${fault.name}`, () => checkSanitizer(fault)]),
  ...["bad-index", "null-in-call"].map((name) => [`${name} replays at other addresses`, () => checkMoved(name)]),
  ...["cubin", "ptx"].map((format) => [`--kernel runs a fixed ${format}`, () => checkFixedBuild(format)]),
];
