/** Why the debug agent says that a wave stopped. */
import type { Category } from "../../../model/report.js";

export const WAVE_HEADER =
  /\bwave_\d+: pc=(?<pc>0x[0-9a-f]{1,16}) (?:\(kernel_code_entry=(?:0x[0-9a-f]+ <(?<entry>.*)>)?[^<]*?\) )?\((?:stopped, reason: (?<reasons>[A-Z0-9_|]+)|running)\)/;

export interface Meaning {
  category: Category;
  /** What the kernel did. */
  verb: string;
}

/** The first that a wave has counts. Breakpoints and single steps are no faults. */
const MEANINGS: [RegExp, Meaning][] = [
  [/ECC_ERROR/, { category: "hardware", verb: "hit an ECC error" }],
  [/MEMORY_VIOLATION/, { category: "memory-fault", verb: "touched an invalid address" }],
  [
    /ADDRESS_ERROR|APERTURE_VIOLATION/,
    { category: "memory-fault", verb: "used an address beyond the largest legal one" },
  ],
  [/ILLEGAL_INSTRUCTION/, { category: "illegal-instruction", verb: "ran an illegal instruction" }],
  [/INT_DIVIDE_BY_0/, { category: "trap", verb: "divided an integer by zero" }],
  [/FP_/, { category: "trap", verb: "raised a floating-point exception" }],
  [/(?<!DEBUG_)TRAP|FATAL_HALT/, { category: "trap", verb: "trapped" }],
];

export function meaningOf(reasons = ""): Meaning | undefined {
  return MEANINGS.find(([pattern]) => pattern.test(reasons))?.[1];
}
