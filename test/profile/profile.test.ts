import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { diffProfiles } from "../../src/profile/diff.js";
import { readProfile } from "../../src/profile/profile.js";
import { InputError } from "../../src/util/errors.js";
import { faultscene, scratch } from "../support/cli.js";
import { describeWith, shared } from "../support/needs.js";

const folder = scratch();

function save(name: string, content: string | Buffer): string {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

/** Kernels as [name, start, duration]. Each launch call returns `lead` microseconds before its kernel starts. */
function trace(kernels: [string, number, number][], lead = 1): string {
  const traceEvents = kernels.flatMap(([name, ts, dur], at) => [
    { ph: "X", cat: "cpu_op", name: 'aten::"{[', ts, dur: 500 },
    {
      ph: "X",
      cat: "cuda_runtime",
      name: "cudaLaunchKernel",
      ts: ts - lead - 5,
      dur: 5,
      args: { correlation: at + 1 },
    },
    { ph: "X", cat: "kernel", name, ts, dur, args: { device: 0, correlation: at + 1 } },
  ]);
  return JSON.stringify({ schemaVersion: 1, traceEvents }, null, 1);
}

const tiny = Array.from({ length: 20 }, (_, at): [string, number, number] => ["add", 10_000 + 20 * at, 2]);

const ASCEND = `Name,Type,Accelerator Core,Start Time(us),Duration(us),Wait Time(us),aic_mac_ratio,aic_mte2_ratio,aiv_vec_ratio,aiv_scalar_ratio
mm_1,MatMul,AI_CORE,1736413971558972.912,1200.5,0,0.91,0.5,0,0
mm_2,MatMul,AI_CORE,1736413971560183.412,799.5,10,0.91,0.5,0,0
where_1,where_kernel,AI_VECTOR_CORE,1736413971560992.912,50.25,10,0,0,0.1,0.85
`;

describe("a PyTorch trace", () => {
  it("gives time by kernel, and counts overlapping streams as busy once", async () => {
    const kernels: [string, number, number][] = [
      ["gemm", 1000, 100],
      ["ncclDevKernel_AllReduce", 1050, 100],
      ["gemm", 9150, 50],
    ];
    const profile = await readProfile(save("streams.json.gz", gzipSync(trace(kernels))));
    expect(profile.kernels).toMatchObject([
      { name: "gemm", calls: 2, totalUs: 150, minUs: 50, maxUs: 100, share: 0.6 },
      { kind: "communication", totalUs: 100 },
    ]);
    expect(profile.devices).toMatchObject([
      { busyUs: 200, idleUs: 8000, gaps: [{ durationUs: 8000, after: "ncclDevKernel_AllReduce", before: "gemm" }] },
    ]);
  });

  it("calls a stretch launch-bound only if the launches came late", async () => {
    const [late] = (await readProfile(save("late.json", trace(tiny)))).devices;
    expect(late.launchBound).toMatchObject({ count: 1, idleUs: 19 * 18 });
    const [early] = (await readProfile(save("early.json", trace(tiny, 5000)))).devices;
    expect(early.launchBound).toBeUndefined();
  });

  it("is read as far as it goes when cut short, and says so", async () => {
    const text = trace(tiny);
    const profile = await readProfile(save("cut.json", text.slice(0, text.length / 2 + 50)));
    expect(profile).toMatchObject({ calls: 10, notes: [expect.stringContaining("cut short")] });
  });

  it("shows what got slower, what is new and what went", async () => {
    const profileOf = (name: string, times: Record<string, number>) =>
      readProfile(save(name, trace(Object.entries(times).map(([kernel, us], at) => [kernel, 1000 * at, us]))));
    const before = await profileOf("before.json", { gemm: 100, norm: 100, old: 5 });
    const after = await profileOf("after.json", { gemm: 180, norm: 102, fresh: 7 });
    expect(diffProfiles(before, after).changes).toMatchObject([
      { name: "gemm", change: "slower", deltaUs: 80 },
      { name: "fresh", change: "new" },
      { name: "old", change: "gone" },
    ]);
  });
});

describe("a CSV file", () => {
  it("names the pipe that bounds each Ascend operator", async () => {
    const { operators } = await readProfile(save("kernel_details.csv", ASCEND));
    expect(operators).toMatchObject([
      { name: "MatMul", calls: 2, totalUs: 2000, bound: { pipe: "aic_mac", ratio: 0.91, saturated: true } },
      { name: "where_kernel", bound: { pipe: "aiv_scalar" }, advice: [expect.stringContaining("compare in float32")] },
    ]);
  });

  it.each<[string, (text: string) => string | Buffer]>([
    ["CRLF and a BOM", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
    ["UTF-16 and tabs", (text) => Buffer.from(`\ufeff${text.replaceAll(",", "\t")}`, "utf16le")],
    ["semicolons and decimal commas", (text) => text.replaceAll(",", ";").replaceAll(".", ",")],
    ["a title and thousands", (text) => `Step 19\n\n${text.replace("1200.5", '"1,200.5"')}`],
    ["an exponent that keeps every digit", (text) => text.replace("1736413971558972.912", "1.736413971558972912E+15")],
  ])("reads the same with %s", async (_, change) => {
    const clean = await readProfile(save("same.csv", ASCEND));
    expect(await readProfile(save("same.csv", change(ASCEND)))).toEqual(clean);
  });

  it("shows no gaps from starts that a spreadsheet has rounded, and names a row that it leaves out", async () => {
    const rounded = ASCEND.replace(/1736\d+\.\d+/g, "1.73641E+15").replace("50.25", "#VALUE!");
    const profile = await readProfile(save("rounded.csv", rounded));
    expect(profile).toMatchObject({ totalUs: 2000, devices: [] });
    expect(profile.notes.join()).toMatch(/line 4 has "#VALUE!".*idle time is not shown/);
  });

  it.each([
    [";", "60;900.000;2;450.000;gemm", "40;600.000;3;200.000;softmax", 5, '"900.000" was read as 900000'],
    [",", '60,"900,000",2,"450,000",gemm', '40,"600,000",3,"200,000",softmax', 5, '"900,000" was read as 900000'],
    [";", "60,1;900.000;1.200;750,0;gemm", "39,9;600.000;3;200.000,0;softmax", 1203, "only statistics"],
    [",", "60.1,1500000,2,750000.0,gemm", "39.9,600000,1.200,5.0,softmax", 2, "no whole number"],
  ])("reads thousands in columns of whole numbers: %s %s", async (delimiter, first, second, calls, note) => {
    const header = ["Time (%)", "Total Time (ns)", "Instances", "Avg (ns)", "Name"].join(delimiter);
    const profile = await readProfile(save("grouped.csv", [header, first, second].join("\n")));
    expect(profile).toMatchObject({ totalUs: 1500, calls });
    expect(profile.notes[0]).toContain(note);
  });

  it("counts once a collective that msprof lists twice", async () => {
    const rows = [
      "AivKernel,COMMUNICATION,1025.0\t,15",
      "hcom_allGather__1,COMMUNICATION,1025.0\t,15",
      "AivKernel,COMMUNICATION,1100.0\t,4",
    ];
    const text = ["Op Name,Task Type,Task Start Time(us),Task Duration(us)", ...rows].join("\n");
    expect(await readProfile(save("op_summary.csv", text))).toMatchObject({ calls: 2, totalUs: 19 });
  });

  it("reads Nsight Systems' GPU trace, and does not take its API trace for one", async () => {
    const gpu = "Start (ns),Duration (ns),CorrId,Device,Strm,Name\n100,30000,11,NVIDIA A100 (0),7,gemm\n";
    expect((await readProfile(save("gpu.csv", gpu))).kernels).toMatchObject([{ name: "gemm", totalUs: 30 }]);
    const api = "Start (ns),Duration (ns),Name,Result,CorrID,Pid,Tid\n100,9000,cudaMalloc,0,1,5,5\n";
    await expect(readProfile(save("api.csv", api))).rejects.toThrow(InputError);
  });

  it("gives a profile or an InputError for any damage", async () => {
    const edits = fc.array(fc.tuple(fc.nat(400), fc.nat(255)), { maxLength: 6 });
    await fc.assert(
      fc.asyncProperty(fc.constantFrom(ASCEND, trace(tiny.slice(0, 2))), edits, async (text, changes) => {
        const bytes = Buffer.from(text);
        for (const [at, value] of changes) bytes[at] = value;
        const result = await readProfile(save("damaged", bytes)).catch((error) => error);
        if (!(result instanceof InputError)) expect(result.totalUs).toBeGreaterThanOrEqual(0);
      }),
    );
  });
});

it("profile -- CMD runs the program under the platform's profiler, and reads what that wrote", () => {
  mkdirSync(join(folder, "bin"));
  const rows = "Kernel_Name,Start_Timestamp,End_Timestamp\\nscale,8819330200067564,8819330200070064\\n";
  const script = `#!/bin/sh\nprintf '${rows}' > "$5/1_kernel_trace.csv"\nshift 6\nexec "$@"\n`;
  writeFileSync(join(folder, "bin/rocprofv3"), script, { mode: 0o755 });
  const env = { ...process.env, PATH: `${join(folder, "bin")}:${process.env.PATH}` };
  const done = faultscene(["profile", "--json", "--profiler", "rocprofv3", "--", "echo", "hi"], { cwd: folder, env });
  expect(done.stderr).toBe("hi\n");
  expect(JSON.parse(done.stdout).kernels).toMatchObject([{ name: "scale", totalUs: 2.5 }]);
});

describeWith({ data: shared("data") }, "real profiles", ({ data }) => {
  it("match the kernel rows of PyTorch's own table", async () => {
    const profile = await readProfile(join(data, "nvidia/encoder-layer.trace.json.gz"));
    const table = readFileSync(join(data, "nvidia/encoder-layer.table.txt"), "utf8");
    const rows = table.split("\n").map((line) => line.trim().split(/ {2,}/));
    const expected = rows.filter((cells) => cells[2] === "0.000us");
    expect(expected).toHaveLength(7);
    for (const [at, cells] of expected.entries()) {
      const { name, totalUs, meanUs, share, calls } = profile.kernels[at];
      expect(name.startsWith(cells[0].replace(/\.\.\.$/, ""))).toBe(true);
      const figures = [`${totalUs.toFixed(3)}us`, `${(100 * share).toFixed(2)}%`, `${meanUs.toFixed(3)}us`, `${calls}`];
      expect(figures).toEqual([cells[6], cells[7], cells[9], cells[10]]);
    }
  });

  it.each([
    ["ascend/profiles/kernel_details-pipes.csv", 29, 10_061],
    ["ascend/profiles/kernel_details-arithmetic.csv", 591, 396_807],
    ["amd/rocprofv3", 7, 795],
  ])("reads %s", async (path, calls, totalUs) => {
    const profile = await readProfile(join(data, path));
    expect([profile.calls, Math.round(profile.totalUs)]).toEqual([calls, totalUs]);
  });
});
