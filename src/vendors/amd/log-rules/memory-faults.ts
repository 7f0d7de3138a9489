/** The runtime's messages for a page fault. They name a page, never the byte, and seldom the kernel. */

import { declarationOf, parseDeclaration } from "../../../formats/demangle.js";
import { quote } from "../../../logs/quote.js";
import { type Description, type LogLine, type LogMatch, type LogRule, rulesWith } from "../../../logs/rule.js";
import { type Cause, decided, suspected } from "../../../model/cause.js";
import { factsOf, factWithId } from "../../../model/facts.js";
import { signatureOf } from "../../../model/finding.js";
import type { Kernel } from "../../../model/kernel.js";
import { hex } from "../../../util/units.js";
import * as say from "./advice.js";

export const PAGE_BYTES = 4096n;

const MAP_ROW = /^(0x[0-9a-f]+), (0x[0-9a-f]+), (VRAM|System)/;
export const NEARBY_BYTES = 64n << 20n;

/** From a symbol or a demangled declaration, as logs print either. */
export function kernelNamed(text: string): Kernel {
  const symbol = text.replace(/\.kd$| \[clone \.kd\]$/, "");
  return symbol.startsWith("_Z")
    ? { name: declarationOf(symbol).name, symbol }
    : { name: parseDeclaration(symbol).name };
}

function pastAllocation(page: bigint, lines: LogLine[]): Cause[] {
  const rows = lines.map(({ text }) => MAP_ROW.exec(text) ?? []);
  const [, start, size, space] = rows.findLast(([, address]) => address && BigInt(address) <= page) ?? [];
  if (!start || !size) return [];
  const [gap, buffer] = [Number(page - BigInt(start) - BigInt(size)), { address: hex(BigInt(start)) }];
  return suspected(gap >= 0 && gap <= NEARBY_BYTES && { kind: "overrun", buffer, bytes: Number(size), gap, space });
}

/** What every report of a page fault has in common. `reason` is in the runtime's words. */
export function describePageFault(address: string | undefined, reason = ""): Description {
  if (/ECC/.test(reason)) {
    return { category: "hardware", summary: `the GPU's memory failed: ${reason}`, advice: [say.DRAIN_THE_NODE] };
  }
  if (/hang recovery/i.test(reason)) {
    return {
      category: "hang",
      summary: "the GPU hung and was reset",
      advice: [say.AFTER_A_HANG, say.READ_THE_KERNEL_LOG],
    };
  }
  const page = address === undefined ? undefined : (address.startsWith("0x") ? BigInt(address) : 0n) & -PAGE_BYTES;
  const wrote = /write access/i.test(reason);
  const where = page === 0n ? "the page at address 0" : "an invalid address";
  return {
    summary: `a kernel ${wrote ? "wrote to" : "touched"} ${where}`,
    signature: signatureOf("amd", "page-fault", String(page === 0n)),
    ...(wrote && { access: { kind: "write" } }),
    ...(page === 0n && { causes: [decided({ kind: "null-pointer", page: hex(page) })] }),
    facts: [...factWithId("page", page === undefined ? undefined : hex(page)), ...factsOf({ reason })],
  };
}

function describeRuntimeFault(match: LogMatch): Description {
  const { address, reason, kernel, inexact } = match.groups;
  const fault = describePageFault(inexact ? undefined : address, reason?.replace(/[;. ]+$/, ""));
  const named = kernel && kernel !== "<unknown>" ? kernelNamed(kernel) : undefined;
  return {
    ...fault,
    ...(named && { kernel: named, signature: signatureOf("amd", "page-fault", named.name) }),
    causes: [
      ...(fault.causes ?? []),
      ...(address?.startsWith("0x") ? pastAllocation(BigInt(address), match.after) : []),
    ],
  };
}

const ADDRESS = String.raw`(?<address>0x[0-9a-fA-F]{1,16}|\(nil\))`;
const PAGE_FAULT = {
  vendor: "amd",
  category: "memory-fault",
  role: "cause",
  summary: "a kernel touched an invalid address",
  advice: [say.RECORD_A_SCENE],
  describe: describeRuntimeFault,
} satisfies Partial<LogRule>;

export const pageFaultRules = rulesWith(PAGE_FAULT, [
  {
    id: "amd/memory-access-fault",
    triggers: ["emory access fault by GPU"],
    pattern: new RegExp(
      String.raw`emory access fault by GPU (?:node-)?\d+(?:.*? (?:on|at virtual) address ${ADDRESS}(?<inexact> ?\(may not be exact)?(?:.*?Reasons?: (?<reason>[\w ,-]+))?)?`,
    ),
    source: "ROCR-Runtime, core/runtime/runtime.cpp; LLVM's offload plugin for AMDGPU",
    context: { after: 5 },
  },
  {
    id: "amd/hip-memory-fault",
    precedence: 1,
    triggers: ["Memory Fault Error ["],
    pattern: new RegExp(
      String.raw`Memory Fault Error \[host: (?<host>[^,]*), GPU index: (?<device>\d+), faulting addr: ${ADDRESS}, kernel: (?<name>.*)\]`,
    ),
    source: "ROCm/rocm-systems, projects/clr",
    describe: (match) => describeRuntimeFault({ ...match, groups: { ...match.groups, kernel: match.groups.name } }),
  },
  {
    id: "amd/thunk-memory-exception",
    precedence: -1,
    triggers: ["Memory exception on virtual address"],
    pattern: new RegExp(
      String.raw`Memory exception on virtual address ${ADDRESS}(?:, node id \d+ : (?<reason>[\w ,-]+))?`,
    ),
    source: "ROCR-Runtime, libhsakmt/src/events.c",
  },
  {
    id: "amd/first-debug-agent",
    triggers: ["Memory access fault at GPU Node"],
    pattern: /Memory access fault at GPU Node/,
    source: "ROCm/rocr_debug_agent, version 1",
    context: { after: 6 },
    describe(match) {
      const place = match.after.find(({ text }) => text.startsWith("Address: "));
      const waves = match.after.find(({ text }) => text.includes("wavefront(s) found"));
      const [, page, reason] = /(0x[0-9A-Fa-f]{1,13})xxx \((.*?);?\)/.exec(place?.text ?? "") ?? [];
      return { ...describePageFault(page && `${page}000`, reason), evidence: quote(match, place, waves) };
    },
  },
]);

export const criticalErrorRule: LogRule = {
  id: "amd/memory-critical-error",
  vendor: "amd",
  category: "memory-fault",
  role: "symptom",
  triggers: ["Memory critical error by agent"],
  pattern: /Memory critical error by agent.*Reason: (?<reason>[\w ]+)/,
  summary: "the runtime stopped the program over its use of memory: {reason}",
  advice: [say.READ_THE_KERNEL_LOG, say.CHECK_THE_INSTALL],
  source: "https://github.com/ROCm/legacy-rocm-build/issues/6182",
};
