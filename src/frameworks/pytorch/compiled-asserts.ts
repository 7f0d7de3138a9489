/** The bounds checks that Inductor puts before an indirect load or store, read back from its kernel's source. */
import type { FaultInputs } from "../../execution/fault-inputs.js";
import { indexerOf, type KernelDefinition } from "../../execution/inductor/calls.js";
import { agreed } from "../../execution/matching.js";
import type { ResolvedLaunch } from "../../execution/resolved-launch.js";
import { FIND_THE_WRITER } from "../../model/advice.js";
import { baseName } from "../../util/paths.js";
import { ArgumentReader, type Check, UnexpectedLayout } from "./check.js";
import { ADVICE } from "./kernels.js";

export interface CompiledCheck extends Check {
  /** The kernel reads the elements in their order, under no condition. */
  readsInOrder: boolean;
  advice: string;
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

/** What a kernel does to a loaded index before it checks it. Undefined for any other arithmetic. */
function indexBehind(variables: Variables, checked: string) {
  const wrap = variables.choiceIn(variables.resolve(checked));
  const wraps = wrap?.relation === "<" && wrap.right === "0" && wrap.left === wrap.otherwise;
  const unwrapped = wraps ? wrap.otherwise : variables.resolve(checked);
  const skip = variables.choiceIn(unwrapped);
  const skips = skip?.relation === "!=" && skip.left === skip.chosen && skip.otherwise === "0";
  const [, base, sign, amount] = /^(tmp\d+) ([-+]) (tmp\d+)$/.exec(unwrapped) ?? [];
  const added = base ? Number(`${sign}1`) * Number(variables.resolve(amount)) : 0;
  const [, parameter, offset = "", mask = "None"] =
    LOAD.exec(skips ? skip.chosen : variables.resolve(base ?? unwrapped)) ?? [];
  const ignored = skips ? Number(skip.right) : undefined;
  const readsInOrder = /^(?:x\d+|r\d*_?\d+)$/.test(offset) && /^(?:None|\w*mask(?: & \w*mask)*)$/.test(mask);
  return parameter && !Number.isNaN(added + (ignored ?? 0))
    ? { parameter, wraps, added, ignored, readsInOrder }
    : undefined;
}

function checkAt(launch: ResolvedLaunch, { lines, nodes }: KernelDefinition, at: number): CompiledCheck | undefined {
  const [, checked, bound = ""] = ASSERT.exec(lines[at] ?? "") ?? [];
  const index = checked && indexBehind(new Variables(lines.slice(0, at)), checked);
  if (!index) return undefined;
  const { parameter, wraps, added, ignored, readsInOrder } = index;
  const take = new ArgumentReader(launch, undefined);
  const count = /^\d+$/.test(bound) ? Number(bound) : take.integer(bound);
  const { address, dtype } = take.array(parameter, []);
  const { start, bytes, bounds, buffer } = launch.regionAt?.(address) ?? {};
  if (start !== address || !bytes || bounds === "allocation") return undefined;
  const operators = nodes.flatMap((node) => indexerOf(node) ?? []);
  const isEmbedding = operators.length > 0 && operators.every((name) => name === "embedding");
  // Inductor counts any negative index from the end, but only `x[i]` promises to.
  const passesFrom = (wraps ? -count : 0) - added;
  const from = operators.some((name) => name.startsWith("index")) ? passesFrom : 0 - added;
  const of = ignored !== undefined ? "classes" : isEmbedding ? "rows" : "entries";
  return {
    view: take.array(parameter, buffer?.shape ?? [bytes / dtype.bytes], buffer?.shape && buffer.strides),
    valid: { from, passesFrom, below: count - added, count, of, ignored },
    advice: { classes: ADVICE.label, rows: ADVICE.row, entries: FIND_THE_WRITER.index }[of],
    readsInOrder,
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
