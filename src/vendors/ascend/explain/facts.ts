/** The facts and tables of a fault that the logs give. */
import { headOf } from "../../../formats/bytes.js";
import { decodeValues, dtypeOf, formatValue } from "../../../formats/tensor/dtype.js";
import type { Fact, ShareLevel, Table } from "../../../model/common.js";
import { tableOf } from "../../../model/facts.js";
import { summarise } from "../../../tensors/summary.js";
import { baseName } from "../../../util/paths.js";
import { hex, plural } from "../../../util/units.js";
import { joined } from "../../../util/words.js";
import { type CoreError, errorsOf, infoDetails, rebuiltPc } from "../dump/errors/decode.js";
import { UNIT_NAMES } from "../dump/errors/meaning.js";
import { CORE_TASK_CODES, RUNTIME_CODES } from "../dump/errors/runtime-codes.js";
import { type AiCoreFault, leadCore } from "../dump/fault.js";
import { addressProblem, type LaunchArgument } from "./arguments.js";

const MAX_TILING_BYTES = 4096;
const MAX_UNTYPED = 32;
const SAMPLE_BYTES = 1 << 16;
const COMMON_DTYPES = ["float32", "float16", "bfloat16", "int32", "int64"];

const known = (label: string, value: number | string | undefined) => value !== undefined && `${label} ${value}`;
const address = (value: bigint | undefined) => (value === undefined ? undefined : hex(value));

export function fact(label: string, value: string | false | undefined, share: ShareLevel = "symbols"): Fact[] {
  return value ? [{ label, value, share }] : [];
}

export function coreName({ kind, id }: Pick<CoreError, "kind" | "id">): string {
  return `${kind ?? "AI"} core ${id}`;
}

function errorFacts(core: CoreError): Fact[] {
  const bits = errorsOf(core).map((error) => {
    const source = error.unit ? ` (${UNIT_NAMES[error.unit]})` : "";
    return joined([`bit ${error.bit}${source}: ${error.text}`, infoDetails(error, core).join(", ")], "; ");
  });
  return [...fact("error", joined([core.code, core.text], ": "), "minimal"), ...fact("decoded", bits.join("\n"))];
}

function pcText(core: CoreError): string {
  const { start, current } = core;
  const rebuilt = rebuiltPc(core);
  const pc = rebuilt ?? current;
  const offset = pc !== undefined && start !== undefined && pc >= start ? `offset ${hex(pc - start)}` : address(pc);
  const basis = rebuilt === undefined ? "where the core stopped" : "rebuilt from the error registers";
  return offset
    ? `${offset}, ${basis} (${joined([known("start", address(start)), known("current", address(current))])})`
    : "";
}

export function resultText({ taskCode, hostCode }: AiCoreFault): string {
  const ofTask = CORE_TASK_CODES.get(taskCode ?? 0);
  const codes = [...new Set([ofTask, hostCode])].flatMap((code) =>
    code ? `${code} (${RUNTIME_CODES.get(code)?.words})` : [],
  );
  return joined([...codes, taskCode !== undefined && `retCode=${hex(taskCode)}`]);
}

export function faultFacts(fault: AiCoreFault): Fact[] {
  const { cores, kernel, alias, node, assertion } = fault;
  const core = leadCore(fault);
  const others = cores.length > 1 && `and ${plural(cores.length - 1, "more core")}`;
  const place = core?.chip !== undefined && `chip ${core.chip}, die ${core.die}`;
  const task = [known("stream", fault.stream), known("task", fault.task), known("flip", fault.flip || undefined)];
  return [
    ...fact("assertion", assertion?.condition, "code"),
    ...(core ? errorFacts(core) : []),
    ...fact("hardware event", fault.hardwareEvent, "minimal"),
    ...fact("result", resultText(fault), "minimal"),
    ...fact("core", core?.id !== undefined && joined([joined([coreName(core), others], " "), place], "; "), "minimal"),
    ...fact("pc", core && pcText(core)),
    ...fact("symbol", joined([kernel, alias && !kernel?.startsWith(alias) && alias])),
    ...fact("task", joined([...task, known("tiling key", fault.tilingKey), known("node", node)])),
    ...fact("attributes", fault.attributes),
    ...fact("dump", fault.dumpPath && baseName(fault.dumpPath)),
  ];
}

