/** The line that ends each report of `run`. It may be all that is left once a pod or a scratch disk has gone. */
import * as v from "valibot";
import type { Description, LogRule } from "../logs/rule.js";
import { type Frame, Process, Vendor } from "../model/common.js";
import { factsOf } from "../model/facts.js";
import { signatureOf } from "../model/finding.js";
import { splitAtUser, userFrame } from "../model/frames.js";
import { briefKernelName, isCollectiveKernel } from "../model/kernel.js";
import { Category, type Finding } from "../model/report.js";
import { baseName } from "../util/paths.js";
import { shellQuote } from "../util/shell.js";
import { clip } from "../wording/safe-text.js";

/** Fields are only ever added. Any other change needs a new number. */
export const MARKER = "faultscene/1 {";
const MAX_TEXT_LENGTH = 200;
/** What could drive a terminal or be re-encoded, and what would pass for a colour code or a prefix. */
const ESCAPED = /[^ -~]|\[(?=rank\d|[\d;]*[mK])|(?<= pid)=/g;

const Result = v.object({
  category: Category,
  vendor: Vendor,
  ...v.pick(Process, ["rank", "pid", "host"]).entries,
  kernel: v.string(),
  summary: v.string(),
  ...v.entriesFromList(["because", "at", "from"], v.optional(v.string())),
  scene: v.string(),
});
type Result = v.InferOutput<typeof Result>;

/** Holds nothing that the report does not print. Empty with no kernel, since that report was made from the log itself. */
export function resultLine(finding: Finding | undefined, scene: string): string {
  if (!finding?.kernel) return "";
  const { category, vendor, process: { rank, pid, host, stack } = {} } = finding;
  const texts = [briefKernelName(finding.kernel.name), finding.summary, finding.cause?.text];
  const [kernel = "", summary = "", because] = texts.map((text) => text && clip(text, MAX_TEXT_LENGTH));
  const placeOf = ({ file, line }: Frame = {}) => (file && line ? `${baseName(file)}:${line}` : undefined);
  const [at, from] = [splitAtUser(finding.stack ?? []).own[0], userFrame(stack)].map(placeOf);
  const result: Result = { category, vendor, rank, pid, host, kernel, summary, because, at, from, scene };
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return MARKER + JSON.stringify(result).slice(1).replace(ESCAPED, escaped);
}

/** `scene` is as it would be typed in a shell. */
export function describeResult({ category, vendor, rank, pid, host, kernel, summary, scene }: Result): Description {
  return {
    category,
    vendor,
    summary,
    role: category === "hang" && isCollectiveKernel(kernel) ? "aftermath" : "cause",
    // The lines that it was made from say more, where the log has them.
    precedence: -1,
    signature: signatureOf("report", category, kernel),
    kernel: { name: kernel },
    process: { rank, pid, host },
    advice: [
      `This is the report that \`faultscene run\` printed. Its scene has the rest: \`faultscene explain ${scene}\`.`,
    ],
  };
}

export const resultLineRule: LogRule = {
  id: "faultscene/result",
  vendor: "none",
  category: "memory-fault",
  role: "cause",
  // Its text may quote an error that another rule knows.
  precedence: Number.MAX_SAFE_INTEGER,
  isIndirect: true,
  triggers: [MARKER],
  pattern: /(?<head>faultscene\/1 \{"category":"[\w-]+",).*\}/,
  summary: "",
  advice: [],
  source: "docs/logs.md",
  describe({ file, line: { number, text }, groups }) {
    const result = parseResult(text.slice(text.indexOf(MARKER) + MARKER.length - 1, text.lastIndexOf("}") + 1));
    if (!result) return undefined;
    const { at, from, because, scene } = result;
    return {
      ...describeResult({ ...result, scene: shellQuote(scene) }),
      facts: [...factsOf({ at, from }, "symbols"), ...factsOf({ because }, "data")],
      // The rest of the line holds values, which evidence would carry into a bundle of any level.
      evidence: [{ file, line: number, text: `${groups.head} …` }],
    };
  },
};

function parseResult(json: string): Result | undefined {
  try {
    return v.parse(Result, JSON.parse(json));
  } catch {
    return undefined;
  }
}
