/** Redacts a report, and its scene's manifest, to a level: by field, then inside the text that is left. Causes are worded last. */
import { allows, type Withheld } from "../model/bundle.js";
import { checkChoice } from "../model/choices.js";
import { ShareLevel } from "../model/common.js";
import { signatureOf } from "../model/finding.js";
import type { Manifest } from "../model/manifest.js";
import type { Finding, Report } from "../model/report.js";
import type { Scene } from "../scene/open.js";
import { worded } from "../wording/causes.js";
import { type Field, MANIFEST_CLASSES, REPORT_CLASSES } from "./classes.js";
import { compilersWords } from "./compilers-words.js";
import { FolderFilter } from "./folders.js";
import { OwnCode } from "./own-code.js";
import { BACKTICKED, type Knowledge, ProseFilter } from "./prose.js";
import { KnownSecrets, Scrubber } from "./scrubber.js";
import { type Leaf, select } from "./select.js";
import { Vocabulary, wordsOf } from "./vocabulary.js";

const KERNEL_FAULTS = ["memory-fault", "misaligned-address", "illegal-instruction", "device-assert", "trap"];
const TEXT_THAT_MAY_REPEAT = ["prose", "advice", "quote", "reasoning", "public", "version"];

export class Redactor {
  readonly scrubber: Scrubber;
  readonly #secrets: KnownSecrets;
  readonly #filter: ProseFilter;
  readonly #folders: FolderFilter;
  readonly #leaves: Leaf[] = [];

  static async of(report: Report, scenes: Scene[], level: ShareLevel): Promise<Redactor> {
    checkChoice("share", level, ShareLevel.options);
    return new Redactor({ ...report, findings: report.findings.map(unworded) }, scenes, level, await Vocabulary.load());
  }

