/** `explain` on the scenes of a stuck job of 1,024 ranks, beside a program that only parses their stacks. */
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { type ProcessStacks, STACKS_FILE, stacksText } from "../src/frameworks/processes/stacks/file.js";
import { SceneWriter } from "../src/scene/writer.js";
import { FAULTSCENE, race } from "./measure.js";
import { scratch } from "./scratch.js";

const [RANKS, STUCK_RANK, THREADS, FRAMES] = [1024, 777, 12, 16];
const READ_AND_PARSE = `
const fs = require("fs"), root = process.argv[1];
for (const name of fs.readdirSync(root)) JSON.parse(fs.readFileSync(root + "/" + name + "/stacks.json", "utf8"));`;

const frames = <Frame>(frame: Frame): Frame[] => Array.from({ length: FRAMES }, () => frame);

function rankOf(rank: number): ProcessStacks {
  const pid = 1000 + THREADS * rank;
  const callers = frames({ function: "train", file: "/app/train.py", line: 30 });
  const collective = { function: "all_reduce", file: "/site-packages/torch/distributed/distributed_c10d.py", line: 1 };
  const threads = Array.from({ length: THREADS }, (_, at) => ({
    ...{ id: pid + at, name: "python", asleep: 600, inPlace: 600, inFunction: 600 },
    python: at > 0 ? [] : rank === STUCK_RANK ? callers : [collective, ...callers],
    native: frames({ library: "libtorch_cpu.so", function: "c10d::ProcessGroupGloo::runLoop", pc: "0x1000" }),
  }));
  const member = { rank, size: RANKS, job: "job", thread: pid, groups: 1, usesDevice: false };
  return { pid, parent: 1, name: "python", member, threads };
}

function scenesOf(ranksInEach: number): string {
  const root = scratch();
  const all = Array.from({ length: RANKS }, (_, rank) => rank);
  const others = [{ ranks: all.filter((rank) => rank !== STUCK_RANK), call: "all_reduce", waited: 600, still: 600 }];
  for (let rank = 0; rank < RANKS; rank += ranksInEach) {
    const folder = join(root, `stuck-${rank}`);
    mkdirSync(folder);
    const process = { rank, host: `node${rank >> 3}`, job: "7" };
    const scene = new SceneWriter(folder, { vendor: "none", level: "norm", command: ["torchrun"], process });
    const processes = all.slice(rank, rank + ranksInEach).map(rankOf);
    const job = { job: "job", size: RANKS };
    scene.write(STACKS_FILE, stacksText({ trigger: "timeout", time: scene.manifest.created, job, processes, others }));
    const timeouts = processes.flatMap(({ member }) =>
      member?.rank === STUCK_RANK
        ? []
        : `[rank${member?.rank}]: RuntimeError: [gloo/transport/tcp/unbound_buffer.cc:78] Timed out waiting 600000ms for recv operation to complete\n`,
    );
    scene.write(
      { path: "output.log", role: "log", share: "data" },
      "step 1: loss 0.5\n".repeat(200) + timeouts.join(""),
    );
    scene.update({ complete: true });
  }
  return root;
}

console.log("| Scenes | Command | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|---|");
for (const ranksInEach of [8, 1]) {
  const folder = scenesOf(ranksInEach);
  const commands = {
    "read and parse in Node.js": [process.execPath, "-e", READ_AND_PARSE, folder],
    "faultscene explain": [FAULTSCENE, "explain", folder],
  };
  for (const [name, { seconds, cpuSeconds, peakMegabytes }] of Object.entries(race(commands, 3))) {
    const figures = [seconds.toFixed(2), cpuSeconds.toFixed(2), peakMegabytes.toFixed(0)];
    console.log(`| ${RANKS / ranksInEach} | ${name} | ${figures.join(" | ")} |`);
  }
}
