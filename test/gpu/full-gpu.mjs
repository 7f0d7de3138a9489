/** These fill the GPU, so nothing else may use it meanwhile. */
import assert from "node:assert/strict";
import { faultNamed, record } from "./harness.mjs";
import { checkReproduces } from "./replays.mjs";
import { checkFacts } from "./reports.mjs";

async function checkServer(test) {
  const recorded = await record(faultNamed("server", "triton-server"));
  await checkReproduces(recorded);
  checkFacts(test, recorded);
  assert.equal(recorded.finding.arguments[1].buffer.name.replace(/^\w+\./, ""), "kv_caches[0]");
  assert.ok(recorded.finding.kernel.inGraph);
}

async function checkNoRoom(test) {
  const recorded = await record(faultNamed("capture", "full-gpu"));
  checkFacts(test, recorded);
  assert.equal(recorded.finding.arguments[1].buffer.savedBytes, 4 * 77);
}

async function checkEveryWarp(test) {
  const recorded = await record(faultNamed("capture", "every-warp"));
  checkFacts(test, recorded);
  assert.equal(recorded.finding.arguments[0].buffer.savedBytes, 4 * 77);
}

export const fullGpu = [
  ["a kernel on every warp of the GPU gives the verdict and its buffers", checkEveryWarp],
  ["a server's cache is named, with the line that captured the kernel, and it replays", checkServer],
  ["a GPU too full for a replay gives the verdict and its buffers, once the program has ended", checkNoRoom],
];
