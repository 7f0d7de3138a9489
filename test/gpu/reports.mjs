/** No report has a wrong fact, and nearly none lacks one. */
import assert from "node:assert/strict";
import { judge } from "./facts.mjs";
import { faultsIn, record } from "./harness.mjs";

const LEAST_SHARE_RIGHT = 0.95;
const REQUIRED = ["category", "kernel", "kernelContains", "line", "launchLine", "grid", "blockDim", "arguments"];

export function checkFacts(test, { finding, truth }) {
  const { right, wrong, absent } = judge(finding, truth);
  if (absent.length > 0) test.diagnostic(`${right.length} right; absent: ${absent.join(" ")}`);
  // JAX leaves no line table in the kernels that it builds.
  const required = REQUIRED.filter((fact) => fact !== "line" || !/no line information/.test(finding.advice.join()));
  assert.deepEqual([...wrong, ...absent.filter((fact) => required.includes(fact))], []);
}

async function checkShare(test, faults) {
  const recorded = await Promise.all(faults.map((fault) => record(fault)));
  const verdicts = recorded.map(({ finding, truth }) => judge(finding, truth));
  const [right, all] = [verdicts.flatMap(({ right }) => right), verdicts.flatMap(Object.values).flat()];
  test.diagnostic(`${right.length} of ${all.length} facts right`);
  assert.ok(right.length >= LEAST_SHARE_RIGHT * all.length);
}

const folders = ["field", "basic", "asserts", "awkward", "hopper", "writers", "public"].map((folder) => [
  folder,
  faultsIn(folder),
]);

export const reports = folders.flatMap(([folder, faults]) =>
  faults.map((fault) => [`${folder}/${fault.name}`, async (test) => checkFacts(test, await record(fault))]),
);

export const scores = folders.map(([folder, faults]) => [
  `${folder}: 95% of the facts`,
  (test) => checkShare(test, faults),
]);
