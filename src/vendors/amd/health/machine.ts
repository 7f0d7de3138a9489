/** What ROCm's and SCALE's tools say of the GPUs. */
import { join } from "node:path";
import type { Host } from "../../../host/files.js";
import { type Machine, type Tool, toolOutput } from "../../../platform/health.js";
import { driverTargets, rocmFolder, scaleFolder } from "../installation.js";

/** SCALE has renamed its tools twice. */
const SCALE_TOOLS = ["redscaleinfo", "hsainfo", "hsakmtinfo", "scaleinfo", "scalediag", "hsasysinfo", "hsakmtsysinfo"];

export interface AmdGpu {
  /** "gfx942". */
  target: string;
  name?: string;
}

export function amdTools(host: Host): Tool[] {
  const scale = scaleFolder(host);
  return [
    { program: "rocminfo", folders: [join(rocmFolder(host), "bin")] },
    ...SCALE_TOOLS.map((program) => ({ program, folders: scale ? [join(scale, "bin")] : [] })),
  ];
}

export function parseRocminfo(text: string): AmdGpu[] {
  return text.split(/^ *Agent \d+[ \t]*$/m).flatMap((agent) => {
    const target = /^[ \t]*Name:\s+(gfx\w+)/m.exec(agent)?.[1];
    return target ? [{ target, name: /^[ \t]*Marketing Name: +(.*\S)/m.exec(agent)?.[1] }] : [];
  });
}

export function parseScaleinfo(text: string): AmdGpu[] {
  return [...text.matchAll(/^Device \d+ \([^)]*\): (.*) - (gfx\w+)/gm)].map(([, name, target = ""]) => ({
    target,
    name,
  }));
}

/** The GPUs that a runtime has opened, which proves that the driver works. */
export function openedGpus(machine: Machine): AmdGpu[] {
  const output = (name: string) => toolOutput(machine, name)?.output ?? "";
  const lists = [parseRocminfo(output("rocminfo")), parseScaleinfo(output("scaleinfo") || output("redscaleinfo"))];
  return lists.find((gpus) => gpus.length > 0) ?? [];
}

export function amdGpus(machine: Machine): AmdGpu[] {
  const opened = openedGpus(machine);
  return opened.length > 0 ? opened : driverTargets(machine).map((target) => ({ target }));
}
