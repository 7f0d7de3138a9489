import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { redactReport } from "../../src/bundle/bundle.js";
import { KnownSecrets, maskedChunks, Scrubber } from "../../src/bundle/scrubber.js";
import { memorySource } from "../../src/formats/bytes.js";
import type { ShareLevel } from "../../src/model/common.js";
import type { Finding } from "../../src/model/report.js";
import { badPage, bare, reportOf } from "../render/samples.js";

// Put together here, so that no scanner takes this file for a leak.
const TOKEN = ["hf", "a1B2c3D4e5F6g7H8i9J0"].join("_");
const KEY = ["-----BEGIN RSA", "PRIVATE KEY-----"].join(" ");

const shared = async (finding: Finding, level: ShareLevel) =>
  (await redactReport(reportOf(finding), level)).findings[0];
const quoted = async (text: string, level: ShareLevel, more: Partial<Finding> = {}) =>
  (await shared(bare({ evidence: [{ text }], ...more }), level)).evidence[0].text;

describe("at every level", () => {
  test.each([
    [`login with ${TOKEN}`, "login with <token>"],
    ["WANDB_API_KEY=0123abcd4567 python", "WANDB_API_KEY=<token> python"],
    ['{"password": "two words"}', '{"password": "<token>"}'],
    ["serve --api-key abc123xyz --port 80", "serve --api-key <token> --port 80"],
    ["Authorization: Bearer abcdefgh1234", "Authorization: Bearer <token>"],
    [`${KEY}\nMIIEowIBAAKCAQEAxyz0123\n-----END`, `${KEY}<token>-----END`],
    [`GET https://${["me", "hunter22"].join(":")}@files.example.com/a`, "GET https://<token>@<host>/a"],
    ["peer 192.0.2.7<4711> and [2001:db8::7]:80", "peer <address><4711> and [<address>]:80"],
    ["link 02:00:5e:10:00:01 is down", "link <address> is down"],
    ["gpu-7.rack2.example.com closed", "<host> closed"],
    ["trainer9:71:82 [0] NCCL WARN trainer9 lost", "<host>:71:82 [0] NCCL WARN <host> lost"],
    ['File "/home/mallory/acme/train.py", by mallory', 'File "<path>/train.py", by <user>'],
    ["/home/mallory/env/lib/site-packages/torch/nn.py", "<path>/site-packages/torch/nn.py"],
    ["C:\\Users\\mallory\\acme\\k.cu(3)", "<path>\\k.cu(3)"],
    ["/mnt/acme/run1/k.cu:3", "<path>/k.cu:3"],
    [
      "|  0  N/A  N/A   1169   C   ...lory/acme/bin/python     612MiB |",
      "|  0  N/A  N/A   1169   C   <path>     612MiB |",
    ],
    ["Uuid:   GPU-0123456789abcdef", "Uuid:   <id>"],
    ["login1.hpc.example.ac.uk and db-07.fra.example.de", "<host> and <host>"],
    [
      `post to ${["https://hooks.slack.com/services", "T01234567", "B01234567", "a".repeat(24)].join("/")}`,
      "post to <token>",
    ],
    [`key ${["lin", "api", "a1B2".repeat(10)].join("_")}`, "key <token>"],
    [
      "/opt/kestrel/lib/k.so and /usr/lib/python3/dist-packages/kestrel/a.py",
      "/opt/<path>/lib/k.so and /usr/lib/python3/dist-packages/<path>/a.py",
    ],
    ["write to mallory@example.com", "write to <user>"],
  ])("%s", async (line, expected) => {
    expect(await quoted(line, "data")).toBe(expected);
  });

  test.each([
    "see https://pytorch.org/docs/stable/notes/cuda.html and /usr/include/c++/12/vector",
    "max_tokens=4096000 tokenizer=llama token = next(stream)",
    "cuDNN version 9.10.2.21, libcublas.so.12.4.5.8, at 12:30:45 on 0000:c6:00.0",
    "self.model.net, layer1.weight.data, ld.global.ca and run-2.test.py",
    "std::face::add read 4 bytes/s at 0x7f00 in ld.param.local",
  ])("%s stays", async (line) => {
    expect(await quoted(line, "data")).toBe(line);
  });

  test("a version of four numbers stays, and an address does not", async () => {
    const fact = (label: string, value: string) => ({ label, value, share: "minimal" as const });
    const environment = [fact("nvidia-curand", "10.3.5.147"), fact("MASTER_ADDR", "192.0.2.7")];
    const finding = await shared(bare({ environment, facts: [fact("from", "192.0.2.8")] }), "minimal");
    const values = [...finding.environment!, ...finding.facts!].map(({ value }) => value);
    expect(values).toEqual(["10.3.5.147", "<host>", "<address>"]);
  });

  test("folders with spaces go whole", async () => {
    const { stack } = await shared(bare({ stack: [{ file: "/Users/Ann Lee/Secret Plan (2)/k.py" }] }), "data");
    expect(stack).toEqual([{ file: "<path>/k.py" }]);
  });
});

