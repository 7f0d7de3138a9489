import { InputError } from "../../util/errors.js";

const MAX_LEB_BYTES = 19;

/** Reads little-endian values in order. Going past the end throws `InputError`, naming the place. */
export class Cursor {
  constructor(
    readonly bytes: Buffer,
    /** For messages. */
    readonly name: string,
    public position = 0,
  ) {}

  get left(): number {
    return this.bytes.length - this.position;
  }

  damaged(what: string): InputError {
    return new InputError(`${this.name} is damaged at byte ${this.position}: ${what}`);
  }

  /** Moves on by `count` bytes, and returns where they start. */
  skip(count: number): number {
    if (!(this.position >= 0 && count >= 0 && count <= this.left)) throw this.damaged("it ends too soon");
    this.position += count;
    return this.position - count;
  }

  take(count: number): Buffer {
    return this.bytes.subarray(this.skip(count), this.position);
  }

  u8(): number {
    return this.bytes.readUInt8(this.skip(1));
  }

  u16(): number {
    return this.bytes.readUInt16LE(this.skip(2));
  }

  u32(): number {
    return this.bytes.readUInt32LE(this.skip(4));
  }

  /** An unsigned integer of up to 8 bytes. */
  unsigned(size: number): bigint {
    if (size === 8) return this.bytes.readBigUInt64LE(this.skip(8));
    if (size < 1 || size > 6) throw this.damaged(`no integer has ${size} bytes`);
    return BigInt(this.bytes.readUIntLE(this.skip(size), size));
  }

  /** An offset or a size. One too large for a double is rounded, and then fails any bounds check. */
  size(bytes: number): number {
    return bytes === 8 ? this.u32() + this.u32() * 2 ** 32 : Number(this.unsigned(bytes));
  }

  uleb(): number {
    return this.#leb(false);
  }

  sleb(): number {
    return this.#leb(true);
  }

  string(): string {
    const end = this.bytes.indexOf(0, this.position);
    if (end < 0) throw this.damaged("a string has no end");
    return this.bytes.toString("utf8", this.skip(end + 1 - this.position), end);
  }

  #leb(signed: boolean): number {
    let value = 0;
    for (let count = 0, scale = 1; count < MAX_LEB_BYTES; count++, scale *= 128) {
      const byte = this.u8();
      if (byte < 0x80) return value + (signed && byte & 0x40 ? byte - 0x80 : byte) * scale;
      value += (byte & 0x7f) * scale;
    }
    throw this.damaged("a number has no end");
  }
}
