/** A wave dump as a finding, with what its code object adds. */

import { describeArguments } from "../../../execution/arguments.js";
import type { FaultInputs } from "../../../execution/fault-inputs.js";
import { resolveLaunch } from "../../../execution/resolved-launch.js";
import { functionName, parseDeclaration } from "../../../formats/demangle.js";
import { explainAbort } from "../../../frameworks/pytorch/asserts.js";
import { evidenceOf } from "../../../logs/describe.js";
import { suspected } from "../../../model/cause.js";
import type { Frame } from "../../../model/common.js";
import { factsOf } from "../../../model/facts.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import type { Kernel } from "../../../model/kernel.js";
import type { Finding } from "../../../model/report.js";
import { sumOf } from "../../../util/lists.js";
import { hex, plural } from "../../../util/units.js";
import { meaningOf } from "../dump/stop-reasons.js";
import type { Instruction, Stop, Wave } from "../dump/waves.js";
import type { CodeObject, KernelInfo } from "../isa/code-object.js";
import * as say from "../log-rules/advice.js";
import { activeLanes, type FaultingAccess, faultingAccess } from "./access.js";
import { tablesOf } from "./tables.js";

/** Device-library routines, which are never the kernel. */
const NOT_A_KERNEL = /^(?:__assert|__ockl|__ocml|abort)/;

export interface WaveInputs extends FaultInputs {
  file: string;
  stops: Stop[];
  codeObjects: CodeObject[];
  /** What the runtime printed of the same fault. */
  logged?: Finding;
  /** The agent ran with `--precise-memory`. */
  precise: boolean;
}

export function pageOf(finding: Finding | undefined): bigint | undefined {
  const value = finding?.facts?.find(({ id }) => id === "page")?.value;
  return value === undefined ? undefined : BigInt(value);
}

