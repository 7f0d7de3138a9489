import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pruneScenes } from "../../src/run/prune.js";
import { scratch } from "../support/cli.js";
import { DEMO_SCENE } from "../support/driver.js";

function eightScenes(): string {
  const out = scratch();
  const manifest = JSON.parse(readFileSync(join(DEMO_SCENE, "scene.json"), "utf8"));
  for (let at = 0; at < 8; at++) {
    cpSync(DEMO_SCENE, join(out, `s${at}`), { recursive: true });
    const created = new Date(1e12 + 1000 * (at >> 1)).toISOString();
    writeFileSync(join(out, `s${at}`, "scene.json"), JSON.stringify({ ...manifest, created }));
  }
  return out;
}

test("recorders that look at one folder at once leave the limit between them", () => {
  const names = readdirSync(eightScenes());
  const views = names.map((own) => {
    const out = eightScenes();
    pruneScenes(out, 4, join(out, own));
    expect(existsSync(join(out, own))).toBe(true);
    return readdirSync(out);
  });
  expect(names.filter((name) => views.every((left) => left.includes(name)))).toEqual(["s0", "s5", "s6", "s7"]);
});
