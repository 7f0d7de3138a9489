/** From plogs, dumps, cores and kernel files to findings. */

import { areDifferent } from "../../../logs/process.js";
import { suspected } from "../../../model/cause.js";
import type { Finding } from "../../../model/report.js";
import type { Explanation, ReaderInputs } from "../../../platform/reader.js";
import { baseName } from "../../../util/paths.js";
import { plural } from "../../../util/units.js";
import { RECORD } from "../dump/errors/runtime-codes.js";
import { findingArguments, isAllZero, type LaunchArgument, launchArguments } from "./arguments.js";
import { coreTables, faultingFrame } from "./code.js";
import { addressTable, coresTable, fact, resultText, tilingTable, untypedTable, wordsTable } from "./facts.js";
import { type FailedLaunch, isHealthyDump, operandsOfFailure, readFailures } from "./failures.js";
import { findingOf } from "./finding.js";
import { argumentWords } from "./operands.js";

const TO_MILLISECONDS = "2026-01-05T09:30:10.100".length;
const MAX_OTHER_FAULTS = 4;

function fullFinding(failure: FailedLaunch, launched: LaunchArgument[]): Finding {
  const { fault, dump, info, objects } = failure;
  fault.attributes ??= info?.attributes.join(", ") || undefined;
  const finding = findingOf(fault, launched);
  const frame = faultingFrame(failure);
  const files = [...objects.map(({ source }) => source.name), info?.file].flatMap((path) =>
    path && path !== dump?.path ? baseName(path) : [],
  );
  return {
    ...finding,
    basis: dump ? "dump" : "log",
    stack: finding.stack ?? (frame && [frame]),
    arguments: launched.length > 0 ? findingArguments(launched, argumentWords(fault)) : undefined,
    facts: [...(finding.facts ?? []), ...fact("kernel files", files.join(", "))],
    causes: [...(finding.causes ?? []), ...suspected(!!info?.needsClearing && { kind: "uncleared-output" })],
    tables: [
      ...coresTable(fault),
      ...addressTable(launched),
      ...wordsTable(fault),
      ...tilingTable(fault, launched),
      ...untypedTable(launched),
      ...coreTables(failure),
    ],
  };
}

/** What is missing, and how to get it. */
function gapsOf(failure: FailedLaunch, launched: LaunchArgument[], finding: Finding): string[] {
  const { fault, dump, objects, logged } = failure;
  if (!dump && fault.shortTimeoutMs !== undefined) {
    return [
      `CANN saved no tensors, since the operators' timeout is ${fault.shortTimeoutMs} ms: under 500 ms, \`brief\` writes no file. Raise the timeout (\`aclrtSetOpExecuteTimeOut\`), or use \`--level norm\`.`,
    ];
  }
  if (!dump) {
    return fault.dumpPath
      ? [`The log names the dump ${baseName(fault.dumpPath)}. Give its folder too, to see the tensors' values.`]
      : [];
  }
  const tensors = launched.filter(({ operand: { role, data } }) => data && role !== "workspace" && role !== "tiling");
  const zeros = logged || dump.core ? [] : tensors.filter(({ operand }) => isAllZero(operand)).map(({ name }) => name);
  const lacksLine = objects.length > 0 && !finding.stack?.[0]?.line && fault.cores.some(({ bits }) => bits.length > 0);
  return [
    zeros.length > 0 &&
      `All zeros in ${dump.name}: ${zeros.join(", ")}. CANN also writes zeros for memory that it cannot read, and only the plog says which.`,
    tensors.some(({ operand }) => !operand.dtype) &&
      `${dump.name} records no element types. The kernel's .json has them, and so does a dump at \`--level norm\`.`,
    lacksLine &&
      "No source line was found for the failing instruction. Build the kernel with -g, or Triton's with TRITON_DISABLE_LINE_INFO=0.",
  ].filter((note) => note !== false);
}

/** A second fault is easily lost below the first. */
function mentionOthers([first, ...rest]: Finding[], results: Map<Finding, string>): void {
  const others = rest.slice(0, MAX_OTHER_FAULTS).map((finding) => {
    const [{ summary, process }, result] = [finding, results.get(finding)];
    return [summary, process?.device !== undefined && `on NPU ${process.device}`, result].filter(Boolean).join(", ");
  });
  first?.facts?.push(...fact("later faults", others.join("\n")));
}

/** The runtime kills a process after exporting its core, so that process's later errors are only consequences. */
function isAfterKill(finding: Finding, failures: FailedLaunch[]): boolean {
  return failures.some(({ fault: { killed, process, time } }) => {
    const isLater = !time || !finding.time || finding.time >= time.slice(0, TO_MILLISECONDS);
    return killed && isLater && ["ascend", "none"].includes(finding.vendor) && !areDifferent(process, finding.process);
  });
}

export function explainFaults(inputs: ReaderInputs): Explanation {
  const { failures, notes } = readFailures(inputs);
  const failed = failures.filter(({ dump }) => !dump || !isHealthyDump(dump));
  if (failed.length < failures.length) {
    notes.push(
      `${plural(failures.length - failed.length, "file holds", "files hold")} an Ascend operator's tensors and no error. \`faultscene tensors\` exports them.`,
    );
  }
  const firsts = new Map<string, Finding>();
  const results = new Map<Finding, string>();
  const repeats: Finding[] = [];
  for (const failure of failed) {
    const brief = findingOf(failure.fault);
    // Every rank of a job may fail alike, and one rank's tensors are enough to read.
    if (firsts.has(brief.signature)) repeats.push(brief);
    else {
      const launched = launchArguments(operandsOfFailure(failure), argumentWords(failure.fault));
      const finding = fullFinding(failure, launched);
      if (inputs.scene) finding.advice = finding.advice.filter((text) => text !== RECORD);
      firsts.set(brief.signature, finding);
      results.set(finding, resultText(failure.fault));
      notes.push(...gapsOf(failure, launched, finding));
    }
  }
  mentionOthers([...firsts.values()], results);
  // The log rule sees only the lines near an error, so where it differs on a kernel, it has missed something.
  const symbols = new Set(failed.map(({ fault }) => fault.kernel));
  const isPartial = ({ kernel, signature }: Finding) =>
    !!kernel?.symbol && symbols.has(kernel.symbol) && !firsts.has(signature);
  const ignores = (seen: Finding) => isPartial(seen) || isAfterKill(seen, failures);
  return { findings: [...firsts.values(), ...repeats], notes, ignores };
}
