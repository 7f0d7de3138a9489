/** Reads what probe/record and faultscene_probe/triton_record write. The process may still be writing. */
import { readFileSync } from "node:fs";
import * as v from "valibot";
import { Count, Dim3 } from "../../../model/common.js";
import { hex } from "../../../util/units.js";
import { jobIdentity } from "../../distributed/identity.js";
import { type LaunchRecord, type Parameter, type Passed, RecordedKernel, Site } from "./file.js";

const LAUNCH_WORDS = 256;
const Word = { number: 0, site: 1, grid: 2, count: 5, arguments: 6 };
const Tag = { unknown: 0, integer: 1, float: 2, tensor: 3 };

const defining = <const Kind extends string, Entries extends v.ObjectEntries>(kind: Kind, entries: Entries) =>
  v.object({ kind: v.literal(kind), id: Count, ...entries });

const Definition = v.pipe(
  v.string(),
  v.parseJson(),
  v.variant("kind", [
    defining("process", { variables: v.record(v.string(), v.string()) }),
    defining("inductor", {}),
    defining("kernel", RecordedKernel.entries),
    defining("site", Site.entries),
  ]),
);

function integerText(word: bigint, type: string): string {
  if (type.startsWith("*")) return hex(BigInt.asUintN(64, word));
  return String(type.startsWith("u") ? BigInt.asUintN(64, word) : word);
}

function passedIn(words: BigInt64Array, parameters: Parameter[]): Passed[] {
  if (Number(words[Word.count]) !== parameters.length) return [];
  let at = Word.arguments;
  const take = (count: number) => {
    at += count;
    return [...words.subarray(at - count, at)];
  };
  return parameters.map(({ type }) => {
    const tag = Number(take(1)[0] ?? Tag.unknown);
    if (tag === Tag.unknown) return {};
    const [word = 0n] = take(1);
    if (tag === Tag.integer) return { value: integerText(word, type) };
    if (tag === Tag.float) return { value: String(new Float64Array(BigInt64Array.of(word).buffer)[0]) };
    const [shape, strides] = [take(tag - Tag.tensor).map(Number), take(tag - Tag.tensor).map(Number)];
    return { value: integerText(word, "*"), ...(v.is(v.array(Count), shape) && { shape, strides }) };
  });
}

/** `stem` is the files' path without its ending. */
export function readRing(stem: string, pid: number): LaunchRecord {
  // A site is defined before its first launch, so the ring is read first.
  const ring = new BigInt64Array(Uint8Array.from(readFileSync(`${stem}.ring`)).buffer);
  const definitions = readFileSync(`${stem}.jsonl`, "utf8")
    .split("\n")
    .flatMap((line) => {
      const { success, output } = v.safeParse(Definition, line);
      return success ? output : [];
    });
  const kernels = definitions.filter((each) => each.kind === "kernel");
  const kernelAt = new Map(kernels.map(({ id }, at) => [id, at]));
  const sites = definitions.filter((each) => each.kind === "site").filter(({ kernel }) => kernelAt.has(kernel));
  const siteAt = new Map(sites.map(({ id }, at) => [id, at]));
  const launches = Array.from({ length: ring.length / LAUNCH_WORDS }, (_, slot) => slot * LAUNCH_WORDS).flatMap(
    (start) => {
      const words = ring.subarray(start, start + LAUNCH_WORDS);
      const [number, site] = [Number(words[Word.number]), siteAt.get(Number(words[Word.site])) ?? -1];
      const kernel = kernels[kernelAt.get(sites[site]?.kernel ?? 0) ?? -1];
      if (!kernel || number === 0) return [];
      const grid = [...words.subarray(Word.grid, Word.count)].map(Number);
      return { number, site, grid: v.is(Dim3, grid) ? grid : undefined, passed: passedIn(words, kernel.parameters) };
    },
  );
  launches.sort((a, b) => a.number - b.number);
  return {
    faultsceneTritonRecord: 1,
    process: { pid, rank: jobIdentity(definitions.find((each) => each.kind === "process")?.variables ?? {}).rank },
    hasInductor: definitions.some(({ kind }) => kind === "inductor"),
    isPartial: launches.at(-1)?.number !== launches.length,
    kernels: kernels.map((kernel) => v.parse(RecordedKernel, kernel)),
    sites: sites.map((site) => v.parse(Site, { ...site, kernel: kernelAt.get(site.kernel) })),
    launches: launches.map(({ number: _, ...launch }) => launch),
  };
}
