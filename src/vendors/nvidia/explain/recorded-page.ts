/** Holds the diagnosis of a replay's core against the page that the hardware recorded for the program. */
import type { ExecutionRecord } from "../../../execution/record.js";
import { isProven } from "../../../model/cause.js";
import { hex } from "../../../util/units.js";
import { FAULT_PAGE_BYTES, faultingPages } from "../dump/fault-record.js";
import type { Budget } from "../isa/emulator/budget.js";
import { diagnose } from "./analysis/diagnose.js";
import type { Diagnosis, FaultSite } from "./analysis/site.js";

export type OnPage = "yes" | "no" | "unknown";

/** When many threads fault, which of them the hardware records is chance. So the one that came to its page is sought. */
export function onRecordedPage(
  record: ExecutionRecord,
  site: FaultSite,
  diagnosis: Diagnosis,
  budget: Budget,
): { diagnosis: Diagnosis; onPage?: OnPage } {
  const pages = faultingPages(record);
  const isOnPage = (address: bigint) => pages.some((page) => address >= page && address < page + FAULT_PAGE_BYTES);
  const { access, cause } = diagnosis;
  const [first] = pages;
  if (first === undefined || !access?.address) return { diagnosis };
  const address = BigInt(access.address);
  if (isOnPage(address)) return { diagnosis, onPage: "yes" };

  // The module's variables lay elsewhere in the replay.
  const shifts = record.replay?.faults.at(-1)?.shifts ?? [];
  const own = shifts.map((shift) => address - BigInt(shift)).find(isOnPage);
  if (own !== undefined) {
    const unchained = cause && { ...cause, chain: undefined };
    return { diagnosis: { ...diagnosis, access: { ...access, address: hex(own) }, cause: unchained }, onPage: "yes" };
  }

  const page = { start: first, block: site.warp?.block ?? diagnosis.block };
  const sought = diagnose({ ...site, warp: undefined, page }, budget);
  if (!sought.access?.address || !isOnPage(BigInt(sought.access.address)))
    return { diagnosis, onPage: sought.ranClean ? "no" : "unknown" };
  // Registers can prove a cause that the search alone cannot.
  return { diagnosis: isProven(cause) && !isProven(sought.cause) ? diagnosis : sought, onPage: "yes" };
}
