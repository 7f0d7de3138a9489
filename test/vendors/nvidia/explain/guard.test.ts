/** Real scenes of test/faults/guard under `--guard`. */
import { expect, test } from "vitest";
import { explain } from "../../../../src/explain/explain.js";
import { fixture } from "../../../support/cli.js";

async function findingOf(name: string) {
  const { findings } = await explain([fixture("scenes", `${name}.tar.gz`)], { localSources: false });
  const [finding] = findings;
  return { ...finding!, guard: finding?.facts?.find(({ id }) => id === "guard")?.value, help: finding?.advice?.join() };
}

test("a tensor keeps its name and shape, and a read may be exempted", async () => {
  const finding = await findingOf("guarded-tail");
  expect(finding.summary).toBe("`total` read 16 bytes just past the end of `values`");
  expect(finding.arguments?.[0]?.buffer).toMatchObject({ name: "values", shape: [1000] });
  expect(finding.guard).toContain("this read");
  expect(finding.help).toContain("--guard-skip total");
});

test("a buffer from cudaMalloc has its own size, not that of its pages", async () => {
  const finding = await findingOf("guarded-start");
  expect(finding.summary).toBe("`smooth` read 4 bytes just before the start of `in`");
  expect(finding.cause?.text).toContain("`in` has 1000 elements");
});

test("so has a freed one, whose use is never harmless", async () => {
  const finding = await findingOf("guarded-free");
  expect(finding.cause?.kind).toBe("use-after-free");
  expect(finding.arguments?.[0]?.buffer).toMatchObject({ bytes: 4000, state: "freed" });
  expect(finding.guard).toContain("this write");
  expect(finding.help).not.toContain("--guard-skip");
});

test("a fault with no guards says nothing of them", async () => {
  expect((await findingOf("replayed-store")).guard).toBeUndefined();
});
