/** A finding with every part filled in, for the views' tests. */
import { newFinding } from "../../src/model/finding.js";
import type { Finding, Report } from "../../src/model/report.js";

export const reportOf = (...findings: Finding[]): Report => ({ schema: 1, findings, notes: [] });

export const bare = (fields: Partial<Finding> = {}): Finding => ({
  ...newFinding({ category: "trap", vendor: "nvidia", summary: "a kernel trapped", signature: "0123" }),
  ...fields,
});

const KERNEL_LINES = [
  "@triton.jit",
  "def read_pages(cache, page_table, out, page_stride, PAGE: tl.constexpr):",
  "    row = tl.program_id(0)",
  "    page = tl.load(page_table + row)",
  "    lanes = tl.arange(0, PAGE)",
  "    values = tl.load(cache + page * page_stride + lanes)",
  "    tl.store(out + row * PAGE + lanes, values)",
];

export function badPage(): Finding {
  const launch = {
    function: "step",
    file: "/srv/app/serve.py",
    line: 54,
    source: "read_pages[(64,)](cache, table, out, 1024)",
  };
  const pointer = (name: string, address: string, bytes: number, dtype: string, shape: number[]) => ({
    name,
    value: address,
    buffer: { address, bytes, dtype, shape },
  });
  const table = pointer("page_table", "0x7f0000008000", 512, "int64", [64]);
  const summary = {
    count: 64,
    min: "0",
    max: "900000000",
    outliers: [{ index: [37], value: "900000000" }],
    histogram: { from: 0, to: 15, counts: [4, 4, 4, 4, 4, 3, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4] },
    text: "63 values in 0..15, one of 900000000",
  };
  return bare({
    category: "memory-fault",
    summary: "`read_pages` read 1.7 TiB past the end of `cache`",
    basis: "dump",
    process: {
      host: "node7",
      rank: 3,
      device: 0,
      deviceName: "NVIDIA H100",
      stack: [{ function: "run", file: "/venv/lib/python3.12/site-packages/triton/runtime/jit.py", line: 744 }, launch],
    },
    kernel: { name: "read_pages", language: "triton", grid: [64, 1, 1], blockDim: [128, 1, 1] },
    block: [37, 0, 0],
    thread: [70, 0, 0],
    stack: [
      {
        function: "read_pages",
        file: "/srv/app/serve.py",
        line: 30,
        source: KERNEL_LINES[5].trim(),
        excerpt: { firstLine: 25, lines: KERNEL_LINES },
      },
    ],
    access: {
      kind: "read",
      bytes: 16,
      space: "global",
      address: "0x80ad27480000",
      argument: 0,
      offset: "1843200000000",
    },
    arguments: [
      pointer("cache", "0x7f0000000000", 32768, "bfloat16", [16, 1024]),
      { ...table, buffer: { ...table.buffer, summary } },
      pointer("out", "0x7f0000008200", 131072, "bfloat16", [64, 1024]),
      { name: "page_stride", type: "i32", value: "1024" },
    ],
    cause: {
      kind: "bad-index",
      text: "`page_table[37]` is 900000000; `cache` has 16 rows",
      element: { argument: 1, index: [37], value: "900000000" },
      chain: [
        { text: "load `page_table[37]`", value: "900000000", line: 28 },
        { text: "multiply by `page_stride`", value: "921600000000", line: 30 },
      ],
    },
    warp: { size: 32, faultingLanes: [6], activeLanes: [0, 1, 2, 3, 4, 5, 6, 7], instruction: "LDG.E.128 R4, [R4.64]" },
    launches: [
      { kernel: "fill", grid: [1, 1, 1] },
      { kernel: "read_pages", grid: [64, 1, 1], from: launch, faulted: true },
    ],
    ranks: [
      { rank: 3, host: "node7", state: "faulted", time: "2026-01-01T10:00:00", text: "illegal address" },
      ...[0, 1, 2].map((rank) => ({ rank, state: "waiting" as const, time: "2026-01-01T10:10:00", text: "timed out" })),
    ],
    facts: [{ label: "exception", value: "warp illegal address", share: "minimal" }],
    tables: [
      { title: "Registers", columns: ["name", "value"], rows: [["R4", "0x27480000"]], share: "symbols" },
      { title: "Shared memory", columns: ["offset", "words"], rows: [["0x0", "deadbeef"]], share: "data" },
    ],
    environment: [{ label: "driver", value: "580.178", share: "minimal" }],
    evidence: [{ file: "job.log", line: 9, text: "CUDA error: an illegal memory access was encountered", repeats: 4 }],
    suspects: ["`page_table` may have been built for a larger cache"],
    advice: ["Check where `page_table` is written."],
    consequences: [{ category: "hang", summary: "a collective timed out", ranks: [0, 1, 2] }],
  });
}

/** Fields whose values are ours, and cannot come from a log. */
const OUR_OWN = ["category", "vendor", "basis", "language", "kind", "space", "state", "share"];

/** The same finding with `change` applied to every text that a log or dump could have chosen. */
export function withEveryText(finding: Finding, change: (text: string) => string): Finding {
  const replacer = (key: string, value: unknown) =>
    typeof value === "string" && !OUR_OWN.includes(key) && key !== "address" ? change(value) : value;
  return JSON.parse(JSON.stringify(finding, replacer));
}

/** Every list long and every text huge. */
export function enormous(): Report {
  const finding = withEveryText(badPage(), (text) => `${text} <&>`.repeat(30));
  const many = <Item>(items: Item[] = [], times = 1500) => Array.from({ length: times }, () => items).flat();
  const tables = many(finding.tables, 4).map((table) => ({ ...table, rows: many(table.rows), key: true }));
  const { evidence, ranks, launches, arguments: all, advice } = finding;
  const large = {
    ...finding,
    tables,
    evidence: many(evidence),
    ranks: many(ranks),
    launches: many(launches),
    arguments: many(all, 200),
    advice: many(advice, 8),
  };
  return reportOf(large, ...many([finding], 300));
}
