/** Leads from Inductor's names back to the program's: its lines, its variables and its modules. */
import type { Frame } from "../../model/common.js";
import { agreed } from "../matching.js";
import type { InductorGraph, TracedGraph } from "../python-file.js";
import { type FusedNode, InductorModule, type KernelCall } from "./calls.js";

/** Where the program did what a node does. */
export interface Origin {
  /** Innermost first. */
  stack: Frame[];
  module?: string;
}

/** "self.embed.weight" for "L['self']._modules['embed']._parameters['weight']". */
export function asWritten(source: string): string | undefined {
  const text = source
    .replace(/^[LG]\['(\w+)'\]/, "$1")
    .replace(/\._modules\['(\d+)'\]/g, "[$1]")
    .replace(/\._(?:modules|parameters|buffers)\['(\w+)'\]/g, ".$1");
  // Dynamo makes up names for what a graph break left on the stack, and for other modules' globals.
  return /^(?!__|[LG]\[)[a-z_]\w*(?:\.\w+|\[[^\]]*\])*$/i.test(text) ? text : undefined;
}

function framesIn(traceback = ""): Frame[] {
  return [...traceback.matchAll(/^ *File "(.*)", line (\d{1,9}), in (.*)(?:\n {4}(.*))?/gm)]
    .map(([, file, line, name = "", source]) => ({
      function: name.replace(/^torch_dynamo_resume_in_(.*?)(?:_at_\d+)+$/, "$1"),
      file,
      line: Number(line),
      source: source?.trim(),
      traced: true,
    }))
    .reverse();
}

/** The text of the line that each ATen node came from. Its number may be a cached compilation's, and so out of date. */
function codeOfNodes(graph: string): Map<string, string> {
  const codes = new Map<string, string>();
  let code: string | undefined;
  for (const line of graph.split("\n").map((each) => each.trim())) {
    if (/^#|^def /.test(line)) code = line.split(", code: ").slice(1).join(", code: ").trim() || undefined;
    const node = /^(\w+)(?::| =)/.exec(line)?.[1];
    if (node && code && !codes.has(node)) codes.set(node, code);
  }
  return codes;
}

export class CompiledGraph {
  readonly module: InductorModule;
  readonly #isBackward: boolean;
  readonly #inputs: string[];
  readonly #codes: Map<string, string>;
  /** Those that it may have been compiled from. What they all say stands. */
  readonly #traced: (TracedGraph & { frames: Frame[][] })[];

  constructor({ code, graph }: InductorGraph, all: TracedGraph[]) {
    this.module = new InductorModule(code);
    this.#isBackward = /^# AOT ID: \['\d+_backward'\]/m.test(code);
    this.#inputs = /def forward\(self.*/.exec(graph)?.[0].match(/\b(?:primals_\d+|arg\d+_1)\b/g) ?? [];
    this.#codes = codeOfNodes(graph);
    const { sources } = this.module;
    const alike = all
      .filter(
        ({ inputs, operators }) =>
          this.#isBackward || (inputs.length === this.#inputs.length && sources.every((name) => name in operators)),
      )
      .map((traced) => ({ ...traced, frames: traced.stacks.map(framesIn) }));
    const texts = [...new Set(this.#codes.values())];
    const exact = alike.filter(({ frames }) => texts.every((text) => frames.some(([top]) => top?.source === text)));
    this.#traced = exact.length > 0 || this.#isBackward || sources.length === 0 ? exact : alike;
  }

  /** The program's own name for one of the graph's inputs. A backward graph's are mostly what the forward saved. */
  nameOf(variable: string): string | undefined {
    const at = this.#isBackward ? -1 : this.#inputs.indexOf(variable);
    return agreed(this.#traced, ({ inputs }) => asWritten(inputs[at]?.source ?? ""));
  }

  originOf(call: KernelCall, node: Pick<FusedNode, "name" | "source">): Origin | undefined {
    const first = call.kernel?.sources ?? call.sources;
    const isFirst = first.join() === call.sources.join();
    const source = first.length === call.sources.length ? call.sources[first.indexOf(node.source ?? "")] : undefined;
    // In a backward graph, a node that autograd added is its own source.
    const code = this.#codes.get((isFirst ? node.name : this.#isBackward && source) || "");
    const isAdded = this.#isBackward && code !== undefined;
    return (isAdded ? undefined : this.#originByName(source)) ?? this.#originByCode(code);
  }

  #originByName(name = ""): Origin | undefined {
    return agreed(this.#traced, ({ operators, frames }) => {
      const { stack = -1, module = "" } = (Object.hasOwn(operators, name) && operators[name]) || {};
      return frames[stack]?.length ? { stack: frames[stack], module: asWritten(module) } : undefined;
    });
  }

  #originByCode(code: string | undefined): Origin | undefined {
    const stacks = this.#traced.flatMap(({ frames }) => frames.filter(([top]) => code && top?.source === code));
    const stack = agreed(stacks, (each) => each) ?? agreed(stacks, (each) => each.slice(0, 1));
    return stack && { stack };
  }
}