/** The agent names a code object by its size and its place in a file, and a saved copy keeps only the size. */
function codeObjectOf(wave: Wave, codeObjects: CodeObject[]): { object: CodeObject; bias: bigint } | undefined {
  const { uri = "", loadedAt: bias } = wave.codeObject ?? {};
  if (bias === undefined) return undefined;
  const size = /[#&]size=(\w+)/.exec(uri)?.[1];
  const name = wave.function && parseDeclaration(wave.function).name;
  const object = codeObjects.find((candidate) => {
    const holder = candidate.functionAt(wave.pc - bias);
    return holder && (size ? candidate.size === Number(size) : name) && (!name || name === functionName(holder.name));
  });
  return object && { object, bias };
}

function kernelOf(wave: Wave, info: KernelInfo | undefined, inObject: boolean): Kernel | undefined {
  if (info) return { name: info.name, symbol: info.symbol };
  // Device functions are nearly always inlined, so without better evidence the PC's function is the kernel.
  const printed = wave.entry ?? (inObject || NOT_A_KERNEL.test(wave.function ?? "") ? undefined : wave.function);
  return printed ? { name: parseDeclaration(printed).name } : undefined;
}

function summaryOf(subject: string, verb: string, found: FaultingAccess | undefined): string {
  const { kind, bytes, address } = found?.access ?? {};
  if (!kind) return `${subject} ${verb}`;
  const action = { read: "read", write: "wrote", atomic: "updated" }[kind];
  return `${subject} ${action} ${bytes ? plural(bytes, "byte") : "memory"} at ${address ?? "an invalid address"}`;
}

/** The first wave whose access is proven, or else the first. */
function chooseWave({ stops, logged, precise }: WaveInputs): { wave: Wave; found?: FaultingAccess } | undefined {
  const candidates = stops.map(({ wave }) => {
    const touchedMemory = meaningOf(wave.reasons)?.category === "memory-fault";
    return { wave, found: touchedMemory ? faultingAccess(wave, pageOf(logged), precise) : undefined };
  });
  return candidates.find(({ found }) => found?.lanes) ?? candidates[0];
}

function locate(wave: Wave, at: Instruction | undefined, loaded: ReturnType<typeof codeObjectOf>): Frame {
  const [inObject] = loaded?.object.framesAt((at?.address ?? wave.pc) - loaded.bias) ?? [];
  const { file, line, source } = { ...at, ...(!at?.line && inObject) };
  const name = wave.function ? parseDeclaration(wave.function).name : inObject?.function;
  return { ...(name && { function: name }), ...(file && line && { file, line }), ...(line && source && { source }) };
}

export function explainWaves(inputs: WaveInputs): Finding | undefined {
  const { file, stops, codeObjects, logged } = inputs;
  const chosen = chooseWave(inputs);
  const meaning = meaningOf(chosen?.wave.reasons);
  if (!chosen || !meaning) return undefined;
  const { wave, found } = chosen;
  const loaded = codeObjectOf(wave, codeObjects);
  const code = loaded?.object;
  const holder = loaded && code?.functionAt(wave.pc - loaded.bias)?.name;
  const info = wave.entry ? code?.kernelNamed(wave.entry) : code?.layoutOf(holder);
  const running = { parameters: Buffer.from(Uint32Array.from(wave.argumentWords).buffer) };
  const launch = info && resolveLaunch(inputs, { symbol: info.symbol, code, running });
  const kernel = kernelOf(wave, info, loaded !== undefined);
  const instruction = found?.instruction ?? wave.code.find(({ address }) => address === wave.pc);
  const frame = locate(wave, instruction, loaded);
  // A wave runs on past a bad access, so its PC is the place only for other faults.
  const exact = found !== undefined || meaning.category !== "memory-fault";
  const asserted = logged?.category === "device-assert" && meaning.category === "trap" ? logged : undefined;
  // An assert that printed a condition which is not known is not the one that the kernel is known for.
  const isUsualAssert = wave.reasons?.includes("ASSERT_TRAP") && (!asserted || asserted.causes);
  const abort =
    isUsualAssert && meaning.category === "trap" ? explainAbort(kernel?.name, undefined, launch) : undefined;
  const parameters = launch && describeArguments(launch);
  const stoppedAt = !exact && frame.line ? `${frame.file}:${frame.line}` : undefined;
  return newFinding({
    category: asserted || abort ? "device-assert" : meaning.category,
    vendor: "amd",
    summary:
      asserted?.summary ??
      summaryOf(kernel ? `\`${kernel.name}\`` : "a kernel", abort ? "failed an assert" : meaning.verb, found),
    signature:
      asserted?.signature ?? signatureOf("amd", meaning.category, kernel?.name, exact ? frame.line : undefined),
    basis: "dump",
    ...(wave.header.process && { process: wave.header.process }),
    ...(kernel && { kernel }),
    ...(exact && !asserted && Object.keys(frame).length > 0 && { stack: [frame] }),
    ...(found && { access: found.access }),
    ...(parameters && { arguments: parameters }),
    warp: {
      size: wave.registers.get("v0")?.length === 32 ? 32 : 64,
      activeLanes: activeLanes(wave),
      faultingLanes: found?.lanes,
      pc: hex(found?.instruction.address ?? wave.pc),
      instruction: exact ? instruction?.text : undefined,
    },
    facts: [
      ...factsOf({
        "waves stopped": `${sumOf(stops, ({ count }) => count)}, for ${wave.reasons}`,
        target: loaded?.object.target,
      }),
      ...factsOf({ "stopped at": stoppedAt }, "symbols"),
    ],
    tables: tablesOf(wave, stops),
    evidence: [evidenceOf(file, wave.header)],
    causes: suspected(!!stoppedAt && { kind: "wave-ran-on", place: stoppedAt }),
    advice: adviceFor(meaning.category, exact, frame, logged),
    ...abort,
  });
}

function adviceFor(category: Finding["category"], exact: boolean, frame: Frame, logged?: Finding): string[] {
  if (category === "hardware") return [say.DRAIN_THE_NODE];
  const advice = [
    ...(category === "illegal-instruction" ? [say.CHECK_THE_OVERRIDE] : []),
    ...(exact ? [] : ["`faultscene run --level detail` stops each wave at the access itself, at a cost in speed."]),
    ...(frame.line ? [] : ["Build the kernel with `-g` to get its lines."]),
  ];
  if (advice.length > 0) return advice;
  // The dump has given what a second run would.
  const fromLog = logged?.advice.filter((text) => text !== say.RECORD_A_SCENE) ?? [];
  return fromLog.length > 0 ? fromLog : ["Check the pointers, indices and conditions that this line uses."];
}
