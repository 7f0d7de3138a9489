/** Debian has the headers of rocSPARSE and rocRAND. With ROCM_PATH set, those of the other libraries are used too. */
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { classifyApi } from "../../../../src/api/api.js";
import { catalog } from "../../../../src/vendors/amd/api/catalog.js";
import { InstalledHeaders } from "../../../../src/vendors/amd/api/headers.js";
import { scratch } from "../../../support/cli.js";
import { describeWith, TOOLS, tool } from "../../../support/needs.js";

const homes = [process.env.ROCM_PATH ?? [], join(TOOLS, "rocm/usr")].flat();
/** With the fewest drafts that must be complete. */
const LIBRARIES = { rocblas: 400, rocsolver: 20, rocsparse: 150, rocrand: 12, hipblaslt: 10, miopen: 10 };

for (const [library, least] of Object.entries(LIBRARIES)) {
  const header = `${library}/${library}.h`;
  const needs = { "g++": tool("g++"), [header]: homes.find((home) => existsSync(join(home, "include", header))) };
  describeWith(needs, `drafted wrappers on ${library}`, (found) => {
    test("all that are complete compile against its headers", () => {
      const host = { env: { ROCM_PATH: found[header] }, root: scratch() };
      const installed = new InstalledHeaders(host);
      const names = Object.entries(catalog().names).flatMap(([name, { roc, hip }]) =>
        (roc ?? hip)?.toLowerCase().startsWith(library) && installed.inRocm(roc ?? hip) ? name : [],
      );
      const drafts = classifyApi(names, host).entries.flatMap(({ wrapper }) => (wrapper?.complete ? wrapper.text : []));
      // A name and its `_v2` are one symbol.
      const distinct = [...new Set(drafts)];
      expect(distinct.length).toBeGreaterThan(least);
      const flags = ["-fsyntax-only", ...homes.map((home) => `-I${home}/include`), "-xc++", "-"];
      const check = (input: string) => spawnSync(found["g++"], flags, { input, encoding: "utf8", maxBuffer: 1 << 26 });
      expect(check(distinct[0]!)).toMatchObject({ status: 0 });
      // In one file, since each would take a second alone.
      const all = distinct.map((draft, at) => `namespace draft${at} {\n${draft}}`).join("\n");
      const { status, stderr } = check(`${distinct[0]!.match(/^#.*/gm)!.join("\n")}\n${all}`);
      expect([status, stderr.match(/error.*/g)]).toEqual([0, null]);
    });
  });
}
