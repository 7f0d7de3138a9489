/** Who wrote it, on scenes from a GPU. test/faults/writers has their program. */
import { expect, test } from "vitest";
import { Redactor } from "../../../../../src/bundle/redact.js";
import { explain } from "../../../../../src/explain/explain.js";
import { renderMarkdown } from "../../../../../src/render/markdown/report.js";
import { fixture } from "../../../../support/cli.js";

const reportOf = (name: string) => explain([fixture("writers", `${name}.tar.gz`)], { localSources: false });
const UPLOAD = "a copy from the host brought it, as its element 37";

test.each([
  [
    "from-host",
    "reverse",
    [
      "`reverse` took it from `from[37]` (900000000)",
      "`widen` took it from `narrow[37]` (900000000)",
      "a copy brought it from element 37 of its source (900000000)",
      UPLOAD,
    ],
    /^The value came from the host as it is/,
  ],
  ["filled", "memset", ["a memset set it"], /^Check what is written by the memset/],
  [
    "unwritten",
    "numberRows",
    [
      "no recorded kernel, copy or fill has written it since its memory was allocated; `numberRows` wrote to that buffer, but not to this element",
      "`numberRows` stored it, for an earlier owner of the memory",
    ],
    /^Write every element before it is read/,
  ],
  [
    "overrun",
    "halve",
    ["`halve` stored the float32 64.5 there, just past the end of its own buffer, `out`"],
    /^Keep the store at `writers.cu:56` inside its buffer.*run --guard/,
  ],
  [
    "overtaken",
    "numberRows",
    ["`numberRows` stored it; it was enqueued later, on another stream, and did not wait for the reader"],
    /^Make the write at `writers.cu:52` wait for the reader's stream/,
  ],
  [
    "not-awaited",
    "host to device",
    ["`numberRows` was to write it, on another stream, and the reader did not wait for that", UPLOAD],
    /^Make the reader's stream wait/,
  ],
  [
    "in-graph",
    "addOffset",
    [
      "`addOffset` computed it from `ids[37]` (900000000) and `offset` (1)",
      "a copy brought it from element 37 of its source (900000000)",
      UPLOAD,
    ],
    /^Check what is computed at `writers.cu:49`/,
  ],
])("%s is the work of %s", async (name, writer, steps, advice) => {
  const report = await reportOf(name);
  const [{ cause, advice: given }] = report.findings;
  expect([cause?.writer?.name, cause?.trail?.map(({ text }) => text)]).toEqual([writer, steps]);
  expect(given.join(" ")).toMatch(advice);
  expect(given.join(" ")).not.toContain("Find what wrote");
  expect(renderMarkdown(report)).toContain(`1. ${steps[0]}`);
});

test("a shared trail has values only with the data, source only with the code, and names only with the symbols", async () => {
  const report = await reportOf("from-host");
  const held = async (level: "minimal" | "symbols" | "code" | "data") => {
    const text = JSON.stringify((await Redactor.of(report, [], level)).report());
    return ["widen", "wide[i] = narrow[i]", "900000000"].filter((secret) => text.includes(secret)).length;
  };
  expect([await held("minimal"), await held("symbols"), await held("code"), await held("data")]).toEqual([0, 1, 2, 3]);
});