describe("free text", () => {
  test("loses tensor values, and what follows from them, below level data", async () => {
    const finding = badPage();
    finding.suspects = ["900000000 times 1024 is 921600000000, which wrapped to -1817968640 in 32 bits"];
    finding.evidence = [{ text: "bad page 0x35a4e900" }];
    const { cause, suspects, evidence } = await shared(finding, "code");
    expect(cause).toMatchObject({
      text: "`page_table[37]` is <value>; `cache` has 16 rows",
      element: { value: "<value>" },
    });
    expect(suspects).toEqual(["<value> times <value> is <value>, which wrapped to <value> in 32 bits"]);
    expect(evidence[0].text).toBe("bad page <value>");
    expect((await shared(finding, "data")).cause).toEqual(finding.cause);
  });

  test("loses source, IR and command lines below level code", async () => {
    const stack = [{ file: "k.cu", line: 3, source: "assert(price < limit); // for acme_deal" }];
    const lines = [
      "k.cu:3: Assertion `price < limit' failed for acme_deal",
      "  12 | int x = 1;",
      "%3 = arith.addi %1, %2",
      "0. Program arguments: clang -DRATE=7",
      "f(y);",
      "  ^~~",
    ];
    expect((await quoted(lines.join("\n"), "symbols", { stack })).split("\n")).toEqual([
      "k.cu:3: Assertion `<source>' failed for name1",
      "<source>",
      "<source>",
      "0. Program arguments: <withheld>",
      "<source>",
      "  ^~~",
    ]);
    expect(await quoted(lines.join("\n"), "code", { stack })).toBe(lines.join("\n"));
  });

  test("loses names at level minimal, even those that no field has", async () => {
    const line =
      "cudaErrorIllegalAddress: out of memory in acme::rank_ads, 'kestrel', _ZN4acme3fooEv and price(out[3]) of pricing.cu";
    expect(await quoted(line, "minimal", { arguments: [{ name: "out" }] })).toBe(
      "cudaErrorIllegalAddress: out of memory in name1::name2, 'name3', name4 and name5(name6[3]) of name7.cu",
    );
  });

  test("loses a plain name that the summary quotes, and keeps a compiler's own names", async () => {
    expect(await quoted("for process kestrel", "minimal", { summary: "in `kestrel`" })).toBe("for process name1");
    const summary = "gcc crashed: internal compiler error in force_constant_size, at gimplify.cc:740";
    const evidence = [{ text: "k.c:3:1: internal compiler error: in force_constant_size, at gimplify.cc:740" }];
    expect((await shared(bare({ category: "compiler-crash", summary, evidence }), "minimal")).summary).toBe(summary);
  });

  test("loses a name of any length", async () => {
    const name = `k<${"int, ".repeat(20_000)}int>`;
    expect(await quoted(`${name} trapped`, "minimal", { kernel: { name } })).toBe("kernel1 trapped");
  });

  test("drops advice about what is withheld, and keeps the rest", async () => {
    const advice = ["Check `kestrel`.", "Run /mnt/acme/x.sh again.", "Read `~/ascend/log`."];
    const finding = bare({ arguments: [{ name: "kestrel" }], advice });
    expect((await shared(finding, "minimal")).advice).toEqual([advice[2]]);
    expect((await shared(finding, "symbols")).advice).toEqual([advice[0], advice[2]]);
  });

  test("keeps below level code only the words that are known to be public", async () => {
    const line = "kestrel failed on gpu-node-17 in get_device_count of kestrel_ads/misc/socket.cc, see misc/socket.cc";
    expect(await quoted(line, "symbols")).toBe(
      "name2 failed on name1 in get_device_count of <path>/misc/socket.cc, see misc/socket.cc",
    );
  });

  test("says that stand-ins are stand-ins, where there are any", async () => {
    const notes = async (text: string) =>
      (await redactReport(reportOf(bare({ summary: text })), "minimal")).notes.join();
    expect(await notes("kestrel failed")).toContain("stand-ins");
    expect(await notes("the launch failed")).not.toContain("stand-ins");
  });

  test("a signature at level minimal does not depend on names", async () => {
    const named = (name: string) => bare({ summary: `${name} trapped`, kernel: { name }, signature: name });
    const [a, b] = [await shared(named("gather"), "minimal"), await shared(named("scatter"), "minimal")];
    expect([a.summary, a.signature]).toEqual(["kernel1 trapped", b.signature]);
  });
});

