import { join } from "node:path";
import { expect, test } from "vitest";
import { explain } from "../../../src/explain/explain.js";
import { type ProcessStacks, stacksText, type Thread } from "../../../src/frameworks/processes/stacks/file.js";
import { localWaits } from "../../../src/frameworks/processes/stuck/local.js";
import { ranksIn, standstillOf } from "../../../src/frameworks/processes/stuck/ranks.js";
import { folderOf } from "../../support/cli.js";
import { ALL_REDUCE, BARRIER, BROADCAST, processOf, QUEUE, rankAt, stacksOf, threadAt } from "./samples.js";

const secondsOf = (...ranks) => standstillOf(ranksIn(ranks, "job", "host"), ranks.length)?.seconds;
const findingsOf = async (...files) =>
  (await explain([folderOf(Object.fromEntries(files.map((file, at) => [join(`${at}`, "stacks.json"), file])))]))
    .findings;

test("the files of several hosts give one finding, which leads with the rank that is unlike the others", async () => {
  const ranks = [ALL_REDUCE, ALL_REDUCE, ["/app/data.py read 9"], ALL_REDUCE].map((stack, rank) => rankAt(rank, stack));
  const findings = await findingsOf(stacksOf(ranks.slice(0, 2), 4), stacksOf(ranks.slice(2), 4));
  expect(findings).toMatchObject([
    { summary: "rank 2 is blocked, while ranks 0-1, 3 have waited for 30 s in all_reduce" },
  ]);
  expect(findings[0]?.waits?.roots.map((at) => findings[0]?.waits?.nodes[at]?.rank)).toEqual([2]);
});

test("a rank with no stacks is only a suspect", async () => {
  const [finding] = await findingsOf(stacksOf([rankAt(0, ALL_REDUCE)], 2));
  expect(finding).toMatchObject({ causes: [{ kind: "rank-without-dump", certainty: "doubtful", ranks: [1] }] });
  expect(finding?.process?.rank).toBeUndefined();
});

test.each([
  ["the fewest", [ALL_REDUCE, BROADCAST, ALL_REDUCE], 1],
  ["one that has run ahead to a barrier", [BARRIER, ALL_REDUCE], 0],
  ["none, if they are as many", [BROADCAST, ALL_REDUCE], undefined],
])("where all are in collectives, the odd one is %s", async (_, stacks, rank) => {
  const [finding] = await findingsOf(
    stacksOf(
      stacks.map((stack, at) => rankAt(at, stack)),
      stacks.length,
    ),
  );
  expect([finding?.process?.rank, finding?.cause]).toEqual([rank, undefined]);
});

test("ranks are stuck only if they wait for one that neither works nor waits for requests", () => {
  const serving = [
    "/lib/python3.12/selectors.py select 1",
    "/lib/python3.12/socketserver.py serve_forever 1",
    "/app/a.py f 1",
  ];
  expect(secondsOf(rankAt(0, ALL_REDUCE), rankAt(1, QUEUE))).toBe(30);
  expect(secondsOf(rankAt(0, BROADCAST), rankAt(1, QUEUE))).toBe(0);
  expect(secondsOf(rankAt(0, BARRIER), rankAt(1, serving))).toBe(0);
  expect(secondsOf(rankAt(0, ALL_REDUCE), { ...rankAt(1, QUEUE), worked: 2 })).toBe(2);
  expect(secondsOf(rankAt(0, ALL_REDUCE, { asleep: 1 }), rankAt(1, QUEUE))).toBe(1);
});

test.each([
  ["a lock", ["/app/a.py f 1"], "with self.lock:", 1],
  ["a queue", QUEUE, "waiter.acquire()", 0],
  ["a semaphore", ["/app/a.py f 1"], "self.ready.acquire()", 0],
  [
    "a pool's next task",
    ["/lib/python3.12/multiprocessing/synchronize.py __enter__ 1", "/lib/python3.12/multiprocessing/queues.py get 1"],
    "return self._semlock.__enter__()",
    0,
  ],
])("a process alone that waits for %s", (_, stack, source, count) => {
  const thread = threadAt(1, stack, { awaits: "waking" });
  thread.python[0]!.source = source;
  expect(localWaits([processOf(1, [thread])])).toHaveLength(count);
});

test("a loader whose batches are slow, but come, is not stuck", () => {
  const main = processOf(1, [
    threadAt(1, ["/site-packages/torch/utils/data/dataloader.py _try_get_data 1", "/app/a.py f 1"]),
  ]);
  const fetch = threadAt(2, [
    "/app/a.py __getitem__ 5",
    "/site-packages/torch/utils/data/_utils/worker.py _worker_loop 1",
  ]);
  const secondsWith = (asleep: number) => {
    const sender = threadAt(3, ["/lib/python3.12/multiprocessing/queues.py _feed 1"], { asleep });
    return localWaits([main, { ...processOf(2, [fetch, sender]), parent: 1 }])[0]?.seconds;
  };
  expect([secondsWith(1), secondsWith(30)]).toEqual([1, 30]);
});

const loaderWith = (worker: Thread, sends: boolean, ...others: ProcessStacks[]) => {
  const main = threadAt(1, ["/site-packages/torch/utils/data/dataloader.py _try_get_data 1", "/app/a.py f 1"]);
  const senders = sends ? [threadAt(3, ["/lib/python3.12/multiprocessing/queues.py _feed 1"])] : [];
  const processes = [processOf(1, [main]), { ...processOf(2, [worker, ...senders]), parent: 1 }, ...others];
  return stacksText({ trigger: "hang", time: "2026-01-01T00:00:00.000Z", hangSeconds: 10, processes });
};
const FETCH = ["/app/a.py __getitem__ 5", "/site-packages/torch/utils/data/_utils/worker.py _worker_loop 1"];

test("a busy worker that delivers nothing is reported, unless it is at its first batch", async () => {
  const busy = threadAt(2, FETCH, { isRunning: true, asleep: 0, inPlace: 0, inFunction: 0 });
  expect(await findingsOf(loaderWith(busy, true))).toMatchObject([
    {
      summary: "the dataloader has given no batch for 30 s: its worker is running",
      advice: [expect.stringMatching(/retries/)],
    },
  ]);
  expect(await findingsOf(loaderWith(busy, false))).toEqual([]);
});

test("a worker that waits for a child is shown with it", async () => {
  const child = { ...processOf(4, []), name: "ffmpeg", parent: 2, hasFullPipe: true };
  const [finding] = await findingsOf(
    loaderWith(threadAt(2, ["/lib/python3.12/subprocess.py wait 1", ...FETCH]), true, child),
  );
  expect(finding?.facts?.at(-1)?.value).toBe("`ffmpeg`, pid 4, blocked writing to a full pipe");
  expect(finding?.advice.join()).toContain("communicate()");
});

test("a damaged file of stacks is refused by name", async () => {
  await expect(findingsOf('{"faultsceneStacks":1,"processes":7}')).rejects.toThrow(/stacks\.json is a damaged/);
});
