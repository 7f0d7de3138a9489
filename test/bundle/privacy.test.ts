/** Bundles logs whose error lines hold private things, and searches every byte of the result. */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { bundle, redactReport } from "../../src/bundle/bundle.js";
import { KnownSecrets, Scrubber } from "../../src/bundle/scrubber.js";
import { explain } from "../../src/explain/explain.js";
import type { ShareLevel } from "../../src/model/common.js";
import { renderMarkdown } from "../../src/render/markdown/report.js";
import { renderBundleSummary } from "../../src/render/terminal/bundle.js";
import { fixture, folderOf, scratch } from "../support/cli.js";
import { filesIn } from "./marks.js";

async function bundled(path: string, share: ShareLevel) {
  const out = join(scratch(), "report.zip");
  await bundle(path, { share, out });
  const files = await filesIn(out);
  return { report: JSON.parse(String(files["report.json"])), bytes: Object.entries(files).flat().join("\n") };
}

describe("what once got through", () => {
  test.each([
    ["host-c10d.log", "data", /gpu-a17|\.dc2|example\.net/],
    ["host-peers.log", "data", /zebra/],
    ["folders.log", "data", /client\d|customers/i],
    ["client6/job.log", "symbols", /client6/],
    ["prompt.log", "code", /came back|positive/],
  ] as const)("%s at level %s", async (name, share, secret) => {
    const { report, bytes } = await bundled(fixture(`privacy/${name}`), share);
    expect(report.findings).toHaveLength(1);
    expect(secret.exec(bytes)?.[0]).toBeUndefined();
  });

  test("a relative folder goes too", async () => {
    const report = await explain([fixture("privacy/client6/job.log")]);
    report.findings[0]!.evidence[0]!.file = "client6/job.log";
    expect(JSON.stringify(await redactReport(report, "data"))).not.toContain("client6");
  });

  test("keys go from the Markdown, and from a log among a scene's files", async () => {
    // Put together here, so that no scanner takes this file for a leak.
    const keys = [
      ["aws_secret_access_key", `MADEUP1/${"a".repeat(32)}`].join(" = "),
      `wandb login ${"0123456789".repeat(4)}`,
      "{'api_key': ['MADEUP2aaaa']}",
      "Oncall.Team@Example.Com",
    ];
    const line = ["RuntimeError: CUDA error: out of memory", ...keys].join(" ; ");
    const log = folderOf({ "keys.log": line });
    const markdown = renderMarkdown(await redactReport(await explain([log]), "data"));
    expect(markdown.match(/<token>|<user>/g)).toEqual(["<token>", "<token>", "<token>", "<user>"]);
    const scrubber = new Scrubber(new KnownSecrets());
    expect(scrubber.mask(line)).not.toMatch(/MADEUP|0123456789|Oncall/);
  });
});

test("a dry run prints every text that the JSON holds", async () => {
  const job = fixture("jobs/recorded/absent");
  const printed = renderBundleSummary(await bundle(job), { colour: false });
  const texts: string[] = [];
  JSON.stringify((await bundled(job, "symbols")).report, (_, value) => {
    if (typeof value === "string") texts.push(...value.split("\n"));
    return value;
  });
  expect(texts.length).toBeGreaterThan(30);
  expect(texts.filter((text) => !printed.includes(text))).toEqual([]);
});

/** `@` stands for what is planted. */
const ERRORS = [
  "RuntimeError: CUDA error: an illegal memory access was encountered @",
  "ERROR @ failed: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB @",
  "[rank2]: RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer @",
  "n:11:22 [0] misc/socket.cc:49 NCCL WARN socketProgress: Connection closed by remote peer @",
  "torch.distributed.DistNetworkError: The client socket has timed out after 900s while trying to connect to (@, 29500).",
  'Traceback (most recent call last):\n  File "/x/site-packages/flash_attn/a.py", line 3, in f\nRuntimeError: cannot use @ here',
  'Traceback (most recent call last):\n  File "train.py", line 3, in main\nValueError: no such record: @',
  "EZ9999: [PID: 12] 2025-09-19-07:42:16.416.145 NPU function error: call aclnnAdd failed for @, error code is 507015",
  "Memory access fault by GPU node-1 (Agent handle: 0x1276c00) on address 0x7fffa0e51000. Reason: @.",
  "k.cu(3): error: cannot open source file @\nnvcc fatal   : Unsupported gpu architecture @",
  "terminate called after throwing an instance of 'std::runtime_error'\n  what():  cuBLAS failed on @",
];
/** `#` stands for a random word. */
const NAMES = ["#", "#_#", "'#'", "#::#()", "`#`", "user=#", '{"customer": "#"}'];
const PLACES = [
  ...["#", "#-044", "#17", "#.#.example", "gpu-1.#.de", "[#]:4411", "#<40122>", "#@#", "tcp://#:29500"],
  ...["/mnt/#/m.pt", "/opt/#/#", "/usr/lib/#/a.so", "#/m.pt", "data/#/m.pt", "'/mnt/Big #/m.pt'", "~/#", "D:\\#\\m.pt"],
  ...[
    "s3://#/#/m.pt",
    "file:///#/m.pt",
    "A=/a/b:/#/lib",
    "/x/site-packages/#/a.py",
    "key #",
    "--password #",
    "#+#/#==",
  ],
];

test("random names, hosts, paths and keys reach no bundle that must not hold them", async () => {
  const word = fc
    .stringMatching(/^[g-z]{2}[qxz][a-z]{3,8}$/)
    .chain((text) => fc.constantFrom(text, text.toUpperCase(), `${text}7`));
  const planting = (forms: string[]) =>
    fc.array(fc.tuple(fc.constantFrom(...forms), fc.noBias(word), fc.noBias(word)), { minLength: 4, maxLength: 6 });
  const cases = fc.oneof(
    fc.tuple(fc.constant("minimal" as const), planting([...NAMES, ...PLACES])),
    fc.tuple(fc.constant("symbols" as const), planting(PLACES)),
  );
  const property = fc.asyncProperty(fc.constantFrom(...ERRORS), cases, async (error, [share, plants]) => {
    const texts = plants.map(([form, first, rest]) => form.replace("#", first).replaceAll("#", rest));
    const folder = folderOf({ [`${plants[0]![1]}/job.log`]: `${error.replaceAll("@", texts.join(" "))}\n` });
    const { report, bytes } = await bundled(join(folder, readdirSync(folder)[0]!), share);
    expect(report.findings[0] ?? report.ending).toBeDefined();
    expect(plants.flatMap(([, ...words]) => words).filter((planted) => bytes.includes(planted))).toEqual([]);
  });
  await fc.assert(property, { numRuns: Number(process.env.FUZZ_RUNS ?? 20), endOnFailure: true });
});
