import { join } from "node:path";
import { expect, test } from "vitest";
import { explainJson, faultscene, fixture, ROOT, scratch } from "../../support/cli.js";
import { scenesIn, standInEnv } from "../../support/driver.js";
import { condaTool, describeWith, tool } from "../../support/needs.js";

describeWith({ python: condaTool("python", "python"), cc: tool("cc") }, "out of memory under run", ({ python }) => {
  test("names the holders when a handler exits, and not when the program goes on", () => {
    const out = scratch();
    const env = standInEnv({ PYTHONPATH: join(ROOT, "test/support/pytorch") });
    const done = faultscene(["run", "--out", out, "--", python, fixture("memory", "holders.py")], { env });
    expect(done.status, done.stderr).toBe(7);
    expect(scenesIn(out)).toHaveLength(1);
    const [{ memory, causes }] = explainJson(out).findings;
    expect(causes).toMatchObject([{ kind: "leak", certainty: "proven", count: 20 }]);
    expect(memory?.holders).toMatchObject([
      { name: "logger.outputs", container: "list", bytes: 20 << 18, addedAt: { line: 22 } },
      { name: "model", kind: "weights", bytes: 257 << 10, madeAt: { line: 19 } },
      { name: "model", kind: "gradients", bytes: 257 << 10 },
    ]);
  }, 300_000);
});
