/** Functions, their parameters' names and the calls inlined into them, from `.debug_info`. */
import { noting } from "../../util/errors.js";
import { Cursor } from "../elf/cursor.js";
import type { Elf } from "../elf/elf.js";
import { type FormContext, type FormValue, readForm } from "./forms.js";
import { type DebugOptions, DebugSection, type DebugStrings, debugStrings } from "./sections.js";

const Tag = { parameter: 0x05, unit: 0x11, inlinedCall: 0x1d, function: 0x2e } as const;
const Attribute = {
  name: 0x03,
  lineTable: 0x10,
  low: 0x11,
  high: 0x12,
  origin: 0x31,
  specification: 0x47,
  callFile: 0x58,
  callLine: 0x59,
  symbol: 0x6e,
  oldSymbol: 0x2007,
} as const;
const ADDRESS_FORM = 1;
const IMPLICIT_FORM = 0x21;
/** Damage may make entries inherit from each other in a ring. */
const MAX_INHERITANCE = 4;

interface Abbreviation {
  tag: number;
  hasChildren: boolean;
  fields: { attribute: number; form: number; implicit?: number }[];
}

interface DebugEntry {
  values: Map<number, FormValue>;
  /** Whether `high` is an address; otherwise it is a length. */
  absoluteEnd: boolean;
  parameters: DebugEntry[];
  lineTable: number;
}

export interface InlinedCall {
  /** The callee: mangled where the file has that. */
  symbol?: string;
  /** Where it was called: a file's number in the line table at that offset, and a line. */
  lineTable: number;
  file?: number;
  line?: number;
}

function readAbbreviations(data: Cursor): Map<number, Abbreviation> {
  const table = new Map<number, Abbreviation>();
  for (let code = data.uleb(); code !== 0; code = data.uleb()) {
    const abbreviation: Abbreviation = { tag: data.uleb(), hasChildren: data.u8() !== 0, fields: [] };
    for (;;) {
      const [attribute, form] = [data.uleb(), data.uleb()];
      if (attribute === 0) break;
      abbreviation.fields.push({ attribute, form, implicit: form === IMPLICIT_FORM ? data.sleb() : undefined });
    }
    table.set(code, abbreviation);
  }
  return table;
}

function readUnitHeader(data: DebugSection, unitStart: number, strings: DebugStrings) {
  const version = data.u16();
  const sizeFirst = version >= 5 ? data.u16() >> 8 : undefined;
  const abbreviationsAt = data.offset();
  return { abbreviationsAt, unit: { version, addressSize: sizeFirst ?? data.u8(), unitStart, strings } };
}

function numberOf(entry: DebugEntry, attribute: number): number | undefined {
  const value = entry.values.get(attribute);
  return typeof value === "number" ? value : undefined;
}

export class DebugFunctions {
  readonly #entries = new Map<number, DebugEntry>();
  readonly #functions: DebugEntry[] = [];
  /** A caller comes before the calls inlined into it. */
  readonly #inlinedCalls: DebugEntry[] = [];

  /** Never throws for damage: it keeps what comes before it. */
  constructor(elf: Elf, options?: DebugOptions) {
    noting([], () => {
      const data = new DebugSection(elf, ".debug_info", options);
      if (data.left === 0) return;
      const abbreviations = new DebugSection(elf, ".debug_abbrev").bytes;
      const strings = debugStrings(elf);
      while (data.left > 0) {
        const [start, end] = [data.position, data.startUnit()];
        const { abbreviationsAt, unit } = readUnitHeader(data, start, strings);
        this.#readUnit(data, end, unit, readAbbreviations(new Cursor(abbreviations, data.name, abbreviationsAt)));
        data.position = end;
      }
    });
  }

  /** In order; an unnamed parameter is undefined. */
  parameterNames(symbol: string): (string | undefined)[] | undefined {
    const definition = this.#functions.find(
      (entry) => entry.values.has(Attribute.low) && this.#symbolOf(entry) === symbol,
    );
    return definition?.parameters.map((parameter) => this.#inherited(parameter, Attribute.name));
  }

  /** Innermost first. Only calls whose code is one range of addresses are found. */
  inlinedCallsAt(address: bigint): InlinedCall[] {
    const covers = (entry: DebugEntry) => {
      const [low, high] = [numberOf(entry, Attribute.low), numberOf(entry, Attribute.high)];
      return (
        low !== undefined && high !== undefined && address >= low && address < (entry.absoluteEnd ? high : low + high)
      );
    };
    return this.#inlinedCalls
      .filter(covers)
      .reverse()
      .map((entry) => ({
        symbol: this.#symbolOf(entry),
        lineTable: entry.lineTable,
        file: numberOf(entry, Attribute.callFile),
        line: numberOf(entry, Attribute.callLine),
      }));
  }

  #readUnit(data: DebugSection, end: number, unit: FormContext, abbreviations: Map<number, Abbreviation>): void {
    const parents: DebugEntry[] = [];
    while (data.position < end) {
      const [at, code] = [data.position, data.uleb()];
      if (code === 0) {
        parents.pop();
        continue;
      }
      const abbreviation = abbreviations.get(code);
      if (!abbreviation) throw data.damaged(`abbreviation ${code} is not defined`);
      const { tag, fields, hasChildren } = abbreviation;
      const entry: DebugEntry = {
        values: new Map(),
        absoluteEnd: false,
        parameters: [],
        lineTable: parents[0]?.lineTable ?? 0,
      };
      for (const { attribute, form, implicit } of fields) {
        entry.values.set(attribute, implicit ?? readForm(data, form, unit));
        if (attribute === Attribute.high) entry.absoluteEnd = form === ADDRESS_FORM;
      }
      if (tag === Tag.unit) entry.lineTable = numberOf(entry, Attribute.lineTable) ?? 0;
      if (tag === Tag.function) this.#functions.push(entry);
      if (tag === Tag.inlinedCall) this.#inlinedCalls.push(entry);
      if (tag === Tag.parameter) parents.at(-1)?.parameters.push(entry);
      if (tag === Tag.function || tag === Tag.parameter) this.#entries.set(at, entry);
      if (hasChildren) parents.push(entry);
    }
  }

  #symbolOf(entry: DebugEntry): string | undefined {
    return (
      this.#inherited(entry, Attribute.symbol) ??
      this.#inherited(entry, Attribute.oldSymbol) ??
      this.#inherited(entry, Attribute.name)
    );
  }

  /** An instance inherits its names from its abstract origin, and that from its specification. */
  #inherited(entry: DebugEntry, attribute: number, depth = 0): string | undefined {
    const value = entry.values.get(attribute);
    if (typeof value === "string") return value;
    const parent = this.#entries.get(
      numberOf(entry, Attribute.origin) ?? numberOf(entry, Attribute.specification) ?? -1,
    );
    return parent && depth < MAX_INHERITANCE ? this.#inherited(parent, attribute, depth + 1) : undefined;
  }
}
