/** A kernel's arguments, from the words that a wave dump prints and the layout that its code object gives. */
import type { Argument } from "../../../model/kernel.js";
import { hex } from "../../../util/units.js";
import type { Wave } from "../dump/waves.js";
import type { KernelInfo } from "../isa/code-object.js";

export function argumentsOf(kernel: KernelInfo | undefined, { argumentWords }: Wave): Argument[] {
  const bytes = Buffer.from(Uint32Array.from(argumentWords).buffer);
  return (kernel?.parameters ?? []).map(({ name, type, offset, size, isPointer }) => {
    const raw = bytes.subarray(offset, offset + size);
    const value = raw.length === size ? formatValue(raw, type, isPointer) : undefined;
    return { ...(name && { name }), ...(type && { type }), ...(value && { value }) };
  });
}

function formatValue(raw: Buffer, type: string | undefined, isPointer: boolean): string | undefined {
  if (raw.length > 8 || raw.length === 0) return undefined;
  if (type === "float" && raw.length === 4) return String(Number(raw.readFloatLE().toPrecision(7)));
  if (type === "double" && raw.length === 8) return String(raw.readDoubleLE());
  const bits = raw.reduceRight((sum, byte) => (sum << 8n) | BigInt(byte), 0n);
  if (/^(?:int|long|long long|short)$/.test(type ?? "")) return String(BigInt.asIntN(raw.length * 8, bits));
  return !isPointer && /^(?:unsigned|u?int|ulong|bool)/.test(type ?? "") ? String(bits) : hex(bits);
}
