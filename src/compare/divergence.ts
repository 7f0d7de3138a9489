/**
 * Finds where the error jumps along a sequence of tensors. Rounding errors creep up from one layer to the next, and a
 * fault multiplies them at once; a tolerance sees neither, since it fails the noise and the fallout alike.
 */
import { findDtype } from "../formats/tensor/dtype.js";
import { agrees, type Divergence, type Figures, type Jump, type TensorComparison } from "../model/comparison.js";
import { roundingLimit } from "../tensors/diff/tolerance.js";
import { groupBy } from "../util/lists.js";
import type { Sequence } from "./order.js";

const MIN_TENSORS = 3;
const MAX_JUMPS = 5;
/** How many times all earlier errors a jump must be. The worst element swings more than the norm. */
const FACTORS = { norm: 4, gain: 4, peak: 8 };
type Measure = keyof typeof FACTORS;
const MEASURES = Object.keys(FACTORS) as Measure[];
/** Rounding errs both ways, and leaves the scale alone. It tells only over many elements, and with a rise of the norm. */
const GAIN = { minElements: 256, normFactor: 1.5 };
/** A few values, such as a mean or a loss, may be small by cancellation, and their error then large. */
const FEW = { elements: 16, factor: 16 };
/** One step of bfloat16. Until this many tensors have shown the two runs to be closer, a device may round that coarsely. */
const COARSE = { step: 2 ** -7, tensors: 8 };
/** Of the integers that floats choose, such as the indices of a top-k, rounding tips this many times its own size. */
const INTEGER_FACTOR = 32;
/** A mask is filled with its dtype's lowest value, which is another in each. */
const MASK_FILL = -6e4;

type Errors = Record<Measure, number>;

const nonFinite = ({ nan, inf }: Figures) => nan.onlyA + nan.onlyB + inf.onlyA + inf.onlyB + inf.opposite;

function errorsOf({ normError = 0, peakError = 0, gain = 1, compared }: Figures): Errors {
  return { norm: normError, peak: peakError, gain: compared < GAIN.minElements ? 0 : Math.abs(gain - 1) };
}

/** The error that rounding to this float gives at once. */
function stepOf(precision: string): number {
  const dtype = findDtype(precision);
  const bits = dtype?.float?.mantissaBits ?? 0;
  return bits >= 23 ? roundingLimit(dtype) : 2 ** -bits;
}

/** Walks one process's tensors. */
class Walk {
  readonly #most: Errors = { norm: 0, peak: 0, gain: 0 };
  #step = 0;
  #floats = 0;
  #sawNonFinite = false;
  #integers: string | undefined;

  add(tensor: TensorComparison, figures: Figures): Omit<Jump, "name"> | undefined {
    const jump = tensor.precision ? this.#addFloats(figures, tensor.precision) : this.#addIntegers(figures);
    const afterIntegers = this.#integers;
    if (!tensor.precision && figures.different > 0) this.#integers ??= tensor.name;
    return jump && !agrees(tensor) ? { ...jump, afterIntegers } : undefined;
  }

  #addIntegers({ different, compared }: Figures): Omit<Jump, "name"> | undefined {
    const error = different / compared;
    const noise = this.#most.norm > 0 ? Math.max(INTEGER_FACTOR * this.#most.norm, FEW.elements / compared) : 0;
    return error > noise && !this.#integers ? { measure: "norm", error, before: this.#most.norm } : undefined;
  }

  #addFloats(figures: Figures, precision: string): Omit<Jump, "name"> | undefined {
    const { absolute, compared } = figures;
    if (absolute && Number(absolute.a) < MASK_FILL && Number(absolute.b) < MASK_FILL) return undefined;
    if (nonFinite(figures) > 0) {
      const isFirst = !this.#sawNonFinite;
      this.#sawNonFinite = true;
      return isFirst ? { measure: "non-finite", error: nonFinite(figures) / compared, before: 0 } : undefined;
    }
    // Quantised values that came out the same have added no error, and their wide step would hide every later jump.
    const step = stepOf(precision);
    if (step <= COARSE.step || figures.different > 0) this.#step = Math.max(this.#step, step);
    const isSettled = this.#floats++ >= COARSE.tensors;
    const [errors, most] = [errorsOf(figures), { ...this.#most }];
    const floor = isSettled ? this.#step : Math.max(this.#step, COARSE.step);
    const floors = { norm: floor, gain: floor / 2, peak: 4 * floor };
    const slack = compared < FEW.elements && most.norm > 0 ? FEW.factor : 1;
    if (slack === 1) for (const measure of MEASURES) this.#most[measure] = Math.max(most[measure], errors[measure]);
    const measure = MEASURES.find(
      (one) =>
        errors[one] > slack * FACTORS[one] * Math.max(most[one], floors[one]) &&
        (one !== "gain" || errors.norm > GAIN.normFactor * most.norm),
    );
    return measure && { measure, error: errors[measure], before: most[measure] };
  }
}

export function findDivergence(tensors: TensorComparison[], { order, inputs }: Sequence): Divergence | undefined {
  const measured = tensors.filter(({ figures, verdict }) => figures?.compared && verdict !== "shapes-differ");
  const [first] = measured.filter((tensor) => !agrees(tensor));
  if (!first || measured.length < MIN_TENSORS) return undefined;
  const processes = groupBy(measured, ({ name }) => /^(?:rank|process)\d+\//.exec(name)?.[0] ?? "all");
  const jumps = [...processes.values()].flatMap((sequence) => {
    const walk = new Walk();
    return sequence.flatMap((tensor, at) => {
      const jump = tensor.figures && walk.add(tensor, tensor.figures);
      const place = {
        name: tensor.name,
        previous: sequence[at - 1]?.name,
        isInput: inputs.has(tensor.name) || undefined,
      };
      return jump ? { at, jump: { ...place, ...jump } } : [];
    });
  });
  const errorOf = ({ name, figures }: TensorComparison) => ({ name, error: figures?.normError ?? 0 });
  return {
    order,
    jumps: jumps
      .sort((a, b) => a.at - b.at)
      .slice(0, MAX_JUMPS)
      .map(({ jump }) => jump),
    first: errorOf(first),
    largest: measured.map(errorOf).reduce((most, one) => (one.error > most.error ? one : most)),
  };
}
