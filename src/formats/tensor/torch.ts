/** What `torch.save` writes, as a zip or in the format before PyTorch 1.6, and plain pickles. None is ever run. */
import { InputError } from "../../util/errors.js";
import type { Archive, ArchiveEntry } from "../archive/archive.js";
import { type ByteSource, headOf, memorySource, readAll, sliceSource } from "../bytes.js";
import { isPickle, PickleGlobal, PickleObject, type PickleValue, readPickle } from "../pickle.js";
import { unpackedFloat4, withSignsFlipped } from "./decoded.js";
import { FLOAT4, findDtype } from "./dtype.js";
import { bytesIn, NUMPY_ARRAY, objectsIn, pickledArray } from "./pickled-array.js";
import { elementCount, isShape, isSizeList, type SavedValue, type StoredTensor, type TensorFile } from "./tensor.js";

const LEGACY_MAGIC = Buffer.from("8a0a6cfc9c46f9206aa85019", "hex");
export const MAX_PICKLE_BYTES = 256 << 20;
const MAX_LEGACY_HEAD_BYTES = 64 << 20;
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
const ANY_TENSOR = /\._rebuild_/;
/** Where a saved `nn.Module` keeps what its `state_dict` would name directly. */
const MODULE_FIELDS = new Set<PickleValue>(["_modules", "_parameters", "_buffers"]);
const STATE_DICT_VERSIONS = "_metadata";

interface StorageView extends Omit<StoredTensor, "data"> {
  /** Its key in the file; or, in a plain pickle, its bytes. */
  storage: string | ByteSource;
  /** In elements. */
  offset: number;
  flips?: { real: boolean; imaginary: boolean };
}

const lastName = (value: PickleValue | undefined) =>
  value instanceof PickleGlobal ? (value.name.split(".").at(-1) ?? "") : "";

const isPlainNumber = (value: PickleValue | undefined) =>
  typeof value === "number" ||
  typeof value === "bigint" ||
  (value instanceof PickleObject && /^numpy\..*\.scalar$/.test(value.type));

/** `pickle.dump` holds a storage as a whole file of the old format, whose value is that storage. */
function embeddedStorage(bytes: Buffer): { key: ByteSource; dtype: string } | undefined {
  const { value, end } = legacyPickles(bytes, "a pickled tensor");
  const dtype = keyedStorage(value)?.dtype;
  return dtype ? { key: memorySource(bytes.subarray(end + 8), "a pickled tensor"), dtype } : undefined;
}

function storageOf(value: PickleValue | undefined): { key: StorageView["storage"]; dtype: string } | undefined {
  const bytes = value instanceof PickleObject && value.type.endsWith("._load_from_bytes") && bytesIn(value.args[0]);
  return bytes ? embeddedStorage(bytes) : keyedStorage(value);
}

function keyedStorage(value: PickleValue | undefined): { key: string; dtype: string } | undefined {
  const id = value instanceof PickleObject && value.type === "persistent_id" ? value.args[0] : undefined;
  const [, type, key] = Array.isArray(id) ? id : [];
  const name = lastName(type);
  return typeof key === "string" ? { key, dtype: STORAGE_DTYPES.get(name.replace("Storage", "")) ?? name } : undefined;
}

function viewOf(name: string, args: PickleValue[]): StorageView | undefined {
  const [id, offset, shape, strides, , , ...extras] = args;
  const storage = storageOf(id);
  if (!storage || !isShape(shape) || !isSizeList(strides) || strides.length !== shape.length) {
    return undefined;
  }
  if (typeof offset !== "number" || !isSizeList([offset])) return undefined;
  if (strides.includes(0) && elementCount(shape) > MAX_BROADCAST_ELEMENTS) return undefined;
  const view = { name, dtype: lastName(extras[0]) || storage.dtype, shape, strides, storage: storage.key, offset };
  const flags = extras.flatMap((extra) => (extra instanceof Map ? [...extra.keys()] : []));
  if (flags.length === 0) return view;
  const dtype = findDtype(view.dtype);
  if (!dtype?.float || dtype.bytes < 2 || flags.some((flag) => flag !== "neg" && flag !== "conj")) return undefined;
  return {
    ...view,
    flips: { real: flags.includes("neg"), imaginary: flags.includes("neg") !== flags.includes("conj") },
  };
}

/** Finds the tensors in whatever was saved, and names each by the keys that lead to it. */
class TensorFinder {
  readonly views: StorageView[] = [];
  /** Those whose bytes are in the pickle itself. */
  readonly inline: StoredTensor[] = [];
  readonly unread: string[] = [];
  readonly #visited = new Set<object>();
  #firstNumber: string | undefined;
  #firstOther: string | undefined;

  constructor(readonly file: string) {}

  visit(value: PickleValue | undefined, path: string[], depth = 0): void {
    if (isPlainNumber(value) && !path.includes(STATE_DICT_VERSIONS)) this.#firstNumber ??= path.join(".");
    if (typeof value === "string" || bytesIn(value)) this.#firstOther ??= path.join(".");
    if (typeof value !== "object" || value === null) return;
    if (depth > MAX_DEPTH) throw new InputError(`${this.file} is nested more than ${MAX_DEPTH} deep`);
    if (value instanceof PickleObject && ANY_TENSOR.test(value.type)) this.#visitTensor(value, path, depth);
    else if (value instanceof PickleObject && NUMPY_ARRAY.test(value.type)) this.#visitArray(value, path, depth);
    else if (!this.#visited.has(value)) {
      this.#visited.add(value);
      for (const [key, child] of childrenOf(value)) {
        const named = typeof key !== "object" && !MODULE_FIELDS.has(key);
        this.visit(child, named ? [...path, String(key)] : path, depth + 1);
      }
    }
  }

