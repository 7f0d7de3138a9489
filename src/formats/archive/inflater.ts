/** Inflates within a budget. */
import { InputError, messageOf } from "../../util/errors.js";
import { formatBytes } from "../../util/units.js";
import type { ByteSource } from "../bytes.js";
import type { Decoder } from "./decoders.js";
import { Spool } from "./spool.js";

/** An archive may unpack to this much, or to `MAX_RATIO` times its own size if that is more. */
export const ALWAYS_ALLOWED_BYTES = 512 << 20;
const MAX_RATIO = 100;

export function checkRatio(name: string, packedBytes: number, unpackedBytes: number): void {
  if (unpackedBytes <= Math.max(ALWAYS_ALLOWED_BYTES, packedBytes * MAX_RATIO)) return;
  throw new InputError(
    `${name} is refused as a possible bomb: it unpacks to more than ${formatBytes(ALWAYS_ALLOWED_BYTES)} ` +
      `and over ${MAX_RATIO} times its size. If you trust it, unpack it yourself`,
  );
}

/** One for each input. Archives inside it share it, so that nesting cannot multiply the limit. */
export class Inflater {
  readonly #spool = new Spool();
  #spent = 0;

  constructor(private readonly input: ByteSource) {}

  /** Counts unpacked bytes against the limit. */
  spend(bytes: number): void {
    this.#spent += bytes;
    checkRatio(this.input.name, this.input.size, this.#spent);
  }

  /**
   * `admit` is told the size of each piece and of all so far, and throws to stop. `damage` is the decoder's message for
   * a stream that is cut short or damaged; `source` then holds what came before.
   */
  async decode(
    decoder: Decoder,
    packed: Iterable<Buffer>,
    name: string,
    admit: (bytes: number, total: number) => void,
  ) {
    let damage: string | undefined;
    let total = 0;
    const source = await this.#spool.save(name, (save) =>
      decoder(packed, (chunk) => {
        total += chunk.length;
        admit(chunk.length, total);
        save(chunk);
      }).catch((error) => {
        if (error instanceof InputError || error.syscall) throw error;
        damage = messageOf(error);
      }),
    );
    return { source, damage };
  }
}
