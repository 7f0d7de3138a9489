/** Which of the packages that install the same folder wrote the files that are there now. */
import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { chunksOf, fileSource } from "../../formats/bytes.js";
import { tryReadText } from "../../host/files.js";
import { type Distribution, type PythonEnvironment, titleOf } from "../../host/python-environment.js";
import { sole } from "../../util/lists.js";
import { plural } from "../../util/units.js";
import { requirementsOf } from "./requirements.js";

/** A larger file is hashed only if its size cannot tell apart the packages that list it: libtriton.so is 500 MB. */
const ALWAYS_HASHED_BYTES = 4 << 20;
const RECORD_ROW = /^"?(.+?)"?,sha256=([\w-]+)=*,(\d+)\r?$/gm;
const CODE_FILE = /\.(?:py|so|pyd)$/;

export interface FolderClaim {
  distribution: Distribution;
  /** How many files of the folder its RECORD lists. */
  listed: number;
  intact: number;
  /** Its files that now hold another claimant's content. */
  overwritten: string[];
  /** Its modules that are gone. */
  missing: string[];
}

interface RecordRow {
  claim: FolderClaim;
  hash: string;
  size: number;
}

function hashOf(path: string): string {
  const hash = createHash("sha256");
  for (const chunk of chunksOf(fileSource(path))) hash.update(chunk);
  return hash.digest("base64url");
}

/** The entries that describe the file as it is now, or `undefined` if it is gone. */
function matching(path: string, entries: RecordRow[]): RecordRow[] | undefined {
  try {
    const size = statSync(path).size;
    const sized = entries.filter((entry) => entry.size === size);
    const hashes = new Set(sized.map(({ hash }) => hash));
    if (hashes.size === 0 || (hashes.size === 1 && size > ALWAYS_HASHED_BYTES)) return sized;
    const hash = hashOf(path);
    return sized.filter((entry) => entry.hash === hash);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ENOENT" ? undefined : [];
  }
}

/** The claims of those `candidates` that list files of `folder`, in the order given. */
export function claimsOn(folder: string, candidates: Distribution[]): FolderClaim[] {
  const files = new Map<string, { path: string; entries: RecordRow[] }>();
  const claims = candidates.map((distribution) => {
    const claim: FolderClaim = { distribution, listed: 0, intact: 0, overwritten: [], missing: [] };
    const record = tryReadText(distribution.info, "RECORD") ?? "";
    for (const [, path = "", hash = "", size] of record.matchAll(RECORD_ROW)) {
      if (!path.startsWith(`${folder}/`) || path.includes("../")) continue;
      const location = join(distribution.site, path);
      const file = files.get(location) ?? { path, entries: [] };
      files.set(location, file);
      file.entries.push({ claim, hash, size: Number(size) });
      claim.listed++;
    }
    return claim;
  });
  for (const [location, { path, entries }] of files) {
    const owners = matching(location, entries);
    for (const entry of entries) {
      if (owners?.includes(entry)) entry.claim.intact++;
      else if (owners?.length) entry.claim.overwritten.push(path);
      else if (!owners && CODE_FILE.test(path)) entry.claim.missing.push(path);
    }
  }
  return claims.filter((claim) => claim.listed > 0);
}

const tritonClaimsOf = new WeakMap<PythonEnvironment, FolderClaim[]>();

/** Every package that installs `triton/`, in import order. */
export function tritonClaims(python: PythonEnvironment): FolderClaim[] {
  const candidates = python.distributions.filter(({ name }) => /triton|flagtree/.test(name));
  const claims = tritonClaimsOf.get(python) ?? claimsOn("triton", candidates);
  tritonClaimsOf.set(python, claims);
  return claims;
}

/** The claims on the copy of the folder that Python imports. */
export function activeClaims(claims: FolderClaim[]): FolderClaim[] {
  return claims.filter((claim) => claim.distribution.site === claims[0]?.distribution.site);
}

/** The package that wrote the folder last: the only one of whose files none is overwritten. */
export function ownerOf(claims: FolderClaim[]): FolderClaim | undefined {
  const whole = activeClaims(claims).filter((claim) => claim.overwritten.length === 0 && claim.intact > 0);
  return sole(whole);
}

export function describeClaim({ distribution, listed, intact, overwritten, missing }: FolderClaim): string {
  const some = (paths: string[], state: string) =>
    paths.length > 0 ? `, ${paths.length} ${state} (${paths[0]}${paths.length > 1 ? ", …" : ""})` : "";
  const matches = `${intact} of ${plural(listed, "file")} intact`;
  return `${titleOf(distribution)}: ${matches}${some(overwritten, "overwritten")}${some(missing, "missing")}`;
}

function installedAt({ info }: Distribution): number {
  return statSync(join(info, "RECORD"), { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

/**
 * The packages that require `wanted`. pip installs a dependency just before its dependent, so `since` marks those
 * that can have brought in the present copy.
 */
export function dependentsOf(python: PythonEnvironment, wanted: Distribution) {
  return python.distributions.flatMap((distribution) => {
    const requirement = requirementsOf(python, distribution).find(({ name }) => name === wanted.name);
    if (!requirement) return [];
    return [{ distribution, range: requirement.range, since: installedAt(distribution) >= installedAt(wanted) }];
  });
}
