/** A recording made up for a test, where a real scene cannot show the case. */

import { vi } from "vitest";
import type { ExecutionRecord, Launch, Region } from "../../src/execution/record.js";
import * as records from "../../src/execution/record.js";
import { memorySource } from "../../src/formats/bytes.js";
import { openScene } from "../../src/scene/open.js";
import { SceneWriter } from "../../src/scene/writer.js";
import { hex } from "../../src/util/units.js";
import { scratch } from "./cli.js";

export function launch(symbol: string, fields: Partial<Launch> = {}): Launch {
  const defaults = {
    cooperative: false,
    dynamicSharedBytes: 0,
    stream: 0n,
    stack: [],
    inGraph: false,
    finished: false,
  };
  return { symbol, grid: [1, 1, 1], blockDim: [32, 1, 1], time: 0n, ...defaults, ...fields };
}

export function region(start: bigint, content: ArrayBufferView | number, buffer: Region["buffer"] = {}): Region {
  const bytes = typeof content === "number" ? content : content.byteLength;
  const saved = typeof content === "number" ? undefined : memorySource(new Uint8Array(content.buffer), "buffer");
  return {
    start,
    bytes,
    saved,
    bounds: buffer.shape ? "tensor" : "allocation",
    buffer: { address: hex(start), bytes, ...buffer },
  };
}

export function record(
  launches: Launch[],
  regions: Region[] = [],
  fields: Partial<ExecutionRecord> = {},
): ExecutionRecord {
  const regionAt = (address: bigint) => regions.find(({ start, bytes }) => address >= start && address - start < bytes);
  return {
    trigger: "core",
    launches,
    saved: [],
    regionAt,
    read(address, bytes) {
      const { start = 0n, saved } = regionAt(address) ?? {};
      return saved && Number(address - start) + bytes <= saved.size
        ? saved.read(Number(address - start), bytes)
        : undefined;
    },
    history: () => undefined,
    declaredParameters: () => undefined,
    ...fields,
  };
}

/** Lays out arguments as a kernel sees them. A bigint takes 8 bytes, and a number 4. */
export function packed(...values: (bigint | number | Buffer)[]): Pick<Launch, "parameters" | "layout"> {
  const parameters = Buffer.alloc(4096);
  let end = 0;
  const layout = values.map((value) => {
    const bytes = Buffer.isBuffer(value)
      ? value
      : Buffer.from((typeof value === "bigint" ? BigInt64Array.of(value) : Int32Array.of(value)).buffer);
    const alignment = Math.min(bytes.length, 8);
    const offset = Math.ceil(end / alignment) * alignment;
    end = offset + bytes.copy(parameters, offset);
    return { offset, bytes: bytes.length };
  });
  return { parameters: parameters.subarray(0, end), layout };
}

/** Writes a scene that holds these, and has `openRecord` give `made` for it. */
export function sceneWith(
  made: ExecutionRecord,
  { core, regions = [], source }: { core?: Buffer; regions?: Region[]; source?: string },
) {
  const writer = new SceneWriter(scratch(), {
    vendor: "nvidia",
    level: "norm",
    command: ["faults"],
    process: { pid: 7 },
  });
  if (core) writer.write({ path: "core", role: "core", share: "data" }, core);
  if (source) writer.write({ path: "faults.cu", role: "source", share: "code", origin: "/tmp/app/faults.cu" }, source);
  for (const { start, saved } of regions.filter((each) => each.saved)) {
    writer.write({ path: hex(start), role: "buffer", share: "data", address: hex(start) }, saved.read(0, saved.size));
  }
  writer.update({ complete: true });
  vi.spyOn(records, "openRecord").mockReturnValue(made);
  return openScene(writer.folder);
}
