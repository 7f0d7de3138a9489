/** What finding a cause adds to a report. Each recorded fault runs in a new process, as it does for a user. */
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { readSite } from "../scripts/sass/kept-site.js";
import { diagnose } from "../src/vendors/nvidia/explain/analysis/diagnose.js";
import { median } from "./measure.js";

const SITES = fileURLToPath(new URL("../test/fixtures/causes/sites", import.meta.url));

function timeOne(path: string): void {
  const { site } = readSite(path);
  const [started, cpu] = [performance.now(), process.cpuUsage()];
  diagnose(site);
  const { user, system } = process.cpuUsage(cpu);
  console.log(performance.now() - started, (user + system) / 1000);
}

function timeAll(folder: string): void {
  const times = readdirSync(folder).map((file) => {
    const command = [...process.execArgv, fileURLToPath(import.meta.url), join(folder, file)];
    const [wall = 0, cpu = 0] = execFileSync(process.execPath, command, { encoding: "utf8" }).split(" ").map(Number);
    return { name: basename(file, ".br"), wall, cpu };
  });
  const row = (label: string, wall: number, cpu: number) =>
    `| ${label} | ${wall.toFixed(0)} ms | ${cpu.toFixed(0)} ms |`;
  console.log("| Fault | Wall time | CPU time |\n|---|---|---|");
  console.log(
    row(`Median of ${times.length}`, median(times.map(({ wall }) => wall)), median(times.map(({ cpu }) => cpu))),
  );
  for (const { name, wall, cpu } of times.sort((a, b) => b.wall - a.wall).slice(0, 3)) {
    console.log(row(name, wall, cpu));
  }
}

const [path] = process.argv.slice(2);
if (path) timeOne(path);
else timeAll(SITES);