describe("files", () => {
  function masked(bytes: Buffer, binary: boolean) {
    const known = new KnownSecrets();
    known.add("host", "trainer9");
    const file = memorySource(bytes, "file");
    return Buffer.concat([...maskedChunks(file, new Scrubber(known).search(file, binary))]);
  }

  test("are masked at the same length, so offsets hold", () => {
    const core = Buffer.from("\x7fELF\0/home/mallory/acme/k.cu\0trainer9\0\x01", "latin1");
    expect(masked(core, true).toString("latin1")).toBe("\x7fELF\0/xxxx/xxxxxxx/xxxx/k.cu\0xxxxxxxx\0\x01");
  });

  test("a home folder that has no file after it is masked in a core too", () => {
    expect(masked(Buffer.from("\0/home/mallory/acme\0k.cu\0"), true).toString()).toBe("\0/xxxx/xxxxxxx/xxxx\0k.cu\0");
  });

  test("JSON still parses", () => {
    const json = JSON.stringify({
      key: `${KEY}\nMIIEowIBAAKCAQEAxyz0123\n`,
      path: "C:\\Users\\tom\\new\\a.py",
      token: 12345678,
    });
    expect(JSON.parse(masked(Buffer.from(json), false).toString()).key).toBe(`${KEY}\n${"x".repeat(23)}\n`);
    expect(masked(Buffer.from(json), false).toString()).not.toMatch(/om|ew/);
  });

  test("a secret is found wherever it falls among the chunks", () => {
    fc.assert(
      fc.property(fc.integer({ min: -TOKEN.length - 1, max: 1 }), (shift) => {
        const bytes = Buffer.alloc((1 << 20) + 64);
        bytes.write(TOKEN, (1 << 20) + shift);
        expect(masked(bytes, true).indexOf("x".repeat(TOKEN.length))).toBe((1 << 20) + shift);
      }),
      { numRuns: 30 },
    );
  });

  test("a tensor of noise is left as it is", () => {
    const noise = Buffer.alloc(16 << 20);
    for (let at = 0, state = 1; at < noise.length; at += 4) {
      state = Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) + at;
      noise.writeInt32LE(state | 0, at);
    }
    expect(masked(noise, true).equals(noise)).toBe(true);
  });
});

test("an unknown level is refused", async () => {
  await expect(shared(bare({}), "all")).rejects.toThrow('`share` is "all", and must be one of minimal');
});
