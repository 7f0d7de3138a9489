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
    // Autograd and the partitioner add nodes, which are their own sources.
    const sources = [...new Set(this.module.sources)].filter((name) => !this.#codes.has(name));
    const alike = all
      .filter(({ inputs }) => this.#isBackward || inputs.length === this.#inputs.length)
      .filter(({ operators }) => this.#isBackward || sources.every((name) => name in operators))
      .map((traced) => ({ ...traced, frames: traced.stacks.map(framesIn) }));
    const texts = [...new Set(this.#codes.values())];
    const exact = alike.filter(({ frames }) => {
      const known = new Set(frames.map(([top]) => top?.source));
      return texts.every((text) => known.has(text));
    });
    // An edit that changes no operator is served from the cache, with the old text.
    this.#traced = exact.length > 0 || this.#isBackward ? exact : alike;
  }

  /** The program's own name for one of the graph's inputs. A backward graph's are mostly what the forward saved. */
  nameOf(variable: string): string | undefined {
    const at = this.#isBackward ? -1 : this.#inputs.indexOf(variable);
    return agreed(this.#traced, ({ inputs }) => asWritten(inputs[at]?.source ?? ""));
  }

  /** Like calls share the definition of the first. These are its nodes, with the sources that they have in this call. */
  nodesOf({ kernel, sources }: KernelCall): FusedNode[] {
    const bare = (name: string) => ({ name, source: name, operands: [] });
    const nodes = kernel?.nodes.filter(({ target }) => target) ?? [];
    // A library's call lists all that led up to it, and itself last.
    if (!kernel) return sources.slice(-1).map(bare);
    if (nodes.length === 0 || kernel.sources.length !== sources.length) return sources.map(bare);
    if (kernel.sources.join() === sources.join()) return nodes;
    return nodes.map((node) => ({
      ...bare(sources[kernel.sources.indexOf(node.source ?? "")] ?? ""),
      target: node.target,
    }));
  }

  /** A traced node and an ATen node may have one name and be different operators. Then their lines differ too. */
  originOf({ name, source, operands }: FusedNode): Origin | undefined {
    const code = operands.length > 0 || this.#isBackward ? this.#codes.get(name) : undefined;
    const [byName, byCode] = [this.#originByName(source), this.#originByCode(code)];
    return byName && (!byCode || byName.stack[0]?.source === code) ? byName : byCode;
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
