import { expect, test } from "vitest";
import { Program } from "../../../../../src/vendors/nvidia/isa/emulator/program.js";
import { packed, record, region } from "../../../../support/execution.js";
import { describeWith, tool } from "../../../../support/needs.js";
import { compile, ENTRY, loadKernel, openCubin, sourceOf } from "../../isa/cubins.js";
import { diagnoseInWords } from "./truth.js";

const [INPUT, OUTPUT] = [0x7f00_0000_0000n, 0x7f20_0000_0000n];
const { regionAt, read } = record([], [region(INPUT, Int32Array.of(-1, 0, 5, 0, 1_000_003)), region(OUTPUT, 4096)]);

describeWith({ nvcc: tool("nvcc") }, "an innocent element is not blamed", ({ nvcc }) => {
  const cubin = openCubin(compile(nvcc, sourceOf("sass", "blame.cu"), 90));

  test.each([
    ["neighbour", "missing-bounds-check"],
    ["wrapAround", "missing-bounds-check"],
    ["hash", undefined],
    ["stride", undefined],
  ])("in %s", (name, kind) => {
    const kernel = loadKernel(cubin, name);
    const program = new Program(90, kernel.codeAt);
    let pc = ENTRY;
    while (program.at(Number(pc))!.instruction.name !== "STG") pc += 16n;
    const launch = { grid: [2, 1, 1], blockDim: [32, 1, 1], parameterBytes: packed(INPUT, OUTPUT, 2e9).parameters };
    const { access, cause } = diagnoseInWords({ ...kernel, ...launch, fault: "address", pc, regionAt, read });
    expect(access.address).toBeDefined();
    expect([cause?.kind, cause?.element]).toEqual([kind, undefined]);
  });
});
