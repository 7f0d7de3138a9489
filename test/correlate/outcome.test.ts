/** An error weighs by what came of it, and by what stands next to it. */
import { describe, expect, it } from "vitest";
import { findingsIn, ILLEGAL, PACKAGES, reportOn, timeoutLine, traceback } from "../logs/support.js";

const categories = async (...lines: string[]) => (await findingsIn(...lines)).map(({ category }) => category);
const steps = (from: number, ...losses: (number | string)[]) =>
  losses.map((loss, at) => `step ${from + at}: loss ${loss}`).join("\n");
const WORK = steps(1, 3.5, 3.4, 3.3, 3.2);
const WARNING = "n1:4:5 [0] NCCL WARN Call to ibv_open_device failed";
const OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.";
const banner = (clock: string) => `W1225 ${clock} 7 run.py:8] Setting OMP_NUM_THREADS environment variable`;
const table = (code: number, host = "n1") =>
  `Root Cause (first observed failure):\n[0]:\n  time : x\n  host : ${host}\n  rank : 0 (local_rank: 0)\n  exitcode : ${code} (pid: 7)\n  error_file: <N/A>`;

describe("a warning or a logged error", () => {
  it.each([WARNING, "[ERROR] cuDNN lost its way"])("counts only if the job did not go on: %s", async (line) => {
    const healthy = await reportOn(line, WORK);
    expect([healthy.findings, healthy.ending]).toEqual([[], undefined]);
    expect(await categories(line, WORK, table(-6))).toEqual([]);
    expect(await categories(line, table(-9))).toEqual([]);
    expect(await findingsIn(WORK, line, table(-6))).toMatchObject([{ evidence: [{ line: 5 }] }]);
  });

  it("that no rule knows needs a death just after it, and one that came from inside", async () => {
    const warning = "WARNING: cuDNN could not find its way";
    expect(await categories(warning, "Aborted (core dumped)")).toEqual(["unknown"]);
    for (const after of ["", "Killed", table(-15), traceback("RuntimeError: two shapes differ")]) {
      expect(await categories(warning, after)).toEqual([]);
    }
  });

  it("was lived through if the program went on with its remarks", async () => {
    const error = "[ERROR] cuDNN lost its way";
    expect(await categories(error, "INFO loaded a layer\n".repeat(8))).toEqual([]);
    expect(await categories(error, "INFO shutting down\n".repeat(8))).toEqual(["unknown"]);
  });

  it("is like a library that could not load, in a job that went on", async () => {
    const error = "CUDA Setup failed despite CUDA being available.";
    expect(await categories(error)).toEqual(["install"]);
    expect(await categories(error, WORK)).toEqual([]);
  });

  it("is like a kernel that could not be built, in a job that went on for long", async () => {
    const error = 'sum.cu(3): error: expected a ";"';
    expect(await categories(error, WORK)).toEqual(["compile-error"]);
    expect(await categories(error, `${WORK}\n`.repeat(60))).toEqual([]);
  });

  it("was lived through if a server then blamed the request", async () => {
    const error = traceback("ValueError: too long").replace("<module>", "handle");
    const endingAfter = async (status: number) => (await reportOn(error, `"POST /v1 HTTP/1.1" ${status}`)).ending;
    expect(await endingAfter(400)).toBeUndefined();
    expect(await endingAfter(500)).toBeDefined();
  });

  it("is like an exception that was caught, but not like one whose output was flushed after it", async () => {
    const caught = traceback(OUT_OF_MEMORY).replace("<module>", "try_batch");
    expect(await reportOn(caught, WORK)).toMatchObject({ findings: [], notes: [expect.stringContaining("went on")] });
    expect(await categories(traceback(OUT_OF_MEMORY), WORK)).toEqual(["out-of-memory"]);
  });
});

describe("the host's failure", () => {
  it.each([traceback("KeyError: 'labels'"), "KeyboardInterrupt", "run.sh: line 3:  41 Killed     python train.py"])(
    "is the first cause before the timeouts, and not after them: %s",
    async (failure) => {
      expect(await findingsIn(failure, timeoutLine(1))).toMatchObject([
        { category: "host", consequences: [{ category: "hang" }] },
      ]);
      expect(await categories(timeoutLine(1), failure)).toEqual(["hang"]);
    },
  );

  it("is not one that a kernel library raised", async () => {
    const refused = traceback("ValueError: the page size must be even", `${PACKAGES}/flashinfer/decode.py`);
    expect(await categories(refused, timeoutLine(1))).toEqual(["launch-config"]);
  });
});

