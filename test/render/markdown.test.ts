import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import type { Finding } from "../../src/model/report.js";
import { projectOf } from "../../src/render/markdown/projects.js";
import { renderMarkdown } from "../../src/render/markdown/report.js";
import { badPage, bare, enormous, reportOf, withEveryText } from "./samples.js";

const parser = new MarkdownIt({ html: true, linkify: true });
parser.linkify.set({ fuzzyLink: false });
const headings = (text: string) => text.match(/(?<=^### ).*/gm);

/** The elements that a reader would get, less inline code. */
const structureOf = (finding: Finding) =>
  parser
    .render(renderMarkdown(reportOf(finding), { project: "generic" }))
    .match(/<\/?\w+/g)
    ?.filter((tag) => !tag.endsWith("code"));

test("the body has the answer, the source and the error text", () => {
  const text = renderMarkdown(reportOf(badPage()));
  expect(text).toContain("**memory fault:** `read_pages` read 1.7 TiB past the end of `cache`");
  expect(text).toContain("serve.py:30 in read_pages\n    values = tl.load(");
  expect(text).toContain("```text\nCUDA error: an illegal memory access was encountered");
});

test("markup in any field stays text", () => {
  const pieces = [
    "<img src=x>",
    "</details>",
    "`",
    "```",
    "\n",
    "\n\n",
    "# ",
    "- ",
    "1. ",
    "**",
    "_",
    "[a](b)",
    "![",
    "\\",
    " ",
    "a",
    "|",
    "~~",
    "<!--",
    "http://a.example",
    "&lt;",
    "> ",
    "---",
    "    ",
  ];
  const markup = fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((chosen) => chosen.join(""));
  // A long name gets a part of its own, so the name is long from the start.
  const finding = { ...badPage(), kernel: { name: `k<${"T".repeat(60)}>` } };
  const expected = structureOf(finding);
  fc.assert(
    fc.property(markup, markup, (before, after) => {
      expect(structureOf(withEveryText(finding, (text) => before + text + after))).toEqual(expected);
    }),
  );
});

test("a log cannot mention a person or an issue", () => {
  const text = renderMarkdown(reportOf(bare({ summary: "pass failed on @kernel, see #12" })));
  expect(text).toContain("pass failed on `@kernel,` see `#12`");
});

test("an enormous report fits GitHub's limit, keeps its answer and says what was cut", () => {
  const text = renderMarkdown(enormous());
  expect(text.length).toBeLessThan(65_536);
  expect(text).toContain("past the end of");
  expect(text).toContain("To fit, lists stop at");
});

test.each<[string, Partial<Finding>, string[]]>([
  [
    "scale",
    { vendor: "amd", evidence: [{ text: "terminate called after throwing 'redscale::SimpleException'" }] },
    ["GPU crash", "To reproduce", "Does the program work with NVIDIA's compiler?", "System"],
  ],
  [
    "triton-ascend",
    { vendor: "ascend", compiler: { name: "bishengir-compile" } },
    ["Describe the bug", "To reproduce", "Environment details"],
  ],
  ["pytorch", { kernel: { name: "at::native::indexSelect" } }, ["🐛 Describe the bug", "To reproduce", "Versions"]],
  ["llvm", { compiler: { name: "clang" } }, ["Crash", "To reproduce", "Version"]],
  [
    "generic",
    { environment: [{ label: "torch", value: "2.11", share: "minimal" }] },
    ["What happened", "To reproduce", "Environment"],
  ],
])("a fault for %s follows its form", (project, fields, expected) => {
  expect(projectOf(bare(fields))).toBe(project);
  expect(headings(renderMarkdown(reportOf(bare(fields))))).toEqual(expected);
});
