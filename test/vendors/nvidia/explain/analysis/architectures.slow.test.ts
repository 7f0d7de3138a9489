/** Faults recorded on sm_90, with the same kernels built for other GPUs in place of the recorded code. */

import { expect, test } from "vitest";
import { readSite } from "../../../../../scripts/sass/kept-site.js";
import { Program } from "../../../../../src/vendors/nvidia/isa/emulator/program.js";
import { fixture } from "../../../../support/cli.js";
import { describeWith, tool } from "../../../../support/needs.js";
import { compile, ENTRY, loadKernel, openCubin, sourceOf } from "../../isa/cubins.js";
import { diagnoseInWords } from "./truth.js";

/** By fault: its kernel, and what must be said of it. */
const FAULTS = {
  "csr-warp": ["warpRows", "`columns[6669]` is 70000000000"],
  "through-shuffle": ["broadcast", "`tokens[85]` is 4000000000"],
  "first-level": ["attend", "`sequences[1]` is 30000000"],
  "divided-slot": ["toCache", "`slots[11]` is 9000000007"],
  "sum-of-two": ["tables", "`offsets[2]` is 5000000000"],
  "float-coordinate": ["sample", "`points[77]` is 400000000"],
  "async-copy": ["prefetch", "`rows[99]` is 1900000000"],
  "block-overflow": ["rowSums", "wraps to -2030043136"],
  "scalar-offset": ["slice", "`offset` is 17179869184"],
  underflow: ["differences", "reaches element -1"],
  "null-argument": ["saxpy", "`x` is null"],
  "odd-pointer": ["copyVectors", "starts 4 bytes past a boundary"],
};

describeWith({ nvcc: tool("nvcc") }, "an exited warp on another architecture", ({ nvcc }) => {
  test.each([75, 80, 100, 120])("gets the same cause on sm_%i, as a suspect", (sm) => {
    const cubin = openCubin(compile(nvcc, sourceOf("causes", "causes.cu"), sm));
    for (const [name, [kernel, text]] of Object.entries(FAULTS)) {
      const { site } = readSite(fixture("causes", "sites", `${name}.br`));
      const symbol = cubin.kernels.find((each) => each.name.startsWith(`_Z${kernel.length}${kernel}`))!.name;
      const rebuilt = { ...site, ...loadKernel(cubin, symbol), parameters: site.parameters, warp: undefined };
      const routine = new Program(sm, rebuilt.codeAt).routineAt(Number(ENTRY))!;
      const pcs = Array.from({ length: (routine.end - routine.start) / 16 }, (_, at) => routine.start + 16 * at);
      const accesses = pcs.filter((pc) => routine.step(pc).instruction.memory?.address.space === "global");
      const found = accesses.map((pc) => diagnoseInWords({ ...rebuilt, pc: BigInt(pc) }));
      expect.soft(found.flatMap(({ suspects }) => suspects).join("\n"), name).toContain(text);
      expect(found.flatMap(({ cause, thread }) => cause ?? thread ?? [])).toEqual([]);
    }
  });
});
