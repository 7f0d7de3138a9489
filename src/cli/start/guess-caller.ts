/**
 * Without bin/faultscene ahead of it, Node.js has already reset what the program must inherit. This works out what it
 * can from the parent process, in the form that src/run/caller.ts reads. It must run before any file is left open.
 */

import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { orElse } from "../../util/errors.js";

const SIGHUP_MASK = 1n;

function openFiles(pid: number | "self"): { descriptor: string; target: string }[] {
  const folder = `/proc/${pid}/fd`;
  return orElse([], () => readdirSync(folder)).flatMap((descriptor) =>
    orElse([], () => [{ descriptor, target: readlinkSync(`${folder}/${descriptor}`) }]),
  );
}

/** Node.js's own are its event loops, and pipes of which it holds both ends. So is make's jobserver, but make has it too. */
function inheritedDescriptors(): string[] {
  const ours = openFiles("self");
  const parents = new Set(openFiles(process.ppid).map(({ target }) => target));
  const isOwnPipe = (pipe: string) =>
    !parents.has(pipe) &&
    ours.filter(({ target }) => target === pipe).every(({ descriptor }, _, ends) => ends.length > 1 && +descriptor > 2);
  return ours
    .filter(({ target }) => !target.startsWith("anon_inode:") && !(target.startsWith("pipe:") && isOwnPipe(target)))
    .map(({ descriptor }) => descriptor);
}

function ofParent(file: string, pattern: RegExp): string {
  return pattern.exec(orElse("", () => readFileSync(`/proc/${process.ppid}/${file}`, "utf8")))?.[1] ?? "0";
}

export function guessCaller(): string {
  // Only SIGHUP: shells and Python ignore other signals for themselves, and restore them for their children.
  const inherited = BigInt(`0x${ofParent("status", /^SigIgn:\s*(\w+)/m)}`) & SIGHUP_MASK;
  // bash and zsh name the command that they started in `_`.
  const ignored = process.env._?.endsWith("/nohup") ? SIGHUP_MASK : inherited;
  return [ignored.toString(16), inheritedDescriptors(), ofParent("limits", /^Max open files\s+(\d+)/m), ""].join(";");
}
