import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { describe, expect, it, onTestFinished } from "vitest";
import { sceneOf } from "../explain/support.js";
import { assertLine } from "../logs/support.js";
import { BIN, faultscene, scratch } from "../support/cli.js";
import { condaTool, describeWith } from "../support/needs.js";

const DECODE = `
import sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
print(MessageToJson(ExportLogsServiceRequest.FromString(sys.stdin.buffer.read())))`;

const ENCODE = `
import sys
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
partial = {"rejected_log_records": int(sys.argv[1]), "error_message": "too old"}
sys.stdout.buffer.write(ExportLogsServiceResponse(partial_success=partial).SerializeToString())`;

const { folder } = sceneOf(scratch(), assertLine(1), {
  process: { host: "node7", rank: 3 },
  created: "2026-12-25T06:00:00Z",
});

type Answer = number | ((response: ServerResponse) => unknown);

/** Runs a command against a local server that gives these statuses in turn, and no answer once they are used up. */
async function sendWith([command, ...rest]: string[], statuses: Answer[]) {
  const requests: { request: IncomingMessage; body: Buffer }[] = [];
  const server = createServer(async (request, response) => {
    requests.push({ request, body: await buffer(request) });
    const status = statuses[requests.length - 1];
    if (typeof status === "function") status(response);
    else if (status) response.writeHead(status).end();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const env = {
    ...process.env,
    OTEL_EXPORTER_OTLP_HEADERS: "authorization=Bearer%20abc",
    OTEL_SERVICE_NAME: "trainer",
    OTEL_RESOURCE_ATTRIBUTES: "service.name=other, team=a%2Cb,host.name=login",
  };
  const outcome = await promisify(execFile)(BIN, [command!, "--otlp", url, ...rest], { env }).catch((error) => error);
  return { requests, outcome };
}

const send = (...statuses: Answer[]) => sendWith(["group", folder], statuses);

describe("run --otlp", () => {
  const failing = ["run", "--out", scratch(), "--", "sh", "-c", 'echo "$0" >&2; exit 7', assertLine(1)];

  it("sends the scene's finding, without the code that it quotes", async () => {
    const { requests, outcome } = await sendWith(failing, [200]);
    expect([outcome.code, requests.length]).toEqual([7, 1]);
    expect(requests[0]!.body.toString()).toContain("device-assert in nll_loss_kernel");
    expect(requests[0]!.body.toString()).not.toContain("n_classes");
  });

  it.each([
    ["refuses", [401], /sent 0 of 1.*401/],
    ["never answers", [], /has not answered/],
  ])("ends as the program did when the collector %s", async (_, statuses, warning) => {
    expect((await sendWith(failing, statuses)).outcome).toMatchObject({
      code: 7,
      stderr: expect.stringMatching(warning),
    });
  });

  it("sends nothing of a healthy run", async () => {
    expect(await sendWith(["run", "--", "true"], [200])).toMatchObject({ requests: [], outcome: { stderr: "" } });
  });
});

describe("--otlp", () => {
  it("posts to the standard path with the standard headers, and again when the collector is busy", async () => {
    const { requests, outcome } = await send(503, 200);
    expect([requests.length, outcome.stderr]).toEqual([2, ""]);
    expect(requests[1]!.request.url).toBe("/v1/logs");
    expect(requests[1]!.request.headers).toMatchObject({
      "content-type": "application/x-protobuf",
      authorization: "Bearer abc",
    });
    expect(requests[1]!.body.toString()).not.toContain("n_classes");
  });

  it("still prints the result when the collector refuses, and fails", async () => {
    const { outcome } = await send(401);
    expect(outcome).toMatchObject({
      code: 2,
      stdout: expect.stringContaining("1 fault"),
      stderr: expect.stringMatching(/sent 0 of 1.*401/),
    });
  });

  it("tries again after a dropped connection, and no sooner than it is asked to", async () => {
    let [allowed, came] = [0, 0];
    const { outcome } = await send(
      (response) => response.destroy(),
      (response) => {
        allowed = Date.now() + 1990;
        response.writeHead(429, { "retry-after": "2" }).end();
      },
      (response) => {
        came = Date.now();
        response.end();
      },
    );
    expect([outcome.stderr, came >= allowed]).toEqual(["", true]);
  });

  it("gives up when it is asked to wait long", async () => {
    const later = new Date(Date.now() + 3_600_000).toUTCString();
    const { requests, outcome } = await send((response) => response.writeHead(503, { "retry-after": later }).end());
    expect([requests.length, outcome.stderr]).toEqual([1, expect.stringMatching(/sent 0 of 1.*503.*a wait of 3\d+ s/)]);
  });

  it("refuses what is not an HTTP address", () => {
    expect(faultscene(["group", folder, "--otlp", "collector:4317"])).toMatchObject({ status: 2, stdout: "" });
  });
});

describeWith({ "opentelemetry-proto": condaTool("otlp", "python") }, "the official protocol definitions", (found) => {
  it.each([
    [1, 2, /sent 0 of 1.*rejected the rest: too old/],
    [0, undefined, /^$/],
  ])("encode an answer of 200 that rejects %i", async (rejected, code, warning) => {
    const body = execFileSync(found["opentelemetry-proto"], ["-c", ENCODE, String(rejected)]);
    const answer = (response) => response.writeHead(200, { "content-type": "application/x-protobuf" }).end(body);
    const { requests, outcome } = await send(answer);
    expect([requests.length, outcome.code, outcome.stderr]).toEqual([1, code, expect.stringMatching(warning)]);
  });

  it("decode what is sent", async () => {
    const { requests } = await send(200);
    const decoded = execFileSync(found["opentelemetry-proto"], ["-c", DECODE], {
      input: requests[0]!.body,
      encoding: "utf8",
    });
    const [{ resource, scopeLogs }] = JSON.parse(decoded).resourceLogs;
    expect(Object.fromEntries(resource.attributes.map(({ key, value }) => [key, value.stringValue]))).toEqual({
      "service.name": "trainer",
      "host.name": "node7",
      team: "a,b",
    });
    expect(scopeLogs[0].logRecords).toMatchObject([
      {
        timeUnixNano: `${Date.parse("2026-12-25T06:00:00Z")}000000`,
        severityNumber: "SEVERITY_NUMBER_ERROR",
        eventName: "faultscene.finding",
        body: { stringValue: "device-assert in nll_loss_kernel" },
        attributes: expect.arrayContaining([{ key: "faultscene.rank", value: { intValue: "3" } }]),
      },
    ]);
  });
});
