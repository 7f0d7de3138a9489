/** The finding of a scene whose core is that of a replay. It stands only if the replay met the program's own fault. */
import { briefName, placeText } from "../../../execution/describe.js";
import type { FaultInputs } from "../../../execution/fault-inputs.js";
import { narrowedTo } from "../../../execution/matching.js";
import type { ExecutionRecord } from "../../../execution/record.js";
import type { ReplayedFault, ReplayRecord } from "../../../execution/replay-file.js";
import type { KernelFinding } from "../../../execution/resolved-launch.js";
import { functionName } from "../../../formats/demangle.js";
import { type Cause, decided, isProven, suspected } from "../../../model/cause.js";
import { factsOf } from "../../../model/facts.js";
import { userFrame } from "../../../model/frames.js";
import { hex } from "../../../util/units.js";
import type { Core } from "../dump/core.js";
import { ASSERT_CODE } from "../dump/exceptions.js";
import { type Fault, findFaults } from "../dump/fault.js";
import { bestOf, faultingPages, type Likeness, likenessOf, withAssertsOf } from "../dump/fault-record.js";
import type { Cubin } from "../isa/cubin.js";
import { type FaultFinding, faultFinding } from "./fault-finding.js";
import { hangFinding } from "./hang-finding.js";
import { categoryOfError, launchFinding } from "./launch-finding.js";
import { faultKind } from "./site.js";
import { withCleanReplay } from "./unrepeated.js";

const UNCONFIRMED =
  "The core is of a replay that did not meet the very same fault, so the line and thread are not known. " +
  "--on-fault abort takes the program's own core, and ends it.";

/** With cores armed the driver's result means little, so the core says whether the replay's fault was of that kind. */
function withStatusOf(
  fault: Fault | undefined,
  replayed: ReplayedFault,
  { errorCode }: ExecutionRecord,
): ReplayedFault {
  const fits = (categoryOfError(errorCode) === "device-assert") === (fault?.code === ASSERT_CODE);
  return fault ? { ...replayed, status: fits ? (errorCode ?? 0) : 0 } : replayed;
}

function findingOfCore(
  inputs: FaultInputs,
  core: Core,
  [fault, ...others]: Fault[],
  { moved }: ReplayedFault,
): FaultFinding | undefined {
  if (!fault) return inputs.record?.trigger === "hang" ? hangFinding({ ...inputs, core }) : undefined;
  // Its registers hold other addresses than the program's did.
  const isOfUse = !moved || faultKind(fault) === "assert" || faultKind(fault) === "trap";
  return faultFinding({ ...inputs, core }, [isOfUse ? fault : { ...fault, resident: undefined }, ...others]);
}

function checkedText(record: ExecutionRecord, likeness: Likeness, { onPage, finding }: FaultFinding): string {
  const [page] = faultingPages(record);
  if (record.trigger === "hang") return "the warps are where a replay of the kernel had them";
  if (page === undefined || (likeness === "alike" && !finding.access?.address))
    return `a replay met ${likeness === "same" ? "the same" : "this kind of"} fault`;
  return onPage === "yes" || (likeness === "same" && !finding.access?.address)
    ? `the GPU recorded a fault on page ${hex(page)}, and a replay comes to it`
    : `the GPU recorded a fault on page ${hex(page)}; several threads fault, and the address is another's`;
}

/** What an unconfirmed replay points to. */
function replaySuspects({ launch, finding }: FaultFinding): Cause[] {
  const place = placeText(userFrame(finding.stack) ?? {});
  const causes = finding.causes?.filter(isProven).map((cause) => decided(cause, "other-fault")) ?? [];
  return launch
    ? [...suspected({ kind: "other-fault-in-replay", kernel: briefName(launch.symbol), place }), ...causes]
    : [];
}

/** A variable that the program never looked up lay elsewhere in the replay. A bad index into it is bad anywhere. */
function ofUnplacedVariable(found: FaultFinding): FaultFinding | undefined {
  const { access, causes: [cause, ...others] = [] } = found.finding;
  const name = cause?.kind === "bad-index" && isProven(cause) ? cause.extent?.name : undefined;
  if (!cause || !found.launch?.code?.variables.some((variable) => functionName(variable.name) === name))
    return undefined;
  const causes = [{ ...cause, chain: undefined }, ...others];
  return { ...found, finding: { ...found.finding, access: { ...access, address: undefined }, causes } };
}

/** Where the launch is known, but its replay's fault is only like the program's. */
function ifExplained(found: FaultFinding, { faultRecord }: ExecutionRecord, faults: Fault[]): FaultFinding | undefined {
  const hasPage = faultRecord?.pages.some(({ address }) => address);
  // In a flood the search may run out of steps before it comes to the very thread that the hardware recorded.
  const isFlood = found.onPage === "unknown" && (faults.length > 1 || found.finding.block === undefined);
  return !hasPage || isFlood ? found : ofUnplacedVariable(found);
}

export function replayedFinding(
  inputs: FaultInputs,
  record: ExecutionRecord,
  replay: ReplayRecord,
  core: Core | undefined,
): KernelFinding<Cubin> | undefined {
  if (replay.ranClean) {
    const found = launchFinding(inputs, record);
    if (!found || record.trigger === "hang") return found;
    return { ...found, finding: withCleanReplay(inputs, record, found.finding) };
  }
  const narrowed = { ...record, launches: narrowedTo(record.launches, replay.launch) };
  const [last, faults] = [replay.faults.at(-1), core ? findFaults(core) : []];
  // pytest and Jupyter keep the program's output, and hand it over only after the replay.
  const logs = inputs.scene?.files.filter(({ role }) => role === "log").map(({ source }) => source) ?? [];
  const likenesses = replay.faults.map((each) =>
    likenessOf(record, withAssertsOf(logs, each === last ? withStatusOf(faults[0], each, record) : each)),
  );
  const [likeness, ofCore] = [bestOf(likenesses), likenesses.at(-1)];
  const isLaunchKnown = likeness === "same" || (likeness === "alike" && replay.rivals === 0);

  const notes: string[] = [];
  const found = core && last && findingOfCore({ ...inputs, record: narrowed, notes }, core, faults, last);
  const isProof = ofCore === "same" || (ofCore === "alike" && found?.onPage === "yes");
  const confirmed = isProof
    ? found
    : ofCore === "alike" && isLaunchKnown && found && ifExplained(found, record, faults);
  if (confirmed) {
    inputs.notes.push(...notes);
    const checked = factsOf({ checked: checkedText(record, likeness, confirmed) }, "symbols");
    return { ...confirmed, finding: { ...confirmed.finding, facts: [...(confirmed.finding.facts ?? []), ...checked] } };
  }

  if (core) inputs.notes.push(UNCONFIRMED);
  const known = isLaunchKnown ? narrowed : record;
  return launchFinding({ ...inputs, record: known }, known, found ? replaySuspects(found) : []);
}
