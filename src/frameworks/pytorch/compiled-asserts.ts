/** The bounds checks that Inductor puts before an indirect load or store, read back from its kernel's source. */
import type { FaultInputs } from "../../execution/fault-inputs.js";
import type { KernelDefinition } from "../../execution/inductor/calls.js";
import { agreed } from "../../execution/matching.js";
import type { ResolvedLaunch } from "../../execution/resolved-launch.js";
import { baseName } from "../../util/paths.js";
import { ArgumentReader, type Check, UnexpectedLayout } from "./check.js";

export interface CompiledCheck extends Check {
  /** The kernel reads the elements in their order, under no condition. */
  readsInOrder: boolean;
}

const ASSERT = /tl\.device_assert\(.*"index out of bounds: 0 <= (?:tl\.broadcast_to\()?(\w+).* < (\w+)"\)$/;
const LOAD = /^tl\.load\((in_ptr\d+) \+ \((.*?)\)(?:, ([^,]*).*)?\)$/;

/** What each variable was last assigned before a line. */
class Variables {
  readonly #values: Map<string, string>;

  constructor(lines: string[]) {
    const assignments = lines.map((line) => /^\s+(\w+) = (.*)/.exec(line)).filter((match) => match !== null);
    this.#values = new Map(assignments.map(([, name = "", value = ""]) => [name, value]));
  }

  /** Through copies, broadcasts and widening casts. */
  resolve(name = ""): string {
    let value = name;
    for (let steps = 0; steps < this.#values.size; steps++) {
      const inner = /^(?:tl\.broadcast_to\((\w+), .*\)|(.*)\.to\(tl\.int64\))$/.exec(value)?.slice(1).find(Boolean);
      const next = inner ?? (/^tmp\d+$/.test(value) ? this.#values.get(value) : undefined);
      if (next === undefined) break;
      value = next;
    }
    return /^tl\.full\(\[[^\]]*\], (-?\d+), tl\.int\d+\)$/.exec(value)?.[1] ?? value;
  }

  /** For `tl.where(a OP b, then, otherwise)`, the value of each part. */
  choiceIn(value: string) {
    const [, test, then, otherwise] = /^tl\.where\((\w+), (\w+), (\w+)\)$/.exec(value) ?? [];
    const [, left, relation, right] = /^(\w+) (<|!=) (-?\w+)$/.exec(this.resolve(test)) ?? [];
    if (!relation) return undefined;
    const resolve = (name?: string) => this.resolve(name);
    return {
      left: resolve(left),
      relation,
      right: resolve(right),
      chosen: resolve(then),
      otherwise: resolve(otherwise),
    };
  }
}

/** An index as it was loaded, but that a negative one counts from the end, and that a loss has a label to ignore. */
function checkAt(launch: ResolvedLaunch, { lines }: KernelDefinition, at: number): CompiledCheck | undefined {
  const [, index, bound = ""] = ASSERT.exec(lines[at] ?? "") ?? [];
  const [variables, take] = [new Variables(lines.slice(0, at)), new ArgumentReader(launch, undefined)];
  if (!index) return undefined;
  const wrap = variables.choiceIn(variables.resolve(index));
  const wraps = wrap?.relation === "<" && wrap.right === "0" && wrap.left === wrap.otherwise;
  const unwrapped = wraps ? wrap.otherwise : variables.resolve(index);
  const skip = variables.choiceIn(unwrapped);
  const skips =
    skip?.relation === "!=" && skip.left === skip.chosen && skip.otherwise === "0" && /^-?\d+$/.test(skip.right);
  const [, parameter, offset = "", mask = "None"] = LOAD.exec(skips ? skip.chosen : unwrapped) ?? [];
  if (!parameter) return undefined;
  const below = /^\d+$/.test(bound) ? Number(bound) : take.integer(bound);
  const { address } = take.array(parameter, []);
  const { start, bytes, bounds, buffer } = launch.regionAt?.(address) ?? {};
  if (start !== address || !bytes || bounds === "allocation") return undefined;
  const flat = [bytes / take.array(parameter, []).dtype.bytes];
  const of = skips ? "classes" : "entries";
  return {
    view: buffer?.shape ? take.array(parameter, buffer.shape, buffer.strides) : take.array(parameter, flat),
    valid: { from: wraps ? -below : 0, below, of, ignored: skips ? Number(skip.right) : undefined },
    readsInOrder: /^(?:x\d+|r\d*_?\d+)$/.test(offset) && /^(?:None|\w*mask(?: & \w*mask)*)$/.test(mask),
  };
}

function compiledKernelOf({ record }: FaultInputs, { candidates }: ResolvedLaunch): KernelDefinition | undefined {
  return agreed(candidates, (launch) => record?.program?.compiledCall(launch)?.kernel);
}

/** The check that failed: the one whose line the program printed, or the kernel's only one. */
export function compiledCheck(inputs: FaultInputs, launch: ResolvedLaunch): CompiledCheck | undefined {
  const kernel = compiledKernelOf(inputs, launch);
  if (!kernel) return undefined;
  const asserts = [...kernel.lines.keys()].filter((at) => kernel.lines[at]?.includes("tl.device_assert("));
  const printed = inputs.logFindings
    .flatMap(({ stack }) => stack?.[0] ?? [])
    .find(({ file = "" }) => baseName(file) === baseName(kernel.file ?? ""));
  const at = asserts.find((each) => asserts.length === 1 || each + 1 === printed?.line);
  try {
    return at === undefined ? undefined : checkAt(launch, kernel, at);
  } catch (error) {
    if (error instanceof UnexpectedLayout) return undefined;
    throw error;
  }
}
