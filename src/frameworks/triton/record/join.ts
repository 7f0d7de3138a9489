/** Adds to a fault's finding the line and the arguments of its Triton launch, as facts or as suspects. */
import { uniqBy } from "es-toolkit/array";
import { isEqual } from "es-toolkit/predicate";
import { suspected } from "../../../model/cause.js";
import type { Table } from "../../../model/common.js";
import type { Argument } from "../../../model/kernel.js";
import type { Category, Finding } from "../../../model/report.js";
import type { Scene } from "../../../scene/open.js";
import { isSerialised, kernelNamed, launchThatRaised, placeOf, tracebackOf, withSameTensors } from "./blame.js";
import { type LaunchSite, type ProcessLaunches, type RecordedLaunch, readRecords, recordsOf } from "./launches.js";

const KERNEL_FAULTS: Category[] = [
  "memory-fault",
  "misaligned-address",
  "illegal-instruction",
  "device-assert",
  "trap",
];
const MAX_SUSPECTS = 3;
const MAX_RECENT = 16;
const ONLY_THE_LAST =
  "The suspects are the last Triton launches. Launches are asynchronous, and no other kind was recorded, so another kernel may have faulted.";

const distinct = (sites: LaunchSite[]) => uniqBy(sites, ({ kernel, frame }) => `${kernel.name} ${placeOf(frame)}`);

function shared<Value>(values: Value[]): Value | undefined {
  return values.every((value) => isEqual(value, values[0])) ? values[0] : undefined;
}

/** What all the launches have in common. */
function sharedArguments(launches: RecordedLaunch[]): Argument[] {
  const names = shared(launches.map((launch) => launch.arguments.map(({ name }) => name))) ?? [];
  return names.map((name, at) => {
    const common = <Value>(pick: (argument: Argument) => Value) =>
      shared(launches.map((launch) => pick(launch.arguments[at] ?? {})));
    const buffer = {
      address: common((each) => each.buffer?.address),
      dtype: common((each) => each.buffer?.dtype),
      shape: common((each) => each.buffer?.shape),
      strides: common((each) => each.buffer?.strides),
    };
    return {
      name,
      type: common(({ type }) => type),
      value: common(({ value }) => value),
      ...(buffer.dtype && { buffer }),
    };
  });
}

/** A dump's own arguments keep their places, to which its causes refer. */
function namedBy(recorded: Argument[], dumped: Argument[]): Argument[] {
  return dumped.map((argument) => {
    const address = argument.buffer?.address ?? argument.value;
    const [same, other] = recorded.filter(({ buffer }) => address && buffer?.address === address);
    if (!same?.buffer || other) return argument;
    const { dtype = same.buffer.dtype, shape, summary } = argument.buffer ?? {};
    // A summary's indices are into the dump's own shape.
    const buffer = { ...argument.buffer, address, dtype, shape: summary ? shape : (shape ?? same.buffer.shape) };
    return argument.name
      ? { ...argument, buffer: { ...buffer, name: same.name } }
      : { ...argument, name: same.name, buffer };
  });
}

function argumentsTable({ kernel, frame, arguments: given }: RecordedLaunch): Table[] {
  const rows = given.map(({ name = "", type = "", value = "", buffer }) => [
    name,
    buffer ? `${buffer.dtype}${buffer.shape ? `[${buffer.shape.join(", ")}]` : ""}` : type,
    value,
  ]);
  const title = `The last launch of \`${kernel.name}\` from line ${frame.line}, which may not be the one that faulted`;
  return rows.length > 0 ? [{ title, columns: ["argument", "type", "value"], rows, share: "symbols", key: true }] : [];
}

function addSuspects(finding: Finding, sites: LaunchSite[]): void {
  const claims = sites
    .slice(0, MAX_SUSPECTS)
    .map(({ kernel, frame }) => ({ kind: "unfinished-kernel" as const, kernel: kernel.name, place: placeOf(frame) }));
  finding.causes = [...(finding.causes ?? []), ...suspected(...claims)];
}

function addTable(finding: Finding, launch: RecordedLaunch | undefined): void {
  if (launch) finding.tables = [...argumentsTable(launch), ...(finding.tables ?? [])];
}

