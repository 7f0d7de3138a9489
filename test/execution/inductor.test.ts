import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { originalFrame } from "../../src/execution/inductor/copied-kernels.js";
import { asWritten, CompiledGraph } from "../../src/execution/inductor/graph.js";
import { compiledTensors } from "../../src/execution/inductor/tensors.js";

/** Two layers, whose kernels are alike. */
const CODE = `# AOT ID: ['0_inference']

# kernel path: /cache/cabc.py
# Topologically Sorted Source Nodes: [x, relu], Original ATen: [aten.embedding, aten.relu]
# Source node to ATen node mapping:
#   relu => relu
#   x => embedding
# Graph fragment:
#   %arg2_1 : Tensor "i64[s7][1]cuda:0" = PlaceHolder[target=arg2_1]
#   %embedding : [num_users=1] = call_function[target=torch.ops.aten.embedding.default](args = (%arg0_1, %arg2_1))
#   %relu : [num_users=1] = call_function[target=torch.ops.aten.relu.default](args = (%embedding,), kwargs = {})
triton_poi_0 = async_compile.triton('triton_poi_0', '''
def triton_poi_0(in_ptr0, out_ptr0, ks0, XBLOCK : tl.constexpr):
''', device_str='cuda')

def call(args):
    assert_size_stride(arg2_1, (s7, ), (1, ))
    buf0 = empty_strided_cuda((s7, 8), (8, 1), torch.float32)
    # Topologically Sorted Source Nodes: [x, relu], Original ATen: [aten.embedding, aten.relu]
    triton_poi_0.run(arg2_1, buf0, s7, stream=stream0)
    buf1 = reinterpret_tensor(buf0, (8, (-1) + s7), (1, 8), 0); del buf0  # reuse
    buf2 = buf1; del buf1  # reuse
    # Topologically Sorted Source Nodes: [y, relu_1], Original ATen: [aten.embedding, aten.relu]
    triton_poi_0.run(arg2_1, buf2, s7, stream=stream0)`;
const [FIRST, SECOND] = [20, 24];
const GRAPH = `
    def forward(self, arg0_1: "f32[100, 8][8, 1]cuda:0", arg1_1: "Sym(s7)", arg2_1: "i64[s7][1]cuda:0"):
        # File: /old/model.py:1 in forward, code: return self.table(ids).relu()
        embedding: "f32[s7, 8][8, 1]cuda:0" = torch.ops.aten.embedding.default(arg0_1, arg2_1)`;

const stackAt = (line: number, text: string) =>
  `  File "/model.py", line ${line}, in forward\n    h = layer(ids)\n  File "/model.py", line 8, in forward\n    ${text}\n`;
const tracedWith = (text: string, ids = "L['batch']['ids']") => ({
  inputs: [{ source: "G['table']" }, { source: `${ids}.size()[0]` }, { source: ids }],
  operators: {
    ...{ x: { stack: 0, module: "L['self'].first" }, relu: { stack: 0 } },
    ...{ y: { stack: 1, module: "L['self'].second" }, relu_1: { stack: 1 } },
  },
  stacks: [stackAt(15, text), stackAt(16, text)],
});
const TRACED = tracedWith("return self.table(ids).relu()");
const graphOf = (traced = [TRACED], code = CODE) => new CompiledGraph({ key: "k", code, graph: GRAPH }, traced);

function originAt(graph: CompiledGraph, line: number) {
  const origin = graph.originOf(graph.nodesOf(graph.module.callAt(line))[0]);
  return origin && [origin.module, ...origin.stack.map((frame) => `${frame.file}:${frame.line}`)];
}

describe("a compiled graph", () => {
  test("gives each call of a shared kernel its own layer, by this process's lines and not the cache's", () => {
    expect(originAt(graphOf(), FIRST)).toEqual(["self.first", "/model.py:8", "/model.py:15"]);
    expect(originAt(graphOf(), SECOND)).toEqual(["self.second", "/model.py:8", "/model.py:16"]);
    expect(originAt(graphOf([tracedWith("return self.table(ids).relu()  # edited")]), FIRST)?.[0]).toBe("self.first");
  });

  test("names an input only if every graph that it may have been traced as agrees", () => {
    expect(graphOf().nameOf("arg2_1")).toBe("batch['ids']");
    expect(graphOf([TRACED, tracedWith("other(ids)", "L['tokens']")]).nameOf("arg2_1")).toBe("batch['ids']");
    const twin = tracedWith("return self.table(ids).relu()", "L['tokens']");
    expect(graphOf([TRACED, twin]).nameOf("arg2_1")).toBeUndefined();
    expect(graphOf([{ ...TRACED, inputs: [{ source: "L['a']" }, ...TRACED.inputs] }]).nameOf("arg2_1")).toBeUndefined();
  });

  test("lays out a reused temporary, with a dynamic size from the kernel's own argument", () => {
    const parameters = Buffer.from(new BigInt64Array([0x1000n, 0x2000n, 5n]).buffer);
    const launch = { parameters, layout: [0, 8, 16].map((offset) => ({ offset, bytes: 8 })) };
    const declared = Object.entries({ in_ptr0: "*i64", out_ptr0: "*fp32", ks0: "i64" }).map(([name, type]) => ({
      name,
      type,
    }));
    const graph = graphOf();
    const regionAt = (start: bigint) => ({ start, bytes: 160, bounds: "block", buffer: {} });
    expect(compiledTensors(graph, graph.module.callAt(SECOND), launch, declared, regionAt)).toEqual([
      { start: 0x1000n, name: "batch['ids']", layout: { dtype: "int64", shape: [5], strides: [1] } },
      { start: 0x2000n, layout: { dtype: "float32", shape: [8, 4], strides: [1, 8] } },
    ]);
  });

  test("is read without an error, however its lines are cut and shuffled", () => {
    const line = fc.tuple(fc.constantFrom(...CODE.split("\n")), fc.nat(400)).map(([text, end]) => text.slice(0, end));
    const property = fc.property(fc.array(line, { maxLength: 40, size: "max" }), (lines) => {
      const graph = graphOf([TRACED], lines.join("\n"));
      for (const call of lines.flatMap((_, at) => graph.module.callAt(at + 1) ?? [])) {
        for (const node of graph.nodesOf(call)) expect(graph.originOf(node)?.stack[0]?.line ?? 8).toBe(8);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });
});

test("Dynamo's sources are written as the program would, and those that it made up are left out", () => {
  const sources = [
    "L['self']._modules['layers']._modules['2']._buffers['cache']",
    "L['___stack0']",
    "G['__import_x'].y",
  ];
  expect(sources.map(asWritten)).toEqual(["self.layers[2].cache", undefined, undefined]);
});

test("a line of a Triton kernel that Inductor copied is the program's own, unless the text differs", () => {
  const kernel = { lines: ["", "@triton.jit", "def take_0(ids):", "    at = tl.load(ids)"] };
  const frame = { file: "/tmp/torchinductor_me/ab/cab.py", line: 4 };
  const source = { name: "take", file: "/kernels.py", line: 30, text: "def take(ids):\n    at = tl.load(ids)\n" };
  expect(originalFrame(frame, kernel, [source])).toEqual({ file: "/kernels.py", line: 31 });
  expect(originalFrame(frame, kernel, [{ ...source, text: "def take(ids):\n    pass\n" }])).toBeUndefined();
});
