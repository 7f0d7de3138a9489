/** What the probe notes beside launches: copies, fills and waits. */
import { expect, test } from "vitest";
import { withKernelDriver } from "../support/driver.js";
import { watchedPython } from "./support.js";

test("copies, fills and waits are noted in order, with their lines and what a small upload brought", () => {
  const body = `side, event = gpu.get("cuStreamCreate", 1), gpu.get("cuEventCreate", 0)
gpu.call("cuMemsetD32_v2", gpu.out, 0x01020304, ctypes.c_size_t(5))
gpu.call("cuEventRecord", event, None)
gpu.call("cuStreamWaitEvent", side, event, 0)
gpu.call("cuMemcpyHtoD_v2", gpu.out, gpu.cache, ctypes.c_size_t(8))
gpu.synchronize()
gpu.fault()`;
  const done = watchedPython(body, { env: withKernelDriver() });
  const { transfers, waits, nonBlocking, since, sm } = done.json("history.json");
  const [, fill, fromDevice, upload] = transfers;
  expect({ since, sm }).toEqual({ since: "0", sm: [90] });
  expect(fill).toMatchObject({ kind: "fill", bytes: 20, pattern: "04030201", stream: "0x1" });
  expect(done.json("probe.json").frames[fill.stack.at(-1)]).toMatchObject({ line: 4 });
  // The host cannot read what the program passed as its memory, and the program must not die of our trying.
  expect(fromDevice.content).toBeUndefined();
  expect(Buffer.from(upload.content, "hex").readInt32LE(4 * 37)).toBe(900_000_000);
  expect(waits).toEqual([
    { time: expect.any(String), waiter: nonBlocking[0], on: "0x1", upTo: expect.any(String) },
    { time: expect.any(String), upTo: expect.any(String) },
  ]);
  expect(BigInt(waits[0].upTo)).toBeGreaterThan(BigInt(fill.time));
});

test("a record that has lost its start says since when it is whole", () => {
  const body = `for _ in range(1100): gpu.call("cuMemsetD32_v2", gpu.out, 0, ctypes.c_size_t(1))
gpu.fault()`;
  const { transfers, since } = watchedPython(body, { flags: ["--no-core"] }).json("history.json");
  expect(transfers).toHaveLength(1024);
  expect(since).toBe(transfers[0].time);
});

test("every stream that does not block is known, wherever its handle lies", () => {
  const body = `import random
random.seed(1)
def create(flags):
    ctypes.CDLL(None).malloc(random.randrange(9000))
    return hex(gpu.get("cuStreamCreate", flags).value)
print(*[create(1) for _ in range(300) if create(0)], end="")
gpu.fault()`;
  const done = watchedPython(body, { env: withKernelDriver() });
  expect(done.json("history.json").nonBlocking.sort()).toEqual(done.stdout.split(" ").sort());
});