/** One of `launches` faulted. */
function addLaunch(finding: Finding, name: string, launches: RecordedLaunch[]): void {
  const recorded = sharedArguments(launches);
  const grid = finding.kernel?.grid ?? shared(launches.map((launch) => launch.grid));
  finding.kernel = { ...finding.kernel, name, ...(grid && { grid }) };
  if (recorded.length > 0) finding.arguments = finding.arguments ? namedBy(recorded, finding.arguments) : recorded;
}

function addLine(finding: Finding, { frame }: LaunchSite): void {
  finding.process = { ...finding.process, stack: [{ ...frame }] };
  if (finding.basis === "log") finding.basis = "launches";
}

function joinNamed(finding: Finding, name: string, records: ProcessLaunches[], proven?: RecordedLaunch): void {
  const isOfKernel = ({ kernel }: LaunchSite) => kernel.name === name;
  const all = records.flatMap(({ launches }) => launches.filter(isOfKernel));
  const matched = proven ? [proven] : withSameTensors(finding, all);
  const candidates = matched.length > 0 ? matched : all;
  const isUnseenPossible = matched.length === 0 && records.some(({ hasInductor }) => hasInductor);
  // A graph may replay a launch from long ago.
  const earlier = matched.length > 0 ? [] : records.flatMap(({ sites }) => sites.filter(isOfKernel));
  const sites = distinct([...candidates.toReversed(), ...earlier]);
  const isWhole = matched.length > 0 || !(isUnseenPossible || records.some(({ isPartial }) => isPartial));

  finding.kernel = { ...finding.kernel, name, language: "triton" };
  if (sites[0] && sites.length === 1 && !isUnseenPossible) addLine(finding, sites[0]);
  else {
    addSuspects(finding, sites);
    // Beside a kernel, a host stack is taken for its launch.
    if (finding.process) delete finding.process.stack;
  }
  if (isWhole) addLaunch(finding, name, candidates);
  const isAllShown = isWhole && shared(candidates.map((launch) => launch.arguments)) !== undefined;
  if (!isAllShown) addTable(finding, candidates.at(-1));
}

/** Returns whether it added suspects. */
function joinUnnamed(finding: Finding, records: ProcessLaunches[], raised: RecordedLaunch | undefined): boolean {
  // The launch that returned the error most likely never ran.
  const latest = records.map(({ launches }) => launches.filter((launch) => launch !== raised).toReversed());
  const launches = [...latest.flatMap((each) => each.slice(0, 1)), ...latest.flat(), ...(raised ? [raised] : [])];
  if (launches.length === 0) return false;
  addSuspects(finding, distinct(launches));
  addTable(finding, launches[0]);
  return true;
}

function join(finding: Finding, records: ProcessLaunches[], scene: Scene): boolean {
  const isKernelFault = KERNEL_FAULTS.includes(finding.category);
  const name = isKernelFault || finding.category === "hang" ? kernelNamed(finding, records) : undefined;
  // A kernel or an assert that is not in the record is not Triton's.
  if (!name && (!isKernelFault || finding.kernel || finding.stack)) return false;
  const [only] = records.length === 1 ? records : [];
  const traceback = tracebackOf(finding, scene);
  const raised = only && launchThatRaised(traceback, only);
  const serialised = isSerialised(finding, scene);
  const proven = serialised && raised && (name ?? raised.kernel.name) === raised.kernel.name ? raised : undefined;
  const blamed = name ?? proven?.kernel.name;
  // When each launch waits for its kernel, an error that another call returned is not a Triton kernel's.
  if (!blamed && serialised && traceback.length > 0 && !traceback.some(({ file }) => file?.includes("/triton/")))
    return false;
  finding.launches ??= only?.launches
    .slice(-MAX_RECENT)
    .map(({ kernel, grid, frame }) => ({ kernel: kernel.name, grid, from: { ...frame } }));
  if (!blamed) return joinUnnamed(finding, records, raised);
  joinNamed(finding, blamed, records, proven);
  return false;
}

/** Changes the findings in place. Returns notes. */
export function addRecordedLaunches(findings: Finding[], scene: Scene): string[] {
  const notes: string[] = [];
  const all = readRecords(scene, notes);
  for (const finding of findings) {
    const records = recordsOf(all, finding.process);
    if (records.length > 0 && join(finding, records, scene)) notes.push(ONLY_THE_LAST);
  }
  return notes;
}
