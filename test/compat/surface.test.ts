/** Commands, flags, JSON fields and exports are only ever added. Before a release, ADD_TO_SURFACE=1 records the new ones. */
import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { surface } from "./surface.js";

const RELEASED = new URL("released.txt", import.meta.url);

test("nothing that was released is gone", () => {
  const released = readFileSync(RELEASED, "utf8").split("\n").filter(Boolean);
  const now = surface();
  if (process.env.ADD_TO_SURFACE) writeFileSync(RELEASED, `${[...new Set([...released, ...now])].sort().join("\n")}\n`);
  expect(released).toContain("command explain");
  expect(released.filter((line) => !now.includes(line))).toEqual([]);
});
