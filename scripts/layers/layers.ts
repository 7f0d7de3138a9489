/** Which folders of src/ may import which, and the check that holds them to it. */
import { posix } from "node:path";

/** A layer may import those that it lists, and all that they may import. A folder that is not here is refused. */
const LAYERS: Record<string, string> = {
  util: "",
  model: "util",
  "formats wording": "model",
  render: "wording",
  "host logs tensors": "formats",
  scene: "host",
  correlate: "logs scene",
  execution: "scene tensors",
  platform: "correlate execution",
  frameworks: "platform",
  "compilers vendors/amd vendors/ascend vendors/nvidia": "frameworks",
  inputs: "compilers vendors/amd vendors/ascend vendors/nvidia wording",
  explain: "inputs",
  "api compare doctor export group profile reduce replay": "explain",
  bundle: "reduce render",
  run: "doctor render",
  "cli index.ts": "api bundle compare export group profile reduce replay run",
};

const DIRECT = new Map(
  Object.entries(LAYERS).flatMap(([names, below]) =>
    names.split(" ").map((name): [string, string[]] => [name, below.split(" ").filter(Boolean)]),
  ),
);

/** The text of each file, by its path from the project's root. */
export type Sources = Map<string, string>;
type Graph = Map<string, string[]>;

function mayImport(from: string, to: string): boolean {
  return from === to || (DIRECT.get(from) ?? []).some((below) => mayImport(below, to));
}

function layerOf(path: string): string {
  return /^src\/((?:vendors\/)?[^/]+)/.exec(path)?.[1] ?? path;
}

/** A C file and its header are one module. Imports of types count like any other. */
function importGraph(sources: Sources): Graph {
  const moduleOf = (path: string): string => path.replace(/\.[ch]$/, "").replace(/\.js$/, ".ts");
  const graph: Graph = new Map();
  for (const [path, text] of sources) {
    const pattern = path.endsWith(".ts") ? /(?:from|import\(?)\s*"(\.\.?\/[^"]+\.js)"/g : /^#include "(.+)"/gm;
    const module = moduleOf(path);
    const imported = [...text.matchAll(pattern)].map(([, to = ""]) => moduleOf(posix.join(posix.dirname(path), to)));
    graph.set(module, [...(graph.get(module) ?? []), ...imported.filter((to) => to !== module)]);
  }
  return graph;
}

function cyclesIn(graph: Graph): string[] {
  const [cycles, done] = [new Set<string>(), new Set<string>()];
  const visit = (module: string, path: string[]): void => {
    if (path.includes(module)) cycles.add(`a cycle: ${[...path.slice(path.indexOf(module)), module].join(" → ")}`);
    else if (!done.has(module)) {
      for (const next of graph.get(module) ?? []) visit(next, [...path, module]);
      done.add(module);
    }
  };
  for (const module of graph.keys()) visit(module, []);
  return [...cycles];
}

export function layerProblems(sources: Sources): string[] {
  const graph = importGraph(sources);
  const problems = [...graph].flatMap(([module, imported]) => {
    if (!module.startsWith("src/")) return [];
    const layer = layerOf(module);
    if (!DIRECT.has(layer)) return [`${module}: ${layer} has no row in scripts/layers/layers.ts`];
    return imported.filter((to) => !mayImport(layer, layerOf(to))).map((to) => `${module} may not import ${to}`);
  });
  return [...problems, ...cyclesIn(graph)];
}
