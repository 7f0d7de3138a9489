/** Holds a finding against a fault's true answer. A fact is right, wrong or absent. */
import { isDeepStrictEqual as same } from "node:util";

/** `got` is undefined where the finding is silent. */
const field = (get, agrees = same) => ({ get, agrees });
const sameNumber = (got, want) => Number(got) === Number(want);
const lineIn = (frames, [file]) => frames?.find((frame) => frame.file?.endsWith(file) && frame.line)?.line;
const sameLine = (got, [, line]) => got === line;
const accessed = (finding) => finding.arguments?.[finding.access?.argument];

/** Of the argument that the truth blames, or with none, of any. */
function bufferFact(key) {
  return field((finding, want, { argument }) => {
    const values = (finding.arguments ?? []).map(({ buffer }) => buffer?.[key]);
    return argument === undefined ? values.find((value) => same(value, want)) : values[argument];
  });
}

const FACTS = {
  category: field((finding) => finding.category),
  kernel: field((finding) => finding.kernel?.name),
  kernelContains: field(
    (finding) => finding.kernel?.name,
    (got, want) => got.includes(want),
  ),
  grid: field((finding) => finding.kernel?.grid),
  blockDim: field((finding) => finding.kernel?.blockDim),
  block: field((finding) => finding.block),
  thread: field((finding) => finding.thread),
  line: field((finding, want) => lineIn(finding.stack, want), sameLine),
  launchLine: field((finding, want) => lineIn(finding.process?.stack, want), sameLine),
  access: field((finding) => finding.access?.kind),
  bytes: field((finding) => finding.access?.bytes),
  space: field((finding) => finding.access?.space),
  argument: field((finding) => finding.access?.argument),
  address: field((finding) => finding.access?.address, sameNumber),
  addressRange: field(
    (finding) => finding.access?.address,
    (got, [from, below]) => BigInt(got) >= BigInt(from) && BigInt(got) < BigInt(below),
  ),
  name: field((finding) => accessed(finding)?.name),
  arguments: field(
    (finding) => (finding.arguments?.every(({ value }) => value) ? finding.arguments : undefined),
    (got, want) => got.length === want.length && got.every(({ value }, at) => sameNumber(value, want[at])),
  ),
  dtype: bufferFact("dtype"),
  shape: bufferFact("shape"),
  notShape: field(
    (finding) => finding.arguments,
    (got, want) => got.every(({ buffer }) => !same(buffer?.shape, want)),
  ),
  cause: field((finding) => finding.cause?.kind),
  // A list of indices has the flat one too, for when the shape is lost.
  badElement: field(
    (finding) => finding.cause?.element?.index,
    (got, want) => [want, ...want].some((index) => same(got, index)),
  ),
  badValue: field((finding) => finding.cause?.element?.value, sameNumber),
  writer: field((finding) => finding.cause?.writer?.name),
};

export function judge(finding, { pointers, ...truth }) {
  const implied = truth.badElement && truth.category !== "misaligned-address" ? { cause: "bad-index" } : {};
  const verdicts = { right: [], wrong: [], absent: [] };
  for (const [fact, want] of Object.entries({ ...implied, ...truth })) {
    const got = FACTS[fact].get(finding, want, truth);
    if (got === undefined) verdicts.absent.push(fact);
    else if (FACTS[fact].agrees(got, want)) verdicts.right.push(fact);
    else verdicts.wrong.push(`${fact} is ${JSON.stringify(got)}, not ${JSON.stringify(want)}`);
  }
  return verdicts;
}
