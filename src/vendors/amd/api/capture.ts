/** A log cannot say whether the library on the machine has a name. A run can look, and its scene keeps the answer. */
import { resolve } from "node:path";
import type { ByteSource } from "../../../formats/bytes.js";
import { evidenceOf } from "../../../logs/describe.js";
import type { LogLine } from "../../../logs/rule.js";
import { Scanner } from "../../../logs/scan.js";
import { newFinding } from "../../../model/finding.js";
import type { Finding } from "../../../model/report.js";
import type { Run } from "../../../platform/capture.js";
import { isScaleActive } from "../installation.js";
import { describeAbsence } from "./finding.js";
import { InstalledLibraries } from "./installed.js";
import type { Absence } from "./judge.js";
import { missingNameRule } from "./log-rules.js";
import { type Lookup, parseLookup } from "./lookup-file.js";
import { absenceAt } from "./messages.js";

const MAX_ABSENCES = 50;

function absencesIn(log: ByteSource): { absence: Absence; lines: LogLine[] }[] {
  const found: ReturnType<typeof absencesIn> = [];
  const { before = 0, after = 0 } = missingNameRule.context ?? {};
  new Scanner([missingNameRule]).scan(log, {
    onCandidate({ line, around }) {
      if (found.length === MAX_ABSENCES || !missingNameRule.pattern.test(line.text)) return;
      const account = absenceAt({
        file: log.name,
        line,
        groups: {},
        before: around("before", before),
        after: around("after", after),
      });
      if (account) found.push(account);
    },
  });
  return found;
}

function lookUpNames(run: Run, absences: Absence[]): Lookup {
  const host = { env: run.env, root: "/" };
  const named = run.command.flatMap((word, at) =>
    word.startsWith("-L") ? [word.slice(2) || (run.command[at + 1] ?? "")] : [],
  );
  const libraries = new InstalledLibraries(
    host,
    named.map((folder) => resolve(run.cwd, folder)),
  );
  const lookup: Lookup = { faultsceneLibraryLookup: 1, scale: isScaleActive(host), installed: {} };
  // A program finds its libraries by paths of its own, which these folders need not be.
  for (const { stage, names } of absences.filter((absence) => absence.stage !== "load" || lookup.scale)) {
    for (const found of names) {
      const copy = libraries.copyFor(found, stage === "compile" ? "source" : "symbol");
      if (copy) lookup.installed[found.name] = copy;
    }
  }
  return lookup;
}

export async function saveMissingNames(run: Run): Promise<void> {
  const absences = absencesIn(run.output()).map(({ absence }) => absence);
  const [first] = absences;
  if (!first) return;
  const lookup = lookUpNames(run, absences);
  const scene = run.startScene({
    vendor: lookup.scale || first.toolchain ? "amd" : "nvidia",
    label: first.names[0].name,
  });
  scene.write({ path: "libraries.json", role: "libraries", share: "symbols" }, `${JSON.stringify(lookup, null, 1)}\n`);
  await run.finishScene(scene);
}

/** The log's findings again, with what was on the machine. */
export function explainLookup(source: ByteSource, logs: ByteSource[], command: string[] | undefined): Finding[] {
  const { scale, installed } = parseLookup(source);
  return logs.flatMap((log) =>
    absencesIn(log).map(({ absence, lines }) => {
      const toolchain = scale ? "scale" : absence.toolchain;
      const evidence = lines.slice(0, 1).map((line) => evidenceOf(log.name, line));
      const fields = describeAbsence({ ...absence, toolchain, installed, command });
      return newFinding({ category: "missing-api", basis: "log", ...fields, evidence });
    }),
  );
}
