export interface Product {
  name: string;
  /** Whether `aic_err_detail_dump` works on it. */
  detail: boolean;
}

// The first match counts: "910B" with no digit is the first generation, and npu-smi calls an A3 just "Ascend910".
const PRODUCTS: [RegExp, Product][] = [
  [/^(Ascend)?910B\d/i, { name: "Atlas A2", detail: true }],
  [/^(Ascend910$|(Ascend)?910(_93|C))/i, { name: "Atlas A3", detail: true }],
  [/^(Ascend)?(950|350|910_95)/i, { name: "Atlas 350 or Ascend 950", detail: false }],
  [/^(Ascend)?910([AB]|Pro|Premium|$)/i, { name: "Atlas training series", detail: false }],
  [/^(Ascend)?310B/i, { name: "Atlas 200I/500 A2", detail: false }],
  [/^(Ascend)?310P/i, { name: "Atlas inference series", detail: false }],
  [/^(Ascend)?310$/i, { name: "Atlas 200/300/500", detail: false }],
  [/^MC62/i, { name: "MC62CM12A", detail: false }],
];

/** The product of a chip, by its name in `npu-smi info` or its SoC version. */
export function productOf(chipName: string): Product | undefined {
  return PRODUCTS.find(([pattern]) => pattern.test(chipName))?.[1];
}
