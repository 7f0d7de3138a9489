/** The tensors in a crashed thread's variables that own an address. No code runs: the structures are only read. */
import { orElse } from "../../../util/errors.js";
import { uniqueBy } from "../../../util/lists.js";
import type { Crash } from "../stacks/file.js";
import { wordIn } from "../stacks/memory.js";
import { type LiveFrame, type PythonReader, untagged } from "../stacks/python.js";
import { OBJECT } from "../stacks/python-layout.js";

type Variable = [name: number, value: number];

const MAX_FRAMES = 16;
const MAX_VARIABLES = 4096;
const MAX_BASES = 16;
/** Of the `TensorImpl *` in a `THPVariable`: since PyTorch 2.10, and before. */
const IMPLEMENTATION = [16, 24];
/** In a `TensorImpl`; and in a `StorageImpl`. */
const STORAGE = 16;
const IN_STORAGE = { data: 16, deviceType: 40, deviceIndex: 41, bytes: 48 };
/** `c10::DeviceType`. */
const DEVICES: Record<number, string> = { 0: "cpu", 1: "cuda", 6: "hip", 12: "xpu", 20: "npu" };

function localsOf({ memory, layout }: PythonReader, { address, code }: LiveFrame): Variable[] {
  const names = memory.word(code + layout.code.localNames);
  const count = Math.min(memory.word(names + OBJECT.size), MAX_VARIABLES);
  return Array.from({ length: count }, (_, at) => [
    memory.word(names + layout.data.tuple + 8 * at),
    untagged(memory.word(address + layout.frame.locals + 8 * at)),
  ]);
}

/** `PyDictKeysObject`: a header, an index, and then entries that end in a key and a value. */
function globalsOf({ memory, layout }: PythonReader, dict: number): Variable[] {
  const keys = memory.word(dict + OBJECT.dictKeys);
  const head = memory.bytes(keys, 40);
  const slots = wordIn(head, 8);
  const [start, count, size] =
    layout.minor === 10
      ? [40 + slots * (slots < 256 ? 1 : slots < 65536 ? 2 : 4), wordIn(head, 32), 24]
      : [32 + 2 ** head.readUInt8(9), wordIn(head, 24), head.readUInt8(10) === 0 ? 24 : 16];
  const entries = memory.bytes(keys + start, Math.min(count, MAX_VARIABLES) * size);
  const ends = Array.from({ length: entries.length / size }, (_, at) => (at + 1) * size);
  return ends.map((end) => [wordIn(entries, end - 16), wordIn(entries, end - 8)]);
}

function isTensor({ memory }: PythonReader, object: number): boolean {
  let type = memory.word(object + OBJECT.type);
  for (let depth = 0; type && depth < MAX_BASES; depth++, type = memory.word(type + OBJECT.typeBase)) {
    if (/^torch\._C\._?TensorBase$/.test(memory.cString(memory.word(type + OBJECT.typeName)))) return true;
  }
  return false;
}

function storageHolding({ memory }: PythonReader, implementation: number, address: number) {
  const storage = memory.bytes(memory.word(implementation + STORAGE), IN_STORAGE.bytes + 8);
  const [offset, bytes] = [address - wordIn(storage, IN_STORAGE.data), wordIn(storage, IN_STORAGE.bytes)];
  const [type, index] = [DEVICES[storage.readInt8(IN_STORAGE.deviceType)], storage.readInt8(IN_STORAGE.deviceIndex)];
  const holds = type && offset < address && offset >= 0 && offset < bytes && Number.isSafeInteger(bytes);
  return holds ? { device: index < 0 ? type : `${type}:${index}`, offset, bytes } : undefined;
}

/** The innermost frame's first. */
export function tensorsHolding(reader: PythonReader, stack: LiveFrame[], address: number): Crash["tensors"] {
  const { memory, layout } = reader;
  const frames = stack.slice(0, MAX_FRAMES);
  const modules = new Set(frames.map((frame) => memory.word(frame.address + layout.frame.globals)));
  const variables = [
    ...frames.flatMap((frame) => orElse([], () => localsOf(reader, frame))),
    ...[...modules].flatMap((dict) => orElse([], () => globalsOf(reader, dict))),
  ];
  const owners = variables.flatMap(([name, value]) => {
    if (!orElse(false, () => isTensor(reader, value))) return [];
    const held = IMPLEMENTATION.map((at) =>
      orElse(undefined, () => storageHolding(reader, memory.word(value + at), address)),
    );
    const storage = held.find(Boolean);
    return storage ? { name: reader.text(name), ...storage } : [];
  });
  return uniqueBy(owners, ({ name }) => name);
}
