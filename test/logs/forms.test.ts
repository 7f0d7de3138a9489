import { expect, it } from "vitest";
import { explain } from "../../src/explain/explain.js";
import { group } from "../../src/group/group.js";
import { fixture } from "../support/cli.js";
import { assertLine, findingsIn } from "./support.js";

const LINES = [
  assertLine(4),
  "Traceback (most recent call last):",
  '  File "train.py", line 88, in step',
  "RuntimeError: CUDA error: device-side assert triggered",
].map((line) => `[rank1]: ${line}`);
const TEXT = LINES.join("\n");
const XML = TEXT.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll('"', "&quot;");

it.each([
  ["a JSON field beside the message", JSON.stringify({ msg: "step failed", exc_info: TEXT })],
  ["a nested field", JSON.stringify({ message: "step failed", error: { stack_trace: TEXT } })],
  ["a list, in a record with no message", JSON.stringify({ event: "crash", lines: LINES })],
  ["JUnit's text", `<testsuite><testcase name="t"><failure message="x">${XML}</failure></testcase></testsuite>`],
  ["JUnit's attribute", `<testcase name="t"><error message="${XML.replaceAll("\n", "&#10;")}"/></testcase>`],
  ["JUnit's output", `<system-err><![CDATA[${TEXT}]]></system-err>`],
  [
    "`gh run view --log`",
    LINES.map((line) => `test (3.12)\tRun tests\t2026-03-01T10:00:01.1234567Z ${line}`).join("\n"),
  ],
])("an error is read from %s", async (_, log) => {
  expect(await findingsIn(log)).toMatchObject([
    { category: "device-assert", summary: expect.stringContaining("t >= 0 && t < n_classes"), process: { rank: 1 } },
  ]);
});

it.each([
  JSON.stringify({ msg: "request done", prompt: "what does CUDA out of memory mean" }),
  '<testcase name="test_text[CUDA out of memory]"><skipped message="CUDA out of memory"/></testcase>',
])("and none from %s", async (log) => {
  expect(await findingsIn(log)).toEqual([]);
});

it.each(["json-exc-info.jsonl", "json-error-field.jsonl", "json-stack-trace.jsonl", "junit.xml", "gh-run-view.log"])(
  "%s holds rank 1's assert",
  async (name) => {
    const summary = expect.stringContaining("srcIndex < srcSelectDimSize");
    const { findings } = await explain([fixture("log-forms", name)]);
    expect(findings).toMatchObject([{ category: "device-assert", summary, process: { rank: 1 } }]);
  },
);

it("a fleet's syslog holds a fault for each host and day", async () => {
  const log = fixture("log-forms", "three-hosts.log");
  const hosts = ["node1", "node2", "node3"];
  expect((await explain([log])).findings).toMatchObject(hosts.map((host) => ({ process: { host } })));
  expect((await group([log])).groups).toMatchObject([{ count: 3, hosts: hosts.map((host) => ({ host })) }]);
});
