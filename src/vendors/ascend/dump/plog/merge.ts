/** One fault is often logged several times: in two plogs, in the program's output, and again by a parent process. */
import { areDifferent } from "../../../../logs/process.js";
import { type AiCoreFault, agree, fill, leadCore } from "../fault.js";

function isSameLaunch(a: AiCoreFault, b: AiCoreFault): boolean {
  const [one, two] = [a.cores[0], b.cores[0]];
  if (!agree(a, b, ["kernel", "stream", "task"]) || !agree(a.process, b.process, ["device", "host"])) return false;
  if (one?.start !== undefined && two?.start !== undefined) {
    return agree(one, two, ["chip", "die", "serial", "start"]) && agree(a.process, b.process, ["rank"]);
  }
  return a.task !== undefined && b.task !== undefined && !areDifferent(a.process, b.process);
}

/** The place in its kernel, and the error there. Ranks that run one program fail alike. */
function siteOf(fault: AiCoreFault): string | undefined {
  const core = leadCore(fault);
  return core?.start && core.current ? `${core.current - core.start} ${core.bits}` : undefined;
}

/** Pastes keep one rank's lines whole and cut the others', and an assertion is printed by no known rank. */
function completeFromPeers(faults: AiCoreFault[]): void {
  const sites = faults.map(siteOf);
  for (const [at, fault] of faults.entries()) {
    const peers = faults.filter(
      (other, place) => sites[at] && sites[place] === sites[at] && agree(other, fault, ["kernel"]),
    );
    const { kernel, alias, taskCode } = peers.find((peer) => peer.kernel) ?? {};
    fill(fault, { kernel, alias, taskCode, assertion: peers.find((peer) => peer.assertion)?.assertion });
  }
}

/** Earliest first, where the logs have times. */
export function mergeFaults(all: AiCoreFault[]): AiCoreFault[] {
  const merged: AiCoreFault[] = [];
  // The fullest copy is kept, and the others only fill its gaps.
  const weight = (fault: AiCoreFault) => Number(fault.cores.length > 0) * 2 + Number(fault.kernel !== undefined);
  for (const fault of all.toSorted((a, b) => weight(b) - weight(a))) {
    const known = merged.find((other) => isSameLaunch(other, fault));
    if (!known) merged.push(fault);
    else {
      if (!known.assertion) known.evidence.push(...fault.evidence.filter(({ text }) => text.includes("Assertion `")));
      fill(known.process, fault.process);
      fill(known, fault);
    }
  }
  completeFromPeers(merged);
  const position = new Map(all.map((fault, at) => [fault, at]));
  const earlier = (a: AiCoreFault, b: AiCoreFault) => (a.time && b.time ? a.time.localeCompare(b.time) : 0);
  return merged.sort((a, b) => earlier(a, b) || (position.get(a) ?? 0) - (position.get(b) ?? 0));
}
