/** What the program must inherit from whoever started `faultscene run`, as bin/faultscene noted it. */

import { variablesIn } from "../scene/variables.js";

export interface Caller {
  env: NodeJS.ProcessEnv;
  /** Open descriptors above stderr. */
  descriptors: number[];
  /** A mask in hex, as in /proc/self/status. */
  ignoredSignals: string;
  /** 0 leaves the limit as it is. */
  openFileLimit: number;
}

export function callerOf({ FAULTSCENE_CALLER: note = "", ...env }: NodeJS.ProcessEnv): Caller {
  const [ignoredSignals, descriptors = "", limit, unusual = ""] = note.split(";");
  return {
    env: { ...variablesIn(Buffer.from(unusual, "base64").toString().split("\0")), ...env },
    descriptors: descriptors
      .split(",")
      .map(Number)
      .filter((descriptor) => descriptor > 2),
    ignoredSignals: ignoredSignals || "0",
    openFileLimit: Number(limit) || 0,
  };
}
