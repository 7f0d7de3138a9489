import { type ByteSource, headOf } from "../../../formats/bytes.js";
import { textBlocks } from "../../../formats/text/blocks.js";

/** What CUDA and HIP, the interpreter, and Ascend put in their prints. */
const MARKS = [") idx (", ":  [", "Logical Block"];
/** Any `print("x: ", [1])` has the interpreter's mark, but not the program's number before it. */
const MARKED_LINE = /\) idx \($|Logical Block$|\(\d+, \d+, \d+\) .*: {2}\[$/;
const LEAD_IN_BYTES = 256;
const WHOLE_SEARCH_BYTES = 64 << 20;
const WINDOWS = 256;
const WINDOW_BYTES = 64 << 10;

function isMarked(bytes: Buffer): boolean {
  return MARKS.some((mark) => {
    for (let at = bytes.indexOf(mark); at >= 0; at = bytes.indexOf(mark, at + 1)) {
      if (MARKED_LINE.test(bytes.toString("latin1", Math.max(0, at - LEAD_IN_BYTES), at + mark.length))) return true;
    }
    return false;
  });
}

export function hasPrints(log: ByteSource): boolean {
  for (const { bytes } of textBlocks(log)) if (isMarked(bytes)) return true;
  return false;
}

/** Like `hasPrints`, but only samples a huge log: prints come by the thousand, and most logs have none. Not UTF-16. */
export function seemsToHavePrints(log: ByteSource): boolean {
  if (log.size <= WHOLE_SEARCH_BYTES || headOf(log, 4096).includes(0)) return hasPrints(log);
  const starts = Array.from({ length: WINDOWS }, (_, n) => Math.floor(((log.size - WINDOW_BYTES) * n) / (WINDOWS - 1)));
  return starts.some((start) => isMarked(log.read(start, WINDOW_BYTES)));
}
