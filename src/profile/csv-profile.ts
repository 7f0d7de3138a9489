/** Reads a profiler's CSV file row by row. A row that cannot be read is left out and named, never guessed at. */
import type { ByteSource } from "../formats/bytes.js";
import {
  ambiguousMarkOf,
  type DecimalMark,
  decimalMarkOf,
  decimalText,
  withAllDigits,
} from "../formats/csv/numbers.js";
import { type CsvHeader, readRows } from "../formats/csv/table.js";
import type { ActivityKind } from "../model/profile.js";
import { InputError } from "../util/errors.js";
import { plural } from "../util/units.js";
import type { AscendTask } from "./ascend.js";
import { type Activity, kindOfKernel, type ProfileBuilder } from "./builder.js";
import type { CsvFormat } from "./csv-formats.js";
import { type Calls, oneCall } from "./totals.js";

/** The decimal mark is decided from this many rows, before any is read. */
const SAMPLE_ROWS = 200;
const MAX_ROWS_NAMED = 3;
const PIPE_COLUMN = /^(ai[cv])?(mac|cube|vec|scalar|mte[123]|fixpipe)ratio$/;
/** Shares, means and other times, which are not read but show the decimal mark. */
const FIGURE_COLUMN = /^(?:time|percentage|ratio)$|(?:avg|average|med|min|max|stddev|time)(?:ns|us)?$/;
const HOST_CALL = /^(?:(?:hip|cuda|cu)[A-Z]\w*|hsa_\w+|__hip\w+)$/;
const COPY = /^\[CUDA mem|^MEMORY_COPY/;
const EMPTY = /^(?:n\/?a|-|)$/i;

type CsvField = keyof CsvFormat["required"] | keyof NonNullable<CsvFormat["optional"]>;

class UnreadableRow extends Error {}

function commonest(found: (DecimalMark | undefined)[]): DecimalMark | undefined {
  const marks = found.filter((mark) => mark !== undefined);
  if (marks.length === 0) return undefined;
  return marks.filter((mark) => mark === ",").length > marks.length / 2 ? "," : ".";
}

class RowReader {
  mark: DecimalMark | undefined;
  /** A cell that could be read in two ways, where nothing in the file proves which. */
  guess: string | undefined;
  /** Rows whose start could not be read. They count, but leave the timeline with holes. */
  untimed = 0;
  oddRatios = 0;
  #cells: string[] = [];
  #origin: bigint | undefined;
  readonly #columns: Map<string, number>;
  readonly #pipes: [string, number][];

  constructor(
    readonly format: CsvFormat,
    readonly keys: string[],
  ) {
    const fields = Object.entries({ ...format.optional, ...format.required });
    this.#columns = new Map(fields.map(([field, key]) => [field, keys.indexOf(key)]));
    this.#pipes = keys.flatMap((key, column): [string, number][] => {
      const [, side, unit] = PIPE_COLUMN.exec(key) ?? [];
      return unit ? [[(side ? `${side}_` : "") + unit.replace("cube", "mac"), column]] : [];
    });
  }

  get isTimed(): boolean {
    return (this.#columns.get("start") ?? -1) >= 0;
  }

  /** The columns that are read decide; then the other numbers; then those that the profiler writes as whole numbers. */
  learnMark(rows: string[][], delimiter: string): void {
    const columnsOf = (fields: string[]) => fields.map((field) => this.#columns.get(field) ?? -1);
    const cellsOf = (columns: number[]) => rows.flatMap((cells) => columns.map((column) => cells[column] ?? ""));
    const times = columnsOf(["duration", "start", "end", "vectorDuration"]);
    const figures = this.keys.flatMap((key, column) => (FIGURE_COLUMN.test(key) ? column : []));
    const proven = (columns: number[]) => commonest(cellsOf(columns).map(decimalMarkOf));
    this.mark = proven([...times, ...this.#pipes.map(([, column]) => column)]) ?? proven(figures);
    if (this.mark) return;
    const whole = cellsOf([...columnsOf(["calls"]), ...(this.format.unitUs < 1 ? times : [])]);
    const grouping = commonest(whole.map(ambiguousMarkOf));
    // Where commas part the cells, a point starts a fraction, as profilers write it.
    const isUsual = delimiter === ",";
    if (grouping) this.mark = grouping === "." && !isUsual ? "," : ".";
    const doubtful = grouping ? whole : isUsual ? [] : cellsOf(times);
    this.guess = doubtful.find((cell) => ambiguousMarkOf(cell) === (grouping ?? "."));
  }

  read(cells: string[]): Activity {
    this.#cells = cells;
    const columns = this.keys.findLastIndex(Boolean) + 1;
    if (cells.length < columns || cells.slice(this.keys.length).some(Boolean)) {
      throw new UnreadableRow(`has ${plural(cells.length, "cell")} under ${plural(columns, "column")}`);
    }
    const name = this.#text("name").normalize("NFC");
    if (name === "" || /^(?:grand )?total:?$/i.test(name)) throw new UnreadableRow("names no kernel");
    const calls = this.#calls();
    const startUs = this.#moment("start");
    if (this.isTimed && startUs === undefined) this.untimed++;
    const ascend = this.format.ascend ? this.#ascendTask(name) : undefined;
    const kind = this.#kind(name, ascend?.core);
    return { name, kind, ...calls, startUs, waitUs: this.#time("wait"), device: this.#device(), ascend };
  }

  #text(field: CsvField): string {
    return this.#cells[this.#columns.get(field) ?? -1] ?? "";
  }

  #numberAt(column: number | undefined): number | undefined {
    const text = decimalText(this.#cells[column ?? -1] ?? "", this.mark);
    return text === undefined ? undefined : Number(text);
  }

  #time(field: CsvField): number | undefined {
    const value = this.#numberAt(this.#columns.get(field));
    return value === undefined ? undefined : value * this.format.unitUs;
  }

  /** From the file's first moment on, since a double cannot hold a time since 1970 to the nanosecond. */
  #moment(field: CsvField): number | undefined {
    const text = withAllDigits(decimalText(this.#text(field), this.mark) ?? "");
    if (!text) return undefined;
    const [whole, fraction = "0"] = text.split(".");
    this.#origin ??= BigInt(whole || 0);
    return (Number(BigInt(whole || 0) - this.#origin) + Number(`0.${fraction}`)) * this.format.unitUs;
  }

  #need(field: CsvField, value: number | undefined): number {
    if (value !== undefined) return value;
    throw new UnreadableRow(`has "${this.#text(field).slice(0, 40)}" for its ${field}, which is no exact number`);
  }

  #calls(): Calls {
    if (this.format.required.end) {
      const duration = this.#need("end", this.#moment("end")) - this.#need("start", this.#moment("start"));
      if (duration < 0) throw new UnreadableRow("ends before it starts");
      return oneCall(duration);
    }
    const totalUs = this.#need("duration", this.#time("vectorDuration") || this.#time("duration"));
    if (!this.format.required.calls) return oneCall(totalUs);
    const calls = this.#need("calls", this.#numberAt(this.#columns.get("calls")) || undefined);
    if (!Number.isInteger(calls))
      throw new UnreadableRow(`has "${this.#text("calls").slice(0, 40)}" calls, which is no whole number`);
    return { calls, totalUs, minUs: this.#time("min"), maxUs: this.#time("max") };
  }

  #device(): string {
    return this.#text("device").replace(/^Agent |(?<=^\d+)[.,]0$/g, "");
  }

  #kind(name: string, core: string | undefined): ActivityKind {
    if (core === "HCCL" || core === "COMMUNICATION") return "communication";
    if (this.format.required.calls && HOST_CALL.test(name)) return "host";
    return this.format.kind ?? (COPY.test(name) ? "copy" : kindOfKernel(name));
  }

  #ascendTask(name: string): AscendTask {
    const known = (text: string) => (EMPTY.test(text) ? undefined : text.normalize("NFKC"));
    const ratios = this.#pipes.flatMap(([pipe, column]): [string, number][] => {
      const ratio = this.#numberAt(column);
      if (ratio === undefined && !EMPTY.test(this.#cells[column] ?? "")) this.oddRatios++;
      return ratio === undefined ? [] : [[pipe, ratio]];
    });
    const blocks = this.#numberAt(this.keys.findIndex((key) => key === "blockdim" || key === "blocknum"));
    return { type: known(this.#text("type")) ?? name, core: known(this.#text("core"))?.toUpperCase(), blocks, ratios };
  }
}

/** Ascend lists a collective that runs on the vector cores twice: by its name, and as `AivKernel` at the same moment. */
class Collectives {
  readonly #starts = new Set<string>();
  readonly #kernels: Activity[] = [];

  /** Whether the activity was kept back. */
  holds(activity: Activity): boolean {
    if (!activity.ascend || activity.kind !== "communication" || activity.startUs === undefined) return false;
    const isUnnamed = activity.name === "AivKernel";
    if (isUnnamed) this.#kernels.push(activity);
    else this.#starts.add(`${activity.device} ${activity.startUs}`);
    return isUnnamed;
  }

  unnamed(): Activity[] {
    return this.#kernels.filter(({ device, startUs }) => !this.#starts.has(`${device} ${startUs}`));
  }
}

export async function readCsvProfile(
  source: ByteSource,
  { header, format }: { header: CsvHeader; format: CsvFormat },
  builder: ProfileBuilder,
  onProgress?: (share: number) => void,
): Promise<void> {
  const reader = new RowReader(format, header.keys);
  const waiting: [string[], number][] = [];
  const problems: string[] = [];
  const collectives = new Collectives();
  let [read, skipped] = [0, 0];
  const drain = () => {
    if (read + skipped === 0)
      reader.learnMark(
        waiting.map(([cells]) => cells),
        header.delimiter,
      );
    for (const [cells, line] of waiting.splice(0)) {
      try {
        const activity = reader.read(cells);
        if (!collectives.holds(activity)) builder.add(activity);
        read++;
      } catch (error) {
        if (!(error instanceof UnreadableRow)) throw error;
        if (skipped++ < MAX_ROWS_NAMED) problems.push(`line ${line} ${error.message}`);
      }
    }
  };
  const onRow = (cells: string[], line: number) => {
    waiting.push([cells, line]);
    if (waiting.length >= SAMPLE_ROWS) drain();
  };
  const damage = await readRows(source, header, { onRow, onProgress });
  drain();
  for (const activity of collectives.unnamed()) builder.add(activity);
  if (read === 0) {
    throw new InputError(`${source.name} has no rows to read: ${problems[0] ?? damage ?? "it is only a header"}`);
  }
  const notes = [
    skipped > 0 && `Left out ${plural(skipped, "row")} of ${source.name}: ${problems.join("; ")}.`,
    damage && `${source.name} is cut short or damaged, and only its start was read: ${damage}.`,
    reader.untimed > 0 &&
      `The start of ${plural(reader.untimed, "row")} is no exact number, so idle time is not shown.`,
    reader.oddRatios > 0 &&
      `Left out ${plural(reader.oddRatios, "pipe ratio")} that ${source.name} gives as no number.`,
    reader.guess &&
      `Nothing in ${source.name} shows its decimal mark, and "${reader.guess}" was read as ${Number(decimalText(reader.guess, reader.mark))}.`,
    format.required.calls && "This file holds only statistics, so it shows no gaps.",
    format.note,
  ];
  if (reader.untimed > 0) builder.dropTimelines();
  builder.notes.push(...notes.filter((note) => typeof note === "string"));
}
