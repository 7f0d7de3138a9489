import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { explain } from "../../../../src/explain/explain.js";
import { scratch } from "../../../support/cli.js";
import { describeWith, shared } from "../../../support/needs.js";
import { BAD_LANE, codeObjectFor, LLVM, RUNTIME_LINE, waveDump } from "../support.js";

const folder = scratch();

async function explained(log: string | Buffer, ...others: string[]) {
  writeFileSync(join(folder, "job.log"), log);
  const report = await explain([join(folder, "job.log"), ...others]);
  return { ...report, finding: report.findings[0]! };
}

describeWith(LLVM, "wave dumps", () => {
  let object: string;
  beforeAll(() => {
    object = codeObjectFor("gfx90a");
  });

  test("the page, the registers and the code object give the line, lane, address and arguments", async () => {
    const { findings, finding, notes } = await explained(`${waveDump(object, { waves: 3 })}${RUNTIME_LINE}\n`, object);
    expect(findings).toHaveLength(1);
    expect(finding).toMatchObject({
      category: "memory-fault",
      summary: "`scatter` wrote 4 bytes at 0x7f00aa000044",
      kernel: { name: "scatter", symbol: "_Z7scatterPfPKifi" },
      stack: [{ function: "scatter", line: 7 }],
      access: { kind: "write", bytes: 4, space: "global", address: "0x7f00aa000044" },
      warp: { size: 64, activeLanes: [0, 1, 2, 3, 4, 5, 6, 7], faultingLanes: [BAD_LANE] },
      arguments: [{ value: "0x7f0000400000" }, { value: "0x7f0000500000" }, { value: "1.5" }, { value: "-8" }],
      consequences: [],
    });
    expect(finding.facts).toContainEqual(expect.objectContaining({ value: "3, for MEMORY_VIOLATION" }));
    expect(notes.join()).toContain("no tensor contents");
  });

  test("where no register addresses the page, the line is only a suspect", async () => {
    const { finding } = await explained(`${waveDump(object, { stored: 0x1234n })}${RUNTIME_LINE}\n`, object);
    expect(finding.kernel?.name).toBe("scatter");
    expect([finding.stack, finding.access]).toEqual([undefined, undefined]);
    expect(finding.suspects.join()).toMatch(/at or shortly before .*kernels\.hip:8/);
  });

  test("another program's code object is not used", async () => {
    const { finding } = await explained(`${waveDump(object)}${RUNTIME_LINE}\n`, codeObjectFor("gfx1030"));
    expect([finding.arguments, finding.stack?.[0]?.line]).toEqual([undefined, undefined]);
  });

  test("a dump under rank prefixes, with CRLF, in UTF-16, reads the same", async () => {
    const text = `${waveDump(object)}${RUNTIME_LINE}`.replace(/^/gm, "[rank3]: ").replaceAll("\n", "\r\n");
    const { finding } = await explained(Buffer.from(`\ufeff${text}`, "utf16le"));
    expect(finding).toMatchObject({ process: { rank: 3 }, access: { address: "0x7f00aa000044" } });
  });

  test("a cut or spliced dump still gives the fault", async () => {
    const dump = waveDump(object);
    await fc.assert(
      fc.asyncProperty(fc.nat(dump.length), fc.nat(dump.length), async (end, start) => {
        const { finding } = await explained(`${RUNTIME_LINE}\n${dump.slice(0, end)}${dump.slice(start)}`, object);
        expect(finding.category).toBe("memory-fault");
      }),
    );
  });
});

describeWith(
  { sample: shared("data/amd/debug-agent-assert-trap.log") },
  "the debug agent's own sample",
  ({ sample }) => {
    test("gives the kernel and the line of the trap", async () => {
      const { findings, finding } = await explained(readFileSync(sample));
      expect(findings).toHaveLength(1);
      expect(finding).toMatchObject({
        category: "trap",
        kernel: { name: "vector_add_assert_trap" },
        stack: [{ line: 53, source: "__builtin_trap ();" }],
        warp: { activeLanes: [0], instruction: "s_trap 2" },
        consequences: [],
      });
      expect(finding?.advice.join()).not.toContain("Run it again");
    });

    test("is a failed assert when the assert's text comes with it", async () => {
      const text = "add.cpp:53: void vector_add_assert_trap(int *): Device-side assertion `gid > 0' failed.\n";
      const { findings } = await explained(text + readFileSync(sample, "utf8"));
      expect(findings).toMatchObject([{ category: "device-assert", stack: [{ file: "add.cpp", line: 53 }] }]);
    });
  },
);

describe("launch logs", () => {
  const launch = (symbol: string, end: string) =>
    [
      "hipLaunchKernel ( 0x55d0, {64,1,1}, {256,1,1}, 0x7ffc, 0, stream:<null> )",
      `Arg0: float* out = ptr:0x7f00a9000000 obj:[0x7f00a9000000-${end}]`,
      "Arg1:   = val:16384",
      `ShaderName : ${symbol}`,
    ].map((text) => `:3:rocvirtual.cpp           :723 : 0893897953 us: [pid:110   tid:0x7f5f] ${text}\n`);
  const trace = [...launch("_Z4fillPfi", "0x7f00a9001000"), ...launch("_Z5scalePfi", "0x7f00aa000000")].join("");

  test("the last launch is a suspect, not the kernel", async () => {
    const { findings, finding } = await explained(`${trace}${RUNTIME_LINE}\n${launch("_Z5laterv", "0x0").join("")}`);
    expect(findings).toHaveLength(1);
    expect(finding.kernel).toBeUndefined();
    expect(finding.launches?.map(({ kernel }) => kernel)).toEqual(["fill", "scale"]);
    expect(finding.suspects).toEqual([
      expect.stringContaining("`scale`, the last kernel launched"),
      expect.stringContaining("`scale` may have overrun `out`: the page is right after its allocation of 16 MiB"),
    ]);
  });

  test("a kernel that the runtime names gets its grid and arguments", async () => {
    const fault =
      "Memory Fault Error [host: n1, GPU index: 2, faulting addr: 0x7f00aa000000, kernel: fill(float*, int)]\n";
    const { finding } = await explained(trace + fault);
    expect(finding).toMatchObject({
      kernel: { name: "fill", grid: [64, 1, 1], blockDim: [256, 1, 1] },
      arguments: [{ name: "out", type: "float*", buffer: { bytes: 4096 } }, { value: "16384" }],
    });
  });
});
