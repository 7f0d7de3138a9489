/** What `torch.save` writes, as a zip or in the format before PyTorch 1.6. The pickle is read, never run. */
import { InputError } from "../../model/errors.js";
import type { Archive } from "../archive/archive.js";
import { type ByteSource, headOf, sliceSource } from "../bytes.js";
import { isPickle, PickleGlobal, PickleObject, type PickleValue, readPickle } from "../pickle.js";
import { findDtype } from "./dtype.js";
import { elementCount, isShape, isSizeList, type StoredTensor, type TensorFile } from "./tensor.js";

const LEGACY_MAGIC = Buffer.from("8a0a6cfc9c46f9206aa85019", "hex");
const MAX_PICKLE_BYTES = 64 << 20;
const MAX_DEPTH = 64;
/** A broadcast tensor may have any size in a few bytes, and would take for ever to read. */
const MAX_BROADCAST_ELEMENTS = 2 ** 31;

const STORAGE_DTYPES = new Map(
  Object.entries({
    Double: "float64",
    Float: "float32",
    Half: "float16",
    BFloat16: "bfloat16",
    Long: "int64",
    Int: "int32",
    Short: "int16",
    Char: "int8",
    Byte: "uint8",
    Untyped: "uint8",
    Bool: "bool",
    ComplexFloat: "complex64",
    ComplexDouble: "complex128",
  }),
);
const PLAIN_TENSOR = /\._rebuild_(?:tensor(?:_v[23])?|npu_tensor)$/;
const WRAPPED_TENSOR = /\._rebuild_(?:parameter(?:_with_state)?|device_tensor_from_cpu_tensor)$/;
const OTHER_ARRAY = /\._rebuild_|^numpy\..*\._reconstruct$/;
/** Where a saved `nn.Module` keeps what its `state_dict` would name directly. */
const MODULE_FIELDS = new Set<PickleValue>(["_modules", "_parameters", "_buffers"]);

interface View extends Omit<StoredTensor, "data"> {
  storage: string;
  /** In elements. */
  offset: number;
}

const lastName = (value: PickleValue | undefined) =>
  value instanceof PickleGlobal ? (value.name.split(".").at(-1) ?? "") : "";

function storageOf(value: PickleValue | undefined): { key: string; dtype: string } | undefined {
  const id = value instanceof PickleObject && value.type === "persistent_id" ? value.args[0] : undefined;
  const [, type, key] = Array.isArray(id) ? id : [];
  const name = lastName(type);
  return typeof key === "string" ? { key, dtype: STORAGE_DTYPES.get(name.replace("Storage", "")) ?? name } : undefined;
}

function viewOf(name: string, args: PickleValue[]): View | undefined {
  const [id, offset, shape, strides, , , ...extras] = args;
  const storage = storageOf(id);
  // A lazy conjugate or negation is a flag here, so the bytes are not the values.
  const isLazy = extras.some((extra) => extra instanceof Map && extra.size > 0);
  if (!storage || isLazy || !isShape(shape) || !isSizeList(strides) || strides.length !== shape.length)
    return undefined;
  if (typeof offset !== "number" || !isSizeList([offset])) return undefined;
  if (strides.includes(0) && elementCount(shape) > MAX_BROADCAST_ELEMENTS) return undefined;
  return { name, dtype: lastName(extras[0]) || storage.dtype, shape, strides, storage: storage.key, offset };
}

/** Finds the tensors in whatever was saved, and names each by the keys that lead to it. */
class Finder {
  readonly views: View[] = [];
  readonly notes: string[] = [];
  readonly #visited = new Set<object>();

  constructor(readonly file: string) {}

  visit(value: PickleValue | undefined, path: string[], depth = 0): void {
    if (typeof value !== "object" || value === null) return;
    if (depth > MAX_DEPTH) throw new InputError(`${this.file} is nested more than ${MAX_DEPTH} deep`);
    if (value instanceof PickleObject && OTHER_ARRAY.test(value.type)) this.#visitTensor(value, path, depth);
    else if (!this.#visited.has(value)) {
      this.#visited.add(value);
      for (const [key, child] of childrenOf(value)) {
        const named = typeof key !== "object" && !MODULE_FIELDS.has(key);
        this.visit(child, named ? [...path, String(key)] : path, depth + 1);
      }
    }
  }