describe("a loss or a norm", () => {
  it("is a finding from the step at which it stays NaN", async () => {
    expect(await findingsIn(steps(1, 3.5, "nan", 3.25, "nan", "nan", "nan"))).toMatchObject([
      {
        category: "accuracy",
        summary: "`loss` turned NaN at step 4, and stayed so",
        facts: [{ value: "3.25, at step 3" }],
        evidence: [{ line: 4, repeats: 3 }, { line: 3 }],
      },
    ]);
    const trainer = (loss: string, norm: string) => `{'loss': ${loss}, 'grad_norm': ${norm}, 'epoch': 0.1}`;
    const [finding] = await findingsIn(trainer("2.5", "1.5"), ...Array(6).fill(trainer("0.0", "nan")));
    expect(finding!.summary).toContain("`grad_norm` turned NaN at line 2");
  });

  it.each([
    steps(1, 3.5, "nan", "nan", "nan", 3.2),
    WORK.replaceAll("loss", "best_loss inf, mask_loss: nan, loss").repeat(3),
  ])("is none while training goes on", async (log) => {
    expect(await categories(log)).toEqual([]);
  });

  it("is not blamed for how the job then ended", async () => {
    expect(await reportOn(steps(1, 3.5, "nan", "nan"), table(-9))).toMatchObject({
      findings: [{ category: "accuracy", consequences: [] }],
      notes: [expect.stringContaining("SIGKILL")],
    });
  });
});

describe("one file", () => {
  it("may hold several runs", async () => {
    for (const between of [banner("06:10:00.1"), table(1)]) {
      const findings = await findingsIn(`[rank0]: ${ILLEGAL}`, between, timeoutLine(1), table(-6));
      expect(findings.map(({ category, facts }) => [category, facts!.at(-1)!.value])).toEqual([
        ["memory-fault", "1 of 2 in this log"],
        ["hang", "2 of 2 in this log"],
      ]);
    }
  });

  it("may hold one run's hosts, end to end", async () => {
    const first = [banner("06:00:00.1"), `[rank0]:[E1225 06:20:00.1 a.cpp:1] ${ILLEGAL}`, table(1)];
    expect(await categories(...first, banner("06:00:01.1"), timeoutLine(8), table(-6, "n2"))).toEqual(["memory-fault"]);
  });

  const xid = (stamp: string, host: string, code: number, text = "x") =>
    `${stamp} ${host} kernel: NVRM: Xid (PCI:0000:3b:00): ${code}, pid=77, ${text}`;

  it("may hold faults of other hosts and days", async () => {
    const lines = [
      xid("Mar  1 10:00:00", "n1", 79),
      xid("Mar  1 10:00:09", "n2", 79),
      xid("Mar  9 10:00:00", "n1", 79),
    ];
    expect((await findingsIn(...lines)).map(({ process }) => process!.host)).toEqual(["n1", "n2", "n1"]);
    expect(await categories(`2026-12-01 06:00:00 ${ILLEGAL}`, timeoutLine(1))).toEqual(["memory-fault", "hang"]);
  });

  it("blames the hardware for a program's Xid of the same second", async () => {
    const program = xid(
      "Mar  1 10:00:00",
      "n1",
      13,
      "Graphics SM Warp Exception on (GPC 0): Illegal Instruction Encoding",
    );
    expect(await categories(program, xid("Mar  1 10:00:00", "n1", 62))).toEqual(["hardware"]);
    expect(await categories(program, xid("Mar  1 10:00:30", "n1", 62))).toEqual(["illegal-instruction", "hardware"]);
  });
});

describe("neighbours", () => {
  it("give the specific error before a generic one", async () => {
    const specific = "gcc: fatal error: cannot execute 'as': execvp: No such file or directory";
    expect(await findingsIn(specific, "nvcc fatal   : Failed to preprocess host compiler properties.")).toMatchObject([
      { category: "install", vendor: "nvidia", evidence: [{ line: 1 }], consequences: [{ category: "compile-error" }] },
    ]);
    expect(await categories("[TRT] [E] the plan is too large", traceback("AssertionError: no engine"))).toEqual([
      "launch-config",
    ]);
  });

  it("are one fault when the second borrows CUDA's words", async () => {
    const original = "RuntimeError: NPU out of memory. Tried to allocate 2.00 GiB (NPU 0; 60.97 GiB total capacity)";
    expect(await findingsIn(original, OUT_OF_MEMORY)).toMatchObject([{ vendor: "ascend" }]);
  });
});

describe("advice", () => {
  const adviceOn = async (...lines: string[]) => (await findingsIn(...lines))[0]!.advice.join(" ");

  it("asks for no smaller batch when others hold the memory", async () => {
    const full = (own: number) =>
      `${OUT_OF_MEMORY} GPU 0 has a total capacity of 80.00 GiB of which 1.00 GiB is free. Of the allocated memory ${own}.00 GiB is allocated by PyTorch, and 9.00 MiB is reserved by PyTorch but unallocated.`;
    expect(await adviceOn(full(9))).not.toContain("batch");
    expect(await adviceOn(full(77))).toContain("batch");
  });

  it("asks for NCCL_DEBUG only when it is off", async () => {
    const error = "RuntimeError: NCCL error: unhandled system error";
    expect(await adviceOn(error)).toContain("NCCL_DEBUG");
    expect(await adviceOn(WARNING, error)).not.toContain("NCCL_DEBUG");
    expect(await adviceOn("NCCL INFO Bootstrap : Using eth0", "x\n".repeat(300), error)).not.toContain("NCCL_DEBUG");
  });

  it("names nothing of NCCL's for Gloo", async () => {
    expect(await adviceOn("RuntimeError: Timed out waiting 9000ms for recv operation")).not.toContain("NCCL");
  });
});
