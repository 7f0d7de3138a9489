/** Says when a fault came from `--guard`, since the program may run to its end without that. */
import type { ExecutionRecord } from "../../../execution/record.js";
import { bareName } from "../../../formats/demangle.js";
import { isProven } from "../../../model/cause.js";
import { factWithId } from "../../../model/facts.js";
import type { Finding } from "../../../model/report.js";
import { covers, rangeOf } from "../../../util/address-range.js";
import { faultingPages } from "../dump/fault-record.js";

const WITHOUT_GUARDS = {
  read: "this read may get other memory's bytes",
  write: "this write may change other memory",
  other: "this access may reach other memory",
};

function isOnGuard(record: ExecutionRecord, { category, access }: Finding): boolean {
  const reserved = record.guard?.reserved.map(rangeOf) ?? [];
  const [address = access?.address] = faultingPages(record);
  return category === "memory-fault" && !!address && reserved.some((range) => covers(range, BigInt(address)));
}

/** A bad element or a stale pointer is a bug whatever becomes of the value. */
function mayBeHarmless({ access, causes }: Finding): boolean {
  const cause = causes?.find(isProven);
  return access?.kind === "read" && (!cause || cause.kind === "missing-bounds-check");
}

export function withGuard(record: ExecutionRecord | undefined, finding: Finding): Finding {
  if (!record || !isOnGuard(record, finding)) return finding;
  const kind = finding.access?.kind;
  const effect = WITHOUT_GUARDS[kind === "read" || kind === "write" ? kind : "other"];
  const text = `the fault came from a guard: without --guard ${effect}, with no error`;
  const name = bareName(finding.kernel?.name) ?? "KERNEL";
  const exempt = `If the kernel drops what it reads there, that is harmless: go on with \`--guard-skip ${name}\`.`;
  return {
    ...finding,
    facts: [...(finding.facts ?? []), ...factWithId("guard", text, "minimal")],
    advice: [...(finding.advice ?? []), ...(mayBeHarmless(finding) ? [exempt] : [])],
  };
}
