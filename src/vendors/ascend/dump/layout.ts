/** Turns Ascend's blocked storage layouts back into the shape that the program sees, without loading the tensor. */
import { type ByteSource, checkedSource } from "../../../formats/bytes.js";
import { elementCount, type StoredTensor } from "../../../formats/tensor/tensor.js";

interface Layout {
  shape: number[];
  /** Where the element at this row-major position is stored, and how many from there on are stored in a row. */
  locate(position: number): [stored: number, run: number];
}

const PAGE_BYTES = 4096;
const MAX_PAGES = 12288;

const fits = (size: number, blocks: number, block: number) => Math.ceil(size / block) === blocks;

/** A matrix [..., M, N] stored as [..., N1, M1, M0, N0]. */
function fractalNz(stored: number[], logical?: number[]): Layout | undefined {
  if (stored.length < 4) return undefined;
  const [n1 = 0, m1 = 0, m0 = 0, n0 = 0] = stored.slice(-4);
  const batch = stored.slice(0, -4);
  const shape = logical ?? [...batch, m1 * m0, n1 * n0];
  const [rows = 1, columns = 1] = [shape.at(-2), shape.at(-1)];
  if (!fits(rows, m1, m0) || !fits(columns, n1, n0) || elementCount(shape.slice(0, -2)) !== elementCount(batch)) {
    return undefined;
  }
  return {
    shape,
    locate(position) {
      const [column, line] = [position % columns, Math.floor(position / columns)];
      const strip = Math.floor(line / rows) * n1 + Math.floor(column / n0);
      return [(strip * m1 * m0 + (line % rows)) * n0 + (column % n0), Math.min(n0 - (column % n0), columns - column)];
    },
  };
}

/** An image batch, NCHW or NHWC, stored as [N, C1, H, W, C0]. */
function nc1hwc0(stored: number[], logical?: number[]): Layout | undefined {
  const [n = 0, c1 = 0, h = 0, w = 0, c0 = 0] = stored;
  const shape = logical ?? [n, c1 * c0, h, w];
  const axis = [1, 3].find(
    (at) => fits(shape[at] ?? 0, c1, c0) && String(shape.toSpliced(at, 1)) === String([n, h, w]),
  );
  if (stored.length !== 5 || axis === undefined) return undefined;
  const [channels, pixels] = [shape[axis] ?? 1, h * w];
  return {
    shape,
    locate(position) {
      const [image, rest] = [Math.floor(position / (channels * pixels)), position % (channels * pixels)];
      const channel = axis === 1 ? Math.floor(rest / pixels) : rest % channels;
      const pixel = axis === 1 ? rest % pixels : Math.floor(rest / channels);
      const run = axis === 1 ? 1 : Math.min(c0 - (channel % c0), channels - channel);
      return [((image * c1 + Math.floor(channel / c0)) * pixels + pixel) * c0 + (channel % c0), run];
    },
  };
}

function rearranged(stored: ByteSource, layout: Layout, width: number): ByteSource {
  const pages = new Map<number, Buffer>();
  const pageAt = (number: number): Buffer => {
    let page = pages.get(number);
    if (!page) {
      if (pages.size === MAX_PAGES) pages.clear();
      page = stored.read(number * PAGE_BYTES, Math.min(PAGE_BYTES, stored.size - number * PAGE_BYTES));
      pages.set(number, page);
    }
    return page;
  };
  const size = elementCount(layout.shape) * width;
  const read = (offset: number, length: number): Buffer => {
    const bytes = Buffer.allocUnsafe(length);
    for (let done = 0; done < length; ) {
      const [element, run] = layout.locate(Math.floor((offset + done) / width));
      const skipped = (offset + done) % width;
      const from = element * width + skipped;
      const [page, start] = [pageAt(Math.floor(from / PAGE_BYTES)), from % PAGE_BYTES];
      const end = Math.min(page.length, start + run * width - skipped, start + length - done);
      // Runs are a few bytes long, for which a call to `copy` costs more than it saves.
      for (let at = start; at < end; at++) bytes[done++] = page[at] as number;
    }
    if (offset + length === size) pages.clear();
    return bytes;
  };
  return checkedSource(stored.name, size, read);
}

export function isBlocked(format: string | undefined): boolean {
  return format !== undefined && /C0|FRACTAL/.test(format);
}

/**
 * Undefined for another layout, or when the shapes do not fit each other or the data. Without the logical shape, the
 * result keeps the zeros that pad the last blocks.
 */
export function toLogical(
  tensor: StoredTensor,
  width: number,
  format?: string,
  logical?: number[],
): StoredTensor | undefined {
  const convert = format === "FRACTAL_NZ" ? fractalNz : format === "NC1HWC0" ? nc1hwc0 : undefined;
  const layout = convert?.(tensor.shape, logical);
  if (!layout || tensor.data.size < elementCount(tensor.shape) * width) return undefined;
  return { ...tensor, shape: layout.shape, data: rearranged(tensor.data, layout, width) };
}
