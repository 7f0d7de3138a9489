/** Which block size would fit, when a kernel needs more on-chip memory than there is. */

export interface Shortage {
  required: number;
  available: number;
  /** The kernel's integer `constexpr` arguments, and `num_stages`, where they are known. */
  settings: Record<string, number>;
}

const BLOCK = /(?:^|_)(?:[XYZR]\d?_?)?(?:BLOCK|TILE|CHUNK)|^B[A-Z]{1,2}$/i;
/** `tl.dot` takes no shorter side. */
const MIN_SIDE = 16;

/** `BLOCK_M=128` and the like, in a call or a printed configuration. */
export function settingsIn(text: string): Record<string, number> {
  const pairs = [...text.matchAll(/\b([A-Z][A-Z\d_]+|num_stages)['"]?(?:=|: )(\d{1,9})\b(?! ?[-+*/])/g)];
  return Object.fromEntries(pairs.map(([, name, value]) => [name, Number(value)]));
}

/** Halves the longest side until the tile is `factor` times smaller. A product's operands all have its K, so that goes first. */
function smallerBlocks(blocks: [string, number][], factor: number): [string, number][] | undefined {
  const sizes = new Map(blocks);
  const floor = blocks.length > 1 ? MIN_SIDE : 1;
  const isProduct = blocks.length > 2 && blocks.some(([name]) => name.endsWith("K"));
  for (let left = factor; left > 1; left /= 2) {
    const open = [...sizes].filter(([, size]) => size / 2 >= floor).sort((a, b) => b[1] - a[1]);
    const inner = open.filter(([name]) => name.endsWith("K"));
    const halved = !isProduct ? open.slice(0, 1) : inner.length > 0 ? inner : open;
    if (halved.length === 0) return undefined;
    for (const [name, size] of halved) sizes.set(name, Math.floor(size / 2));
  }
  return blocks.flatMap(([name, size]) => (sizes.get(name) === size ? [] : [[name, sizes.get(name) ?? size]]));
}

/** It assumes that the memory needed is in proportion to the tile, so it says "should". */
export function whatWouldFit({ required, available, settings }: Shortage): string[] {
  if (!(available > 0 && required > available)) return [];
  const factor = 2 ** Math.ceil(Math.log2(required / available));
  const blocks = Object.entries(settings).filter(([name, size]) => BLOCK.test(name) && size > 1);
  const smaller = blocks.length > 0 ? smallerBlocks(blocks, factor) : undefined;
  const percent = Math.floor((100 * available) / required);
  const stages = Math.floor(((settings.num_stages ?? 0) * available) / required);
  return [
    smaller
      ? `${smaller.map(([name, size]) => `${name}=${size} (now ${settings[name]})`).join(" with ")} should fit: the tile may be at most ${percent}% of its size.`
      : `A tile of at most ${percent}% of its size should fit. In powers of two, divide the block size by ${factor}: 1024 becomes ${1024 / factor}.`,
    ...(stages >= 1
      ? [`If a loop's loads are what fills it, num_stages=${stages} (now ${settings.num_stages}) should fit too.`]
      : []),
  ];
}

/** For an overflow of one of Ascend's on-chip buffers. */
export function overflowAdvice(shortage: Shortage, isSingleBuffered = false): string[] {
  const single =
    "`multibuffer=False` in the launch stops the compiler from keeping two copies of each tile, at some cost in speed.";
  const loop = "To keep the grid as it is, loop over sub-blocks inside the kernel.";
  return [...whatWouldFit(shortage), ...(isSingleBuffered ? [] : [single]), loop];
}
