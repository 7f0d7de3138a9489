/** Writes out the steps from an index to an address. */
import type { Cause } from "../../../../model/kernel.js";
import { hex } from "../../../../util/units.js";
import { keyOf } from "../../isa/emulator/history.js";
import type { Cell } from "../../isa/emulator/value.js";
import { labelOf } from "./element.js";
import { type Term, termsOf } from "./formula.js";
import { parameterOf } from "./pointer.js";
import type { LoadedElement } from "./site.js";
import type { Trail } from "./trail.js";

export type Chain = NonNullable<Cause["chain"]>;

const MAX_STEPS = 6;

const pcOf = ({ value: { origin } }: Cell): number | undefined =>
  origin.kind === "computed" ? origin.step.pc : origin.kind === "loaded" ? origin.touch.step.pc : undefined;

export function lineOf({ given }: Trail, cell: Cell): number | undefined {
  const pc = pcOf(cell);
  return pc === undefined ? undefined : given.lineAt(pc);
}

/** A leaf's name in the source, where it has one. */
export function sourceName({ given }: Trail, cell: Cell): string | undefined {
  const { origin } = cell.value;
  const parameter = parameterOf(given, cell);
  if (parameter) return parameter.name && parameter.bytes <= 8 ? `\`${parameter.name}\`` : undefined;
  const [, register, axis = ""] = origin.kind === "special" ? (origin.name.match(/^(TID|CTAID)\.(.)$/) ?? []) : [];
  if (given.site.language === "triton") return register === "CTAID" ? `program_id(${"XYZ".indexOf(axis)})` : undefined;
  return register && `${register === "TID" ? "threadIdx" : "blockIdx"}.${axis.toLowerCase()}`;
}

function operandText(trail: Trail, cell: Cell): string {
  const { given, formula, pointer } = trail;
  if (pointer && keyOf(cell) === keyOf(pointer.low)) return labelOf(given, pointer);
  const [name, value] = [sourceName(trail, cell), formula.valueOf(cell)];
  return trail.addresses.has(keyOf(cell))
    ? hex(BigInt.asUintN(64, value))
    : name
      ? `${name} (${value})`
      : String(value);
}

/** "530000 × `stride` (4096) + 11". */
export function expressionOf(trail: Trail, cell: Cell): string {
  const isZero = (factor: Cell): boolean =>
    factor.value.origin.kind === "literal" && trail.formula.valueOf(factor) === 0n;
  const termText = ({ scale, factors }: Term): string => {
    const size = scale < 0n ? -scale : scale;
    return `${scale < 0n ? "-" : "+"} ${[...factors.map((factor) => operandText(trail, factor)), ...(size === 1n && factors.length > 0 ? [] : [size])].join(" × ")}`;
  };
  const terms = termsOf(cell)?.filter(({ scale, factors }) => scale !== 0n && !factors.some(isZero));
  return terms?.map(termText).join(" ").replace(/^\+ /, "").replaceAll("+ -", "- ") ?? operandText(trail, cell);
}

export function elementStep(trail: Trail, cell: Cell, { label, value }: LoadedElement): Chain[number] {
  return { text: label, value, line: lineOf(trail, cell) };
}

/** The arithmetic from `from` to the address, ending in the access. A long loop is cut to its first and last steps. */
export function chainFrom(trail: Trail, from: Cell[], wrap?: { cell: Cell; kept: bigint }): Chain {
  const { given, formula, addresses } = trail;
  const used = new Set(from.flatMap((cell) => formula.usersOf(cell)));
  const before = formula.cells.filter(
    (cell) => used.has(cell) && (!wrap || cell.value.serial < wrap.cell.value.serial),
  );
  const shown =
    before.length > MAX_STEPS ? [...before.slice(0, MAX_STEPS / 2), ...before.slice(-MAX_STEPS / 2)] : before;
  const steps = shown.map((cell) => {
    const value = formula.valueOf(cell);
    return {
      text: expressionOf(trail, cell),
      value: addresses.has(keyOf(cell)) ? hex(BigInt.asUintN(64, value)) : String(value),
      line: lineOf(trail, cell),
    };
  });
  if (wrap) {
    const line = lineOf(trail, wrap.cell);
    steps.push({ text: expressionOf(trail, wrap.cell), value: String(formula.valueOf(wrap.cell)), line });
    steps.push({ text: "wrapped to 32 bits", value: String(wrap.kept), line });
  }
  const address = hex(formula.touch.exactAddress(formula.lane));
  const arithmetic = steps.filter(({ text, value }) => text !== value && value !== address);
  return [
    ...arithmetic,
    { text: `address of the ${formula.touch.use.kind}`, value: address, line: given.lineAt(formula.touch.step.pc) },
  ];
}
