/** The packages of one Python environment, read from their metadata. Nothing in the environment is imported. */
import { join } from "node:path";
import { listFolder, tryReadText } from "./files.js";

export interface Distribution {
  /** Normalised: lower case, with hyphens. */
  name: string;
  version: string;
  /** The folder on `sys.path` that holds it. */
  site: string;
  /** Its `.dist-info` or `.egg-info` folder. */
  info: string;
}

export interface PythonEnvironment {
  executable: string;
  version: string;
  /** As `platform.machine()` gives it: "x86_64", "aarch64". */
  processor: string;
  /** `sys.platform`. */
  platform: string;
  /** In import order, so the first of a name is the one in use. */
  distributions: Distribution[];
}

/**
 * Arguments that make Python describe itself. `-S` puts start-up off until `exec` and the customise hooks have been
 * disarmed, so that `.pth` files add their paths but run no code.
 */
export const DESCRIBE_PYTHON = [
  "-S",
  "-c",
  `import sys
paths = [path for path in sys.path if path]
sys.path[:] = paths[::-1]
import os, site
sys.path[:] = paths
site.exec = site.execsitecustomize = site.execusercustomize = lambda *arguments: None
site.main()
processor = os.uname()[4] if hasattr(os, "uname") else os.environ.get("PROCESSOR_ARCHITECTURE", "")
lines = ["faultscene", sys.executable, sys.version.split()[0], processor, sys.platform] + sys.path
sys.stdout.buffer.write("\\0".join(lines).encode("utf-8", "replace"))`,
];

/** Reads what `DESCRIBE_PYTHON` printed. */
export function parseEnvironment(output: string): PythonEnvironment | undefined {
  const [mark, executable, version, processor = "", platform = "", ...sites] = output.split("\0");
  if (!mark?.endsWith("faultscene") || !executable || !version) return undefined;
  return { executable, version, processor, platform, distributions: [...new Set(sites)].flatMap(distributionsIn) };
}

export function normaliseName(name: string): string {
  return name.toLowerCase().replace(/[-_.]+/g, "-");
}

function distributionsIn(site: string): Distribution[] {
  return listFolder(site).flatMap((entry) => {
    // pip renames a package to "~name" while it removes it.
    const [, name, inName] = /^(\w[\w.-]*?)(?:-(\d[^-]*))?(?:-py\d[^-]*)?\.(?:dist|egg)-info$/.exec(entry) ?? [];
    if (!name) return [];
    const found = { name: normaliseName(name), version: "", site, info: join(site, entry) };
    const version = inName ?? metadataValues(found, "Version")[0];
    return version ? [{ ...found, version }] : [];
  });
}

export function metadataValues(distribution: Distribution, field: string): string[] {
  const text = tryReadText(distribution.info, "METADATA") ?? tryReadText(distribution.info, "PKG-INFO") ?? "";
  const [headers = ""] = text.split(/\r?\n\r?\n/, 1);
  return headers
    .split(/\r?\n/)
    .filter((line) => line.startsWith(`${field}:`))
    .map((line) => line.slice(field.length + 1).trim());
}

export function installed(python: PythonEnvironment | undefined, name: string): Distribution | undefined {
  return python?.distributions.find((distribution) => distribution.name === name);
}

/** "triton 3.2.0". */
export function titleOf(distribution: Distribution): string {
  return `${distribution.name} ${distribution.version}`;
}