  private constructor(
    private readonly original: Report,
    scenes: Scene[],
    readonly level: ShareLevel,
    vocabulary: Vocabulary,
  ) {
    const note = (leaf: Leaf): unknown => this.#leaves.push(leaf);
    select(original, REPORT_CLASSES, level, note);
    for (const { manifest } of scenes) select({ ...manifest, files: [] }, MANIFEST_CLASSES, level, note);
    this.#secrets = secretsOf(this.#leaves, original, scenes);
    this.scrubber = new Scrubber(this.#secrets);
    this.#folders = new FolderFilter(vocabulary);
    // Text is scrubbed before it is filtered, so no word is learnt from a folder or a secret. These finds are not counted.
    const uncounted = new Scrubber(this.#secrets);
    const scrubbed = this.#leaves.map((leaf) =>
      leaf.released && typeof leaf.value === "string" && leaf.field.kind !== "fixed"
        ? { ...leaf, value: this.#scrubbed(leaf.value, leaf.field, uncounted) }
        : leaf,
    );
    const intact = original.findings.flatMap(compilersWords).map((text) => this.#folders.text(uncounted.text(text)));
    this.#filter = new ProseFilter(level, { ...knowledgeOf(scrubbed, original, scenes, vocabulary), intact });
  }

  /** The parts of the report that this level holds, and those that it does not. */
  parts(): { included: string[]; withheld: Withheld[] } {
    const fields = (released: boolean): Field[] => {
      const seen = this.#leaves.filter((leaf) => leaf.released === released);
      return [...new Map(seen.map(({ field }) => [field.part, field])).values()];
    };
    return {
      included: fields(true).map(({ part }) => part),
      withheld: fields(false).map(({ part, needs }) => ({ what: part, ...(needs && { needs }) })),
    };
  }

  report(): Report {
    const report = select(this.original, REPORT_CLASSES, this.level, (leaf) => this.#rewrite(leaf)) as Report;
    const higher = this.parts().withheld.filter(({ needs }) => needs);
    const left = higher.length > 0 ? ` Withheld: ${higher.map(({ what }) => what).join("; ")}.` : "";
    const standIns = this.#filter.hasAliases ? " Names such as `name1` and `kernel2` are stand-ins." : "";
    const usable = <Told extends { advice: string[] }>(told: Told): Told => ({
      ...told,
      advice: told.advice.filter(Boolean),
    });
    return {
      ...report,
      findings: report.findings.map(usable).map(completed).map(worded),
      ...(report.ending && { ending: usable(report.ending) }),
      notes: [
        ...new Set([...report.notes, `Shared at level ${this.level}, with private strings removed.${standIns}${left}`]),
      ],
    };
  }

  /** `manifest.files` must already be those that go in. */
  manifest(manifest: Manifest): Manifest {
    const { command } = manifest;
    // A flag and its secret value are separate words, and are recognised only together.
    const words = command.map((word, at) => {
      const flag = command[at - 1] ?? "";
      return flag.startsWith("-") && this.scrubber.hidesValueOf(flag) ? "<token>" : word;
    });
    const variables = Object.entries(manifest.variables).filter(([name]) => !this.scrubber.hidesValueOf(name));
    const safe = { ...manifest, command: words, variables: Object.fromEntries(variables) };
    const copy = select(safe, MANIFEST_CLASSES, this.level, (leaf) => this.#rewrite(leaf)) as Manifest;
    return { ...{ command: [], variables: {}, process: {}, environment: [] }, ...copy };
  }

  #rewrite({ field, value, released }: Leaf): unknown {
    if (!released || typeof value !== "string" || field.kind === "fixed") return value;
    if (field.kind === "version" && /^[\d.]+$/.test(value) && !this.#secrets.texts.has(value)) return value;
    if (field.kind === "quote") return this.#filter.quote(value, (line) => this.#scrubbed(line, field));
    const text = this.#scrubbed(value, field);
    if (field.kind === "public" || field.kind === "version") return this.#filter.term(text);
    // Nobody can follow advice about something that has been withheld.
    if (field.kind === "advice") return this.#filter.keeps(text) && text === value ? value : "";
    if (field.kind === "prose") return this.#filter.sentence(text);
    return field.kind === "reasoning" ? this.#filter.reasoning(text) : text;
  }

  /** Without what no level holds. */
  #scrubbed(text: string, { kind }: Field, scrubber = this.scrubber): string {
    if (kind === "path") return this.#folders.path(scrubber.path(text));
    return kind === "verbatim" ? scrubber.text(text) : this.#folders.text(scrubber.text(text));
  }
}

/** Drops the sentences that can be made again from what the level leaves of `causes`. */
function unworded(finding: Finding): Finding {
  return finding.causes?.length ? { ...finding, cause: undefined, suspects: [] } : finding;
}

/** Puts back what every finding must have. A withheld signature is made anew from what is left. */
function completed(finding: Finding): Finding {
  const { category, vendor, summary, signature, suspects = [] } = finding;
  const shape = summary.replace(/0x[\da-f]+|[\d.]+/g, "");
  return { ...finding, signature: signature ?? signatureOf(category, vendor, shape), suspects };
}

function textsOf(leaves: Leaf[], matches: (leaf: Leaf) => boolean): string[] {
  return leaves.filter(matches).map(({ value }) => String(value));
}

function secretsOf(leaves: Leaf[], report: Report, scenes: Scene[]): KnownSecrets {
  const known = new KnownSecrets();
  known.learnThisMachine();
  const manifests = scenes.map((scene) => scene.manifest);
  const hosts = new Set([
    ...manifests.map(({ process }) => process.host),
    report.ending?.process?.host,
    ...report.findings.flatMap(({ process, ranks = [], waits }) =>
      [process, ...ranks, ...(waits?.nodes ?? [])].map((one) => one?.host),
    ),
  ]);
  for (const text of textsOf(leaves, ({ field }) => field.kind === "identity")) {
    known.add(hosts.has(text) ? "host" : "id", text);
  }
  for (const { variables, cwd, command, files } of manifests) {
    known.learnVariables(variables);
    known.add("path", cwd);
    known.learn([command.join(" "), ...files.map(({ origin }) => origin)].join("\n"));
  }
  for (const { environment = [] } of [...manifests, ...report.findings]) {
    known.learnVariables(Object.fromEntries(environment.map(({ label, value }) => [label, value])));
  }
  known.learn(textsOf(leaves, ({ value }) => typeof value === "string").join("\n"));
  return known;
}

function knowledgeOf(
  leaves: Leaf[],
  report: Report,
  scenes: Scene[],
  vocabulary: Vocabulary,
): Omit<Knowledge, "intact"> {
  const withheld = (...kinds: Field["kind"][]): string[] =>
    textsOf(leaves, ({ field, released }) => !released && kinds.includes(field.kind));
  const released = textsOf(leaves, ({ field, released }) => released && !TEXT_THAT_MAY_REPEAT.includes(field.kind));
  const terms = textsOf(leaves, ({ field, released }) => released && ["public", "version"].includes(field.kind));
  vocabulary.add(terms.join("\n").replace(BACKTICKED, ""));
  // A sentence may quote a name that no field has, and that a log line then has bare.
  const quoted = textsOf(leaves, ({ field }) => field.kind === "prose").flatMap((text) => text.match(BACKTICKED) ?? []);
  const ownWords = wordsOf(quoted.join(" ")).filter((word) => !vocabulary.has(word));
  const listings = textsOf(
    leaves,
    ({ field, released, isListed }) => !released && isListed && !allows("symbols", field.needs ?? "data"),
  );
  return {
    vocabulary,
    code: new OwnCode(report, scenes, listings),
    released: new Set([...released, ...wordsOf(released.join(" "))]),
    kernels: new Set(withheld("kernel")),
    names: new Set(wordsOf([...withheld("name", "kernel"), ...withheld("path").map(stemOf), ...ownWords].join(" "))),
    values: new Set(withheld("value")),
    invocation: scenes.flatMap(({ manifest }) => [...manifest.command, ...Object.values(manifest.variables)]),
    comparesResults: report.findings.some(({ category }) => category === "accuracy"),
    readsTensors: report.findings.some(({ category }) => KERNEL_FAULTS.includes(category)),
  };
}

function stemOf(path: string): string {
  return path.replace(/^.*[\\/]|\.\w+$/g, "");
}
