/** Lines that wrap a program's output: a JSON record, or a test report's XML. */
import { decodeXML } from "entities/decode";

export interface Unwrapped {
  /** May be several lines. */
  text: string;
  stamp?: string;
  groups: Record<string, string | undefined>;
}

const MESSAGE_FIELDS = ["log", "message", "MESSAGE", "msg", "textPayload"];
/** What a server was asked, or a model answered, may well quote an error. */
const PAYLOAD_FIELD = /^_|prompt|completion|^(?:content|input|question|answer|instruction)$/i;
const MAX_DEPTH = 4;

const JUNIT_TAG =
  /<\/?(?<tag>testsuites?|testcase|failure|error|skipped|system-(?:out|err))\b(?<attributes>(?:\s+[\w:-]+="[^"]*")*)\s*\/?>|<!\[CDATA\[|\]\]>/g;
const HAS_MARKUP = /&(?:lt|gt|amp|quot|apos|#\d+|#x\w+);|<\/?(?:test(?:suite|case)|failure|system-|error[ >]|!\[CDATA)/;

export function unwrap(raw: string): Unwrapped | undefined {
  if (raw.startsWith('{"') || raw.startsWith('{ "')) return jsonRecord(raw);
  return HAS_MARKUP.test(raw) ? { text: decodeXML(raw.replace(JUNIT_TAG, textOfTag)), groups: {} } : undefined;
}

/** A test's name and the reason that it was skipped are no errors. */
function textOfTag(_: string, tag: string | undefined, attributes = ""): string {
  const message = tag === "failure" || tag === "error" ? /\smessage="([^"]*)"/.exec(attributes)?.[1] : undefined;
  return message ? `\n${message}\n` : "\n";
}

/** Docker's json-file, `journalctl -o json`, and what log shippers and structured loggers write. */
function jsonRecord(raw: string): Unwrapped | undefined {
  let record: Record<string, unknown>;
  try {
    record = JSON.parse(raw);
  } catch {
    return undefined;
  }
  const field = (...names: string[]) =>
    names.map((name) => record[name]).find((value): value is string => typeof value === "string");
  const message = field(...MESSAGE_FIELDS);
  const stamp = field("time", "timestamp", "@timestamp", "asctime");
  const others = sentencesIn(record, MAX_DEPTH).filter((text) => text !== message && text !== stamp);
  // A record of metrics has no message, and is read as it stands.
  if (message === undefined && others.length === 0) return undefined;
  const rank = typeof record.rank === "number" ? String(record.rank) : field("rank");
  const groups = { host: field("_HOSTNAME", "hostname", "host"), pid: field("_PID"), rank };
  const texts = message === undefined ? others : [message, ...others];
  return { text: texts.map((text) => text.replace(/\r?\n$/, "")).join("\n"), stamp, groups };
}

function sentencesIn(value: unknown, depth: number): string[] {
  if (typeof value === "string") return value.includes(" ") ? [value] : [];
  if (typeof value !== "object" || value === null || depth === 0) return [];
  return Object.entries(value).flatMap(([name, inner]) =>
    PAYLOAD_FIELD.test(name) ? [] : sentencesIn(inner, depth - 1),
  );
}
