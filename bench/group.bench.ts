/** `group` on 10,000 scenes, beside programs that only read their manifests. */
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MANIFEST_NAME, type Manifest, SCENE_FORMAT } from "../src/model/manifest.js";
import { FAULTSCENE, race } from "./measure.js";
import { scratch } from "./scratch.js";

const SCENES = 10_000;
const READ_AND_PARSE = `
const fs = require("fs"), root = process.argv[1];
for (const name of fs.readdirSync(root)) JSON.parse(fs.readFileSync(root + "/" + name + "/scene.json", "utf8"));`;

function manifest(index: number): Manifest {
  const kernel = `kernel_${index % 37}`;
  return {
    faultsceneFormat: SCENE_FORMAT,
    recorder: "0.1.0",
    created: new Date(Date.UTC(2026, 0, 1) + index * 60_000).toISOString(),
    complete: true,
    vendor: "nvidia",
    level: "norm",
    command: ["python", "train.py", "--config", "large.yaml"],
    process: { host: `node${index % 200}`, pid: index, rank: index % 64, job: `${index >> 2}`, device: index % 7 },
    variables: { CUDA_VISIBLE_DEVICES: "0,1,2,3,4,5,6,7", WORLD_SIZE: "64" },
    environment: ["driver", "CUDA", "GPU", "Python", "PyTorch", "Triton"].map((label) => ({
      label,
      value: "1.2.3",
      share: "minimal",
    })),
    files: ["output.log", "core", "launches", "a.bin", "b.bin", "c.bin"].map((path) => ({
      path,
      role: "buffer",
      share: "data",
    })),
    notes: [],
    verdict: {
      category: "memory-fault",
      signature: kernel,
      summary: `\`${kernel}\` read past the end of \`cache\``,
      kernel,
    },
  };
}

const folder = scratch();
for (let index = 0; index < SCENES; index++) {
  mkdirSync(join(folder, `scene-${index}`));
  writeFileSync(join(folder, `scene-${index}`, MANIFEST_NAME), JSON.stringify(manifest(index), null, 1));
}
const results = race(
  {
    "find and cat": ["find", folder, "-name", MANIFEST_NAME, "-exec", "cat", "{}", "+"],
    "read and parse in Node.js": [process.execPath, "-e", READ_AND_PARSE, folder],
    "faultscene group": [FAULTSCENE, "group", folder],
  },
  5,
);
console.log("| Command | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|");
for (const [name, { seconds, cpuSeconds, peakMegabytes }] of Object.entries(results)) {
  console.log(`| ${name} | ${seconds.toFixed(2)} | ${cpuSeconds.toFixed(2)} | ${peakMegabytes.toFixed(0)} |`);
}
