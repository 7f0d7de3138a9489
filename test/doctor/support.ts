import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { doctor } from "../../src/doctor/doctor.js";
import { scratch } from "../support/cli.js";
import { writeTree } from "../support/files.js";
import { tool } from "../support/needs.js";

export const PYTHON = tool("python3");

/** A program that prints this, whatever it is asked. */
export const printing = (text: string, status = 0) => `#!/bin/sh\n/bin/cat <<'END'\n${text}\nEND\nexit ${status}\n`;

export interface Package {
  name: string;
  version: string;
  requires?: string[];
  files?: Record<string, string>;
}

const infoOf = ({ name, version }: Package) => `${name.replaceAll("-", "_")}-${version}.dist-info`;

function packageFiles(described: Package): Record<string, string> {
  const { name, version, requires = [], files } = described;
  const headers = [`Name: ${name}`, `Version: ${version}`, ...requires.map((text) => `Requires-Dist: ${text}`)];
  return {
    [`${infoOf(described)}/METADATA`]: `Metadata-Version: 2.1\n${headers.join("\n")}\n`,
    [`${infoOf(described)}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    ...files,
  };
}

const MAKE_WHEELS = `
import base64, hashlib, json, sys, zipfile
for path, info, files in json.load(sys.stdin):
    with zipfile.ZipFile(path, "w") as wheel:
        rows = [info + "/RECORD,,"]
        for name, text in files.items():
            wheel.writestr(name, text)
            digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=").decode()
            rows.append(f"{name},sha256={digest},{len(text.encode())}")
        wheel.writestr(info + "/RECORD", "\\n".join(rows))`;

/** A folder of wheels, for `pip install --find-links`. */
export function wheelhouse(packages: Package[]): string {
  const folder = scratch();
  const wheels = packages.map((each) => [
    join(folder, infoOf(each).replace(".dist-info", "-py3-none-any.whl")),
    infoOf(each),
    packageFiles(each),
  ]);
  execFileSync(PYTHON!, ["-c", MAKE_WHEELS], { input: JSON.stringify(wheels) });
  return folder;
}

let emptyEnvironment = "";

/** Checks a made-up machine: `files` are its root, with its programs in bin/. */
export async function examine(
  files: Record<string, string>,
  packages: Package[] = [],
  variables: Record<string, string> = {},
) {
  if (!existsSync(emptyEnvironment)) {
    emptyEnvironment = scratch();
    execFileSync(PYTHON!, ["-m", "venv", "--without-pip", emptyEnvironment]);
  }
  const root = writeTree(scratch(), files);
  for (const each of packages) writeTree(join(root, "site"), packageFiles(each));
  const own = Object.entries(variables).map(([name, value]) => [name, value.replace("$ROOT", root)]);
  const env = { PATH: join(root, "bin"), PYTHONPATH: join(root, "site"), ...Object.fromEntries(own) };
  const checkup = await doctor({ root, env, python: emptyEnvironment, timeoutMs: 60_000 });
  return {
    ...checkup,
    found: checkup.problems.map(({ id, severity }) => `${severity} ${id}`),
    fixes: checkup.problems.flatMap(({ fix }) => fix).join("\n"),
    fact: (label: string) => checkup.facts.find((fact) => fact.label === label)?.value,
  };
}
