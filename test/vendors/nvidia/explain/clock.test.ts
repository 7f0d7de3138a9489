/** A report must not depend on the speed of the machine that makes it. */
import { afterEach, expect, test, vi } from "vitest";
import { readSite } from "../../../../scripts/sass/kept-site.js";
import { diagnose } from "../../../../src/vendors/nvidia/explain/analysis/diagnose.js";
import { explainFault } from "../../../../src/vendors/nvidia/explain/findings.js";
import { Budget } from "../../../../src/vendors/nvidia/isa/emulator/budget.js";
import { fixture } from "../../../support/cli.js";
import { launch, packed, record, region, sceneWith } from "../../../support/execution.js";
import { coreBytes } from "../support.js";

afterEach(() => vi.unstubAllGlobals());

/** Runs `work` on a machine where each look at a clock finds it `tickMs` later, and we get `share` of a processor. */
function withClock<Result>(tickMs: number, work: () => Result, share = 1): Result {
  let now = 0;
  const tick = () => (now += tickMs);
  vi.stubGlobal("performance", { now: tick });
  vi.stubGlobal("process", {
    ...process,
    cpuUsage: (since) => ({ user: 1000 * share * tick() - (since?.user ?? 0), system: 0 }),
  });
  return work();
}

test("a search that runs out of steps stops at the same block on a fast machine and a slow one", () => {
  const { site } = readSite(fixture("causes", "sites", "csr-end.br"));
  const [fast, slow] = [0, 1].map((tick) =>
    withClock(tick, () => diagnose({ ...site, warp: undefined }, new Budget(15_000))),
  );
  expect(fast.notes.join()).toMatch(/\d+ of \d+ blocks within the limit of steps/);
  expect(slow).toEqual(fast);
});

/** An exited warp and many unfinished launches, of which only the last has the slot that overflows. */
function explainRivals() {
  const [keys, slots] = [0x7fe62a000000n, 0x7fe783e00000n];
  const buffers = Array.from({ length: 20 }, (_, at) =>
    region(slots + BigInt(4096 * at), new Int32Array(1024).fill(at === 19 ? 600_000 : at)),
  );
  const launches = buffers.map(({ start }, at) =>
    launch("_ZN2kv6appendILi12EEEvNS_5CacheEPKis", {
      blockDim: [16, 8, 1],
      stack: [{ function: "main", file: "train.py", line: at + 1 }],
      ...packed(packed(keys, 4096, 655360).parameters, start, Buffer.of(0xf7, 0xff)),
    }),
  );
  const scene = sceneWith(record(launches, [region(keys, 5 * 2 ** 30), ...buffers]), {
    core: coreBytes("int32-overflow"),
  });
  return explainFault(scene.files.find(({ role }) => role === "core")?.source, scene, []);
}

test("the same launch is picked from its rivals on both", () => {
  const [fast, slow] = [0, 2].map((tick) => withClock(tick, explainRivals));
  expect(fast.finding).toMatchObject({ causes: [{ kind: "int32-overflow" }], process: { stack: [{ line: 20 }] } });
  expect(fast.notes.join()).not.toContain("ran out of time");
  expect([slow.finding, slow.notes]).toEqual([fast.finding, fast.notes]);
});

test("time spent waiting for a processor does not count", () => {
  const [idle, busy] = [withClock(0, explainRivals), withClock(1000, explainRivals, 0.001)];
  expect([busy.finding, busy.notes]).toEqual([idle.finding, idle.notes]);
});

test("a report says when the clock ended the analysis", () => {
  const { finding, notes } = withClock(1000, explainRivals);
  expect(finding.causes.map(({ kind }) => kind)).not.toContain("int32-overflow");
  expect(notes.join()).toContain("ran out of time on this machine");
});
