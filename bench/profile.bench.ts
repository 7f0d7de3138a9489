/** `profile` on a 1 GB PyTorch trace, beside Python's json module adding up the same kernels. */
import { appendFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { FAULTSCENE, race } from "./measure.js";
import { scratch } from "./scratch.js";

const PEER = `
import collections, json, sys
totals = collections.Counter()
for event in json.load(open(sys.argv[1]))["traceEvents"]:
    if event.get("cat") == "kernel": totals[event["name"]] += event["dur"]`;

/** What PyTorch writes for one operator: its host event, the launch call, the kernel and two flow marks. */
function launch(id: number): string {
  const at = (offset: number) => `"ts": ${(7319936321599.66 + 40 * id + offset).toFixed(3)}`;
  const name = `void at::native::vectorized_elementwise_kernel<${id % 500}, at::native::CUDAFunctor_add<c10::BFloat16> >(int)`;
  const events = [
    `"ph": "X", "cat": "cpu_op", "name": "aten::add_", "pid": 1399, "tid": 1399,\n ${at(0)}, "dur": 30.1,\n "args": {"External id": ${id}, "Input Dims": [[8, 256, 512], []]}`,
    `"ph": "X", "cat": "kernel", "name": "${name}", "pid": 0, "tid": 7,\n ${at(20 + (id % 3) * 50)}, "dur": 4.736,\n "args": {"device": 0, "stream": 7, "correlation": ${id}, "grid": [2048, 1, 1], "block": [128, 1, 1]}`,
    `"ph": "f", "id": ${id}, "pid": 0, "tid": 7, ${at(20)},\n "cat": "ac2g", "name": "ac2g", "bp": "e"`,
    `"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 1399, "tid": 1399,\n ${at(5)}, "dur": 12.5,\n "args": {"cbid": 211, "correlation": ${id}}`,
    `"ph": "s", "id": ${id}, "pid": 1399, "tid": 1399, ${at(5)},\n "cat": "ac2g", "name": "ac2g"`,
  ];
  return events.map((event) => `  {\n    ${event}\n  },\n`).join("");
}

const folder = scratch();
const trace = join(folder, "trace.json");
appendFileSync(trace, '{\n  "schemaVersion": 1,\n  "traceEvents": [\n');
for (let id = 1; statSync(trace).size < 2 ** 30; id += 1000) {
  appendFileSync(trace, Array.from({ length: 1000 }, (_, step) => launch(id + step)).join(""));
}
appendFileSync(trace, "  {}\n  ]\n}\n");
const commands = { faultscene: [FAULTSCENE, "profile", trace], "Python json": ["python3", "-c", PEER, trace] };
console.table(race(commands, Number(process.env.ROUNDS ?? 3)));
