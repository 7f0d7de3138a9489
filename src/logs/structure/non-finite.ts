/** A loss or a norm that turns NaN or infinite, and stays so. */
import type { ByteSource } from "../../formats/bytes.js";
import { countFeeds, textBlocks } from "../../formats/text/blocks.js";
import { factsOf } from "../../model/facts.js";
import { signatureOf } from "../../model/finding.js";
import { evidenceOf } from "../describe.js";
import type { Description, LogLine, LogRule } from "../rule.js";
import { timeIn } from "../time.js";

const METRIC =
  /(?<name>(?:(?:lm|grad|train|total) )?[\w/]{0,30}(?:loss|norm)\w{0,30})['"]?(?: *[:=] *| +)['"]?(?:tensor\()?(?<value>[-+]?(?:nan|inf(?:inity)?)\b|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)/gi;
const STEP = /\b(?:step|iter(?:ation)?|it|batch)s?\b['"]?\W{0,12}(\d+)/i;
/** A best loss starts as infinity, and a scale or a limit is no result. */
const NO_RESULT = /best|min_|max_|scale|clip/i;
/** A scaler of float16 gradients lets a few steps overflow as it finds its scale. */
const MIN_NAN_LOSSES = 2;
const MIN_OTHER_VALUES = 5;
const MAX_METRICS = 256;
const MAX_QUOTED_BYTES = 600;

/** Where a value stands. Its line is decoded only if it is quoted. */
interface Reading {
  value: string;
  line: () => LogLine;
  order: number;
}

interface Series {
  name: string;
  lastGood?: Reading;
  /** Since the last good value. */
  firstBad?: Reading;
  badCount: number;
}

const isBad = (value: string) => /[a-df-z]/i.test(value);

function lineAt(bytes: Buffer, firstNumber: number, offset: number): LogLine {
  const text = bytes.toString("latin1");
  const start = Math.max(text.lastIndexOf("\n", offset), text.lastIndexOf("\r", offset), offset - MAX_QUOTED_BYTES) + 1;
  const [line = ""] = bytes.toString("utf8", Math.max(start, 0), offset + MAX_QUOTED_BYTES).split(/[\r\n]/);
  return { number: firstNumber + countFeeds(bytes, 0, offset), text: line };
}

function seriesIn(source: ByteSource): Series[] {
  const all = new Map<string, Series>();
  let [number, order] = [1, 0];
  for (const { bytes } of textBlocks(source)) {
    const firstNumber = number;
    for (const { groups: { name = "", value = "" } = {}, index } of bytes.toString("latin1").matchAll(METRIC)) {
      const series = all.get(name) ?? { name, badCount: 0 };
      if (all.size < MAX_METRICS) all.set(name, series);
      const reading = { value, order: order++, line: () => lineAt(bytes, firstNumber, index) };
      if (!isBad(value)) Object.assign(series, { lastGood: reading, firstBad: undefined, badCount: 0 });
      else if (series.badCount++ === 0) series.firstBad = reading;
    }
    number += countFeeds(bytes);
  }
  return [...all.values()].filter(({ name }) => !NO_RESULT.test(name));
}

function staysBad({ name, firstBad, badCount }: Series, all: Series[]): boolean {
  if (!firstBad) return false;
  // While some loss is still a number, the weights are too. Trainers log 0 for a loss that was NaN in every step.
  const goesOn = all.some(({ name: other, lastGood, badCount: since }) => {
    const isLater = lastGood !== undefined && lastGood.order > firstBad.order + all.length;
    return /loss$/i.test(other) && since === 0 && isLater && Number(lastGood.value) !== 0;
  });
  const isNanLoss = /loss/i.test(name) && /nan/i.test(firstBad.value);
  return !goesOn && badCount >= (isNanLoss ? MIN_NAN_LOSSES : MIN_OTHER_VALUES);
}

function review(source: ByteSource, tail: LogLine[]): Description | undefined {
  // Most such values are a scaler's passing overflows, which the log's end shows without reading it all again.
  const lastValues = new Map(
    tail.flatMap(({ text }) => [...text.matchAll(METRIC)].map(({ groups = {} }) => [groups.name, groups.value ?? ""])),
  );
  if (lastValues.size > 0 && ![...lastValues.values()].some(isBad)) return undefined;
  const all = seriesIn(source);
  const [first] = all
    .filter((one) => staysBad(one, all))
    .sort((a, b) => Number(a.firstBad?.order) - Number(b.firstBad?.order));
  if (!first?.firstBad) return undefined;
  const { name, firstBad, lastGood, badCount } = first;
  const [bad, good] = [firstBad.line(), lastGood?.line()];
  const at = (line: LogLine) => STEP.exec(line.text)?.[1]?.replace(/^0*(?=\d)/, "step ") ?? `line ${line.number}`;
  const state = /nan/i.test(firstBad.value) ? "NaN" : "infinite";
  return {
    summary: `\`${name}\` ${good ? "turned" : "was"} ${state} at ${at(bad)}, and stayed so`,
    signature: signatureOf("non-finite", name),
    time: timeIn(bad.text).time,
    facts: factsOf({ "last good value": good && `${lastGood?.value}, at ${at(good)}` }, "data"),
    evidence: [
      { ...evidenceOf(source.name, bad), repeats: badCount },
      ...(good ? [evidenceOf(source.name, good)] : []),
    ],
    advice: [
      good
        ? "Checkpoints from that step on are spoilt. Resume from an earlier one, and find the first operation that gives a NaN or an infinity."
        : "No value of it was ever finite: check the first batch, the labels and the dtype.",
    ],
  };
}

const SPELLINGS = ["nan", "NaN", "inf"].flatMap((value) => [
  ...["oss", "orm"].flatMap((end) => [": ", ":", "=", " = ", " ", "': ", '": '].map((sign) => end + sign + value)),
]);

export const nonFiniteRule: LogRule = {
  id: "structure/non-finite",
  vendor: "none",
  category: "accuracy",
  role: "cause",
  // A line that a rule knows says more.
  precedence: -9,
  hasNoEffects: true,
  triggers: SPELLINGS,
  readsTail: true,
  pattern: /(?:loss|norm)\w*['"]?(?: *[:=] *| +)['"]?(?:tensor\()?[-+]?(?:nan|inf|infinity)\b/i,
  summary: "a value was not finite",
  advice: [],
  source: "IEEE 754, as Python and JSON writers print it",
  describe: ({ line }) => (/Error|Exception|ERROR|FATAL/.test(line.text) ? undefined : {}),
  review,
};
