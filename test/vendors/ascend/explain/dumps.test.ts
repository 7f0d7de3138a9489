import { execFileSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import * as v from "valibot";
import { describe, expect, it } from "vitest";
import { explain } from "../../../../src/explain/explain.js";
import { Report } from "../../../../src/model/report.js";
import { InputError } from "../../../../src/util/errors.js";
import { coreBytes } from "../../../support/ascend/core-writer.js";
import { type DumpContents, dumpBytes } from "../../../support/ascend/dump-writer.js";
import { DUMP_NAMES, GATHER_DUMPS, gatherCore, TABLE, writeAscendFolder } from "../../../support/ascend/gather.js";
import { asPlog, faultMessages, KERNEL, type LoggedFault } from "../../../support/ascend/plog-writer.js";
import { fixture, scratch } from "../../../support/cli.js";
import { writeFile } from "../../../support/files.js";
import { describeWith, tool } from "../../../support/needs.js";
import { factOf, tableOf, tensorsOf } from "../support.js";

const BAD_INDEX = { kind: "bad-index", element: { argument: 1, index: [37], value: "900000000" } };
const alone = (name: string, bytes: Buffer) => writeFile(join(scratch(), name), bytes);

async function explainLaunch(contents: DumpContents, fault: LoggedFault, more: string[] = []) {
  const dump = alone(DUMP_NAMES.norm, dumpBytes(contents));
  writeFile(join(dirname(dump), "plog.log"), asPlog([...faultMessages(fault), ...more]));
  return (await explain([dirname(dump)])).findings[0];
}

describe("a dump with its plog", () => {
  it.each(["brief", "norm", "detail"] as const)("names the bad element at %s", async (level) => {
    const report = await explain([writeAscendFolder(scratch(), level).folder]);
    expect(v.is(Report, report)).toBe(true);
    expect(report.notes).toEqual([]);
    expect(report.findings).toMatchObject([
      { basis: "dump", category: "memory-fault", cause: BAD_INDEX, kernel: { grid: [8, 1, 1] } },
    ]);
    const [finding] = report.findings;
    expect(finding?.cause?.text).toBe("`indices[37]` is 900000000; `x` has the shape [16, 8]");
    expect(finding?.arguments?.slice(0, 3)).toMatchObject([
      {
        name: "x",
        value: "0x12c200000000",
        buffer: { dtype: "float32", shape: [16, 8], role: "input", summary: { max: "31.75" } },
      },
      { name: "indices", buffer: { address: "0x12c200001000", bytes: 512 } },
      { name: "y", buffer: { role: "output" } },
    ]);
    expect(tableOf(finding, "Arguments against")?.[1]).toEqual([
      "indices",
      "0x12c200001000",
      "0x12c200001000",
      "0x12c200001200",
      "512",
      "passed at its start",
    ]);
  });

  it("gives the operator and attributes at norm, and the tiling at brief", async () => {
    const [norm] = (await explain([writeAscendFolder(scratch(), "norm").folder])).findings;
    expect([norm?.kernel?.operator, factOf(norm, "attributes")]).toEqual(["aclnnEmbedding", "batch_dims=0"]);
    const [brief] = (await explain([writeAscendFolder(scratch(), "brief").folder])).findings;
    expect(tableOf(brief, "Tiling")?.map(([, int64]) => int64)).toEqual(["16", "8", "64"]);
  });

  it("claims no type for a brief dump with no kernel file, and says how to get one", async () => {
    const { folder, json } = writeAscendFolder(scratch(), "brief");
    rmSync(json);
    const { findings, notes } = await explain([folder]);
    expect(findings[0]?.cause).toBeUndefined();
    expect(findings[0]?.arguments?.[1]?.buffer?.dtype).toBeUndefined();
    expect(tableOf(findings[0], "The first 64 KiB")?.[1]?.at(-1)).toContain("one of 900000000");
    expect(notes).toEqual([expect.stringContaining("no element types")]);
  });

  it("reports a tensor that the device would not give as unreadable, not as zeros", async () => {
    const invalid = "[Dump][Exception] the address maybe invalid, D2H failed, addr info: 0x12c200000000;512.";
    const { folder, dump, plog } = writeAscendFolder(scratch(), "brief", {}, [invalid]);
    const [finding] = (await explain([folder])).findings;
    expect(finding?.cause?.kind).toBe("invalid-pointer");
    expect(finding?.arguments?.[0]?.buffer).toMatchObject({ state: "unreadable" });
    expect(finding?.arguments?.[0]?.buffer?.summary).toBeUndefined();
    const { tensors, notes } = await tensorsOf(dump, plog);
    expect(Object.keys(tensors)).toEqual(["input1", "output0", "tiling"]);
    expect(notes).toEqual([expect.stringContaining("input0 could not be read")]);
  });

  it("only suspects a stray index in an operator whose meaning it does not know", async () => {
    const finding = await explainLaunch(GATHER_DUMPS.norm, { kernel: "paged_read_0" });
    expect(finding?.cause).toBeUndefined();
    expect(finding?.suspects).toEqual([expect.stringContaining("`input1[37]` is 900000000")]);
  });

  it("finds the element that an assertion names", async () => {
    const assertion = "[ASSERT] [CANN_VERSION : 8.2] /a/b.h:9: Assertion `(i < n)' Index 900000000 out of range[0 16)!";
    const finding = await explainLaunch(GATHER_DUMPS.norm, { kernel: "Lookup", words: ["0", "0", "0"] }, [assertion]);
    expect(finding).toMatchObject({ category: "device-assert", cause: BAD_INDEX, suspects: [] });
  });

  it("blames NaN only for an error that NaN raises", async () => {
    const contents: DumpContents = {
      inputs: [{ data: Float32Array.of(1, 2, Number.NaN, 1 / 0), type: "float32", shape: [2, 2] }],
    };
    expect((await explainLaunch(contents, { words: ["0x40000000000000", "0", "0"] }))?.cause?.text).toBe(
      "`input0[1, 0]` is NaN",
    );
    const other = await explainLaunch(contents, {});
    expect([other?.cause, other?.suspects]).toEqual([undefined, [expect.stringContaining("1 NaN and 1 Inf")]]);
  });

  it.each([
    ["[Dump][Exception] D2H failed", ["failed to dump"]],
    ["The dha(mata) info from device(0), dha id is 0, dha status 1 info:0x23", ["atomic addition"]],
    ["The dha(mata) info from device(0), dha id is 0, dha status 1 info:0x0", []],
  ])("draws suspects from the line %s", async (line, suspects) => {
    const finding = await explainLaunch({ inputs: [{ data: TABLE, type: "float32", shape: [128] }] }, {}, [line]);
    expect(finding?.suspects).toEqual(suspects.map((text) => expect.stringContaining(text)));
  });

  it("notices an output that overlaps an input, and an argument block that changed", async () => {
    const finding = await explainLaunch({ inputs: [{ data: TABLE, type: "float32", shape: [128] }] }, {}, [
      "[AIC_INFO] input:0;shape:[128];format:ND;dtype:DT_FLOAT;addr:0x1000;size:512 bytes",
      "[AIC_INFO] output:0;shape:[128];format:ND;dtype:DT_FLOAT;addr:0x1100;size:512 bytes",
      "[AIC_INFO] args before execute(0 to 1): 0x1000 0x1100",
      "[AIC_INFO] args after execute(0 to 1): 0x1000 0x7",
    ]);
    expect(finding?.suspects).toEqual([
      expect.stringContaining("`output0` overlaps `input0`"),
      expect.stringContaining("differs in 1 word"),
    ]);
  });

  it("keeps out what is logged once the core is exported", async () => {
    const killed = [...faultMessages({ kernel: "victim", task: 8, serial: 5 }), "Device[0] lost heartbeat."];
    const { findings } = await explain([writeAscendFolder(scratch(), "detail", {}, killed).folder]);
    expect(findings).toMatchObject([{ kernel: { name: "GatherV2" } }]);
    expect(JSON.stringify(findings)).not.toMatch(/victim|heartbeat/);
  });
});

describe("a dump alone", () => {
  it("says that the log is missing, and that zeros may be unread memory", async () => {
    const zeros = dumpBytes({ name: "Relu", inputs: [{ data: new Float32Array(4), type: "float32", shape: [4] }] });
    const { findings, notes } = await explain([alone("Relu.Relu.3.20260105093010200", zeros)]);
    expect(findings[0]?.summary).toMatch(/^`Relu` failed.*missing/);
    expect(notes).toEqual([expect.stringContaining("only the plog says which")]);
  });

  it("is no fault when it is a healthy operator's", async () => {
    const { findings, notes } = await explain([
      alone("Gather.node.3.2.1767000000000000", dumpBytes(GATHER_DUMPS.norm)),
    ]);
    expect([findings, notes]).toEqual([[], [expect.stringContaining("no error")]]);
  });

  it("gives a core's error, registers and on-chip storage", async () => {
    const core = alone("renamed", coreBytes(gatherCore()));
    const [finding] = (await explain([core])).findings;
    expect(finding).toMatchObject({ category: "memory-fault", kernel: { name: "GatherV2" }, cause: BAD_INDEX });
    expect(factOf(finding, "core")).toBe("vector core 5");
    expect(tableOf(finding, "Registers")?.slice(0, 2)).toEqual([
      ["x0", "0x35a4e900"],
      ["pc", "0x12c0c0040480"],
    ]);
    expect((await tensorsOf(core)).tensors["vector5.UB"]?.bytes).toEqual(Buffer.alloc(256, 9));
  });

  it("gives a 950's error and an unreadable tensor", async () => {
    const regions = [{ kind: "input" as const, address: 0x1000n, data: TABLE, unreadable: true }];
    const bytes = coreBytes({
      chip: 15,
      kernel: "k",
      regions,
      cores: [
        {
          number: 38,
          registers: [
            [0x4700, 0n],
            [0x6700, 1n << 31n],
          ],
        },
      ],
    });
    const [finding] = (await explain([alone("k.core", bytes)])).findings;
    expect(finding).toMatchObject({
      category: "memory-fault",
      arguments: [{ buffer: { state: "unreadable", bytes: 512 } }],
    });
    expect([factOf(finding, "core"), factOf(finding, "error")]).toEqual(["vector core 2", "(95)"]);
  });

  /** Live error registers, here with every bit set, then thousands of debug registers, then those saved at the error. */
  function wideCore(chip: number, saved: [number, bigint][]) {
    const debug = Array.from({ length: 6000 }, (_, at): [bigint, bigint] => [(1n << 52n) + BigInt(at), 1n]);
    const stalled: [number | bigint, bigint][] = [[0x5700, 0xffffffffn], [0x6700, 0xffffffffn], ...debug];
    const cores = [
      { number: 37, registers: stalled },
      { number: 38, registers: [...stalled, ...saved] },
    ];
    return explain([alone(`chip${chip}.core`, coreBytes({ chip, kernel: "k", regions: [], cores }))]);
  }

  it.each([
    [15, 0x6700, 1n << 31n, "memory-fault", "(95)"],
    [16, 0x6700, 1n << 31n, "memory-fault", "(95)"],
    [16, 0x5704, 1n, "hardware", "(288)"],
  ])("on chip %i takes the error from the saved register %i alone", async (chip, id, value, category, error) => {
    const [finding] = (await wideCore(chip, [[id, value]])).findings;
    expect([finding?.category, factOf(finding, "core"), factOf(finding, "error")]).toEqual([
      category,
      "vector core 2",
      error,
    ]);
    expect(tableOf(finding, "Registers")?.length).toBeGreaterThan(6000);
  });

  it("decodes no error for a chip that it does not know, and says so", async () => {
    const { findings, notes } = await wideCore(17, [[0x700, 1n << 8n]]);
    expect([factOf(findings[0], "error"), notes.join()]).toEqual([undefined, expect.stringContaining("no chip")]);
  });
});

describeWith({ cc: tool("cc") }, "the kernel's object file", ({ cc }) => {
  const built = join(scratch(), "kernel");
  execFileSync(cc, [
    "-nostdlib",
    "-static",
    "-Wl,-Ttext=0,-e0,--build-id=none",
    fixture("ascend/gather.s"),
    "-o",
    built,
  ]);
  const object = readFileSync(built);
  object.writeUInt16LE(0x1029, 18);
  const frame = { function: KERNEL, file: expect.stringContaining("gather.cpp"), line: 31, pc: "0x12c0c00403f8" };

  it("gives the line of the rebuilt PC, not of the logged one", async () => {
    const { folder, dump } = writeAscendFolder(scratch(), "brief");
    writeFile(join(dirname(dump), `${KERNEL}_host.o`), object);
    expect((await explain([folder])).findings[0]?.stack).toEqual([frame]);
  });

  it("gives the line and the possible callers from a core alone", async () => {
    const [finding] = (await explain([alone(DUMP_NAMES.detail, coreBytes({ ...gatherCore(), object }))])).findings;
    expect(finding?.stack).toEqual([frame]);
    expect(tableOf(finding, "Possible callers")).toEqual([
      ["0x10", "0x12c0c0040010", KERNEL, expect.stringContaining("gather.cpp:20")],
    ]);
  });
});

describe("damage", () => {
  it("leaves a cut dump's first tensors, and says what is lost", async () => {
    const whole = dumpBytes(GATHER_DUMPS.norm);
    const { findings, notes } = await explain([alone(DUMP_NAMES.norm, whole.subarray(0, whole.length - 2048 - 256))]);
    const summaries = findings[0]?.arguments?.map(({ buffer }) => buffer?.summary?.count);
    expect(summaries).toEqual([128, 32, undefined]);
    expect(notes).toEqual([expect.stringContaining("is cut short")]);
  });

  it("refuses a cut core, whose contents are listed at its end", async () => {
    await expect(explain([alone("a.core", coreBytes(gatherCore()).subarray(0, 2000))])).rejects.toThrow(/cut short/);
  });

  it.each([
    ["dump", dumpBytes(GATHER_DUMPS.brief), 0],
    ["core", coreBytes(gatherCore()), 3400],
  ])("gives a report or a clear error for any %s", async (_, whole, structureAt) => {
    const path = join(scratch(), "damaged");
    const edits = fc.array(
      fc.tuple(
        fc.oneof(fc.nat(200), fc.integer({ min: structureAt, max: whole.length - 1 })),
        fc.constantFrom(0, 1, 0x7f, 0x80, 0xff),
      ),
      { maxLength: 12 },
    );
    await fc.assert(
      fc.asyncProperty(edits, fc.option(fc.nat(whole.length), { freq: 2 }), async (changes, length) => {
        const bytes = Buffer.from(whole);
        for (const [at, value] of changes) bytes[at] = value;
        writeFile(path, bytes.subarray(0, length ?? undefined));
        const outcome = await Promise.all([explain([path]), tensorsOf(path)]).then(
          ([report]) => v.parse(Report, report),
          (error) => error,
        );
        if (outcome instanceof Error) expect(outcome).toBeInstanceOf(InputError);
      }),
    );
  });
});
