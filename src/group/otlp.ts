/** Sends faults to an OpenTelemetry collector as log records, over OTLP/HTTP. */
import { unescape as percentDecode } from "node:querystring";
import { setTimeout as sleep } from "node:timers/promises";
import { chunk } from "es-toolkit/array";
import type { Occurrence } from "../model/group.js";
import { InputError, messageOf } from "../util/errors.js";
import { clip, oneLine } from "../wording/safe-text.js";
import { decodeAnswer, encodeLogs } from "./otlp-encoding.js";

const BATCH_RECORDS = 1000;
const TIMEOUT_MS = 10_000;
const RETRY_DELAYS_MS = [250, 1000];
/** The statuses after which the protocol lets a client try again. */
const BUSY = new Set([429, 502, 503, 504]);
const MAX_REASON = 300;
const MAX_RETRY_AFTER_MS = 30_000;
const DROPPED = new Set(["UND_ERR_SOCKET", "ECONNRESET", "EPIPE"]);

/** Throws `InputError`, saying how many were sent, if the collector cannot be reached or refuses any. */
export async function sendOtlp(url: URL, occurrences: Occurrence[], env = process.env): Promise<void> {
  const headers = headersFrom(env.OTEL_EXPORTER_OTLP_LOGS_HEADERS ?? env.OTEL_EXPORTER_OTLP_HEADERS);
  const resource = Object.fromEntries(pairsIn(env.OTEL_RESOURCE_ATTRIBUTES));
  if (env.OTEL_SERVICE_NAME) resource["service.name"] = env.OTEL_SERVICE_NAME;
  let [accepted, problem] = [0, ""];
  try {
    for (const batch of chunk(occurrences, BATCH_RECORDS)) {
      const { rejected, reason } = decodeAnswer(await post(url, headers, encodeLogs(batch, resource, new Date())));
      accepted += Math.max(0, batch.length - rejected);
      if (rejected > 0) problem = `it rejected the rest${reason && `: ${clip(oneLine(reason), MAX_REASON)}`}`;
    }
  } catch (error) {
    problem = messageOf((error as Error).cause ?? error) || messageOf(error);
  }
  const place = url.origin + url.pathname;
  if (problem) throw new InputError(`sent ${accepted} of ${occurrences.length} findings to ${place}: ${problem}`);
}

/** The `name=value,…` of OpenTelemetry's variables. */
function pairsIn(list = ""): [string, string][] {
  return list.split(",").flatMap((pair): [string, string][] => {
    const [name = "", ...value] = pair.split("=");
    return pair.trim() ? [[percentDecode(name.trim()), percentDecode(value.join("=").trim())]] : [];
  });
}

function headersFrom(list: string | undefined): Headers {
  const headers = new Headers({ "content-type": "application/x-protobuf" });
  try {
    for (const [name, value] of pairsIn(list)) headers.set(name, value);
  } catch {
    // The runtime's own message would print the value, which is a secret.
    throw new InputError("OTEL_EXPORTER_OTLP_HEADERS must be name=value pairs with commas between");
  }
  return headers;
}

/** `Retry-After` holds seconds or a date. */
function askedDelay(response: Response): number {
  const asked = response.headers.get("retry-after") ?? "";
  return (/^\d+$/.test(asked) ? 1000 * Number(asked) : Date.parse(asked) - Date.now()) || 0;
}

/** The body of the answer, if it is protobuf. */
async function post(url: URL, headers: Headers, body: Uint8Array, delays = RETRY_DELAYS_MS): Promise<Uint8Array> {
  const [delay, ...later] = delays;
  const again = (after: number) => sleep(after).then(() => post(url, headers, body, later));
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  let response: Response;
  try {
    response = await fetch(url, { method: "POST", headers, body, signal, redirect: "error" });
  } catch (error) {
    const { code = "" } = ((error as Error).cause ?? {}) as NodeJS.ErrnoException;
    if (delay !== undefined && DROPPED.has(code)) return again(delay);
    throw error;
  }
  if (response.ok && response.headers.get("content-type")?.includes("protobuf")) {
    return new Uint8Array(await response.arrayBuffer());
  }
  await response.body?.cancel();
  if (response.ok) return new Uint8Array();
  const asked = askedDelay(response);
  if (delay !== undefined && BUSY.has(response.status) && asked <= MAX_RETRY_AFTER_MS)
    return again(Math.max(delay, asked));
  const wait = asked > 0 ? `, and asks for a wait of ${Math.ceil(asked / 1000)} s` : "";
  throw new Error(`it answered ${response.status} ${response.statusText}${wait}`);
}
