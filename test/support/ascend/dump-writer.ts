/** Writes exception dumps as CANN does. It shares no code, and no protobuf library, with the reader. */
import protobuf from "protobufjs";

const SCHEMA = `
syntax = "proto3";
message Shape { repeated uint64 dim = 1; }
message Pair { string name = 1; string value = 2; }
message Input {
  int32 type = 1; int32 format = 2; Shape shape = 3; uint64 size = 5; Shape original = 6; uint32 slot = 10; uint32 kind = 11;
}
message Output { int32 type = 1; int32 format = 2; Shape shape = 3; uint64 size = 6; Shape original = 7; uint32 slot = 12; }
message Space { uint64 size = 3; uint32 slot = 4; }
message Header {
  string version = 1; uint64 time = 2; repeated Output outputs = 3; repeated Input inputs = 4; string name = 6;
  repeated Pair attributes = 7; repeated Space spaces = 8; string log = 9;
}`;
const Header = protobuf.parse(SCHEMA).root.lookupType("Header");

const TYPES = { float32: 1, float16: 2, int8: 3, int32: 7, int64: 8, bfloat16: 27, int4: 28 };
const FORMATS = { NCHW: 0, ND: 2, NC1HWC0: 3, FRACTAL_Z: 4, FRACTAL_NZ: 29 };
const KINDS = { general: 1, input: 2, tiling: 7 };

export interface DumpTensor {
  /** A number stands for that many bytes, which the caller appends. */
  data: ArrayBufferView | number;
  type?: keyof typeof TYPES;
  format?: keyof typeof FORMATS;
  shape?: number[];
  original?: number[];
  slot?: number;
  kind?: keyof typeof KINDS;
}

export interface DumpContents {
  inputs?: DumpTensor[];
  outputs?: DumpTensor[];
  spaces?: DumpTensor[];
  name?: string;
  attributes?: Record<string, string>;
  log?: string;
}

export const bytesOf = (view: ArrayBufferView) => Buffer.from(view.buffer, view.byteOffset, view.byteLength);

export function dumpBytes({
  inputs = [],
  outputs = [],
  spaces = [],
  name,
  attributes = {},
  log,
}: DumpContents): Buffer {
  const record = ({ data, type, format, shape, original, slot, kind }: DumpTensor) => ({
    type: type && TYPES[type],
    format: type && FORMATS[format ?? "ND"],
    shape: shape && { dim: shape },
    original: original && { dim: original },
    size: typeof data === "number" ? data : data.byteLength,
    slot: slot || undefined,
    kind: KINDS[kind ?? "input"],
  });
  const header = Header.encode({
    version: "2.0",
    time: 1767000000000000,
    inputs: inputs.map(record),
    outputs: outputs.map(record),
    spaces: spaces.map(record),
    attributes: Object.entries(attributes).map(([key, value]) => ({ name: key, value })),
    name,
    log,
  }).finish();
  const payloads = [...inputs, ...outputs, ...spaces].flatMap(({ data }) =>
    typeof data === "number" ? [] : bytesOf(data),
  );
  return Buffer.concat([bytesOf(BigUint64Array.of(BigInt(header.length))), header, ...payloads]);
}