  /** Two checkpoints whose tensors agree may still differ in a loss or a step count. */
  get notes(): string[] {
    const note = (kind: string, first: string | undefined) =>
      first === undefined ? [] : [`${kind}${first && `, such as \`${first}\`,`} are left out.`];
    return [
      ...note("Numbers outside tensors", this.#firstNumber),
      ...note("Text, raw bytes and arrays of anything but numbers", this.#firstOther),
    ];
  }

  #visitArray(array: PickleObject, path: string[], depth: number): void {
    const objects = objectsIn(array);
    const tensor = pickledArray(array, path.join("."));
    if (objects) this.visit(objects.length === 1 ? objects[0] : objects, path, depth + 1);
    else if (tensor) this.inline.push(tensor);
    else this.#firstOther ??= path.join(".");
  }

  #visitTensor({ type, args }: PickleObject, path: string[], depth: number): void {
    const [first, , inner] = args;
    const view = PLAIN_TENSOR.test(type) ? viewOf(path.join("."), args) : undefined;
    if (typeof view?.storage === "object") this.inline.push(tensorOf(view, view.storage, false));
    else if (view) this.views.push(view);
    else if (WRAPPED_TENSOR.test(type)) this.visit(first, path, depth + 1);
    else if (type.includes("_from_type") && first instanceof PickleGlobal && Array.isArray(inner)) {
      this.visit(new PickleObject(first.name, inner), path, depth + 1);
    } else this.unread.push(`${[this.file, ...path].join(": ")} is not a plain dense tensor (${type})`);
  }
}

function childrenOf(value: object): Iterable<[PickleValue, PickleValue]> {
  if (Array.isArray(value) || value instanceof Map) return value.entries();
  if (!(value instanceof PickleObject)) return [];
  return [...value.entries, ...value.items.entries(), ...value.args.entries(), [null, value.state]];
}

/** Of the dtypes that faultscene lacks, only `bits16` is wider than a byte. */
const widthOf = (dtype: string) => findDtype(dtype)?.bytes ?? (dtype === "bits16" ? 2 : 1);

function tensorOf(
  { storage: _, offset, flips, ...view }: StorageView,
  bytes: ByteSource,
  bigEndian: boolean,
): StoredTensor {
  const start = Math.min(offset * widthOf(view.dtype), bytes.size);
  const tensor = { ...view, bigEndian, data: sliceSource(bytes, start, bytes.size - start) };
  if (view.dtype === `${FLOAT4}_x2`) {
    return unpackedFloat4(tensor, [...view.shape.slice(0, -1), 2 * (view.shape.at(-1) ?? 1)]);
  }
  return flips ? withSignsFlipped(tensor, flips) : tensor;
}

/** What makes a zip a file of `torch.save`. */
export const pickleEntry = ({ entries }: Archive) => entries.find(({ path }) => /^[^/]*\/?data\.pkl$/.test(path));

/** A lone tensor has the empty name. */
export async function readTorchArchive(archive: Archive, entry: ArchiveEntry, file: string): Promise<TensorFile> {
  if (entry.size > MAX_PICKLE_BYTES) throw new InputError(`${file} has no data.pkl of at most 256 MiB`);
  const byPath = new Map(archive.entries.map((other) => [other.path, other]));
  const beside = (path: string) => byPath.get(entry.path.replace(/data\.pkl$/, () => path))?.open();
  const order = await beside("byteorder");
  const finder = new TensorFinder(file);
  finder.visit(readPickle(headOf(await entry.open(), MAX_PICKLE_BYTES), file).value, []);
  const tensors: StoredTensor[] = [];
  for (const view of finder.views) {
    const bytes = await beside(`data/${view.storage}`);
    if (!bytes) throw new InputError(`${file} lacks the data of ${view.name || "its tensor"}`);
    tensors.push(tensorOf(view, bytes, order !== undefined && headOf(order, 3).toString() === "big"));
  }
  return { tensors: [...tensors, ...finder.inline], notes: [...archive.notes, ...finder.notes], unread: finder.unread };
}

export function isLegacyTorch(head: Buffer): boolean {
  return isPickle(head) && head.subarray(0, 32).includes(LEGACY_MAGIC);
}

/** Five pickles (magic, version, system, value, storage keys), then each storage as an element count and its bytes. */
function legacyPickles(bytes: Buffer, name: string) {
  let end = 0;
  const [, , , value, keys] = Array.from({ length: 5 }, () => {
    const pickle = readPickle(bytes, name, end);
    end = pickle.end;
    return pickle.value;
  });
  return { value, keys, end };
}

export function readLegacyTorch(source: ByteSource): SavedValue {
  const { value, keys, end } = legacyPickles(headOf(source, MAX_LEGACY_HEAD_BYTES), source.name);
  let offset = end;
  const finder = new TensorFinder(source.name);
  finder.visit(value, []);
  const tensors: StoredTensor[] = [];
  const widths = new Map<unknown, number | undefined>(
    finder.views.map((view) => [view.storage, findDtype(view.dtype)?.bytes]),
  );
  const storages = new Map<unknown, ByteSource>();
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
  return { tensors: [...tensors, ...finder.inline], notes: finder.notes, unread: finder.unread, end: offset };
}

/** What `pickle.dump` writes. */
export function readPlainPickle(source: ByteSource): SavedValue {
  if (source.size > MAX_PICKLE_BYTES) {
    throw new InputError(`${source.name} is a pickle of more than 256 MiB: save it with torch.save or np.savez`);
  }
  const finder = new TensorFinder(source.name);
  const { value, end } = readPickle(readAll(source), source.name);
  finder.visit(value, []);
  return { tensors: finder.inline, notes: finder.notes, unread: finder.unread, end };
}
