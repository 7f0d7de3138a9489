/** What may and may not be concluded of a writer, on what nvcc really compiles. */
import { expect, test } from "vitest";
import { FIND_THE_WRITER } from "../../../../../src/model/advice.js";
import { hex } from "../../../../../src/util/units.js";
import { describeWith, tool } from "../../../../support/needs.js";
import { compile, openCubin, sourceOf } from "../../isa/cubins.js";
import { diagnoseLaunch } from "../analysis/launched.js";
import { MAIN, SIDE, Timeline } from "./timeline.js";

const counting = (first: number, length = 32) => Array.from({ length }, (_, at) => first + at);
const withOne = (value: number, rest = 0) => counting(0).map((at) => (at === 7 ? value : rest));
const UNKNOWN = { writer: undefined, steps: [], advice: FIND_THE_WRITER.index };

describeWith({ nvcc: tool("nvcc") }, "the writer of a bad element", ({ nvcc }) => {
  const cubinFor = (sm: number) => compile(nvcc, sourceOf("sass", "writers.cu"), sm);
  /** `ids` ends as `content`, and its element 7 is asked about. */
  function after(content: number[], work: (gpu: Timeline, ids: bigint) => void, { sm = 90, kind = "device" } = {}) {
    const gpu = new Timeline(cubinFor(sm), sm);
    const ids = gpu.buffer(content, kind);
    work(gpu, ids);
    gpu.stream = MAIN;
    gpu.read(ids);
    return gpu.ask(ids, 7);
  }

  test.each([80, 90, 120])("is followed through changes in place, to the host, on sm_%i", (sm) => {
    const work = (gpu: Timeline, ids: bigint) => {
      gpu.upload(ids, withOne(900));
      gpu.launch("addTo", 1, [ids, 5]);
      gpu.launch("addTo", 1, [ids, 20]);
    };
    expect(after(withOne(925, 25), work, { sm })).toEqual({
      writer: "addTo",
      steps: [
        expect.stringMatching(/^3: `addTo` computed it from element 7 .*\(905\)$/),
        expect.stringMatching(/^2: `addTo` computed it from element 7 .*\(900\)$/),
        "1: a copy from the host brought it, as its element 7",
      ],
      advice: expect.stringMatching(/computed at `job.py:3`, and the data that is copied at `job.py:1`/),
    });
  });

  test("gives the value before a clamp, and not the one that the clamp left", () => {
    const { steps } = after(withOne(500, 500), (gpu, ids) => {
      gpu.upload(ids, withOne(3));
      gpu.launch("atLeast", 1, [ids, 500]);
    });
    expect(steps[0]).toBe("2: `atLeast` computed it from element 7 of its input (3)");
    const kept = after(withOne(900), (gpu, ids) => [gpu.upload(ids, withOne(900)), gpu.launch("atLeast", 1, [ids, 0])]);
    expect(kept).toMatchObject({
      steps: ["2: `atLeast` wrote it back unchanged", expect.any(String)],
      advice: expect.stringContaining("as it is"),
    });
  });

  test("follows the larger term of a sum", () => {
    const { steps } = after(withOne(903, 3), (gpu, ids) => {
      const [starts, strides] = [gpu.buffer(withOne(3, 3)), gpu.buffer(withOne(900))];
      gpu.upload(strides, withOne(900));
      gpu.upload(starts, withOne(3, 3));
      gpu.launch("sum", 1, [starts, strides, ids]);
    });
    expect(steps).toEqual([expect.stringContaining("(900)"), expect.stringMatching(/^1: a copy from the host/)]);
  });

  test.each([
    ["in a grid of a million blocks", "number", 1 << 20, []],
    ["late in a grid-stride loop", "numberAll", 2, [32 << 20]],
  ])("is found %s", (_, kernel, blocks, more) => {
    const gpu = new Timeline(cubinFor(90));
    const all = gpu.buffer(counting(0, 1 << 20));
    gpu.launch(kernel, blocks, [all, 0, ...more]);
    gpu.read(all);
    expect(gpu.ask(all, 700_001).writer).toBe(kernel);
  });

  test("is named though its value cannot be worked out, past a kernel that only reads", () => {
    const work = (gpu: Timeline, ids: bigint) => {
      gpu.launch("wave", 1, [gpu.buffer(128), ids]);
      gpu.launch("sum", 1 << 20, [ids, ids, gpu.buffer(128)]);
    };
    expect(after(withOne(900), work).writer).toBe("wave");
    // The host may write managed memory itself.
    expect(after(withOne(900), work, { kind: "managed" })).toEqual(UNKNOWN);
  });

  test.each([
    ["a kernel whose code was not kept", (gpu, ids) => gpu.launch("addTo", 1, [ids, 1], { hasCode: false })],
    ["a batch of copies", (gpu) => gpu.transfer(0n, 0, { kind: "unknown" })],
    ["a scatter whose places were not saved", (gpu, ids) => gpu.launch("scatter", 1, [gpu.buffer(128), ids, 900])],
    ["a store whose condition was not saved", (gpu, ids) => gpu.launch("markIf", 1, [gpu.buffer(128), ids, 900])],
    [
      "a scatter whose places have changed since",
      (gpu, ids) => {
        const places = gpu.buffer(withOne(0));
        gpu.launch("scatter", 1, [places, ids, 900]);
        gpu.upload(places, withOne(0));
      },
    ],
  ])("is not guessed, nor is corruption, behind %s", (_, between: (gpu: Timeline, ids: bigint) => void) => {
    const behind = (first: (gpu: Timeline, ids: bigint) => void) =>
      after(withOne(900), (gpu, ids) => [first, between].map((work) => work(gpu, ids)));
    expect(behind((gpu, ids) => gpu.launch("wave", 1, [gpu.buffer(128), ids]))).toEqual(UNKNOWN);
    expect(behind((gpu, ids) => gpu.upload(ids, withOne(1)))).toEqual(UNKNOWN);
    expect(behind(() => {})).toEqual(UNKNOWN);
  });

  test("is the scatter whose saved places lead there, and not one whose do not", () => {
    const { steps } = after(withOne(900), (gpu, ids) => {
      gpu.launch("scatter", 1, [gpu.buffer(withOne(7)), ids, 900]);
      gpu.launch("scatter", 1, [gpu.buffer(withOne(8)), ids, 0]);
    });
    expect(steps).toEqual([
      expect.stringMatching(/^1: `scatter` .*since then `scatter` from `job.py:2` .* but not to this/),
    ]);
  });

  test("may be a row of a copy with a pitch, or a fill of 16 bits", () => {
    const { steps } = after(withOne(0x7f017f01), (gpu, ids) => {
      const from = gpu.buffer(1024);
      gpu.transfer(from + 200n, 16, { kind: "fill", pattern: "017f" });
      gpu.transfer(ids, 8, { from: `0x${from.toString(16)}`, rows: { count: 4, toPitch: 12, fromPitch: 100 } });
    });
    expect(steps).toEqual([
      expect.stringMatching(/^2: a copy brought it from .*\(2130804481\)$/),
      "1: a memset set it",
    ]);
  });

  test("is nobody only if the record reaches back to the allocation", () => {
    expect(after(withOne(900), () => {})).toMatchObject({
      steps: [expect.stringContaining("since its memory was allocated")],
    });
    expect(after(withOne(900), (gpu) => Object.assign(gpu, { since: gpu.now }))).toEqual(UNKNOWN);
  });

  test("is not sought further back than a reader that writes the element itself", () => {
    const work = (gpu: Timeline, ids: bigint) => {
      gpu.upload(ids, withOne(1));
      gpu.reader = "ownScratch";
    };
    expect(after(withOne(900), work)).toEqual(UNKNOWN);
  });

  test("may have been given the whole of a tensor of which the reader has a view", () => {
    const gpu = new Timeline(cubinFor(90));
    const all = gpu.buffer(counting(900, 64));
    const view = { address: hex(all + 128n), dtype: "int32", elementBytes: 4, shape: [32], strides: [1], view: true };
    const blocks = [{ address: hex(all), bytes: 256 }];
    gpu.python = { tensors: [view], allocator: { blocks, graphPools: [], events: [], tracedSince: "0" } };
    gpu.launch("number", 2, [all, 900]);
    gpu.read(all + 128n);
    expect(gpu.ask(all, 39).steps).toEqual(["1: `number` stored it"]);
  });

  test("is the block's last owner, where PyTorch's trace has it freed and given out again", () => {
    const { steps } = after(counting(900), (gpu, ids) => {
      const block = { address: hex(ids), bytes: 128 };
      const events = [{ ...block, time: gpu.now, freed: false }];
      gpu.launch("number", 1, [ids, 900]);
      events.push(...[true, false].map((freed) => ({ ...block, time: gpu.now, freed })));
      gpu.python = { allocator: { blocks: [block], graphPools: [], events, tracedSince: "0" } };
    });
    expect(steps).toEqual([
      expect.stringContaining("since its memory was allocated"),
      "1: `number` stored it, for an earlier owner of the memory",
    ]);
  });

  test("is not the copy that brought another value, and the report then sends for guards", () => {
    const gpu = new Timeline(cubinFor(90));
    const ids = gpu.buffer(withOne(900));
    gpu.upload(ids, withOne(1));
    gpu.launch("throughTable", 1, [gpu.buffer(8), 900]);
    gpu.read(ids);
    const steps = ["1: a copy from the host brought 1 there, and something has overwritten it since"];
    expect(gpu.ask(ids, 7)).toEqual({ writer: undefined, steps, advice: expect.stringContaining("run --guard") });
    expect(gpu.ask(ids, 7, true).advice).not.toContain("--guard");
  });

  test("is a copy from pinned memory that the host changed too soon", () => {
    const found = after(withOne(900), (gpu, ids) => gpu.upload(ids, withOne(1), gpu.buffer(128, "pinned")));
    expect(found).toMatchObject({
      writer: "host to device",
      advice: expect.stringMatching(/^Leave the pinned buffer/),
    });
  });

  test("may be a store before the start of the next buffer", () => {
    const { steps } = after(withOne(0x40000000), (gpu, ids) => {
      gpu.launch("wave", 1, [gpu.buffer(128), ids]);
      gpu.launch("shift", 1, [ids + 512n, -128]);
    });
    expect(steps).toEqual(["2: `shift` stored it, 484 bytes before the start of its own buffer"]);
  });

  test("is late only if nothing makes the reader wait for it", () => {
    const late = (order: (gpu: Timeline) => void) =>
      after(withOne(900), (gpu, ids) => {
        gpu.upload(ids, withOne(900));
        gpu.wait(undefined, MAIN);
        gpu.stream = SIDE;
        gpu.launch("number", 1, [ids, 0]);
        order(gpu);
      });
    expect(late(() => {})).toMatchObject({ writer: "host to device", advice: expect.stringContaining("wait_stream") });
    for (const waiter of [MAIN, undefined])
      expect(late((gpu) => gpu.wait(waiter, SIDE)).advice).not.toContain("wait_stream");
    const throughThird = (gpu: Timeline) => [gpu.wait("0x7", SIDE), gpu.wait(MAIN, "0x7")];
    expect(late(throughThird).advice).not.toContain("wait_stream");
  });

  test("overtakes the reader only if nothing makes it wait", () => {
    const later = (order: (gpu: Timeline) => void) => {
      const gpu = new Timeline(cubinFor(90));
      const ids = gpu.buffer(counting(900));
      gpu.launch("wave", 1, [gpu.buffer(128), ids]);
      gpu.read(ids);
      order(gpu);
      gpu.stream = SIDE;
      gpu.launch("number", 1, [ids, 900]);
      return gpu.ask(ids, 7).writer;
    };
    expect([later(() => {}), later((gpu) => gpu.wait(SIDE, MAIN))]).toEqual(["number", "wave"]);
  });

  test("of an index from an atomic is sought for its counter, though the warp has exited", () => {
    const cursor = { content: Int32Array.of(0, 900_000_000), dtype: "int32", shape: [2] };
    const given = { "int* cursor": cursor, "int* list": { content: 256, dtype: "int32", shape: [64] } };
    const found = diagnoseLaunch(openCubin(cubinFor(90)), "append", given, { grid: [2, 1, 1], blockDim: [32, 1, 1] });
    expect(found?.cause?.text).toBe("`cursor[1]` is 900000000; `list` has 64 elements");
    expect(found?.access?.address).toBeUndefined();
  });
});
