import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { renderSceneFooter, renderTerminal } from "../../src/render/terminal/report.js";
import { aligned, labelled } from "../../src/render/terminal/style.js";
import { shellQuote } from "../../src/util/shell.js";
import { badPage, bare, enormous, reportOf, withEveryText } from "./samples.js";

const PLAIN = { colour: false };

test("the answer comes first, in a screenful", () => {
  expect(renderTerminal(reportOf(badPage()))).toMatchInlineSnapshot(`
    "fault: \`read_pages\` read 1.7 TiB past the end of \`cache\`

      serve.py:30    values = tl.load(cache + page * page_stride + lanes)
      launched from  serve.py:54 in step
                       read_pages[(64,)](cache, table, out, 1024)
      where          program (37, 0, 0) on GPU 0, NVIDIA H100

      because  \`page_table[37]\` is 900000000; \`cache\` has 16 rows
      suspect  \`page_table\` may have been built for a larger cache

      cache        bfloat16[16, 1024]  read out of bounds
      page_table   int64[64]           63 values in 0..15, one of 900000000
      out          bfloat16[64, 1024]
      page_stride  1024                i32

      kernel     read_pages, grid (64, 1, 1), block size (128, 1, 1)
      access     read of 16 bytes at 0x80ad27480000 in global memory
      process    rank 3 on node7
      kind       memory fault, NVIDIA
      exception  warp illegal address

      job.log:9  CUDA error: an illegal memory access was encountered  (×4)

      rank 3 on node7  faulted  illegal address
      ranks 0-2        waiting  timed out

      help    Check where \`page_table\` is written.
      led to  a collective timed out (ranks 0-2)
    "
  `);
});

test("no fault is said plainly, with the notes", () => {
  expect(renderTerminal({ ...reportOf(), notes: ["a.log is empty."] })).toBe(
    "no fault found: nothing here shows an accelerator or compiler fault\n\nnote: a.log is empty.\n",
  );
});

test("a stack with no frame of the user's shows its innermost", () => {
  const stack = [{ function: "run", file: "/usr/lib/python3.12/threading.py", line: 9 }];
  const text = renderTerminal(reportOf(bare({ kernel: { name: "k", inGraph: true }, process: { stack } })));
  expect(text).toMatch(/captured from +threading.py:9 in run/);
});

test("the user's line leads, and a toolkit's frames inside it fold into one", () => {
  const header = (name: string) => ({ function: name, file: "/usr/local/cuda-13.0/include/atomic.h", line: 7 });
  const stack = [header("inner"), header("atomicAdd"), { function: "count", file: "k.cu", line: 3, source: "add();" }];
  expect(renderTerminal(reportOf(bare({ stack })))).toContain("k.cu:3   add();\n  through  atomic.h:7 in atomicAdd\n");
});

test("generated code stands for the user's only where there is no other", () => {
  const generated = [
    { file: "<string>", line: 5 },
    { file: "/tmp/torchinductor_ann/x/y.py", line: 6 },
  ];
  const textOf = (stack: object[]) => renderTerminal(reportOf(bare({ process: { stack } })));
  expect(textOf([...generated, { file: "train.py", line: 7 }])).toMatch(/raised at +train.py:7/);
  expect(textOf([{ file: "/usr/lib/python3.12/os.py" }, ...generated])).toMatch(/raised at +<string>:5/);
});

test("a long name loses only its template arguments", () => {
  const name = `ns::Op<${"Pair<int, long>, ".repeat(9)}4>::run<true>`;
  expect(renderTerminal(reportOf(bare({ kernel: { name } })))).toContain("kernel  ns::Op<…>::run<…>\n");
});

test("a pointer into a pool says where", () => {
  const pointer = { value: "0x1100", buffer: { address: "0x1000", bytes: 2 << 20 } };
  expect(renderTerminal(reportOf(bare({ arguments: [pointer] })))).toContain("argument 0  at byte 256 of 2 MiB");
});

test("a long list of arguments keeps the one at fault", () => {
  const all = Array.from({ length: 40 }, (_, at) => ({ name: `a${at}`, value: String(at) }));
  const text = renderTerminal(reportOf(bare({ arguments: all, access: { kind: "write", argument: 35 } })));
  expect(text).toMatch(/a35 +35\n {2}… 30 more arguments/);
});

test("an enormous report stays short", () => {
  expect(renderTerminal(enormous()).split("\n").length).toBeLessThan(400);
});

test("sentences wrap to the terminal, and log lines and commands stay whole", () => {
  const line = "error ".repeat(100).trim();
  const advice = [`${"word ".repeat(11)}\`faultscene run -- python train.py\``];
  const text = renderTerminal(reportOf(bare({ advice, evidence: [{ text: line }] })), { colour: false, width: 80 });
  expect(text).toContain(line);
  expect(text).toContain("word\n        `faultscene run -- python train.py`");
});

test("escape codes in any field stay harmless, with or without colour", () => {
  const report = reportOf(withEveryText(badPage(), (text) => `\x1b]0;title\x07\x1b[2J\r\x9b\u202e${text}`));
  const ownColours = /\x1b\[[\d;]+m/g;
  const coloured = renderTerminal(report, { colour: true });
  expect(coloured).toMatch(ownColours);
  expect(coloured.replace(ownColours, "")).toBe(renderTerminal(report));
  expect(renderTerminal(report)).not.toMatch(/[\x00-\x08\x0b-\x1f\x9b\u202e]/);
});

test("the footer offers only the commands that apply", () => {
  const commands = (finding = bare()) =>
    renderSceneFooter({ folder: "my scenes/a", bytes: 400_000, finding }, PLAIN).match(/(?<=faultscene )\w+/g);
  expect(commands(badPage())).toEqual(["replay", "explain", "bundle"]);
  const crash = bare({ category: "compiler-crash", basis: "dump", compiler: { name: "clang" } });
  const facts = [
    { id: "reproducer", label: "reproducer", value: "reproducer/reproduce.sh", share: "symbols" as const },
  ];
  expect(commands({ ...crash, facts })).toEqual(["reduce", "explain", "bundle"]);
  expect(commands(crash)).toEqual(["explain", "bundle"]);
  expect(commands()).toEqual(["explain", "bundle"]);
  expect(renderSceneFooter({ folder: "my scenes/a", bytes: 400_000 }, PLAIN)).toContain(
    "saved in 'my scenes/a' (0.4 MB)",
  );
});

test("a quoted word comes back from the shell as it was", () => {
  const words = fc.sample(fc.string({ unit: fc.constantFrom(..."a '\"$`\\\n\x1b;*é~!") }), 200);
  const echoed = execFileSync("bash", ["-c", `printf '%s\\0' ${words.map(shellQuote).join(" ")}`], {
    encoding: "utf8",
  });
  expect(echoed.split("\0").slice(0, -1)).toEqual(words);
});

test("columns line up on the screen, whatever the width of their characters", () => {
  const rows = ["模型", "e\u0301", "model"].map((label) => ({ label, text: "x" }));
  const expected = ["  模型   x", "  e\u0301      x", "  model  x"];
  expect(labelled(rows, PLAIN)).toEqual(expected);
  expect(aligned(rows.map(Object.values), PLAIN)).toEqual(expected);
  const wrapped = labelled([{ label: "a", text: "显存不足 ".repeat(6), prose: true }], { colour: false, width: 46 });
  expect(wrapped).toEqual([`  a  ${"显存不足 ".repeat(4).trim()}`, "     显存不足 显存不足"]);
});
