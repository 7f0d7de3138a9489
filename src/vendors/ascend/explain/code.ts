/** Where in the kernel's code the fault is, and what a core file holds of each core. */
import type { Frame, Table } from "../../../model/common.js";
import { tableOf } from "../../../model/facts.js";
import { formatBytes, hex } from "../../../util/units.js";
import { wordsOf } from "../dump/core.js";
import { registerName } from "../dump/core-registers.js";
import { rebuiltPc } from "../dump/errors/decode.js";
import { leadCore } from "../dump/fault.js";
import type { KernelObject } from "../dump/kernel-object.js";
import { coreName } from "./facts.js";
import type { FailedLaunch } from "./failures.js";

const MAX_STACK_WORDS = 1 << 14;
const MAX_RETURN_ADDRESSES = 32;

/** The image that was loaded may be stripped, and the object file beside it not. */
function bestFrame(objects: KernelObject[], frameIn: (object: KernelObject) => Frame | undefined): Frame | undefined {
  const frames = objects.flatMap((object) => frameIn(object) ?? []);
  return frames.find(({ line }) => line) ?? frames[0];
}

/** Absent when no error bit is set: the PC is then only near the trap, and its line might be wrong. */
export function faultingFrame({ fault, dump, objects }: FailedLaunch): Frame | undefined {
  const core = leadCore(fault);
  const pc = core && rebuiltPc(core);
  if (!core || pc === undefined) return undefined;
  const base = dump?.core?.imageAddress;
  const inImage = base ? pc - base : fault.imageOffset;
  const frame = bestFrame(objects, (object) => {
    const entry = [fault.kernel, fault.alias].map((name) => name && object.entry(name, core.kind)).find(Boolean);
    if (entry && core.start !== undefined) return object.frameAt(entry.value + pc - core.start, entry.sectionIndex);
    return inImage === undefined ? undefined : object.frameAt(inImage);
  });
  return frame && { ...frame, pc: hex(pc) };
}

export function coreTables({ fault, dump, objects }: FailedLaunch): Table[] {
  if (!dump?.core) return [];
  const { cores, family, imageAddress } = dump.core;
  const lead = leadCore(fault);
  const failed = cores.find(({ kind, id }) => kind === lead?.kind && id === lead.id) ?? cores[0];
  if (!failed) return [];
  const registers = [...failed.readRegisters()].map(([id, value]) => [registerName(id, family), hex(value)]);
  const stack = failed.buffers.find(({ name }) => name === "stack")?.data;
  // The stack is raw memory with no frames marked, so a code address in it may be a call that has returned.
  const calls = (stack ? wordsOf(stack, MAX_STACK_WORDS) : []).flatMap((word, at) => {
    const frame =
      imageAddress && word > imageAddress && bestFrame(objects, (object) => object.frameAt(word - imageAddress - 1n));
    return frame
      ? [[hex(8 * at), hex(word), frame.function ?? "", frame.line ? `${frame.file}:${frame.line}` : ""]]
      : [];
  });
  const storage = cores.map((core) => [
    coreName(core),
    core.buffers.map(({ name, data }) => `${name} ${formatBytes(data.size)}`).join(", "),
  ]);
  const callers = `Possible callers, from the stack of ${coreName(failed)}`;
  const columns = ["byte", "return address", "function", "line"];
  return [
    ...tableOf(callers, columns, calls.slice(0, MAX_RETURN_ADDRESSES), "symbols", true),
    ...tableOf(`Registers of ${coreName(failed)}`, ["register", "value"], registers),
    ...tableOf("On-chip storage, which `faultscene tensors` exports", ["core", "saved"], storage),
  ];
}
