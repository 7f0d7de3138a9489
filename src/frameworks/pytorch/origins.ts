/** Says where in the user's model a kernel came from, when no line of theirs launched it itself. */
import { placeText } from "../../execution/describe.js";
import type { FaultInputs } from "../../execution/fault-inputs.js";
import { type FusedNode, indexerOf } from "../../execution/inductor/calls.js";
import type { Origin } from "../../execution/inductor/graph.js";
import type { Caller, Launch } from "../../execution/launches.js";
import { agreed } from "../../execution/matching.js";
import type { CompiledCall, PythonProgram, Steps } from "../../execution/python-program.js";
import type { KernelFinding } from "../../execution/resolved-launch.js";
import { demangle } from "../../formats/demangle.js";
import type { Frame } from "../../model/common.js";
import { factWithId } from "../../model/facts.js";
import { isOwnFrame } from "../../model/frames.js";
import type { Finding } from "../../model/report.js";
import { plural } from "../../util/units.js";

const MOST_FUSED_LINES = 4;
/** The nodes of operators that may launch nothing. The first launch after such a node is another operator's. */
const LAUNCHES_NOTHING =
  /^(?:Alias|AsStrided|Clone|Copy|Detach|Diagonal|Expand|Narrow|Permute|Reshape|Select|Slice|Split|Squeeze|T$|ToCopy|Transpose|Unbind|Unfold|Unsafe|Unsqueeze|View|Conj|Neg.*View|Cat|Stack)/;
const FUNCTION_APPLY = /\/torch\/autograd\/function\.py$/;
const RECOMPUTING = /\/torch\/utils\/checkpoint\.py$/;

/** Whether a node's value is made from a variable, as far as the kernel's own nodes show. */
function isMadeFrom(nodes: FusedNode[], names: string[], variable: string): boolean {
  const reached = new Set(names);
  for (const name of reached)
    for (const operand of nodes.find((node) => node.name === name)?.operands ?? []) reached.add(operand);
  return reached.has(variable);
}

/** A fused kernel is many operators. A bad index is the fault of those that index with it. */
function blamedNodes(call: CompiledCall, finding: Finding): FusedNode[] {
  const [{ kernel, arguments: passed }, nodes] = [call, call.graph.nodesOf(call)];
  const cause = finding.causes?.[0];
  const isBadIndex = cause?.element ?? (finding.category === "device-assert" && kernel?.lines.every(isNoOtherAssert));
  const indexing = isBadIndex ? nodes.filter(indexerOf) : [];
  const variableOf = (argument = -1) => passed.get(finding.arguments?.[argument]?.name ?? "")?.expression ?? "";
  const [indices, indexed] = [variableOf(cause?.element?.argument), variableOf(finding.access?.argument)];
  const using = indexing.filter(({ operands }) => isMadeFrom(nodes, operands.slice(1), indices));
  const reading = using.filter(({ operands }) => isMadeFrom(nodes, operands.slice(0, 1), indexed));
  return [reading, using, indexing].find((each) => each.length > 0) ?? nodes;
}

const isNoOtherAssert = (line: string): boolean =>
  !line.includes("device_assert") || line.includes("index out of bounds");

function compiledOrigins(program: PythonProgram, launch: Launch, finding: Finding): (Origin | undefined)[] {
  const call = program.compiledCall(launch);
  return call ? blamedNodes(call, finding).map((node) => call.graph.originOf(node)) : [];
}

/** What all the operators have in common: their whole stack, or only its last line. */
function commonStack(origins: (Origin | undefined)[]): Frame[] {
  return agreed(origins, (origin) => origin?.stack) ?? agreed(origins, (origin) => origin?.stack.slice(0, 1)) ?? [];
}

function fusedLines(origins: (Origin | undefined)[]): string {
  const places = [...new Set(origins.flatMap((origin) => placeText(origin?.stack[0]) ?? []))];
  return [...places.slice(0, MOST_FUSED_LINES), ...(places.length > MOST_FUSED_LINES ? ["…"] : [])].join(", ");
}

/** The forward call that a launch of the backward pass undoes. */
function backwardOf({ backward, stack }: Launch): ({ operator?: string } & Partial<Caller>) | undefined {
  if (!backward || stack.some(({ file = "" }) => RECOMPUTING.test(file))) return undefined;
  const { forward } = backward;
  const type = demangle(`_Z${backward.node}`);
  if (type === "torch::autograd::PyNode") {
    const at = forward?.stack.findIndex(({ file = "" }) => FUNCTION_APPLY.test(file)) ?? -1;
    return forward && at >= 0 ? { ...forward, stack: forward.stack.slice(at + 1) } : undefined;
  }
  const operator = /^torch::autograd::generated::(\w+?)Backward\d*$/.exec(type)?.[1];
  // With Python of its own on the stack, it is a hook's kernel.
  if (!operator || (stack[0] && stack[0].function !== "_engine_run_backward")) return undefined;
  return { operator, ...(!LAUNCHES_NOTHING.test(operator) && forward) };
}

function describeSteps({ optimizer, count, isOfProcess }: Steps): string {
  return `after ${plural(count, "step")} of ${optimizer}${isOfProcess ? " in this process" : ""}`;
}

/** The traced lines lead, unless the program wrote the kernel too. */
function deviceStack(
  program: PythonProgram,
  launches: Launch[],
  stack: Frame[] = [],
  traced: Frame[],
): Frame[] | undefined {
  const own = stack.map((frame) => agreed(launches, (launch) => program.originalFrame(frame, launch)) ?? frame);
  const isWritten = own.some((frame, at) => frame !== stack[at]);
  const all = [...own, ...traced.map((frame) => ({ ...frame, traced: !isWritten || undefined }))];
  return all.length > 0 ? all : undefined;
}

export function withOrigins({ record }: FaultInputs, { finding, launch }: KernelFinding): Finding {
  const [program, launches = []] = [record?.program, launch?.candidates];
  if (!program || launches.length === 0) return finding;
  const origins = launches.flatMap((each) => {
    const found = compiledOrigins(program, each, finding);
    return found.length > 0 ? found : [undefined];
  });
  const traced = commonStack(origins);
  const backwards = launches.map(backwardOf);
  const callers = launches.map((each, at) => ({ ...each, ...backwards[at] }));
  const [operator, stack] = [agreed(backwards, (each) => each?.operator), agreed(backwards, (each) => each?.stack)];
  const module = agreed(origins, (origin) => origin?.module) ?? agreed(callers, (each) => program.modulePath(each));
  const steps = agreed(launches, (each) => program.stepsBefore(each));
  // Autograd's own thread has only PyTorch's frames.
  const hidesStack = stack?.some(isOwnFrame) && !finding.process?.stack?.some(isOwnFrame);
  return {
    ...finding,
    ...(hidesStack && { process: { ...finding.process, stack: undefined } }),
    stack: deviceStack(program, launches, finding.stack, traced),
    backwardOf: operator || stack?.length ? { operator, stack } : undefined,
    facts: [
      ...factWithId("fused-from", (traced.length === 0 && fusedLines(origins)) || undefined, "symbols", "fused from"),
      ...factWithId("module", module),
      ...factWithId("step", steps && describeSteps(steps)),
      ...(finding.facts ?? []),
    ],
  };
}
