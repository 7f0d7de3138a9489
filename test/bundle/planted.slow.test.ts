/** Records programs that have secrets planted all over them, and searches their bundles at each level. */
import { chmodSync, cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { ShareLevel } from "../../src/model/common.js";
import { TABLE, writeAscendFolder } from "../support/ascend/gather.js";
import { faultscene, fixture, scratch } from "../support/cli.js";
import { standInEnv } from "../support/driver.js";
import { writeFile } from "../support/files.js";
import { describeWith, tool } from "../support/needs.js";
import { CRASHING_BUILD, realScene } from "../support/scenes.js";
import { bundleAndSearch, MARKED_ARGUMENTS, markedPlace, marksIn, TOKEN } from "./marks.js";

const EVERY_RUN = ["markkey", "markuser", "markjob", "markfolder", "markword", "markvalue"];

function record(command: string[], place = markedPlace(), flags: string[] = []): string {
  cpSync(fixture("planted"), place.cwd, { recursive: true, preserveTimestamps: true });
  const { stderr } = faultscene(["run", "--out", "scenes", ...flags, "--", ...command], place);
  expect(stderr).toContain("scene saved in");
  return join(place.cwd, "scenes", ...readdirSync(join(place.cwd, "scenes")));
}

function testEachLevel(makeScene: () => string, planted: string[]) {
  let scene: string;
  beforeAll(() => {
    scene = makeScene();
  });
  test("the scene holds the marks", () => {
    const files = readdirSync(scene, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const marks = files.flatMap((file) => marksIn(readFileSync(join(file.parentPath, file.name))));
    expect(planted.filter((mark) => !marks.includes(mark))).toEqual([]);
  });
  test.each(ShareLevel.options)("level %s holds the marks that it allows, and no others", async (level) => {
    expect(await bundleAndSearch(scene, level, planted)).toEqual({ leaks: [], missing: [], unclassified: [] });
  });
}

test("the search sees through encodings", () => {
  const mark = Buffer.from("a markkey b");
  const forms = [mark.toString("base64"), mark.toString("hex"), "mark&#107;ey", "mark%6Bey", "mark<wbr>key"];
  const all = [...forms.map((form) => Buffer.from(form)), Buffer.from("markkey", "utf16le")];
  expect(all.map(marksIn)).toEqual(all.map(() => ["markkey"]));
});

describeWith({ python3: tool("python3") }, "a Python traceback", ({ python3 }) => {
  testEachLevel(
    () => record([python3, "markfile.py", ...MARKED_ARGUMENTS]),
    [...EVERY_RUN, "marktoken", "markhost", "markkernel", "markfile", "markline", "marklog"],
  );
});

describe("a scene recorded on a GPU", () => {
  const inKernel = ["markkernel", "markargument", "markfile", "markline", "markcomment", "marktensor", "192.0.2.77"];
  testEachLevel(realScene, [...EVERY_RUN, ...inKernel, "marktoken", "markhost", "marklog"]);
});

const STAND_IN = { python3: tool("python3"), cc: process.platform === "linux" ? tool("cc") : undefined };

describeWith(STAND_IN, "a fault on the stand-in driver", ({ python3 }) => {
  testEachLevel(() => {
    const { cwd, env } = markedPlace();
    return record([python3, "markfile_gpu.py", ...MARKED_ARGUMENTS], { cwd, env: standInEnv(env) });
  }, [
    ...EVERY_RUN,
    "marktoken",
    "markhost",
    "markfunction",
    "markfile",
    "markline",
    "markcomment",
    "marktensor",
    "marklog",
  ]);
});

describeWith({ "clang-14": tool("clang-14") }, "a compiler crash", () => {
  const defines = ["-DAPI_KEY=markkey123456", "-DRATE=markline2", "-I/home/markuser/markfolder/include"];
  testEachLevel(
    () => record([...CRASHING_BUILD, ...defines]),
    ["markkey", "markuser", "markjob", "markfolder", "markvalue", "markkernel", "markfile", "markline"],
  );
});

describe.each(["norm", "detail"] as const)("an Ascend dump of level %s", (level) => {
  function placeWithNpu() {
    const place = markedPlace();
    const table = "| npu-smi 25.2.0 Version: 25.2.0 |\n| 0 910B3 | OK | 90 |\n| 0 | 0000:C1:00.0 | 0 0 / 0 1 / 65536 |";
    chmodSync(writeFile(join(place.cwd, "bin/npu-smi"), `#!/bin/sh\necho '${table}'\n`), 0o755);
    return { ...place, env: { ...place.env, PATH: `${place.cwd}/bin:${place.env.PATH}` } };
  }
  function markedDump(): string {
    const templates = scratch();
    const message = `marklog: markuser on 192.0.2.77 has ${TOKEN}`;
    const { dump, json, plog } = writeAscendFolder(join(templates, level), level, {}, [message]);
    const bytes = readFileSync(dump);
    bytes.write(`marktensor ${TOKEN} `, bytes.indexOf(Buffer.from(TABLE.buffer)));
    bytes.writeUInt32LE(1987654321, bytes.indexOf(Buffer.from(BigInt64Array.of(4n, 900000000n).buffer)) + 8);
    writeFileSync(dump, bytes);
    writeFileSync(json, readFileSync(json, "utf8").replace('"indices"', '"markargument"'));
    writeFileSync(plog, readFileSync(plog, "utf8").replace(/(?<=kernel_name=)GatherV2/g, "markkernel"));
    return templates;
  }
  testEachLevel(
    () =>
      record([fixture("ascend/stand-in.sh"), markedDump(), "fault", ...MARKED_ARGUMENTS], placeWithNpu(), [
        `--level=${level}`,
      ]),
    [...EVERY_RUN, "marktoken", "192.0.2.77", "markkernel", "markargument", "marktensor", "marklog"],
  );
});
