import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bundle } from "../../src/bundle/bundle.js";
import { ShareLevel } from "../../src/model/common.js";
import type { KeptText } from "../../src/model/compiler.js";
import { writeResult } from "../../src/reduce/output.js";
import { scratch } from "../support/cli.js";
import { filesIn } from "./marks.js";

const SOURCE = "int a(int b) { return b; }";
const ASSERTION =
  'SIInstrInfo.cpp:412: void llvm::SIInstrInfo::fold_imm(MachineInstr &): Assertion `old_reg.isVirtual() && "no_vreg"\' failed';
const OUTPUT = `clang: ${ASSERTION}.
Stack dump:
0.\tProgram arguments: clang -c reduced.c
clang: error: clang frontend command failed with exit code 134 (use -v to see invocation)
`;

function reducedFolder(record = {}): string {
  const folder = scratch();
  writeResult(folder, {
    file: "reduced.c",
    text: `${SOURCE}\n`,
    command: ["clang", "-c", "reduced.c"],
    output: OUTPUT,
    record: { version: "clang version 19.1.7", scrubbed: true, kept: [], ...record },
  });
  return folder;
}

async function issueOf(folder: string, share: ShareLevel): Promise<string> {
  const out = join(scratch(), "issue.zip");
  await bundle(folder, { share, out });
  return String((await filesIn(out))["report.md"]);
}

async function lowestLevelOf(folder: string) {
  const { withheld } = await bundle(folder, { share: "minimal" });
  return withheld.find(({ what }) => what.includes("reduced source"))?.needs ?? "minimal";
}

test.each(ShareLevel.options)("at %s the issue has the source, command, version and assertion", async (share) => {
  const issue = await issueOf(reducedFolder({ checkedBy: "gcc 12.2.0" }), share);
  const [problem, steps] = issue.split("### To reproduce");
  expect(problem).toContain(ASSERTION);
  for (const part of [SOURCE, "clang -c reduced.c", "gcc 12.2.0 accepts", "clang: clang version 19.1.7"])
    expect(steps).toContain(part);
});

test.each<[KeptText["kind"], string, ShareLevel]>([
  ["name", "__builtin_amdgcn_s_sleep", "minimal"],
  ["name", "@llvm.amdgcn.buffer.wbinvl1", "minimal"],
  ["name", "@larkspur", "symbols"],
  ["name", "larkspur_rate", "symbols"],
  ["string", '"rbp"', "symbols"],
  ["string", '"mov %0, 7741"', "code"],
  ["number", "64", "minimal"],
  ["number", "48271", "code"],
])("a source that keeps the %s %s needs %s", async (kind, text, level) => {
  expect(await lowestLevelOf(reducedFolder({ kept: [{ kind, text }] }))).toBe(level);
});

test("a source that is not known to be scrubbed is the user's code", async () => {
  const [edited, older] = [reducedFolder({ checkedBy: "gcc 12.2.0" }), reducedFolder()];
  appendFileSync(join(edited, "reduced.c"), "int larkspur;\n");
  rmSync(join(older, "reduction.json"));
  for (const folder of [edited, older, reducedFolder({ scrubbed: false })]) {
    expect(await issueOf(folder, "symbols")).not.toContain(SOURCE);
    expect(await issueOf(folder, "code")).toContain(SOURCE);
  }
  expect(await issueOf(edited, "code")).not.toContain("accepts");
});

test("a crash of SCALE's clang gets SCALE's form", async () => {
  expect(await issueOf(reducedFolder({ toolchain: "SCALE" }), "minimal")).toMatch(/^### Compiler crash.*scalediag/s);
});
