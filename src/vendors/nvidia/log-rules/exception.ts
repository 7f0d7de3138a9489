import type { Category } from "../../../model/report.js";

const KINDS: [RegExp, Category][] = [
  [
    /misaligned.(?:pc|reg)|(?:invalid|out.of.range).(?:pc|reg)|illegal.(?:instr|opcode)|pc.overflow|arrive|barrier.error/i,
    "illegal-instruction",
  ],
  [/misaligned/i, "misaligned-address"],
  [/assert/i, "device-assert"],
  [/trap\b/i, "trap"],
  [/poison/i, "hardware"],
  [/newer.driver/i, "install"],
  [/addr|mmu|stack|tmem|not.present|out.of.(?:bounds|range)/i, "memory-fault"],
];

/** The kernel log, the debugger, the sanitizer and the core dump each spell a warp's exceptions in their own way. */
export function categoryOfException(text: string): Category | undefined {
  return KINDS.find(([pattern]) => pattern.test(text))?.[1];
}
