/** The devices that `run --target` can name, and their limits. */
import type { Vendor } from "../../model/common.js";
import { InputError } from "../../util/errors.js";

export interface Target {
  name: string;
  vendor: Vendor;
  /** These three make Triton's `GPUTarget`. */
  backend: "cuda" | "hip" | "npu";
  arch: string | number;
  warpSize: number;
  /** What `torch.cuda.get_device_capability` gives. */
  capability?: [number, number];
  /** The most shared memory, or LDS, that one block may have. */
  sharedBytes?: number;
  unifiedBufferBytes?: number;
  /** Whether the compiler keeps two copies of each tile, unless a launch says otherwise. */
  multibuffer?: boolean;
}

const KIB = 1024;

/** KiB of shared memory, by compute capability: the table of technical specifications in CUDA's programming guide. */
const NVIDIA = { 70: 96, 75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 103: 227, 120: 99, 121: 99 };
/** KiB of LDS. Triton runs waves of 64 on gfx9, and of 32 on the later ones. */
const AMD = { "90a": 64, 942: 64, 950: 160, 1100: 64, 1101: 64, 1102: 64, 1150: 64, 1151: 64, 1200: 64, 1201: 64 };
/** The sizes are those in the compiler's "ub overflow" message. */
const ASCEND = [
  { name: "ascend910b", arch: "Ascend910B3", unifiedBufferBytes: 192 * KIB, multibuffer: true },
  { name: "ascend950", arch: "Ascend910_9589", unifiedBufferBytes: 248 * KIB, multibuffer: false },
];

const TARGETS: Target[] = [
  ...ASCEND.map((chip): Target => ({ ...chip, vendor: "ascend", backend: "npu", warpSize: 0 })),
  ...Object.entries(AMD).map(
    ([number, kib]): Target => ({
      name: `gfx${number}`,
      vendor: "amd",
      backend: "hip",
      arch: `gfx${number}`,
      warpSize: number.length === 3 ? 64 : 32,
      capability: [Number(number.slice(0, -2)), Number(number.at(-2))],
      sharedBytes: kib * KIB,
    }),
  ),
  ...Object.entries(NVIDIA).map(
    ([number, kib]): Target => ({
      name: `sm_${number}`,
      vendor: "nvidia",
      backend: "cuda",
      arch: Number(number),
      warpSize: 32,
      capability: [Number(number.slice(0, -1)), Number(number.at(-1))],
      sharedBytes: kib * KIB,
    }),
  ),
];

const PRODUCTS: Record<string, string> = {
  ascend: "ascend910b",
  a100: "sm_80",
  h100: "sm_90",
  h200: "sm_90",
  b200: "sm_100",
  mi250: "gfx90a",
  mi300x: "gfx942",
  mi355x: "gfx950",
};

const keyOf = (name: string) => name.toLowerCase().replace(/[\s_]/g, "");

export function findTarget(name: string): Target | undefined {
  const key = keyOf(name).replace(/^(ascend910b)\d$|^(sm\d+)a$/, "$1$2");
  const wanted = Object.hasOwn(PRODUCTS, key) ? keyOf(PRODUCTS[key] ?? "") : key;
  return TARGETS.find((target) => keyOf(target.name) === wanted);
}

/** `names` are separated by commas. */
export function targetsNamed(names = ""): Target[] {
  const targets = names.split(",").flatMap((name) => {
    const target = findTarget(name);
    if (target || name.trim() === "") return target ?? [];
    const known = [...TARGETS.map((one) => one.name), ...Object.keys(PRODUCTS)];
    throw new InputError(`--target ${name.trim()} is not known: use ${known.join(", ")}`);
  });
  return [...new Set(targets)];
}
