/** Options with a fixed set of values. The command refuses others, but plain JavaScript may hand the library any. */
import { InputError } from "../util/errors.js";

export const FAULT_ACTIONS = ["abort", "raise"] as const;
export const GUARD_SIDES = ["end", "start"] as const;
export const GUARD_ALIGNMENTS = ["1", "2", "4", "8", "16", "32", "64", "128", "256", "512"] as const;
export const EXPORT_FORMATS = ["npy", "safetensors"] as const;

function mistakeIn(option: string, value: string | undefined, choices: readonly string[]): string | undefined {
  if (value !== undefined && choices.includes(value)) return undefined;
  return `The option \`${option}\` is ${JSON.stringify(value)}, and must be one of ${choices.join(", ")}`;
}

export function checkChoice(option: string, value: string, choices: readonly string[]): void {
  const mistake = mistakeIn(option, value, choices);
  if (mistake) throw new InputError(mistake);
}

/** For a job that can do without the option: it goes on with `fallback`, and says so. */
export function choiceOr<Choice extends string>(
  option: string,
  value: Choice | undefined,
  choices: readonly Choice[],
  fallback: Choice,
  tell: (text: string) => void,
): Choice {
  const mistake = value !== undefined && mistakeIn(option, value, choices);
  if (mistake) tell(`${mistake}; ${fallback} is used.`);
  return mistake ? fallback : (value ?? fallback);
}