export function coresTable({ cores }: AiCoreFault): Table[] {
  const rows = cores
    .filter(({ id }) => id !== undefined)
    .map((core) => [
      coreName(core),
      String(core.block ?? ""),
      core.code ?? "",
      address(core.current) ?? "",
      address(rebuiltPc(core)) ?? "",
      joined(Object.entries(core.info).map(([unit, word]) => word !== 0n && `${unit} ${hex(word)}`)),
    ]);
  return tableOf("Cores that failed", ["core", "block", "error", "current pc", "failing pc", "info registers"], rows);
}

export function wordsTable({ argumentsBefore: before, argumentsAfter: after }: AiCoreFault): Table[] {
  const rows = (before.length > after.length ? before : after).map((_, at) => [
    String(at),
    address(before[at]) ?? "",
    address(after[at]) ?? "",
  ]);
  const tables = tableOf("Argument block", ["word", "before the run", "after the run"], rows);
  return tables.map((each) => ({ id: "argument-words", ...each }));
}

/** Its layout is the operator's own, so each word is shown as every type that it may be. */
export function tilingTable({ tiling }: AiCoreFault, all: LaunchArgument[]): Table[] {
  const data = all.find(({ operand }) => operand.role === "tiling")?.operand.data;
  const bytes = data ? headOf(data, MAX_TILING_BYTES) : (tiling ?? Buffer.alloc(0));
  const narrow = ["int32", "float32", "float16"].map((dtype) => dtypeOf({ name: "tiling", dtype }));
  const rows = Array.from({ length: Math.ceil(bytes.length / 8) }, (_, at) => {
    const word = Buffer.concat([bytes.subarray(8 * at)], 8);
    const cells = narrow.map((dtype) =>
      [...decodeValues(word, dtype)].map((value) => formatValue(value, dtype)).join(" "),
    );
    return [String(8 * at), String(word.readBigInt64LE()), ...cells];
  });
  return tableOf("Tiling data", ["byte", "int64", ...narrow.map(({ name }) => name)], rows);
}

export function untypedTable(all: LaunchArgument[]): Table[] {
  const untyped = all.filter(({ operand: { dtype, role } }) => !dtype && role !== "tiling" && role !== "workspace");
  const rows = untyped.slice(0, MAX_UNTYPED).flatMap(({ name, tensor }) => {
    if (!tensor) return [];
    const shapeAs = (dtype: string) => [
      Math.floor(Math.min(tensor.data.size, SAMPLE_BYTES) / dtypeOf({ name, dtype }).bytes),
    ];
    return [[name, ...COMMON_DTYPES.map((dtype) => summarise({ ...tensor, dtype, shape: shapeAs(dtype) }).text)]];
  });
  return tableOf(
    "The first 64 KiB of tensors with no recorded type",
    ["tensor", ...COMMON_DTYPES.map((dtype) => `if ${dtype}`)],
    rows,
    "data",
  );
}

function checkOf(argument: LaunchArgument, all: LaunchArgument[]): string {
  const [{ word, operand }, problem] = [argument, addressProblem(argument, all)];
  if (problem?.kind === "overlap") return `overlaps \`${problem.other.name}\``;
  if (problem?.kind === "short-buffer") return "is smaller than its shape needs";
  if (problem) return problem.kind === "null-pointer" ? "is a null pointer" : "could not be read from the device";
  if (word === undefined) return "";
  // Lists, and small tensors from the host, are passed through a copy inside the argument block.
  return word === operand.address ? "passed at its start" : "passed at another address";
}

export function addressTable(all: LaunchArgument[]): Table[] {
  const rows = all.flatMap((argument) => {
    const { name, word, operand } = argument;
    const { address: start, bytes } = operand;
    if (start === undefined) return [];
    const end = bytes === undefined ? "" : hex(start + BigInt(bytes));
    return [[name, address(word) ?? "", hex(start), end, String(bytes ?? ""), checkOf(argument, all)]];
  });
  const columns = ["tensor", "argument", "start", "end", "bytes", "check"];
  return tableOf("Arguments against their tensors", columns, rows);
}
