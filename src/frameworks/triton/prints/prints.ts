/** Assembles `tl.device_print` output into one tensor for each label and program. */

import { readAll } from "../../../formats/bytes.js";
import { decodeExact, dtypeOf, formatValue } from "../../../formats/tensor/dtype.js";
import { elementCount, type StoredTensor } from "../../../formats/tensor/tensor.js";
import { logLinesOf } from "../../../logs/prefix.js";
import type { Table } from "../../../model/common.js";
import { tableOf } from "../../../model/facts.js";
import type { InputFile } from "../../../platform/reader.js";
import { summarise } from "../../../tensors/summary.js";
import { groupBy } from "../../../util/lists.js";
import { plural } from "../../../util/units.js";
import { type Assembled, assemble, tensorOf } from "./assemble.js";
import { hasPrints } from "./detect.js";
import { type PrintListener, type PrintSite, parsePrints } from "./parse.js";

const MAX_VALUES = 4_000_000;
const MAX_LINE_LENGTH = 1 << 20;
const PROGRAMS_SHOWN = 4;
const VALUES_SHOWN = 8;

export interface Printed {
  site: PrintSite;
  tensor: StoredTensor;
}

interface PrintGroup {
  site: PrintSite;
  /** What a device prints, element by element; or what the interpreter and Ascend print, tensor by tensor. */
  elements: Map<string, string[]>;
  whole?: Assembled;
}

function labelOf({ label, operand, rank }: PrintSite): string {
  const parts = [rank !== undefined && `rank${rank}`, label || "print", operand !== undefined && `operand${operand}`];
  return parts.filter(Boolean).join(".");
}

class PrintGroups implements PrintListener {
  readonly all = new Map<string, PrintGroup>();
  readonly notes = new Set<string>();
  #valuesLeft = MAX_VALUES;

  /** Prints of another shape under the same label are another tensor. */
  #groupFor(site: PrintSite, form: string, values: number): PrintGroup | undefined {
    this.#valuesLeft -= values;
    if (this.#valuesLeft < 0) {
      this.notes.add(`Only the first ${MAX_VALUES} printed values of a log are gathered.`);
      return undefined;
    }
    const key = `${labelOf(site)} ${site.program} ${form}`;
    const group = this.all.get(key) ?? { site, elements: new Map() };
    this.all.set(key, group);
    return group;
  }

  onElement(site: PrintSite, index: number[], value: string): void {
    const elements = this.#groupFor(site, `${index.length} axes`, 1)?.elements;
    const history = elements?.get(index.join());
    if (history) history.push(value);
    else elements?.set(index.join(), [value]);
  }

  onTensor(site: PrintSite, shape: number[], values: string[]): void {
    const group = this.#groupFor(site, shape.join(), values.length);
    if (!group) return;
    group.whole ??= { shape, prints: [] };
    group.whole.prints.push(values);
  }

  onBroken(site: PrintSite): void {
    this.notes.add(`A print of \`${labelOf(site)}\` is shortened or cut off in the log, and was left out.`);
  }
}

function remarksOn(site: PrintSite, assembled: Assembled | undefined): string[] {
  const label = `\`${labelOf(site)}\``;
  const advice = "A full print buffer drops lines: `faultscene run --debug` enlarges it on CUDA.";
  if (!assembled) return [`Too few lines of a print of ${label} are in the log to put it together. ${advice}`];
  return [
    assembled.prints.some((print) => print.includes(undefined)) &&
      `Some lines of ${label} are missing from the log, and stand as NaN, or as 0 among integers. ${advice}`,
    assembled.mayHideRepeats &&
      `Equal lines of ${label} were kept once: prints that repeat the same values look like threads that share an element.`,
    assembled.prints.length > 1 &&
      `${label} was printed more than once by a program: the first axis counts the prints.`,
  ].filter((text) => typeof text === "string");
}

function byLabelAndProgram({ site: a }: Printed, { site: b }: Printed): number {
  const order = a.program.map((value, axis) => value - (b.program[axis] ?? 0)).find(Boolean) ?? 0;
  return labelOf(a).localeCompare(labelOf(b), "en", { numeric: true }) || order;
}

export function printsIn(logs: InputFile[]): { printed: Printed[]; notes: string[] } {
  const printed: Printed[] = [];
  const notes = new Set<string>();
  for (const { source } of logs.filter((log) => hasPrints(log.source))) {
    const groups = new PrintGroups();
    parsePrints(logLinesOf(source, MAX_LINE_LENGTH), groups);
    for (const { site, elements, whole } of groups.all.values()) {
      const assembled = whole ?? assemble(elements);
      const name = `${labelOf(site)}.program-${site.program.join("-")}`;
      if (assembled) printed.push({ site, tensor: tensorOf(name, assembled) });
      for (const remark of remarksOn(site, assembled)) notes.add(remark);
    }
    for (const note of groups.notes) notes.add(note);
  }
  return { printed: printed.sort(byLabelAndProgram), notes: [...notes] };
}

function valuesText(tensor: StoredTensor): string {
  const count = elementCount(tensor.shape);
  if (count > VALUES_SHOWN) return summarise(tensor).text;
  const [bytes, dtype] = [readAll(tensor.data), dtypeOf(tensor)];
  return Array.from({ length: count }, (_, at) => formatValue(decodeExact(bytes, dtype, at), dtype)).join(" ");
}

/** The first few programs of each label, and those with a NaN or an Inf, which are what people print to find. */
function rowsOf(label: string, prints: Printed[]): string[][] {
  const odd = prints.filter(({ tensor }) => /NaN|Inf/.test(summarise(tensor).text));
  const shown = new Set([...prints.slice(0, PROGRAMS_SHOWN), ...odd.slice(0, PROGRAMS_SHOWN)]);
  const rows = [...shown].map(({ site, tensor }) => [
    label,
    `(${site.program.join(", ")})`,
    `[${tensor.shape.join(", ")}]`,
    valuesText(tensor),
  ]);
  const more = prints.length - shown.size;
  return more > 0 ? [...rows, [label, "…", "", `${plural(more, "more program")}`]] : rows;
}

export function printsTable(printed: Printed[]): Table[] {
  const rows = [...groupBy(printed, ({ site }) => labelOf(site))].flatMap(([label, prints]) => rowsOf(label, prints));
  const columns = ["label", "program", "shape", "values"];
  return tableOf("device prints (`faultscene tensors` exports them)", columns, rows, "data", true);
}
