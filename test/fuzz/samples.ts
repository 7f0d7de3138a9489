/** Sound inputs of each kind, to be damaged. A sample is a few files by their paths. */

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { stacksText } from "../../src/frameworks/processes/stacks/file.js";
import { ALL_REDUCE, QUEUE, rankAt, stacksOf } from "../frameworks/processes/samples.js";
import { ascendLog, recordOf } from "../frameworks/triton/records.js";
import { badPage, reportOf } from "../render/samples.js";
import { writeAscendFolder } from "../support/ascend/gather.js";
import { faultscene, fixture, ROOT, scratch } from "../support/cli.js";
import { condaTool, shared, tool } from "../support/needs.js";
import { ascendScene, compilerScene, realScene, recordScene, unpacked } from "../support/scenes.js";
import { codeObjectFor, compileHip, gpuCore, LLVM, RUNTIME_LINE, waveDump } from "../vendors/amd/support.js";
import { plogs, WAITS } from "../vendors/ascend/hccl/support.js";
import type { Target } from "./targets.js";

export type Sample = Record<string, string | Buffer>;

const LINES_IN_SAMPLE = 12;
const READ_BY_EXPLAIN = /^(?!.*(?:inventory|\.seal))/;
const STRING_LITERAL = /"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\.)*`/g;

/** Compressed files are unpacked, or damage would never get past gzip. */
export function filesUnder(folder: string | undefined, wanted = /./): Sample {
  const paths = folder ? readdirSync(folder, { recursive: true, encoding: "utf8" }).sort() : [];
  const files = paths.filter((path) => wanted.test(path) && statSync(join(folder!, path)).isFile());
  return Object.fromEntries(
    files.map((path) => {
      const bytes = readFileSync(join(folder!, path));
      return [path, path.endsWith(".gz") ? gunzipSync(bytes) : bytes];
    }),
  );
}

const eachAlone = (files: Sample): Sample[] =>
  Object.entries(files).map(([path, content]) => ({ [path.replaceAll("/", "-")]: content }));

/** The tests quote a message for nearly every log rule, so their strings make a corpus that grows with the rules. */
function linesQuotedInTests(wanted: RegExp): Sample[] {
  const strings =
    Object.values(filesUnder(join(ROOT, "test"), wanted))
      .join("\n")
      .match(STRING_LITERAL) ?? [];
  const lines = strings
    .filter((text) => text.length > 32)
    .map((text) =>
      text
        .slice(1, -1)
        .replace(/\$\{[^}]*\}/g, "1")
        .replaceAll("\\n", "\n")
        .replace(/\\(.)/g, "$1"),
    );
  return Array.from({ length: Math.ceil(lines.length / LINES_IN_SAMPLE) }, (_, at) => ({
    "job.log": `${lines.slice(at * LINES_IN_SAMPLE, (at + 1) * LINES_IN_SAMPLE).join("\n")}\n`,
  }));
}

function nvidiaScenes(): Sample[] {
  const tensor = { address: "0x7f64d3e00000", dtype: "int32", elementBytes: 4, shape: [64], strides: [1], view: false };
  const blocks = [{ address: tensor.address, bytes: 256 }];
  const python = { tensors: [tensor], allocator: { blocks, graphPools: [], events: [], tracedSince: "0" } };
  const real = filesUnder(realScene(), READ_BY_EXPLAIN);
  const manifest = JSON.parse(real["scene.json"].toString());
  manifest.files.push({ path: "python.json", role: "python", share: "data" });
  const withTensors = { ...real, "scene.json": JSON.stringify(manifest), "python.json": JSON.stringify(python) };
  const archives = readdirSync(fixture("scenes")).filter((name) => name.endsWith(".tar.gz"));
  const written = filesUnder(unpacked(fixture("writers", "in-graph.tar.gz")), READ_BY_EXPLAIN);
  return [
    withTensors,
    written,
    ...archives.map((name) => filesUnder(unpacked(fixture("scenes", name)), READ_BY_EXPLAIN)),
  ];
}

function compilerScenes(): Sample[] {
  const outputs = eachAlone(filesUnder(fixture("compilers"), /stderr\.txt$/));
  return tool("clang-14") ? [...outputs, filesUnder(compilerScene())] : outputs;
}

function tritonFiles(): Sample[] {
  const recorded = recordScene(ascendLog("gather", "0x1000"), [
    recordOf([
      ["gather", 10],
      ["gather", 20, "0x2000"],
    ]),
  ]);
  const prints = [...eachAlone(filesUnder(fixture("triton"), /\.log\.gz$/)), filesUnder(recorded)];
  const python = condaTool("python", "python");
  if (!python) return prints;
  const out = scratch();
  faultscene(["run", "--interpret", "--out", out, "--", python, "-B", fixture("triton/kernels.py"), "overrun"]);
  return [...prints, filesUnder(out, READ_BY_EXPLAIN)];
}

function amdFiles(): Sample[] {
  const core = { "gpucore.1": gpuCore({ queueMask: 1n }) };
  if (!Object.values(LLVM).every(Boolean)) return [core];
  const object = codeObjectFor("gfx90a");
  const bundle = readFileSync(compileHip("--offload-arch=gfx90a", "--cuda-device-only"));
  return [core, { bundle }, { "job.log": `${waveDump(object)}${RUNTIME_LINE}\n`, "k.co": readFileSync(object) }];
}

