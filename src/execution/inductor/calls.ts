/** Reads the Python module that Inductor writes for a graph, whose lines each call one kernel (codegen/wrapper.py). */
import { memoize } from "es-toolkit/function";
import { splitArguments } from "../../formats/demangle.js";

/** Sizes may be expressions of a dynamic shape's symbols: "512*s77". */
export interface Layout {
  shape: string[];
  strides: string[];
}

/** An operator of the ATen graph, or with no `target`, a tensor that the kernel reads. */
export interface FusedNode {
  name: string;
  target?: string;
  operands: string[];
  /** The node of the traced graph that it was made from. */
  source?: string;
}

/** What kind of operator a node is, if it takes a tensor of indices: "embedding", "index_put". */
export function indexerOf({ target = "" }: FusedNode): string | undefined {
  return /\.aten\.(?:_unsafe_(?:masked_)?)?((?:index|gather|embedding|scatter|take|nll_loss)\w*)/.exec(target)?.[1];
}

export interface KernelDefinition {
  name: string;
  /** The file that it was compiled from, and its lines there. */
  file?: string;
  lines: string[];
  /** As of the first call. Like calls share one definition. */
  sources: string[];
  nodes: FusedNode[];
}

export interface KernelCall {
  /** The traced graph's nodes that it computes. */
  sources: string[];
  /** Absent for a call of a library or of one of PyTorch's own operators. */
  kernel?: KernelDefinition;
  /** By the name of the kernel's parameter. */
  arguments: Map<string, { expression: string; layout?: Layout }>;
}

const SOURCES = /^\s*# (?:Topologically Sorted |Unsorted )?Source Nodes: \[([^\]]*)\]/;
const FRAGMENT = /^# {3}%(\w+) : .*? = (?:PlaceHolder|call_function\[target=([^\]]*)\](.*))/;
/** Between a call and the comment before it, the module sets up its stream and its grid. */
const LINES_AFTER_COMMENT = 6;
const LONGEST_LINE = 20_000;

const listed = (text = ""): string[] => splitArguments(text.replace(/^\(|\)$/g, "")).filter(Boolean);

/** "empty_strided_cuda((8, 32), (32, 1), torch.float32)", or a view of another variable. */
function layoutIn(expression: string): Layout | undefined {
  const [, maker, list] = /^(empty_strided\w*|reinterpret_tensor|assert_size_stride)\((.*)\)$/.exec(expression) ?? [];
  const [shape, strides] = listed(`(${list})`).slice(maker?.startsWith("empty") ? 0 : 1);
  return shape?.startsWith("(") && strides?.startsWith("(") && maker
    ? { shape: listed(shape), strides: listed(strides) }
    : undefined;
}

export class InductorModule {
  readonly #lines: string[];
  /** By variable: each line that makes it or checks its layout, with the expression there. */
  readonly #bindings = new Map<string, { at: number; expression: string }[]>();
  readonly #definitionOf = memoize((name: string) => this.#readDefinition(name));
  readonly callAt = memoize((line: number) => this.#readCall(line));

  constructor(code: string) {
    this.#lines = code.split("\n").map((line) => line.slice(0, LONGEST_LINE));
    for (const [at, line] of this.#lines.entries()) {
      const [, made, value] = /^ +(\w+) = ([^;#]*)/.exec(line) ?? [];
      const [, check, checked] = /^ +(assert_size_stride\((\w+), .*)/.exec(line) ?? [];
      const [variable, expression] = [made ?? checked, (value ?? check)?.trim()];
      if (!variable || !expression) continue;
      const bindings = this.#bindings.get(variable) ?? [];
      bindings.push({ at, expression });
      this.#bindings.set(variable, bindings);
    }
  }

  /** The traced nodes of all its calls. */
  get sources(): string[] {
    return this.#lines.flatMap((line) => listed(SOURCES.exec(line)?.[1]));
  }

  #readCall(line: number): KernelCall | undefined {
    const text = this.#lines[line - 1]?.trim();
    if (!text) return undefined;
    const before = this.#lines.slice(Math.max(0, line - 1 - LINES_AFTER_COMMENT), line - 1).reverse();
    const comment = before.find((each) => SOURCES.test(each) || /\.run\(|extern_kernels\.|torch\.ops\./.test(each));
    const [, name, list] = /^(\w+)\.run(\(.*\))$/.exec(text) ?? [];
    const kernel = name === undefined ? undefined : this.#definitionOf(name);
    const passed = listed(list);
    const bound = parametersOf(kernel).map((parameter, at) => {
      const expression = passed[at] ?? "";
      return [parameter, { expression, layout: this.#layoutOf(expression, line - 1) }] as const;
    });
    return { sources: listed(SOURCES.exec(comment ?? "")?.[1]), kernel, arguments: new Map(bound) };
  }

  /** As of the line `end`. A buffer that is reused goes through several variables. */
  #layoutOf(passed: string, end: number): Layout | undefined {
    let binding = { at: end, expression: passed };
    for (;;) {
      const earlier = this.#bindings.get(binding.expression)?.findLast(({ at }) => at < binding.at);
      if (!earlier) return layoutIn(binding.expression);
      binding = earlier;
    }
  }

  #readDefinition(name: string): KernelDefinition | undefined {
    const start = this.#lines.findIndex((line) => line.startsWith(`${name} = async_compile.triton(`));
    const end = this.#lines.findIndex((line, at) => at > start && line.startsWith("'''"));
    if (start < 0 || end < 0) return undefined;
    const first = this.#lines.findLastIndex((line, at) => at < start && !line.startsWith("#")) + 1;
    const comments = this.#lines.slice(first, start);
    const matches = (pattern: RegExp) => comments.map((line) => pattern.exec(line)).filter((match) => match !== null);
    const sourceOf = new Map(
      matches(/^# {3}(\w+) => (.*)/).flatMap(([, source, made]) => listed(made).map((node) => [node, source])),
    );
    return {
      name,
      file: matches(/^# kernel path: (.*)/)[0]?.[1],
      lines: ["", ...this.#lines.slice(start + 1, end)],
      sources: listed(matches(SOURCES)[0]?.[1]),
      nodes: matches(FRAGMENT).map(([, node = "", target, operands = ""]) => ({
        name: node,
        target,
        operands: operands.match(/(?<=%)\w+/g) ?? [],
        source: sourceOf.get(node),
      })),
    };
  }
}

/** A call passes all but those that are declared constant. A kernel that the user wrote may be passed fewer. */
function parametersOf(kernel: KernelDefinition | undefined): string[] {
  if (!kernel?.name.startsWith("triton_")) return [];
  const list = /^def \w+(\(.*\)):$/.exec(kernel.lines.find((line) => line.startsWith(`def ${kernel.name}(`)) ?? "");
  return listed(list?.[1]).filter((parameter) => /^\w+$/.test(parameter));
}
