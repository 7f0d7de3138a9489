import { setTimeout as sleep } from "node:timers/promises";
import { InvalidArgumentError, Option } from "commander";
import type { Finding } from "../model/report.js";
import { messageOf } from "../util/errors.js";
import { warn } from "./output.js";

const LAST_WAIT_MS = 3000;

export function otlpOption(): Option {
  return new Option("--otlp <url>", "also send the findings to an OpenTelemetry collector, over OTLP/HTTP").argParser(
    endpoint,
  );
}

/** A bare address gets the protocol's standard path. */
function endpoint(address: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new InvalidArgumentError("It must be an address such as http://collector:4318.");
  }
  if (url.username || url.password) throw new InvalidArgumentError("Give credentials in OTEL_EXPORTER_OTLP_HEADERS.");
  if (url.pathname === "/") url.pathname = "/v1/logs";
  return url;
}

/** Throws `InputError` if the collector cannot be reached, or refuses. */
export async function sendFindings(collector: URL, findings: Finding[]): Promise<void> {
  const { occurrenceOf } = await import("../group/occurrences.js");
  const { sendOtlp } = await import("../group/otlp.js");
  await sendOtlp(
    collector,
    findings.map((finding) => occurrenceOf(finding)),
  );
}

/** For `run`, whose status is the program's: a collector that is down or slow costs a warning and a short wait. */
export class BackgroundSender {
  readonly #pending: Promise<void>[] = [];

  constructor(readonly collector: URL) {}

  send(findings: Finding[]): void {
    this.#pending.push(sendFindings(this.collector, findings).catch((error) => warn(messageOf(error))));
  }

  async finish(): Promise<void> {
    const late = sleep(LAST_WAIT_MS, true, { ref: false });
    if ((await Promise.race([Promise.all(this.#pending), late])) === true) {
      warn(`${this.collector.origin} has not answered; \`faultscene group --otlp\` can send the scenes later`);
    }
  }
}
