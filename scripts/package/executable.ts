/** Builds the single executable: a copy of Node.js with the bundles and the package's other files inside. */
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, copyFileSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { bytecodeFile } from "../../src/cli/start/bundles.js";
import type { PackageFiles } from "../../src/cli/start/unpack.js";
import { NATIVE_PARTS, prebuiltPath } from "../../src/host/native.js";
import { bundle, licenceOf, manifest } from "./bundle.js";
import { glibcNeededBy, type Runtime } from "./runtime.js";

export interface Executable {
  path: string;
  arch: Runtime["arch"];
  /** The oldest glibc 2.x that it runs on. */
  glibcMinor: number;
  licences: string;
}

const SEA_FUSE = "NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2";
/** What the bundles load from their dependencies' folders. */
const DEPENDENCY_FILES = [
  "koffi/package.json",
  "koffi/index.cjs",
  "koffi/src/koffi/index.cjs",
  "koffi/src/koffi/src/static.cjs",
  "gecko-profiler-demangle/index_bg.wasm",
  "jschardet/package.json",
  "jschardet/build/index.cjs",
];
const WHOLE_DEPENDENCIES = ["iconv-lite", "safer-buffer"];

function filesUnder(folder: string): string[] {
  return readdirSync(folder, { recursive: true, encoding: "utf8" })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path).isFile() && !/__pycache__|^probe\/prebuilt/.test(path));
}

/** npm installs koffi's addon only for this machine, so another's is fetched. */
function koffiFiles(arch: string, work: string): [string, string][] {
  const name = `@koromix/koffi-linux-${arch}`;
  let folder = join("node_modules", name);
  if (!existsSync(folder)) {
    const { version } = JSON.parse(readFileSync("node_modules/koffi/package.json", "utf8"));
    const archive = execFileSync("npm", ["pack", "--silent", `${name}@${version}`], { cwd: work, encoding: "utf8" });
    execFileSync("tar", ["-xf", archive.trim()], { cwd: work });
    folder = join(work, "package");
  }
  const files = ["package.json", "index.js", `linux_${arch}/koffi.node`];
  return files.map((file) => [join("node_modules", name, file), join(folder, file)]);
}

/** From each file's place in the unpacked package to where it is now. */
function packageFiles(arch: string, work: string): Map<string, string> {
  const native = NATIVE_PARTS.map((part) => relative(".", prebuiltPath(part, arch)));
  if (!native.every(existsSync)) throw new Error(`the probe is not prebuilt for ${arch}: put zig on the PATH`);
  const dependencies = [
    ...DEPENDENCY_FILES.map((file) => join("node_modules", file)),
    ...WHOLE_DEPENDENCIES.flatMap((name) => filesUnder(join("node_modules", name))),
  ];
  const here = ["package.json", ...filesUnder("assets"), ...filesUnder("probe"), ...native, ...dependencies];
  return new Map([...here.map((path): [string, string] => [path, path]), ...koffiFiles(arch, work)]);
}

function contentsOf(files: Map<string, string>): PackageFiles {
  const hash = createHash("sha256");
  const listed = [...files].map(([path, source]) => {
    const { size, mode } = statSync(source);
    hash.update(`${path} ${size}\n`).update(readFileSync(source));
    return { path, bytes: size, mode: mode & 0o100 ? 0o755 : 0o644 };
  });
  return { id: `${manifest.version}-${hash.digest("hex").slice(0, 12)}`, files: listed };
}

async function makeBlob(files: Map<string, string>, arch: string, work: string): Promise<string> {
  const inWork = (name: string, content: string): string => {
    writeFileSync(join(work, name), content);
    return join(work, name);
  };
  const assets = Object.fromEntries(files);
  assets["contents.json"] = inWork("contents.json", JSON.stringify(contentsOf(files)));
  for (const name of ["help.cjs", "commands.cjs"]) assets[name] = `dist/${name}`;
  for (const name of ["help", "commands", "run"]) {
    const bytecode = join("dist", bytecodeFile(name));
    assets[`${name}.bytecode`] = arch === process.arch && existsSync(bytecode) ? bytecode : inWork("empty", "");
  }
  const [main, output] = [join(work, "main.cjs"), join(work, "sea.blob")];
  await bundle("src/cli/start/executable.ts", main);
  const config = inWork("sea.json", JSON.stringify({ main, output, assets, disableExperimentalSEAWarning: true }));
  execFileSync(process.execPath, ["--experimental-sea-config", config], { stdio: "pipe" });
  return output;
}

export async function buildExecutable(runtime: Runtime, out: string, work: string): Promise<Executable> {
  const { arch } = runtime;
  const files = packageFiles(arch, work);
  const blob = await makeBlob(files, arch, work);
  const path = join(out, `faultscene-linux-${arch}`);
  copyFileSync(runtime.path, path);
  chmodSync(path, 0o755);
  execFileSync("node_modules/.bin/postject", [path, "NODE_SEA_BLOB", blob, "--sentinel-fuse", SEA_FUSE], {
    stdio: "pipe",
  });
  const licences = [
    readFileSync("dist/licences.txt", "utf8"),
    ...["koffi", "jschardet", ...WHOLE_DEPENDENCIES].map((name) => licenceOf(join("node_modules", name))),
    `==== Node.js ${process.version} ====\n\n${runtime.licence}`,
  ].join("\n");
  return { path, arch, glibcMinor: Math.max(...[runtime.path, ...files.values()].map(glibcNeededBy)), licences };
}
