/** Sends faults to an OpenTelemetry collector as log records, over OTLP/HTTP. */
import { unescape as percentDecode } from "node:querystring";
import { setTimeout as sleep } from "node:timers/promises";
import type { Occurrence } from "../model/group.js";
import { InputError, messageOf } from "../util/errors.js";
import { encodeLogs } from "./otlp-encoding.js";

const BATCH_RECORDS = 1000;
const TIMEOUT_MS = 10_000;
const RETRY_DELAYS_MS = [250, 1000];
/** The statuses after which the protocol lets a client try again. */
const BUSY = new Set([429, 502, 503, 504]);

/** Throws `InputError`, saying how many were sent, if the collector cannot be reached or refuses them. */
export async function sendOtlp(url: URL, occurrences: Occurrence[], env = process.env): Promise<void> {
  const headers = headersFrom(env.OTEL_EXPORTER_OTLP_LOGS_HEADERS ?? env.OTEL_EXPORTER_OTLP_HEADERS ?? "");
  for (let sent = 0; sent < occurrences.length; sent += BATCH_RECORDS) {
    try {
      await post(url, headers, encodeLogs(occurrences.slice(sent, sent + BATCH_RECORDS), new Date()));
    } catch (error) {
      const reason = messageOf((error as Error).cause ?? error) || messageOf(error);
      throw new InputError(`sent ${sent} of ${occurrences.length} findings to ${url.origin}${url.pathname}: ${reason}`);
    }
  }
}

function headersFrom(list: string): Headers {
  const headers = new Headers({ "content-type": "application/x-protobuf" });
  for (const pair of list.split(",").filter((part) => part.trim())) {
    const [name = "", ...value] = pair.split("=");
    try {
      headers.set(name.trim(), percentDecode(value.join("=").trim()));
    } catch {
      // The runtime's own message would print the value, which is a secret.
      throw new InputError("OTEL_EXPORTER_OTLP_HEADERS must be name=value pairs with commas between");
    }
  }
  return headers;
}

async function post(url: URL, headers: Headers, body: Uint8Array): Promise<void> {
  for (const delay of [...RETRY_DELAYS_MS, undefined]) {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "error" });
    await response.body?.cancel();
    if (response.ok) return;
    if (delay === undefined || !BUSY.has(response.status)) {
      throw new Error(`it answered ${response.status} ${response.statusText}`);
    }
    await sleep(delay);
  }
}
