import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { readSite } from "../../scripts/sass/kept-site.js";
import { redactReport } from "../../src/bundle/bundle.js";
import { type Cause, type Claim, decided, suspected } from "../../src/model/cause.js";
import type { ShareLevel } from "../../src/model/common.js";
import { type Finding, Report } from "../../src/model/report.js";
import { projectOf } from "../../src/render/markdown/projects.js";
import { diagnose } from "../../src/vendors/nvidia/explain/analysis/diagnose.js";
import { worded } from "../../src/wording/causes.js";
import { bare, reportOf } from "../render/samples.js";
import { fixture } from "../support/cli.js";

const withCauses = (...causes: Cause[]) => worded(bare({ category: "memory-fault", block: [7, 0, 0], causes }));

/** As its receiver reads it. */
async function shared(finding: Finding, level: ShareLevel): Promise<Finding> {
  const saved = JSON.parse(JSON.stringify(await redactReport(reportOf(finding), level)));
  expect(v.parse(Report, saved)).toEqual(saved);
  return saved.findings[0];
}

const unnamed = (value: string): Claim => ({ kind: "bad-index", element: { argument: 1, index: [37], value } });
const buffer = { name: "x" };

describe("below level data, a cause loses a tensor's value", () => {
  test.each<[string, Cause, string]>([
    ["in an unnamed buffer", decided(unnamed("900000000"), "long-stride"), "element 37 of argument 1 is <value>."],
    ["that another field has too", decided(unnamed("7"), "long-stride"), "is <value>."],
    ["that is no number", decided({ ...unnamed("NaN"), kind: "not-finite-input" }), "is <value>"],
    [
      "that a log gave",
      decided({ kind: "bad-index", value: "99", bounds: ["0", "16"] }),
      "an index is <value>; it must",
    ],
    ["far from the rest", ...suspected({ ...unnamed("5000"), kind: "outlier" }), "is <value>, far from"],
    ["near a limit", ...suspected({ kind: "near-limit", buffer, value: "65000", dtype: "float16" }), "holds <value>,"],
    ["counted", ...suspected({ kind: "holds-non-finite", buffer, nan: "7" }), "holds <value> NaN"],
    [
      "in an offset",
      decided(
        { kind: "misaligned-offset", pointer: buffer, value: "4804", access: "read", alignment: 16 },
        "no-registers",
      ),
      "the offset into `x` is <value> bytes; a read of 16 bytes",
    ],
  ] as [string, Cause, string][])("%s", async (_, cause, words) => {
    const finding = withCauses(cause);
    const low = await shared(finding, "code");
    expect(low.cause?.text ?? low.suspects[0]).toContain(words);
    expect(JSON.stringify(low.causes)).not.toMatch(/"(?:value|nan)":"[^<]/);
    expect(await shared(finding, "data")).toEqual(finding);
    expect(await shared(await shared(finding, "data"), "code")).toEqual(low);
    expect(await shared(finding, "minimal")).toSatisfy((it: Finding) => !it.cause && !it.causes && !it.suspects[0]);
  });

  test("and so does the rest of the report", async () => {
    const finding = {
      ...withCauses(decided(unnamed("900000000"), "long-stride")),
      evidence: [{ text: "at 0x35a4e900" }],
    };
    expect((await shared(finding, "symbols")).evidence).toEqual([{ text: "at <value>" }]);
  });

  test.each(["csr-column", "csr-end", "second-level", "divided-slot", "float-coordinate"])(
    "in the recorded fault %s, with no buffer named",
    async (name) => {
      const { site } = readSite(fixture("causes", "sites", `${name}.br`));
      const parameters = site.parameters.map((parameter) => ({ ...parameter, name: undefined }));
      const cause = diagnose({ ...site, parameters }).cause!;
      for (const finding of [cause, decided(cause, "no-registers")].map((each) => withCauses(each))) {
        expect(finding.cause?.text ?? finding.suspects[0]).toContain(cause.element!.value);
        expect(JSON.stringify(await shared(finding, "code"))).not.toContain(cause.element!.value);
      }
    },
  );
});

describe("a report with text alone", () => {
  test.each([
    [
      "Possibly because element 37 of argument 1 is 900000000.",
      "Possibly because element <value> of argument <value> is <value>.",
    ],
    ["`ids[90]` is 7; `table` has 64 rows of 1.5 KiB", "`ids[90]` is <value>; `table` has 64 rows of 1.5 KiB"],
    ["`x[2]` is -Infinity, so the offset is 4804 bytes", "`x[2]` is <value>, so the offset is <value> bytes"],
  ])("loses the numbers of %s", async (text, left) => {
    const finding = bare({ category: "memory-fault", block: [7, 0, 0], suspects: [text] });
    expect((await shared(finding, "symbols")).suspects).toEqual([left]);
    expect((await shared(finding, "data")).suspects).toEqual([text]);
  });

  test("keeps them where no kernel faulted", async () => {
    const suspects = ["The others may have been waiting for rank 3."];
    expect((await shared(bare({ category: "hang", suspects }), "symbols")).suspects).toEqual(suspects);
  });

  test("is what a kind from a later release leaves", () => {
    const finding = { ...bare({ suspects: ["It may be."] }), causes: [{ kind: "later", certainty: "doubtful" }] };
    expect(v.parse(Report, reportOf(finding as never)).findings[0]).toEqual(bare({ suspects: ["It may be."] }));
  });
});

test("the project for a bug report follows from data, and not from our own words", () => {
  const summary = "as in PyTorch or SCALE";
  expect(projectOf(bare({ summary, suspects: [summary] }))).toBe("generic");
  expect(projectOf(bare({ evidence: [{ text: "torch.OutOfMemoryError" }] }))).toBe("pytorch");
  expect(projectOf(withCauses(...suspected({ kind: "api-gap", text: "It may be missing." })))).toBe("scale");
});
