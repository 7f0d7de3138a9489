/** Wraps the executable and python/faultscene in a wheel: https://packaging.python.org/specifications/binary-distribution-format */
import { createHash } from "node:crypto";
import { createWriteStream, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { ZipFile } from "yazl";
import { prebuiltPath } from "../../src/host/native.js";
import { manifest } from "./bundle.js";
import type { Executable } from "./executable.js";

interface Member {
  path: string;
  content: Buffer;
  mode: number;
}

const MACHINES = { x64: "x86_64", arm64: "aarch64" };
const STEM = `faultscene-${manifest.version}`;
const EXECUTABLE = "faultscene-executable";
const SIGNALS = "faultscene-signals.so";

const member = (path: string, content: string | Buffer, mode = 0o644): Member => ({
  path,
  content: Buffer.from(content),
  mode,
});
const lines = (...texts: string[]) => `${texts.join("\n")}\n`;

/** The package's own wrapper, since it notes what `run` must hand on. A script in Python would lose some of that. */
function wrapper(): string {
  const script = readFileSync("bin/faultscene", "utf8");
  // LD_PRELOAD splits at spaces and colons.
  const guard = `unset NODE_OPTIONS; case $(faultscene_folder) in *[\\ :]*) ;; *) export LD_PRELOAD="$(faultscene_folder)/${SIGNALS}" ;; esac`;
  const changed = script
    .replace('exec node "$(', () => 'exec "$(')
    .replace("/../dist/cli.cjs", `/${EXECUTABLE}`)
    .replace(/# Node\.js 20 has no switch.*?export NODE_OPTIONS=.*?$/ms, () => guard);
  if (/exec node|--inspect/.test(changed) || !changed.includes(EXECUTABLE))
    throw new Error("bin/faultscene has changed");
  return changed;
}

function metadata(tag: string, licences: string): Member[] {
  const files = {
    METADATA: lines(
      "Metadata-Version: 2.1",
      "Name: faultscene",
      `Version: ${manifest.version}`,
      `Summary: ${manifest.description}`,
      `License: ${manifest.license}`,
      "Classifier: Framework :: Pytest",
      "Requires-Python: >=3.9",
    ),
    WHEEL: lines("Wheel-Version: 1.0", "Generator: faultscene", "Root-Is-Purelib: false", `Tag: ${tag}`),
    "entry_points.txt": lines("[pytest11]", "faultscene = faultscene.pytest_plugin"),
    "licenses/third-party.txt": licences,
  };
  return [
    ...Object.entries(files).map(([name, text]) => member(`${STEM}.dist-info/${name}`, text)),
    ...["LICENSE", "NOTICE"]
      .filter(existsSync)
      .map((name) => member(`${STEM}.dist-info/licenses/${name}`, readFileSync(name))),
  ];
}

function record(members: Member[]): Member {
  const path = `${STEM}.dist-info/RECORD`;
  const rows = members.map(
    ({ path, content }) =>
      `${path},sha256=${createHash("sha256").update(content).digest("base64url")},${content.length}`,
  );
  return member(path, lines(...rows, `${path},,`));
}

export async function buildWheel({ path, arch, glibcMinor, licences }: Executable, out: string): Promise<string> {
  const tag = `py3-none-manylinux_2_${glibcMinor}_${MACHINES[arch]}`;
  const modules = readdirSync("python/faultscene").filter((name) => name.endsWith(".py"));
  const members = [
    ...modules.map((name) => member(`faultscene/${name}`, readFileSync(join("python/faultscene", name)))),
    member(`${STEM}.data/scripts/faultscene`, wrapper(), 0o755),
    member(`${STEM}.data/scripts/${EXECUTABLE}`, readFileSync(path), 0o755),
    member(`${STEM}.data/scripts/${SIGNALS}`, readFileSync(prebuiltPath("signals", arch))),
    ...metadata(tag, licences),
  ];
  const zip = new ZipFile();
  for (const { path, content, mode } of [...members, record(members)]) {
    zip.addBuffer(content, path, { mode: 0o100000 | mode });
  }
  zip.end();
  const wheel = join(out, `${STEM}-${tag}.whl`);
  await pipeline(zip.outputStream, createWriteStream(wheel));
  return wheel;
}
