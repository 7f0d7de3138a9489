import { stringAt } from "../elf/elf.js";
import type { DebugSection, DebugStrings } from "./sections.js";

export interface FormContext {
  version: number;
  addressSize: number;
  /** Where the unit starts: short references count from there. */
  unitStart: number;
  strings: DebugStrings;
}

export type FormValue = number | string | Buffer | undefined;

/** DW_FORM_data1 to data8, and flag. */
const CONSTANT_BYTES: Record<number, number> = { 5: 2, 6: 4, 7: 8, 11: 1, 12: 1 };
/** DW_FORM_ref1 to ref8. */
const REFERENCE_BYTES: Record<number, number> = { 17: 1, 18: 2, 19: 4, 20: 8 };
/** DW_FORM_block1 to block4. */
const BLOCK_LENGTH_BYTES: Record<number, number> = { 3: 2, 4: 4, 10: 1 };
/** Type signatures, supplementary files, 16-byte data, and indexes into tables that are not read. */
const SKIPPED_BYTES: Record<number, number> = {
  28: 4,
  30: 16,
  32: 8,
  36: 8,
  37: 1,
  38: 2,
  39: 3,
  40: 4,
  41: 1,
  42: 2,
  43: 3,
  44: 4,
};
/** DW_FORM_strx, addrx, loclistx and rnglistx. */
const SKIPPED_INDEXES = new Set([26, 27, 34, 35]);

const Form = {
  address: 1,
  string: 8,
  block: 9,
  signed: 13,
  stringPointer: 14,
  unsigned: 15,
  globalReference: 16,
  reference: 21,
  sectionOffset: 23,
  expression: 24,
  present: 25,
  lineStringPointer: 31,
} as const;

/** Reads one value. A reference comes back as an offset in the section. */
export function readForm(data: DebugSection, form: number, unit: FormContext): FormValue {
  const constant = CONSTANT_BYTES[form];
  const reference = REFERENCE_BYTES[form];
  const block = BLOCK_LENGTH_BYTES[form];
  const skipped = SKIPPED_BYTES[form];
  if (constant) return Number(data.place(constant).value);
  if (reference) return unit.unitStart + data.size(reference);
  if (block) return data.take(data.size(block));
  if (skipped) return void data.skip(skipped);
  if (SKIPPED_INDEXES.has(form)) return void data.uleb();
  switch (form) {
    case Form.address:
      return Number(data.place(unit.addressSize).value);
    case Form.string:
      return data.string();
    case Form.block:
    case Form.expression:
      return data.take(data.uleb());
    case Form.signed:
      return data.sleb();
    case Form.unsigned:
      return data.uleb();
    case Form.stringPointer:
      return stringAt(unit.strings.general, data.offset());
    case Form.lineStringPointer:
      return stringAt(unit.strings.line, data.offset());
    case Form.globalReference:
      return unit.version <= 2 ? Number(data.place(unit.addressSize).value) : data.offset();
    case Form.reference:
      return unit.unitStart + data.uleb();
    case Form.sectionOffset:
      return data.offset();
    case Form.present:
      return 1;
    default:
      throw data.damaged(`form ${form} is not known`);
  }
}
