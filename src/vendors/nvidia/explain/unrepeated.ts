/** Bug or bad GPU? What follows when every launch that may have faulted ran clean on the saved inputs. */
import { briefName, placeText } from "../../../execution/describe.js";
import { attempt, type FaultInputs } from "../../../execution/fault-inputs.js";
import { isGiven } from "../../../execution/history.js";
import { alikeLaunches, matchLaunches } from "../../../execution/matching.js";
import { pointersOf } from "../../../execution/pointers.js";
import type { ExecutionRecord, Launch } from "../../../execution/record.js";
import { resolveLaunch } from "../../../execution/resolved-launch.js";
import { readText } from "../../../formats/text/lines.js";
import { type Cause, decided, suspected } from "../../../model/cause.js";
import { userFrame } from "../../../model/frames.js";
import { describeName } from "../../../model/operands.js";
import type { Finding } from "../../../model/report.js";
import { plural } from "../../../util/units.js";
import { gpuErrors } from "../health/errors.js";
import { Budget } from "../isa/emulator/budget.js";
import { READ_THE_KERNEL_LOG } from "../log-rules/advice.js";
import { type Audit, audit, type Gap } from "./analysis/audit.js";
import { savedCode } from "./saved-code.js";
import { launchSite } from "./site.js";

const MOST_AUDITED = 12;
const STEPS = 120_000;
const LARGEST_TOOL_OUTPUT = 4 << 20;

const FIND_THE_RACE =
  "If it goes away with CUDA_LAUNCH_BLOCKING=1, look for a missing wait between streams, or between the host and a copy. `compute-sanitizer --tool racecheck` finds races in shared memory.";
const TELL_THEM_APART =
  "Run it again on another GPU: a race follows the program, and a fault of the hardware stays with this GPU. `faultscene group` counts faults by GPU.";
const DRAIN = "Test this GPU with `dcgmi diag -r 3`, and keep jobs off it until it passes.";

interface Audited extends Partial<Audit> {
  launch: Launch;
}

function auditsOf(inputs: FaultInputs, groups: Launch[][]): Audited[] {
  const steps = STEPS / Math.min(groups.length, MOST_AUDITED);
  return groups.flatMap((group, at) =>
    group.slice(0, 1).map((launch) => {
      const result = attempt(inputs, () => {
        const code = at < MOST_AUDITED ? savedCode(inputs, launch) : undefined;
        const resolved = code && resolveLaunch(inputs, { symbol: launch.symbol, code }, group);
        return code && audit(launchSite(code, resolved), new Budget(steps));
      });
      return { launch, ...result };
    }),
  );
}

function isSavedWhole(record: ExecutionRecord, launch: Launch): boolean {
  const regions = pointersOf(launch).flatMap((pointer) => record.regionAt(pointer, launch) ?? []);
  return regions.every(({ buffer, saved, bytes }) => buffer.state === "host" || saved?.size === bytes);
}

function describeGap(kernel: string, gap: Gap): string {
  if (gap.kind === "variable") return `\`${kernel}\` uses a variable of its module, which may not have been saved`;
  const buffer = gap.buffer ? describeName(gap.buffer) : "its buffers";
  if (gap.kind === "stray")
    return `\`${kernel}\` reaches outside ${buffer}${gap.line ? ` on line ${gap.line}` : ""}, where the replay had other contents`;
  return gap.kind === "unsaved"
    ? `not all of ${buffer}, which \`${kernel}\` reads, was saved`
    : `\`${kernel}\` writes to ${buffer} as well as reading it, so the replay began with other values`;
}

/** Why a clean replay shows nothing. A kernel that could not be followed needs all its buffers. */
function whyInconclusive(record: ExecutionRecord, { launch, gap, isDone }: Audited): string | undefined {
  const kernel = briefName(launch.symbol);
  if (gap) return describeGap(kernel, gap);
  return isDone || isSavedWhole(record, launch) ? undefined : `not all the buffers of \`${kernel}\` were saved`;
}

/** Work on another stream that was given a launch's indices, with no wait between the two. */
function unorderedWork(record: ExecutionRecord, { launch, indices = [] }: Audited): Cause[] {
  const history = indices.length > 0 ? record.history() : undefined;
  const reader = history?.find(launch);
  if (!history || !reader) return [];
  const earlier = history.before(reader).operations.filter(({ stream }) => stream !== launch.stream);
  const later = history.laterElsewhere(reader);
  return indices.flatMap(({ buffer, region }) => {
    const [before, after] = [earlier, later].map((all) => all.find((other) => isGiven(other, region)));
    const other = [
      before && !before.finished && history.isOrdered(before, launch) === false && before,
      after && history.isOrdered(launch, after) === false && after,
    ].find(Boolean);
    if (!other) return [];
    const [writer, place] = [
      other.transfer ? undefined : briefName(other.symbol),
      placeText(userFrame(other.stack) ?? {}),
    ];
    return suspected({ kind: "unordered-work", kernel: briefName(launch.symbol), buffer, otherKernel: writer, place });
  });
}

export function withCleanReplay(inputs: FaultInputs, record: ExecutionRecord, finding: Finding): Finding {
  const { scene, notes } = inputs;
  const outputOf = (tool: string): string => {
    const file = scene?.files.find(({ path }) => path === `inventory/${tool}.txt`);
    return (file && attempt(inputs, () => readText(file.source, LARGEST_TOOL_OUTPUT))) ?? "";
  };
  const errors = gpuErrors(outputOf, scene?.manifest.process.deviceId);
  const audits = auditsOf(inputs, alikeLaunches(matchLaunches(record.launches, {})));
  const why = audits.map((each) => whyInconclusive(record, each)).find(Boolean);
  const unchecked = audits.filter(({ isDone }) => !isDone).length;
  if (why) notes.push(`The clean replay shows neither a race nor a bad GPU: ${why}.`);
  else if (unchecked > 0) {
    notes.push(
      `${plural(unchecked, "launch", "launches")} could not be re-executed. A kernel that changes its own indices, or reads outside its buffers, may also replay clean.`,
    );
  }

  const strays = audits.flatMap(({ gap }) => (gap?.kind === "stray" && gap.cause ? gap.cause.cause : []));
  const races = audits.flatMap((each) => unorderedWork(record, each));
  const isExhaustive = audits.every((each) => each.isExhaustive) && finding.category === "memory-fault";
  const causes = [
    ...suspected(errors.isUnhealthy && { kind: "unhealthy-gpu" }),
    ...strays.slice(0, 1).map((cause) => decided(cause, "stray-access")),
    ...races.slice(0, 2),
    ...suspected(!why && { kind: "race-or-hardware", count: audits.length, isExhaustive: isExhaustive || undefined }),
  ];
  const ofRace = races.length > 0 ? ["Make one stream wait for the other, with an event or `wait_stream`."] : [];
  const ofEither = why || races.length > 0 ? [] : [FIND_THE_RACE, TELL_THEM_APART];
  const advice = [
    ...(errors.isUnhealthy ? [DRAIN] : []),
    ...ofRace,
    ...audits.flatMap(({ gap }) => (gap?.kind === "stray" && gap.cause ? gap.cause.advice : [])).slice(0, 1),
    ...ofEither,
    ...(ofEither.length > 0 && !errors.isWhole ? [READ_THE_KERNEL_LOG] : []),
  ];
  return {
    ...finding,
    facts: [...(finding.facts ?? []), ...errors.facts],
    causes: [...causes, ...(finding.causes ?? [])],
    advice: advice.length > 0 ? advice : finding.advice,
  };
}
