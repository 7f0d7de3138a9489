/** What the program must inherit from whoever started `faultscene run`, as bin/faultscene noted it. */
import { variablesIn } from "../scene/variables.js";

/** bin/faultscene gives this prefix to the variables that would affect our own Node.js. */
const SET_ASIDE = /^FAULTSCENE_CALLER_/;

export interface Caller {
  env: NodeJS.ProcessEnv;
  /** Open descriptors above stderr. */
  descriptors: number[];
  /** Those of stdin, stdout and stderr that were closed. */
  closed: number[];
  /** A mask, as in /proc/self/status. */
  ignoredSignals: bigint;
  /** 0 leaves the limit as it is. */
  openFileLimit: number;
}

export function callerOf({ FAULTSCENE_CALLER: note = "", ...env }: NodeJS.ProcessEnv): Caller {
  const [ignored = "", descriptors = "", limit, unusual = "", recordersOwn] = note.split(";");
  const restored = Object.entries(env)
    .filter(([name]) => name !== recordersOwn)
    .map(([name, value]) => [name.replace(SET_ASIDE, ""), value]);
  const open = descriptors.split(",").filter(Boolean).map(Number);
  return {
    env: { ...variablesIn(Buffer.from(unusual, "base64").toString().split("\0")), ...Object.fromEntries(restored) },
    descriptors: open.filter((descriptor) => descriptor > 2),
    closed: open.length > 0 ? [0, 1, 2].filter((descriptor) => !open.includes(descriptor)) : [],
    ignoredSignals: /^[0-9a-f]+$/i.test(ignored) ? BigInt(`0x${ignored}`) : 0n,
    openFileLimit: Number(limit) || 0,
  };
}

export function ignoresSignal({ ignoredSignals }: Caller, number: number): boolean {
  return ((ignoredSignals >> BigInt(number - 1)) & 1n) === 1n;
}
