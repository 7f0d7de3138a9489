/** Streams a table out of a CSV file as people save it: any common separator, and any rows above the header. */
import { once } from "node:events";
import { CsvError, parse } from "csv-parse";
import { type ByteSource, headOf } from "../bytes.js";
import { textBlocks } from "../text/blocks.js";
import { headText } from "../text/lines.js";

const DELIMITERS = [",", ";", "\t", "|"];
const HEAD_BYTES = 64 << 10;
const MAX_LINES_ABOVE_HEADER = 40;
const MAX_ROW_BYTES = 4 << 20;

export interface CsvHeader {
  delimiter: string;
  /** 1-based. */
  line: number;
  /** Each column's `columnKey`. */
  keys: string[];
}

/** A column's name without what a spreadsheet or a person may change: "Duration (µs)" is "durationus". */
function columnKey(name: string): string {
  return name
    .normalize("NFKC")
    .toLowerCase()
    .replaceAll("μ", "u")
    .replace(/[^\p{L}\d]/gu, "");
}

/** The first line near the top whose columns `isHeader` accepts. */
export function findHeader(source: ByteSource, isHeader: (keys: string[]) => boolean): CsvHeader | undefined {
  const lines = headText(headOf(source, HEAD_BYTES)).split("\n", MAX_LINES_ABOVE_HEADER);
  for (const [at, line] of lines.entries()) {
    for (const delimiter of DELIMITERS) {
      const keys = line.split(delimiter).map(columnKey);
      if (isHeader(keys)) return { delimiter, line: at + 1, keys };
    }
  }
  return undefined;
}

export interface CsvListener {
  /** Gets each row under the header that has any text. Cells are trimmed. */
  onRow(cells: string[], line: number): void;
  onProgress?(share: number): void;
}

/** Returns why the reading stopped early, if it did. */
export async function readRows(
  source: ByteSource,
  header: CsvHeader,
  listener: CsvListener,
): Promise<string | undefined> {
  const parser = parse({
    delimiter: header.delimiter,
    record_delimiter: ["\r\n", "\n", "\r"],
    from_line: header.line + 1,
    ltrim: header.delimiter !== "\t",
    skip_empty_lines: true,
    relax_column_count: true,
    relax_quotes: true,
    max_record_size: MAX_ROW_BYTES,
    on_record(record: string[], { lines }) {
      const cells = record.map((cell) => cell.replaceAll("\0", "").replaceAll("\u00a0", " ").trim());
      if (cells.some(Boolean) && !cells[0]?.startsWith("```")) listener.onRow(cells, lines);
      return null;
    },
  });
  const finished = once(parser, "finish");
  for (const { bytes, sourceOffset } of textBlocks(source)) {
    if (parser.errored) break;
    parser.write(bytes);
    listener.onProgress?.(sourceOffset / source.size);
  }
  parser.end();
  try {
    await finished;
    return undefined;
  } catch (error) {
    if (error instanceof CsvError) return error.message.slice(0, 200);
    throw error;
  }
}