function flightRecorderDumps(): Sample[] {
  const call = { record_id: 0, process_group: ["0", ""], collective_seq_id: 1, profiling_name: "nccl:barrier" };
  const dump = (...entries: object[]) =>
    JSON.stringify({ version: "2.10", pg_config: { 0: { ranks: "[0, 1]" } }, entries });
  const asJson = { "trace_0.json": dump({ ...call, state: "scheduled" }), "trace_1.json": dump() };
  return [asJson, filesUnder(fixture("jobs/recorded/absent"))];
}

function hcclLogs(): Sample[] {
  const lines = Object.values(WAITS).flatMap((form) => form(0, 1));
  return [plogs(2, new Map([[0, lines]]))];
}

function stacksFiles(): Sample[] {
  const crash = { pid: 100, thread: 100, signal: "SIGSEGV", address: "0x8", mapping: { access: "none", path: "" } };
  return eachAlone({
    "stuck.json": stacksOf([rankAt(0, ALL_REDUCE), rankAt(1, QUEUE)], 3),
    "crash.json": stacksText({ trigger: "crash", time: "", processes: [rankAt(0, QUEUE)], crash }),
  });
}

function archives(): Sample[] {
  const scene = ascendScene();
  const zip = join(scratch(), "report.zip");
  faultscene(["bundle", scene, "--share", "data", "--out", zip]);
  const tar = execFileSync("tar", ["-C", scene, "-cf", "-", "."]);
  const asFolder = {
    "bundle.json": JSON.stringify({ faultsceneBundle: 1, writer: "0.1.0", share: "data" }),
    "report.json": JSON.stringify(reportOf(badPage())),
  };
  return [{ zip: readFileSync(zip) }, { tar }, { gz: gzipSync(tar) }, asFolder, asFolder];
}

function profiles(): Sample[] {
  const kernel = { ph: "X", cat: "kernel", name: "gemm", ts: 10, dur: 5, args: { device: 0, correlation: 1 } };
  const events = [{ ...kernel, cat: "cuda_runtime", name: "cudaLaunchKernel", ts: 1 }, kernel, { ...kernel, ts: 90 }];
  return eachAlone({
    "trace.json": JSON.stringify({ traceEvents: events }),
    "details.csv":
      'Name,Type,Accelerator Core,Start Time(us),Duration(us),Wait Time(us),aic_mte2_ratio\n"a,b",Add,AI_CORE,1,2.5,0,0.9\nc,Mul,AI_CORE,9,1,5,0.1\n',
    "stats.csv": '"Name","Calls","TotalDurationNs","MinNs"\n"gemm",2,4000,1000\n',
    ...filesUnder(shared("data"), /\.csv$/),
  });
}

function programs(): Sample[] {
  return eachAlone({ true: readFileSync(tool("true") ?? process.execPath) });
}

function sources(): Sample[] {
  return eachAlone({
    ...filesUnder(join(ROOT, "test/fixtures"), /\.(?:cu|hip|cpp|ll|mlir|ttir|ttgir|ptx)$/),
    "a.ptx": readFileSync(join(ROOT, "assets/demo/read_pages.ptx")),
    "a.ll": 'define i32 @f(i32 %a) {\nentry:\n  %b = add i32 %a, 1 ; "x"\n  ret i32 %b\n}\n',
    "a.mlir": 'module {\n  func.func @f(%a: i32) -> i32 {\n    %0 = arith.addi %a, %a : i32 loc("a.py":1:2)\n  }\n}\n',
    "crash.sh": '# Crash reproducer for clang version 14\n "/usr/bin/clang" "-cc1" "-D" "A=\\"b\\"" "a-1f.cpp"\n',
  });
}

const ascendFolders = () =>
  (["brief", "norm", "detail"] as const).map((level) => filesUnder(writeAscendFolder(scratch(), level).folder));

export const KINDS: Record<string, { target: Target; samples(): Sample[] }> = {
  "nvidia-cores": { target: "explain", samples: () => eachAlone(filesUnder(fixture("cores"), /\.gz$/)) },
  "nvidia-scenes": { target: "explain", samples: nvidiaScenes },
  "ascend-dumps": { target: "explain", samples: ascendFolders },
  "compiler-scenes": { target: "explain", samples: compilerScenes },
  triton: { target: "explain", samples: tritonFiles },
  "amd-files": { target: "explain", samples: amdFiles },
  logs: {
    target: "explain",
    samples: () => [
      ...linesQuotedInTests(/^(?:logs|correlate|group|frameworks|compilers|vendors\/(?:amd|ascend))\/.*\.ts$/),
      ...eachAlone(filesUnder(fixture(), /\.log$/)),
      ...eachAlone(filesUnder(shared("cases"), /\.log$/)),
    ],
  },
  "pytorch-records": {
    target: "explain",
    samples: () => ["nan", "memory"].flatMap((name) => eachAlone(filesUnder(fixture(name), /\.json$/))),
  },
  hccl: { target: "explain", samples: hcclLogs },
  "flight-recorder": { target: "explain", samples: flightRecorderDumps },
  stacks: { target: "explain", samples: stacksFiles },
  archives: { target: "explain", samples: archives },
  bundling: { target: "bundle", samples: () => [filesUnder(ascendScene()), filesUnder(realScene())] },
  tensors: {
    target: "compare",
    samples: () => [...eachAlone(filesUnder(fixture("fuzz/tensors"))), ...ascendFolders()],
  },
  profiles: { target: "profile", samples: profiles },
  programs: { target: "scan", samples: programs },
  sources: { target: "source", samples: sources },
  "tool-output": {
    target: "toolOutput",
    samples: () => [
      ...linesQuotedInTests(/^(?:doctor|compilers|vendors\/ascend\/health)\/.*\.ts$/),
      ...eachAlone(filesUnder(shared("data"), /(?:smi|info).*\.txt$/)),
    ],
  },
};
