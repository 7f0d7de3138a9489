import { posix } from "node:path";
import type { Frame } from "../../../model/common.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import type { Finding } from "../../../model/report.js";
import { baseName } from "../../../util/paths.js";
import { RECORD } from "../dump/errors/runtime-codes.js";
import { type AiCoreFault, leadCore } from "../dump/fault.js";
import type { LaunchArgument } from "./arguments.js";
import { causesOf } from "./cause.js";
import { classify } from "./classify.js";
import { fact, faultFacts } from "./facts.js";
import { kernelOf } from "./kernel-name.js";

function assertionFrame({ assertion }: AiCoreFault): Frame[] | undefined {
  return assertion?.file ? [{ file: posix.normalize(assertion.file), line: assertion.line }] : undefined;
}

/** The finding that a fault's log lines give, and with `launched` what its tensors add to the cause. */
export function findingOf(fault: AiCoreFault, launched: LaunchArgument[] = []): Finding {
  const { category, text, trouble, access, advice } = classify(fault);
  const { assertion, time, evidence } = fault;
  const [kernel, core] = [kernelOf(fault), leadCore(fault)];
  const site = assertion?.file && `${baseName(assertion.file)}:${assertion.line}`;
  const process = Object.entries(fault.process).filter(([, value]) => value !== undefined);
  const wouldGainDump = !fault.dumpPath && fault.shortTimeoutMs === undefined && category !== "hardware";
  const blocks = [...new Set(fault.cores.flatMap(({ block }) => block ?? []))].sort((a, b) => a - b);
  return newFinding({
    category,
    vendor: "ascend",
    summary: `${kernel ? `\`${kernel.name}\`` : "a kernel"} ${text}`,
    // The PC's offset is left out: it differs with the tiling key, and so with the shapes.
    signature: signatureOf("ascend", category, kernel?.name, category === "device-assert" ? site : core?.bits[0]),
    basis: "log",
    time,
    process: process.length > 0 ? Object.fromEntries(process) : undefined,
    kernel,
    block: core?.block === undefined ? undefined : [core.block, 0, 0],
    blocks: blocks.length > 1 ? blocks.map((block) => [block, 0, 0]) : undefined,
    stack: assertionFrame(fault),
    access,
    causes: causesOf(fault, kernel?.name ?? "", trouble, launched),
    facts: faultFacts(fault),
    environment: fault.cannVersion ? fact("CANN", fault.cannVersion, "minimal") : undefined,
    evidence,
    advice: [advice, ...(wouldGainDump ? [RECORD] : [])],
  });
}
