/** Sums up the launches that passed their checks, for the end of a run. */
import { plural } from "../../util/units.js";
import { limitsOf, wideningNote } from "./finding.js";
import { describeFitting, fitOutcome } from "./fit.js";
import type { Fit, TritonLaunch } from "./launch.js";

const MAX_NAMES = 8;
/** The names that torch.compile gives can each fill a line. */
const MAX_NAMES_LENGTH = 160;

function namesOf(kernels: string[]): string {
  const fits = (count: number) => kernels.slice(0, count).join(", ").length <= MAX_NAMES_LENGTH;
  const shown = kernels.slice(0, MAX_NAMES).filter((_, at) => at === 0 || fits(at + 1));
  const more = kernels.length - shown.length;
  return shown.join(", ") + (more > 0 ? ` and ${more} more` : "");
}

export class Outcomes {
  readonly #passed = new Set<string>();
  readonly #failed = new Set<string>();
  readonly #widened = new Set<string>();
  readonly #benchmarked = new Set<string>();
  readonly #notes = new Set<string>();
  /** For each target and kernel, the most memory that a launch took; NaN if one may not fit. */
  readonly #fitting = new Map<string, Map<string, number>>();
  /** A kernel that is launched with many sizes gets one set of lines for each target. */
  readonly #fitRemarks = new Map<string, string[]>();

  add(launch: TritonLaunch, hasFailed: boolean): void {
    const { kernel, fit, interpreter } = launch;
    if (fit) this.#addFit(kernel, fit, hasFailed);
    else if (hasFailed) this.#failed.add(kernel);
    else {
      this.#passed.add(kernel);
      if (interpreter?.widened) this.#widened.add(kernel);
      if (interpreter?.sampled === "benchmark") this.#benchmarked.add(kernel);
      for (const limit of limitsOf(launch)) this.#notes.add(limit);
    }
  }

  #addFit(kernel: string, fit: Fit, hasFailed: boolean): void {
    const { remarks = [], bytes = Number.NaN } = hasFailed ? {} : fitOutcome(kernel, fit);
    const kernels = this.#fitting.get(fit.target) ?? new Map<string, number>();
    this.#fitting.set(fit.target, kernels.set(kernel, Math.max(bytes, kernels.get(kernel) ?? 0)));
    const key = `${fit.target} ${kernel}`;
    if (remarks.length > 0 && (Number.isNaN(bytes) || !this.#fitRemarks.has(key))) this.#fitRemarks.set(key, remarks);
  }

  #fitMessages(): string[] {
    const summaries = [...this.#fitting].flatMap(([target, kernels]) => {
      const fitting = [...kernels].filter(([, bytes]) => !Number.isNaN(bytes));
      const most = Math.max(...fitting.map(([, bytes]) => bytes));
      return fitting.length > 0 ? describeFitting(target, namesOf(fitting.map(([kernel]) => kernel)), most) : [];
    });
    return [...summaries, ...[...this.#fitRemarks.values()].flat()];
  }

  messages(interprets: boolean): string[] {
    const passed = [...this.#passed].filter((kernel) => !this.#failed.has(kernel));
    const outcome = interprets ? "ran in the interpreter within bounds" : "agreed with the interpreter";
    return [
      passed.length > 0 && `${plural(passed.length, "Triton kernel")} ${outcome}: ${namesOf(passed)}`,
      ...this.#fitMessages(),
      this.#widened.size > 0 && wideningNote(namesOf([...this.#widened]), !interprets),
      this.#benchmarked.size > 0 &&
        `Inside \`do_bench\`, long launches of ${namesOf([...this.#benchmarked])} were sampled, the grid's ends first.`,
      ...this.#notes,
    ].filter((text) => typeof text === "string");
  }
}
