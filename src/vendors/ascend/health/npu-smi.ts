/** The table that `npu-smi info` prints. Its column widths and its columns vary with the driver and the chip. */
import { headOf } from "../../../formats/bytes.js";
import { headText } from "../../../formats/text/lines.js";
import type { Table } from "../../../model/common.js";
import type { InputFile } from "../../../platform/reader.js";
import { productOf } from "../products.js";

export interface NpuChip {
  npu: number;
  chip: number;
  /** As printed: "310P3", "910B3", "Ascend910". */
  name: string;
  /** "OK", "Warning", "Alarm", "Critical"… */
  health: string;
  /** HBM where the chip has it, else its DDR. */
  memory?: { usedMegabytes: number; totalMegabytes: number };
}

export interface NpuSmi {
  /** Follows the driver's version. */
  version?: string;
  chips: NpuChip[];
}

const MAX_TABLE_BYTES = 64 << 10;
const BANNER = /\bnpu-smi +(\d\S*) +Version: *(\S+)/;
const NAME_ROW = /^\|\s*(\d+)\s+([A-Za-z0-9][\w-]*)\s*\|\s*([A-Za-z]+)\s*\|/;
const BUS_ROW = /^\|\s*(\d+)(?:\s+\d+)?\s*\|\s*(?:[0-9A-Fa-f]{4}:[0-9A-Fa-f:.]+|NA)\s*\|(.*)/;

function memoryOf(cell: string): NpuChip["memory"] {
  return [...cell.matchAll(/(\d{1,9}) *\/ *(\d{1,9})/g)]
    .map(([, used, total]) => ({ usedMegabytes: Number(used), totalMegabytes: Number(total) }))
    .findLast((memory) => memory.totalMegabytes > 0);
}

/** Gives no chips for text that holds no such table. */
export function parseNpuSmi(text: string): NpuSmi {
  const lines = text.split(/\r?\n/).map((line) => line.trim());
  const chips = lines.flatMap((line, at): NpuChip[] => {
    const [, npu, name, health] = NAME_ROW.exec(line) ?? [];
    const [, chip, usage] = BUS_ROW.exec(lines[at + 1] ?? "") ?? [];
    if (!name || !health || usage === undefined) return [];
    return [{ npu: Number(npu), chip: Number(chip), name, health, memory: memoryOf(usage) }];
  });
  return { version: BANNER.exec(text)?.[2], chips };
}

function healthNotes({ chips }: NpuSmi): string[] {
  return chips
    .filter(({ health }) => health !== "OK")
    .map(
      ({ npu, chip, health }) =>
        `npu-smi gives the health of NPU ${npu} as ${health}: \`npu-smi info -t health -i ${npu} -c ${chip}\` says why.`,
    );
}

function chipsTable({ version, chips }: NpuSmi): Table[] {
  const rows = chips.map(({ npu, chip, name, health, memory }) => [
    `${npu}/${chip}`,
    name,
    productOf(name)?.name ?? "",
    health,
    memory ? `${memory.usedMegabytes} of ${memory.totalMegabytes} MB` : "",
  ]);
  const columns = ["NPU/chip", "name", "product", "health", "memory in use"];
  return rows.length > 0 ? [{ title: `npu-smi ${version ?? ""}`.trim(), columns, rows, share: "minimal" }] : [];
}

/** For the text files that open with such a table. */
export function explainNpuSmi(files: InputFile[]): { notes: string[]; tables: Table[] } {
  const outputs = files
    .filter(({ head }) => BANNER.test(headText(head)))
    .map(({ source }) => parseNpuSmi(headText(headOf(source, MAX_TABLE_BYTES))));
  return { notes: outputs.flatMap(healthNotes), tables: outputs.flatMap(chipsTable) };
}
