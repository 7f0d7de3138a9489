/** Sums up an Ascend exception dump of 2 GiB, beside NumPy loading each tensor whole as msaicerr does. */
import { spawnSync } from "node:child_process";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dumpBytes } from "../test/support/ascend/dump-writer.js";
import { FAULTSCENE, measure } from "./measure.js";
import { scratch } from "./scratch.js";

const ROW = Float32Array.from({ length: 1 << 20 }, (_, at) => Math.sin(at));
const ROWS = 512;
const NUMPY = `
import sys, numpy as np
with open(sys.argv[1], "rb") as file:
    file.seek(8 + int.from_bytes(file.read(8), "little"))
    values = np.fromfile(file, np.float32)
print(values.min(), values.max(), np.isnan(values).sum(), np.isinf(values).sum())`;

const folder = scratch();
const dump = join(folder, "MatMul.MatMul.7.20260105093010200");
writeFileSync(
  dump,
  dumpBytes({ inputs: [{ data: ROWS * ROW.byteLength, type: "float32", shape: [ROWS, ROW.length] }] }),
);
for (let row = 0; row < ROWS; row++) appendFileSync(dump, new Uint8Array(ROW.buffer));
const hasNumpy = spawnSync("python3", ["-c", "import numpy"]).status === 0;
const commands = {
  "faultscene explain": [FAULTSCENE, "explain", dump],
  ...(hasNumpy && { NumPy: ["python3", "-c", NUMPY, dump] }),
};
for (const [name, command] of Object.entries(commands)) {
  const { seconds, cpuSeconds, peakMegabytes } = measure(command);
  console.log(`${name}: ${seconds.toFixed(1)} s, ${cpuSeconds.toFixed(1)} CPU s, ${peakMegabytes.toFixed(0)} MB`);
}