  #visitTensor({ type, args }: PickleObject, path: string[], depth: number): void {
    const [first, , inner] = args;
    const view = PLAIN_TENSOR.test(type) ? viewOf(path.join("."), args) : undefined;
    if (view) this.views.push(view);
    else if (WRAPPED_TENSOR.test(type)) this.visit(first, path, depth + 1);
    else if (type.includes("_from_type") && first instanceof PickleGlobal && Array.isArray(inner)) {
      this.visit(new PickleObject(first.name, inner), path, depth + 1);
    } else
      this.notes.push(`${[this.file, ...path].join(": ")} is not a plain dense tensor (${type}), and was not read.`);
  }
}

function childrenOf(value: object): Iterable<[PickleValue, PickleValue]> {
  if (Array.isArray(value) || value instanceof Map) return value.entries();
  if (!(value instanceof PickleObject)) return [];
  return [...value.entries, ...value.items.entries(), ...value.args.entries(), [null, value.state]];
}

function tensorOf({ storage: _, offset, ...view }: View, bytes: ByteSource, bigEndian: boolean): StoredTensor {
  const start = Math.min(offset * (findDtype(view.dtype)?.bytes ?? 1), bytes.size);
  return { ...view, bigEndian, data: sliceSource(bytes, start, bytes.size - start) };
}

const pickleEntry = ({ entries }: Archive) => entries.find(({ path }) => /^[^/]*\/?data\.pkl$/.test(path));

export function isTorchArchive(archive: Archive): boolean {
  return pickleEntry(archive) !== undefined;
}

/** A lone tensor has the empty name. */
export async function readTorchArchive(archive: Archive, file: string): Promise<TensorFile> {
  const entry = pickleEntry(archive);
  if (!entry || entry.size > MAX_PICKLE_BYTES) throw new InputError(`${file} has no data.pkl of at most 64 MiB`);
  const byPath = new Map(archive.entries.map((other) => [other.path, other]));
  const beside = (path: string) => byPath.get(entry.path.replace(/data\.pkl$/, () => path))?.open();
  const order = await beside("byteorder");
  const finder = new Finder(file);
  finder.visit(readPickle(headOf(await entry.open(), MAX_PICKLE_BYTES), file).value, []);
  const tensors: StoredTensor[] = [];
  for (const view of finder.views) {
    const bytes = await beside(`data/${view.storage}`);
    if (!bytes) throw new InputError(`${file} lacks the data of ${view.name || "its tensor"}`);
    tensors.push(tensorOf(view, bytes, order !== undefined && headOf(order, 3).toString() === "big"));
  }
  return { tensors, notes: [...archive.notes, ...finder.notes] };
}

export function isLegacyTorch(head: Buffer): boolean {
  return isPickle(head) && head.subarray(0, 32).includes(LEGACY_MAGIC);
}

/** Five pickles (magic, version, system, value, storage keys), then each storage as an element count and its bytes. */
export function readLegacyTorch(source: ByteSource): TensorFile {
  const head = headOf(source, MAX_PICKLE_BYTES);
  let offset = 0;
  const [, , , value, keys] = Array.from({ length: 5 }, () => {
    const pickle = readPickle(head, source.name, offset);
    offset = pickle.end;
    return pickle.value;
  });
  const finder = new Finder(source.name);
  finder.visit(value, []);
  const tensors: StoredTensor[] = [];
  const widths = new Map<PickleValue, number | undefined>(
    finder.views.map((view) => [view.storage, findDtype(view.dtype)?.bytes]),
  );
  const storages = new Map<PickleValue, ByteSource>();
  for (const key of Array.isArray(keys) ? keys : []) {
    const width = widths.get(key);
    if (!width) break;
    const size = Number(source.read(offset, 8).readBigUInt64LE()) * width;
    storages.set(key, sliceSource(source, offset + 8, size));
    offset += 8 + size;
  }
  for (const view of finder.views) {
    const bytes = storages.get(view.storage);
    if (!bytes) throw new InputError(`${source.name} mixes in data of an unknown kind: save it again as a zip`);
    tensors.push(tensorOf(view, bytes, false));
  }
  return { tensors, notes: finder.notes };
}
