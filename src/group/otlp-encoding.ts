/** Faults as an `ExportLogsServiceRequest`, and its answer. Field numbers are those of opentelemetry-proto's logs/v1 and common/v1. */
import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { version } from "../host/installation.js";
import type { Occurrence } from "../model/group.js";
import type { Category } from "../model/report.js";
import { buckets } from "../util/lists.js";

const SEVERITY_ERROR = 17;
/** Their summaries may quote source text or a tensor's values. */
const QUOTES_USER_DATA = new Set<Category>(["device-assert", "compile-error", "compiler-crash", "accuracy"]);

type Attributes = Record<string, string | number | undefined>;

export function encodeLogs(occurrences: Occurrence[], given: Attributes, now: Date): Uint8Array {
  const request = new BinaryWriter();
  const release = version();
  for (const [host, faults] of buckets(occurrences, ({ process }) => process.host ?? "")) {
    message(request, 1, (resourceLogs) => {
      // The sender's own host name is not that of a fault elsewhere.
      const resource = { "service.name": "faultscene", ...given, ...(host && { "host.name": host }) };
      message(resourceLogs, 1, (writer) => attributes(writer, 1, resource));
      message(resourceLogs, 2, (scopeLogs) => {
        message(scopeLogs, 1, (scope) => text(text(scope, 1, "faultscene"), 2, release));
        for (const fault of faults) message(scopeLogs, 2, (writer) => logRecord(writer, fault, now));
      });
    });
  }
  return request.finish();
}

/** The `partial_success` of an `ExportLogsServiceResponse`. */
export function decodeAnswer(bytes: Uint8Array): { rejected: number; reason: string } {
  const partial = fieldIn(bytes, 1, WireType.LengthDelimited)?.bytes() ?? new Uint8Array();
  return {
    rejected: Number(fieldIn(partial, 1, WireType.Varint)?.int64() ?? 0),
    reason: fieldIn(partial, 2, WireType.LengthDelimited)?.string() ?? "",
  };
}

/** A reader that stands at the field's value. */
function fieldIn(bytes: Uint8Array, wanted: number, wantedType: WireType): BinaryReader | undefined {
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len; ) {
    const [field, type] = reader.tag();
    if (field === wanted && type === wantedType) return reader;
    reader.skip(type, field);
  }
  return undefined;
}

function logRecord(writer: BinaryWriter, fault: Occurrence, now: Date): void {
  const { category, kernel, process } = fault;
  const body = QUOTES_USER_DATA.has(category) ? `${category}${kernel ? ` in ${kernel}` : ""}` : fault.summary;
  timestamp(writer, 1, Date.parse(fault.time ?? ""));
  writer.tag(2, WireType.Varint).int32(SEVERITY_ERROR);
  text(writer, 3, "ERROR");
  message(writer, 5, (value) => text(value, 1, body));
  attributes(writer, 6, {
    "faultscene.signature": fault.signature,
    "faultscene.category": category,
    "faultscene.vendor": fault.vendor,
    "faultscene.kernel": kernel,
    "faultscene.job": process.job,
    "faultscene.rank": process.rank,
    "faultscene.device": process.device,
    "faultscene.device_id": process.deviceId,
    "faultscene.device_name": process.deviceName,
    "faultscene.path": fault.path,
    "process.pid": process.pid,
  });
  timestamp(writer, 11, now.getTime());
  text(writer, 12, "faultscene.finding");
}

function attributes(writer: BinaryWriter, field: number, values: Attributes): void {
  for (const [key, value] of Object.entries(values)) {
    if (value === undefined) continue;
    message(writer, field, (pair) => {
      message(text(pair, 1, key), 2, (any) =>
        typeof value === "string" ? text(any, 1, value) : any.tag(3, WireType.Varint).int64(BigInt(value)),
      );
    });
  }
}

function timestamp(writer: BinaryWriter, field: number, milliseconds: number): void {
  if (milliseconds > 0) {
    writer.tag(field, WireType.Bit64).fixed64(BigInt.asUintN(64, BigInt(milliseconds) * 1_000_000n));
  }
}

function text(writer: BinaryWriter, field: number, value: string): BinaryWriter {
  return writer.tag(field, WireType.LengthDelimited).string(value);
}

function message(writer: BinaryWriter, field: number, fill: (inner: BinaryWriter) => unknown): void {
  fill(writer.tag(field, WireType.LengthDelimited).fork());
  writer.join();
}
