import { describe, expect, it } from "vitest";
import { parseLine } from "../../src/logs/prefix.js";
import { assertLine, findingsIn } from "./support.js";

const docker = (text: string) =>
  JSON.stringify({ log: `${text}\n`, stream: "stderr", time: "2026-12-25T06:00:00.5Z" }).replace(
    /[<>&]/g,
    (character) => `\\u00${character.charCodeAt(0).toString(16)}`,
  );

describe("prefixes", () => {
  it.each([
    ["torch.distributed", "[rank3]: ", { rank: 3 }],
    ["torchrun --tee", "[default1]:[rank9]: ", { rank: 9 }],
    ["srun --label", " 12: ", { rank: 12 }],
    ["srun around torchrun", "1: [rank9]: ", { rank: 9 }],
    ["Open MPI", "[1,2]<stderr>:", { rank: 2 }],
    ["Open MPI with times", "Fri Dec 25 06:00:00 2026[1,2]<stderr>:", { rank: 2 }],
    ["Buildkite", "[2026-12-25T06:00:00Z] [rank2]: ", { rank: 2 }],
    ["MPICH", "[5] ", { rank: 5 }],
    ["Ray", "\x1b[36m(Trainer pid=41, ip=10.0.0.7)\x1b[0m ", { pid: 41, host: "10.0.0.7" }],
    ["Ray, pasted", "\ufffd[36m(Trainer pid=41)\ufffd[0m ", { pid: 41 }],
    ["vLLM in Compose", "llm-1  | (Worker_TP0 pid=15) ERROR 12-25 06:00:00 [core.py:902] ", { pid: 15, rank: 0 }],
    ["vLLM with a pipeline", "(Worker_PP1_TP0 pid=15) ", { pid: 15 }],
    ["SGLang", "[2026-12-25 06:00:00 TP3] ", { rank: 3 }],
    ["Docker Desktop", "2026-12-25 06:00:00 [rank2]: ", { rank: 2 }],
    ["journald in Chinese", "12月 25 06:00:00 node4 python[99]: ", { host: "node4", pid: 99 }],
    ["NCCL", "node2:70:71 [3] ", { host: "node2", pid: 70, device: 3 }],
    ["pdsh", "10.0.0.2: [rank8]: ", { host: "10.0.0.2", rank: 8 }],
    ["journald", "Dec 25 06:00:00 node4 python[99]: ", { host: "node4", pid: 99 }],
    ["journald, ISO", "2026-12-25T06:00:00+0000 node4 kernel: ", { host: "node4" }],
    ["kubectl --prefix", "[pod/train-0/main] 2026-12-25T06:00:00.1Z ", { host: "train-0" }],
    ["CRI", "2026-12-25T06:00:00.1Z stderr F ", undefined],
    ["dmesg -T in a Markdown quote", "> [Fri Dec 25 06:00:00 2026] ", undefined],
  ])("takes off that of %s", (_, prefix, process) => {
    const [line] = parseLine(`${prefix}the message`, 1);
    expect([line!.text, line!.process]).toEqual(["the message", process]);
  });

  it("does not take torch_npu's process number for a rank", () => {
    expect(parseLine("[1734] [2026-01-07 02:33:45:898] torch.distributed: x", 1)[0]!.process).toEqual({ pid: 1734 });
  });

  it("gives a time only where the line has a year", () => {
    expect(parseLine("2026-12-25 06:00:00,25 started", 1)[0]).toMatchObject({ time: "2026-12-25T06:00:00.25" });
    expect(parseLine("[E424 01:11:21.16 a.cpp:1] x", 1)[0]).toEqual({
      number: 1,
      text: expect.any(String),
      clock: "04-24 01:11:21.16",
    });
  });

  it("parts two ranks that wrote on one line", () => {
    const lines = parseLine("[rank0]: 40%|##  | 4/10[rank1]: RuntimeError: x", 7);
    expect(lines.map(({ text, process }) => [process!.rank, text])).toEqual([
      [0, "40%|##  | 4/10"],
      [1, "RuntimeError: x"],
    ]);
  });

  it("reads Docker's JSON lines", async () => {
    const [finding] = await findingsIn(docker("starting"), docker(`[rank2]: ${assertLine(4)}`));
    expect(finding).toMatchObject({ thread: [4, 0, 0], time: "2026-12-25T06:00:00.5Z", process: { rank: 2 } });
    expect(finding!.summary).toContain("t >= 0 && t < n_classes");
  });
});
