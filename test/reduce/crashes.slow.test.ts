import { expect, test } from "vitest";
import { findingsIn, workshop } from "../compilers/support.js";
import { describeWith, tool } from "../support/needs.js";

/** With the most tokens that may be left. */
const CRASHES = {
  "nvptx-acquire-load": 30,
  "nvptx-release-fence": 30,
  "hip-int128-divide": 35,
  "sema-lambda-pack": 65,
  "codegen-dump-struct": 60,
};

describeWith({ "clang++-14": tool("clang++-14") }, "from a crash under run to a result that can be shared", () => {
  test.each(Object.entries(CRASHES))("%s", (name, tokens) => {
    const shop = workshop();
    shop.copy(name);
    const { findings } = shop.record(["sh", "cmd.txt"]);
    expect(findings).toMatchObject([{ category: "compiler-crash" }]);

    const reduction = shop.reduce("scenes");
    expect(reduction.after.tokens).toBeLessThanOrEqual(tokens);
    expect(findingsIn(shop.plain("sh", "small/reproduce.sh").stderr)[0]?.signature).toBe(findings[0]?.signature);
    const everything = shop.written() + JSON.stringify(reduction);
    for (const secret of [...shop.read("secrets.txt").trim().split("\n"), shop.folder])
      expect(everything).not.toContain(secret);
  });
});
