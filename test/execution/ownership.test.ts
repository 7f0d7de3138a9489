import { describe, expect, test } from "vitest";
import { MemoryMap } from "../../src/execution/memory-map.js";
import { TorchMemory } from "../../src/execution/tensor-owners.js";

const BASE = 0x7f0000000000n;
const hex = (offset: number) => `0x${(BASE + BigInt(offset)).toString(16)}`;
const ms = (count: number) => BigInt(count) * 1_000_000n;
const block = { address: hex(0), bytes: 4096 };
const event = (at: number, freed: boolean, bytes = 4096) => ({ ...block, bytes, time: String(ms(at)), freed });
const tensor = (name: string, offset: number, count: number, view = false) => ({
  name,
  address: hex(offset),
  dtype: "float32",
  elementBytes: 4,
  shape: [count],
  strides: [1],
  view,
});

describe("the tensor that owned an address at a launch", () => {
  const ownerOf = ({ events = [], tensors = [tensor("x", 0, 1024)], pointers = [], graph, since = 0, pools = [] }) =>
    new TorchMemory({
      tensors,
      allocator: { blocks: [block], graphPools: pools, events, tracedSince: String(ms(since)) },
    }).ownerAt(BASE + 2048n, { enqueued: ms(10), graph }, pointers);

  test("is named when its block has been held since before the launch", () => {
    expect(ownerOf({ events: [event(5, false)] }).tensor.name).toBe("x");
  });

  test("is not a later tensor in the same memory, and has the bounds of the earlier block", () => {
    const events = [event(5, false, 3000), event(11, true, 3000), event(12, false)];
    expect(ownerOf({ events })).toEqual({ start: BASE, bytes: 3000 });
  });

  test("is none when the memory was free at the launch, or the trace began after it", () => {
    expect(ownerOf({ events: [event(5, true), event(12, false)] })).toBeUndefined();
    expect(ownerOf({ since: 11 })).toBeUndefined();
  });

  test("is a view only if the kernel was pointed at that view", () => {
    const tensors = [tensor("x", 0, 1024), tensor("tail", 1024, 768, true)];
    expect(ownerOf({ tensors, pointers: [BASE] }).tensor.name).toBe("x");
    expect(ownerOf({ tensors, pointers: [BASE + 1024n] }).tensor.name).toBe("tail");
  });

  test("is, in a graph's own pool, the owner at the capture", () => {
    const events = [event(1, false, 3000), event(3, true, 3000), event(4, false)];
    expect(ownerOf({ events, pools: [block], graph: { captured: ms(2) } })).toEqual({ start: BASE, bytes: 3000 });
  });
});

describe("the memory that an address lay in", () => {
  const allocation = (more) => ({ ...block, kind: "device", device: 0, context: "0x1", allocated: "1", ...more });
  const regionOf = (allocations, hostMemory = []) =>
    new MemoryMap({ allocations, hostMemory }, {}).regionAt(BASE + 8n, { time: 10n, device: 0 });

  test.each([
    [undefined, [allocation({})], []],
    [undefined, [allocation({ freed: "11" })], []],
    ["freed", [allocation({ freed: "9" })], []],
    ["other-device", [allocation({ device: 1 })], []],
    ["host", [], [block]],
  ])("has the state %s for %j %j", (state, allocations, hostMemory) => {
    expect(regionOf(allocations, hostMemory).buffer.state).toBe(state);
  });

  test("is unknown if it was allocated only later, or was freed and is now the host's", () => {
    expect(regionOf([allocation({ allocated: "11" })])).toBeUndefined();
    expect(regionOf([allocation({ freed: "9" })], [block])).toBeUndefined();
  });

  test.each([
    ["freed", "the header of a thread's heap", 0n, 0n, 0x21000],
    [undefined, "the inside of a thread's heap", 0n, 0x1000n, 0x21000],
    [undefined, "a mapping that fills the gap", 0n, 0n, 64 << 20],
    [undefined, "a mapping on no heap's boundary", 32n << 20n, 0n, 0x21000],
  ])("has the state %s if it was freed and is now %s", (state, _, shift, offset, bytes) => {
    const start = 0x7f8918000000n + shift;
    const address = `0x${start.toString(16)}`;
    const allocations = [allocation({ address, bytes: 64 << 20, freed: "9" })];
    const memory = new MemoryMap({ allocations, hostMemory: [{ address, bytes }] }, {});
    expect(memory.regionAt(start + offset, { time: 10n, device: 0 })?.buffer.state).toBe(state);
  });

  test.each([
    ["another GPU's memory", { allocations: [allocation({ device: 1 })], peerAccess: true }, "other-device"],
    ["the host's memory", { hostMemory: [block], pageableAccess: true }, "host"],
  ])("is not blamed for being %s where the GPU can reach that, unless it faulted there", (_, state, blame) => {
    const stateWith = (address: string) =>
      new MemoryMap({ allocations: [], hostMemory: [], faultRecord: { pages: [{ address }] }, ...state }, {}).regionAt(
        BASE,
        { time: 10n, device: 0 },
      )?.buffer.state;
    expect([stateWith(hex(1 << 20)), stateWith(hex(0))]).toEqual([undefined, blame]);
  });

  test("spans the chunks of an expandable segment that touch", () => {
    const chunks = [-4096, 0, 4096, 12288].map((offset) => allocation({ kind: "mapped", address: hex(offset) }));
    expect(regionOf(chunks)).toMatchObject({ start: BASE - 4096n, bytes: 3 * 4096 });
  });
});
