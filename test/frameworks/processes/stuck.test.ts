import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { explain } from "../../../src/explain/explain.js";
import { scratch } from "../../support/cli.js";
import { gpuProgram, standInEnv } from "../../support/driver.js";
import { programOf, startRun, TORCH_STAND_IN } from "./support.js";

const RANKS = `
import queue, sys
from torch.distributed import distributed_c10d as dist
rank, pipe = int(sys.argv[1]), sys.argv[2]
dist.init_process_group(rank, 2)
if rank == 1:
    queue.Queue().get()
dist.all_reduce(pipe)
`;

function namedPipe(): string {
  const path = join(scratch(), "pipe");
  execFileSync("mkfifo", [path]);
  return path;
}

test("two runs that share a folder ask each other, and their scenes give one finding", async () => {
  const [out, program, pipe] = [join(scratch(), "out"), programOf(RANKS), namedPipe()];
  const runs = ["0", "1"].map((rank) => startRun(out, ["--hang", "1"], ["python3", program, rank, pipe]));
  await runs[1]?.says(/rank 1 is blocked in `get`, while rank 0 has waited .* \(.*job\.py:6\)/);
  await runs[0]?.says(/unless the job goes on/);
  for (const { child } of runs) child.kill();
  await Promise.all(runs.map(({ ended }) => ended));
  const { findings } = await explain([out]);
  expect(findings).toMatchObject([{ category: "hang", process: { rank: 1 }, cause: { kind: "absent-rank" } }]);
  expect(findings[0]?.ranks).toMatchObject([
    { rank: 1, state: "absent" },
    { rank: 0, state: "waiting" },
  ]);
});

test("the scene of a job that was only slow is withdrawn, and its call is not interrupted", async () => {
  const [out, pipe] = [join(scratch(), "out"), namedPipe()];
  const program = programOf(`
import ctypes, os, sys, threading
lock = threading.Lock()
lock.acquire()
def hold():
    os.open(sys.argv[1], os.O_RDONLY)
    lock.release()
reader, writer = os.pipe()
poller = threading.Thread(target=lambda: print("poll gave", ctypes.CDLL(None).poll((ctypes.c_int * 2)(reader, 1), 1, -1)))
poller.start(), threading.Thread(target=hold).start()
with lock:
    os.write(writer, b"x"), poller.join()
`);
  const run = startRun(out, ["--hang", "0.5"], ["python3", program, pipe]);
  await run.says(/waited for a lock.*job\.py:10/);
  expect((await explain([out])).findings).toMatchObject([{ category: "hang" }]);
  writeFileSync(pipe, "");
  expect(await run.ended).toEqual([0, null]);
  expect(run.output).toContain("poll gave 1");
  expect(run.output).not.toContain("fault:");
  expect(existsSync(out)).toBe(false);
});

test("a stuck job that takes its time to end after SIGTERM keeps its scene", async () => {
  const out = join(scratch(), "out");
  const program = programOf(`
import signal, sys, threading, time
signal.signal(signal.SIGTERM, lambda *_: [time.sleep(0.1) for _ in range(10)] and sys.exit(15))
lock = threading.Lock()
with lock, lock:
    pass
`);
  const run = startRun(out, ["--hang", "0.5"], ["python3", program]);
  await run.says(/unless the job goes on/);
  run.child.kill();
  expect(await run.ended).toEqual([15, null]);
  expect((await explain([out])).findings).toMatchObject([{ category: "hang", process: { stack: [{ line: 4 }] } }]);
});

test("a watchdog's abort after a timeout gives the absent rank, with its last launches, and no crash", async () => {
  const [cwd, pipe] = [scratch(), namedPipe()];
  const body = `import ctypes, os, sys, threading, time; sys.path.append("${TORCH_STAND_IN.PYTHONPATH}")
from torch.distributed import distributed_c10d as dist
rank = int(sys.argv[1])
dist.init_process_group(rank, 2, backend="nccl")
gpu.launch()
def watchdog():
    time.sleep(0.5)
    print("[rank0]:[E1225 10:00:00.000000000 ProcessGroupNCCL.cpp:632] [Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7, OpType=ALLREDUCE, NumelIn=1, NumelOut=1, Timeout(ms)=600000) ran for 600001 milliseconds before timing out.", flush=True)
    os.abort()
open("${pipe}", "rw"[rank]).close()
if rank == 1: time.sleep(1000)
threading.Thread(target=watchdog).start()
libc, lock = ctypes.CDLL(None), ctypes.byref(ctypes.c_int())
libc.pthread_spin_init(lock, 0), libc.pthread_spin_lock(lock)
libc.pthread_spin_lock(lock)`;
  const script = `python3 -B $0 1 & python3 -B $0 0; kill $!; exit 1`;
  const out = join(cwd, "out");
  const run = startRun(out, [], ["sh", "-c", script, gpuProgram(cwd, body)], standInEnv());
  await run.ended;
  const { findings } = await explain([out]);
  expect(findings).toMatchObject([{ category: "hang", process: { rank: 1 }, launches: [{ kernel: "read_pages" }] }]);
  expect(findings[0]?.summary).toMatch(/^rank 1 is sleeping, while rank 0 has waited/);
});
