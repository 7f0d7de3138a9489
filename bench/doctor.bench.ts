/** `doctor` beside `pip check`, on an environment of 300 packages in which two Tritons of real size share a folder. */
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { FAULTSCENE, race } from "./measure.js";
import { scratch } from "./scratch.js";

const PACKAGES = 300;
const MODULES = 500;
const LIBRARY_BYTES = 450e6;

const venv = scratch();
execFileSync("python3", ["-m", "venv", venv]);
const site = join(venv, "lib", readdirSync(join(venv, "lib"))[0] ?? "", "site-packages");

function addPackage(name: string, version: string, record: string[] = []): void {
  const info = join(site, `${name}-${version}.dist-info`);
  mkdirSync(info);
  const description = "A line of its description.\n".repeat(400);
  writeFileSync(join(info, "METADATA"), `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n\n${description}`);
  writeFileSync(join(info, "RECORD"), record.join("\n"));
}

function addTriton(name: string, libraryBytes: number): void {
  mkdirSync(join(site, "triton"), { recursive: true });
  const rows = Array.from({ length: MODULES }, (_, index) => {
    const text = `# ${name} ${index}\n`.padEnd(40_000);
    writeFileSync(join(site, `triton/module${index}.py`), text);
    return `triton/module${index}.py,sha256=${createHash("sha256").update(text).digest("base64url")},${text.length}`;
  });
  writeFileSync(join(site, "triton/libtriton.so"), "");
  truncateSync(join(site, "triton/libtriton.so"), libraryBytes);
  addPackage(name, "3.2.0", [...rows, `triton/libtriton.so,sha256=${name},${libraryBytes}`]);
}

for (let index = 0; index < PACKAGES; index++) addPackage(`package${index}`, "1.0");
addTriton("triton_ascend", LIBRARY_BYTES);
addTriton("triton", LIBRARY_BYTES + 1);
const python = join(venv, "bin/python");
console.table(
  race(
    { "faultscene doctor": [FAULTSCENE, "doctor", "--python", python], "pip check": [python, "-m", "pip", "check"] },
    7,
  ),
);
