import { InvalidArgumentError, Option } from "commander";

export function otlpOption(): Option {
  return new Option("--otlp <url>", "also send the findings to an OpenTelemetry collector, over OTLP/HTTP").argParser(
    endpoint,
  );
}

/** A bare address gets the protocol's standard path. */
function endpoint(address: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw new InvalidArgumentError("It must be an address such as http://collector:4318.");
  if (url.username || url.password) throw new InvalidArgumentError("Give credentials in OTEL_EXPORTER_OTLP_HEADERS.");
  if (url.pathname === "/") url.pathname = "/v1/logs";
  return url;
}
