/** Fails if package-lock.json has a licence that we have not accepted, or an install script that we have not read. */
import { readFileSync } from "node:fs";

interface Locked {
  license?: string;
  dev?: boolean;
  hasInstallScript?: boolean;
}

/** These may be shipped inside the package. */
const PERMISSIVE = ["MIT", "ISC", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "0BSD", "CC0-1.0"];
const FOR_TOOLS_ONLY = ["MPL-2.0", "Artistic-2.0", "PSF-2.0", "Python-2.0", "CC-BY-3.0", "BlueOak-1.0.0", "WTFPL"];
/** Each only checks or picks a prebuilt binary, and works with `--ignore-scripts` too. */
const KNOWN_SCRIPTS = ["esbuild", "koffi", "fsevents"];

function isAccepted(expression: string, accepted: string[]): boolean {
  const choices = expression.replace(/^\(|\)$/g, "").split(" OR ");
  return choices.some((choice) => choice.split(" AND ").every((licence) => accepted.includes(licence)));
}

function problemsOf(path: string, { license = "no licence", dev, hasInstallScript }: Locked): string[] {
  const name = path.replace(/.*node_modules\//, "");
  return [
    ...(isAccepted(license, dev ? [...PERMISSIVE, ...FOR_TOOLS_ONLY] : PERMISSIVE) ? [] : [`${name}: ${license}`]),
    ...(hasInstallScript && !KNOWN_SCRIPTS.includes(name) ? [`${name}: runs a script when it is installed`] : []),
  ];
}

const lock = JSON.parse(readFileSync("package-lock.json", "utf8")) as { packages: Record<string, Locked> };
const problems = Object.entries(lock.packages).flatMap(([path, locked]) => (path ? problemsOf(path, locked) : []));
for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
