/** The registers are those of an emulation, stopped in the loop. */
import { expect, test } from "vitest";
import { Context } from "../../../../../src/vendors/nvidia/explain/analysis/context.js";
import { StoppedWarp } from "../../../../../src/vendors/nvidia/explain/analysis/polling.js";
import { spinOf } from "../../../../../src/vendors/nvidia/explain/analysis/spin.js";
import { Budget } from "../../../../../src/vendors/nvidia/isa/emulator/budget.js";
import { packed, record, region } from "../../../../support/execution.js";
import { describeWith, tool } from "../../../../support/needs.js";
import { compile, ENTRY, loadKernel, openCubin, sourceOf } from "../../isa/cubins.js";

const [WORDS, OUT] = [0x7f00_0000_0000n, 0x7f10_0000_0000n];
const NAMES = [{ name: "words", type: "int*" }, { name: "out" }, { name: "count" }];

describeWith({ nvcc: tool("nvcc") }, "a warp in a loop", ({ nvcc }) => {
  function spinIn(symbol: string, word: number) {
    const kernel = loadKernel(openCubin(compile(nvcc, sourceOf("sass", "spins.cu"), 90)), symbol);
    const { regionAt, read } = record([], [region(WORDS, new Int32Array(64).fill(word)), region(OUT, 4)]);
    const parameters = kernel.parameters.map((parameter, at) => ({ ...parameter, ...NAMES[at] }));
    const launch = { parameters, regionAt, read, parameterBytes: packed(WORDS, OUT, 4).parameters };
    const context = new Context({ ...kernel, ...launch, blockDim: [1, 1, 1], fault: "other", pc: ENTRY }, new Budget());
    let pc = 0;
    const onAccess = ({ step, operand }) => {
      pc = step.pc + 16;
      return operand.space === "global";
    };
    const [warp] = context.emulator().run({ block: [0, 0, 0], watcher: { onAccess } }).warps;
    // An emulated atomic has no result.
    return spinOf(context, new StoppedWarp(warp!.block, 0, 1, (slot) => warp!.read(slot).at(0) ?? word), pc);
  }

  test.each([
    ["counter", "4"],
    ["lock", "0"],
  ])("spins on a %s", (symbol, comparedWith) => {
    const element = { name: "words", index: [1], value: "8" };
    expect(spinIn(symbol, 8)).toMatchObject({ element, comparedWith, isSteady: true });
  });

  test("does not spin if the word lets it go, if it moves on through memory, or if it counts toward an end", () => {
    expect([spinIn("counter", 4), spinIn("lock", 0), spinIn("scan", 8)]).toEqual([undefined, undefined, undefined]);
    expect(spinIn("untilTold", 8)?.isSteady).not.toBe(true);
  });
});
