import { delimiter, dirname, join } from "node:path";
import { BIN, ROOT } from "../support/cli.js";
import { standInEnv } from "../support/driver.js";
import { condaTool, tool } from "../support/needs.js";

export const NEEDS = { "Python with pytest and Jupyter": condaTool("jupyter", "python"), cc: tool("cc") };
export const PYTHON = NEEDS["Python with pytest and Jupyter"] ?? "";

/** As if the wheel were installed, on a machine with a GPU. */
export function pythonEnv(more: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  const env = standInEnv(more);
  return {
    ...env,
    PATH: [dirname(BIN), env.PATH].join(delimiter),
    PYTHONPATH: [join(ROOT, "python"), env.PYTHONPATH].join(delimiter),
    PYTEST_PLUGINS: "faultscene.pytest_plugin",
  };
}
