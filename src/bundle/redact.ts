/** Redacts a report, and its scene's manifest, to a level: first by field, then inside the text that is left. */
import { allows, type Withheld } from "../model/bundle.js";
import { checkChoice } from "../model/choices.js";
import { ShareLevel } from "../model/common.js";
import { signatureOf } from "../model/finding.js";
import type { Manifest } from "../model/manifest.js";
import type { Finding, Report } from "../model/report.js";
import type { Scene } from "../scene/open.js";
import { type Field, MANIFEST_CLASSES, REPORT_CLASSES } from "./classes.js";
import { OwnCode } from "./own-code.js";
import { BACKTICKED, type Knowledge, ProseFilter } from "./prose.js";
import { KnownSecrets, Scrubber } from "./scrubber.js";
import { type Sighted, select } from "./select.js";
import { Vocabulary, wordsOf } from "./vocabulary.js";

const ADDRESS_LABEL = /addr|host|\bip\b|server|url|endpoint|master|proxy|peer|node/i;
/** These are of the compiler's own source, and are what its maintainers need. */
const PLACE_IN_COMPILER = /internal compiler error in \w+, at [\w./-]+|assertion `[^`]+` failed at [\w.-]+/g;
const TEXT_THAT_MAY_REPEAT = ["prose", "advice", "quote", "reasoning", "public"];

export class Redactor {
  readonly scrubber: Scrubber;
  readonly #filter: ProseFilter;
  readonly #sighted: Sighted[] = [];

  static async of(report: Report, scenes: Scene[], level: ShareLevel): Promise<Redactor> {
    checkChoice("share", level, ShareLevel.options);
    return new Redactor(report, scenes, level, await Vocabulary.load());
  }

  private constructor(
    private readonly original: Report,
    scenes: Scene[],
    readonly level: ShareLevel,
    vocabulary: Vocabulary,
  ) {
    const note = (sighted: Sighted): unknown => this.#sighted.push(sighted);
    select(original, REPORT_CLASSES, level, note);
    for (const { manifest } of scenes) select({ ...manifest, files: [] }, MANIFEST_CLASSES, level, note);
    this.scrubber = new Scrubber(secretsOf(this.#sighted, original, scenes));
    this.#filter = new ProseFilter(level, knowledgeOf(this.#sighted, original, scenes, vocabulary));
  }

  /** The parts of the report that this level holds, and those that it does not. */
  parts(): { included: string[]; withheld: Withheld[] } {
    const fields = (released: boolean): Field[] => {
      const seen = this.#sighted.filter((sighted) => sighted.released === released);
      return [...new Map(seen.map(({ field }) => [field.part, field])).values()];
    };
    return {
      included: fields(true).map(({ part }) => part),
      withheld: fields(false).map(({ part, needs }) => ({ what: part, ...(needs && { needs }) })),
    };
  }

  report(): Report {
    const report = select(this.original, REPORT_CLASSES, this.level, (sighted) => this.#rewrite(sighted)) as Report;
    const higher = this.parts().withheld.filter(({ needs }) => needs);
    const left = higher.length > 0 ? ` Withheld: ${higher.map(({ what }) => what).join("; ")}.` : "";
    return {
      ...report,
      findings: report.findings.map(completed),
      notes: [...new Set([...report.notes, `Shared at level ${this.level}, with private strings removed.${left}`])],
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
    const copy = select(safe, MANIFEST_CLASSES, this.level, (sighted) => this.#rewrite(sighted)) as Manifest;
    return { ...{ command: [], variables: {}, process: {}, environment: [] }, ...copy };
  }

  #rewrite({ field, value, released, within }: Sighted): unknown {
    if (!released || typeof value !== "string" || field.kind === "fixed") return value;
    // Four numbers with dots are a version, unless the label says otherwise.
    const isVersion = /^[\d.]+$/.test(value) && !ADDRESS_LABEL.test(String(within?.label));
    if (field.kind === "public") return this.#filter.term(isVersion ? value : this.scrubber.text(value));
    if (field.kind === "quote") return this.#filter.quote(value, (line) => this.scrubber.text(line));
    const text = field.kind === "path" ? this.scrubber.path(value) : this.scrubber.text(value);
    if (field.kind === "advice") return this.#filter.sentence(text, { ours: true });
    if (field.kind === "prose") return this.#filter.sentence(text);
    return field.kind === "reasoning" ? this.#filter.reasoning(text) : text;
  }
}

/** Puts back what every finding must have. A withheld signature is made anew from what is left. */
function completed(finding: Finding): Finding {
  const {
    category,
    vendor,
    summary,
    signature,
    suspects = [],
  } = finding as Partial<Finding> & Omit<Finding, "signature">;
  const shape = summary.replace(/0x[\da-f]+|[\d.]+/g, "");
  return { ...finding, signature: signature ?? signatureOf(category, vendor, shape), suspects };
}

function textsOf(sighted: Sighted[], matches: (sighted: Sighted) => boolean): string[] {
  return sighted.filter(matches).map(({ value }) => String(value));
}

function secretsOf(sighted: Sighted[], report: Report, scenes: Scene[]): KnownSecrets {
  const known = new KnownSecrets();
  known.learnThisMachine();
  const manifests = scenes.map((scene) => scene.manifest);
  const hosts = new Set([
    ...manifests.map(({ process }) => process.host),
    ...report.findings.flatMap(({ process, ranks = [] }) => [process?.host, ...ranks.map(({ host }) => host)]),
  ]);
  for (const text of textsOf(sighted, ({ field }) => field.kind === "identity")) {
    known.add(hosts.has(text) ? "host" : "id", text);
  }
  for (const { variables, cwd, command, files } of manifests) {
    known.learnVariables(variables);
    known.add("path", cwd);
    known.learn([command.join(" "), ...files.map(({ origin }) => origin)].join("\n"));
  }
  known.learn(textsOf(sighted, ({ value }) => typeof value === "string").join("\n"));
  return known;
}

function knowledgeOf(sighted: Sighted[], report: Report, scenes: Scene[], vocabulary: Vocabulary): Knowledge {
  const withheld = (...kinds: Field["kind"][]): string[] =>
    textsOf(sighted, ({ field, released }) => !released && kinds.includes(field.kind));
  const released = textsOf(sighted, ({ field, released }) => released && !TEXT_THAT_MAY_REPEAT.includes(field.kind));
  const terms = textsOf(sighted, ({ field, released }) => released && field.kind === "public");
  vocabulary.add(terms.join("\n").replace(BACKTICKED, ""));
  const crashes = report.findings.filter(({ category }) => category === "compiler-crash");
  vocabulary.add(crashes.flatMap(({ summary }) => summary.match(PLACE_IN_COMPILER) ?? []).join("\n"));
  // A sentence may quote a name that no field has, and that a log line then has bare.
  const quoted = textsOf(sighted, ({ field }) => field.kind === "prose").flatMap(
    (text) => text.match(BACKTICKED) ?? [],
  );
  const ownWords = wordsOf(quoted.join(" ")).filter((word) => !vocabulary.has(word));
  const listings = textsOf(
    sighted,
    ({ field, released, within }) => !released && !!within && !allows("symbols", field.needs ?? "data"),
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
  };
}

function stemOf(path: string): string {
  return path.replace(/^.*[\\/]|\.\w+$/g, "");
}
