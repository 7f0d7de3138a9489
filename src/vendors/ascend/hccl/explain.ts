/** Follows HCCL's timeouts from device to device, to the one that waited for nobody. */
import { type Followed, followWaits, ranksIn, waitGraph } from "../../../correlate/waits.js";
import { evidenceOf } from "../../../logs/describe.js";
import { suspected } from "../../../model/cause.js";
import { factsOf } from "../../../model/facts.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import type { Evidence, Finding } from "../../../model/report.js";
import { describeNodes, type WaitNode } from "../../../model/waits.js";
import type { Explanation, InputFile } from "../../../platform/reader.js";
import { plural } from "../../../util/units.js";
import { firstFew } from "../../../util/words.js";
import { messagesAt } from "../dump/plog/message.js";
import { linesWith } from "../dump/plog/read.js";
import { CHECK_NETWORK } from "../log-rules/hccl.js";
import { deviceOf, type HcclWait, ofLatestJob, Peers } from "./peers.js";
import { type HcclProcess, hostNames, plogAt, readProcesses } from "./processes.js";

const MAX_QUOTED = 6;
const GATHER =
  "Gather the plogs of every host (`~/ascend/log`, with both `run` and `debug`), and explain them together.";

type Waits = Followed<HcclProcess, HcclWait>;

export function explainWaits(logs: InputFile[]): Explanation {
  const all = readProcesses(logs.map(({ source }) => source));
  const processes = ofLatestJob(all);
  const peers = new Peers(processes);
  const world = peers.world();
  const waits = peers.waits().map((wait) => (isBlamedOnSender(wait) ? { ...wait, to: [] } : wait));
  if (waits.every(({ to, logged }) => to.length === 0 && logged.stage !== "roce")) return { findings: [], notes: [] };
  const followed = followWaits(waits);
  const quiet = followed.roots.filter((root) => root.waits.length === 0 && !peers.unheard.has(root));
  const errors = firstErrors(quiet.slice(0, MAX_QUOTED), logs);
  const names = hostNames(
    processes,
    logs.map(({ name }) => name),
  );
  const nodeOf = (process: HcclProcess): WaitNode => ({
    rank:
      process.ranks.get(world?.name ?? "")?.rank ??
      (peers.hasOneCommunicator ? process.waits[0]?.self.rank : undefined),
    host: process.server && (names.get(process.server) ?? process.server),
    device: deviceOf(process),
    ...stateOf(process, peers, errors),
  });
  const graph = waitGraph(followed, nodeOf, { read: processes.length, size: world?.size });
  const { roots, summary, causes, advice } = conclusionOf(followed, nodeOf);
  const logged = followed.waits.map((wait) => wait.logged);
  const stage = logged[0]?.stage;
  const [root] = roots;
  const { rank, host, device } = root ? nodeOf(root) : ({} as Partial<WaitNode>);
  const finding = newFinding({
    category: stage === "collective" ? "hang" : "communication",
    vendor: "ascend",
    basis: "log",
    summary,
    signature: signatureOf("hccl-waits", stage, logged[0]?.call.replace(/ number.*/, ""), Math.sign(roots.length)),
    time: logged[0]?.time,
    process: root && { host, pid: root.pid, rank, device },
    ranks: ranksIn(graph, (_, at) => followed.nodes[at]?.waits[0]?.time),
    waits: graph,
    facts: factsOf({
      "logs read": world
        ? `of ${processes.length} of the ${world.size} processes`
        : `of ${plural(processes.length, "process", "processes")}`,
    }),
    evidence: [...errors.values(), ...logged.map(({ evidence }) => evidence)].slice(0, MAX_QUOTED),
    causes,
    advice,
  });
  const earlier =
    all.filter((one) => one.waits.length > 0).length - processes.filter((one) => one.waits.length > 0).length;
  const note = `HCCL also timed out in ${plural(earlier, "process", "processes")} of earlier jobs. Only the latest job's waits were followed.`;
  return { findings: [finding], notes: earlier > 0 ? [note] : [] };
}

/** A send that got no answer tells of both ends alike, so it leads on only to a peer that logged a wait of another kind. */
function isBlamedOnSender({ logged, to }: HcclWait): boolean {
  return logged.stage === "roce" && !to.some(({ waits }) => waits.length > 0 && !sentInVain({ waits }));
}

const sentInVain = ({ waits }: Pick<HcclProcess, "waits">) => waits.some(({ stage }) => stage === "roce");

function stateOf(
  process: HcclProcess,
  peers: Peers,
  errors: Map<HcclProcess, Evidence>,
): Pick<WaitNode, "state" | "text"> {
  const [wait] = process.waits;
  if (sentInVain(process)) return { state: "failed", text: "got no answer over RoCE" };
  if (wait) return { state: "waiting", text: `in ${wait.call}` };
  if (errors.has(process)) return { state: "failed", text: "logged an error, and no wait" };
  if (!peers.unheard.has(process)) return { state: "absent", text: "logged no timeout of its own" };
  const [place] = process.ranks.values();
  return {
    state: "unknown",
    text: `no log of it is here${place ? `; it is rank ${place.rank} of its communicator` : ""}`,
  };
}

function conclusionOf(
  { roots, cycles, waits }: Waits,
  nodeOf: (process: HcclProcess) => WaitNode,
): Pick<Finding, "summary" | "causes" | "advice"> & { roots: HcclProcess[] } {
  const who = (some: HcclProcess[]) => describeNodes(some.map(nodeOf));
  const senders = roots.filter(sentInVain);
  if (senders.length > 0) {
    const addresses = senders.flatMap((one) =>
      one.waits.flatMap(({ stage, peer }) => (stage === "roce" && peer?.address) || []),
    );
    return {
      roots: senders,
      summary: `${who(senders)} got no answer over RoCE from ${firstFew([...new Set(addresses)], 4) || "a peer"}`,
      causes: suspected({ kind: "unanswered-send" }),
      advice: [
        "See whether the process on the other device had ended by then. If not, look for a link that went down: `hccn_tool -i ID -link_stat -g`, at both ends.",
      ],
    };
  }
  const ends = roots.filter(({ waits }) => waits.length === 0);
  const heard = ends.filter((one) => nodeOf(one).state !== "unknown");
  const certain = new Set(waits.flatMap(({ to, doubtful }) => (doubtful ? [] : to)));
  const cycle = cycles.flat();
  if (ends.length === 0 || (heard.length === 0 && cycle.length > 0)) {
    const steps = waits.filter(({ from }) => from.some((one) => cycles[0]?.includes(one)));
    const calls = firstFew([...new Set((cycle.length > 0 ? steps : waits).map(({ call }) => call))], 3);
    const isConnecting = steps.length > 0 && steps.every(({ logged }) => logged.stage === "connect");
    return {
      roots: [],
      summary:
        cycle.length > 0
          ? `${who(cycle)} ${steps.some(({ doubtful }) => doubtful) ? "seem to have waited" : "waited"} for each other, in ${calls}`
          : `HCCL's waits end at ${who(roots)}, which timed out too, naming no peer`,
      advice: [
        "Check that these ranks make the same calls in the same order, and within HCCL's timeout of each other.",
        isConnecting ? CHECK_NETWORK : GATHER,
      ],
    };
  }
  const named = heard.length > 0 ? heard : ends;
  const isCertain = named.every((one) => certain.has(one));
  const state = new Set(named.map((one) => nodeOf(one).state));
  const clause = state.has("unknown")
    ? "of which there is no log here"
    : state.has("absent")
      ? "which logged no timeout"
      : "which logged an error";
  const others = ends.filter((one) => !named.includes(one));
  const also = [
    others.length > 0 && `${who(others)}, of which there is no log here`,
    cycle.length > 0 && `${who(cycle)}, which waited for each other`,
  ];
  return {
    roots: isCertain ? named : [],
    summary: [`HCCL's waits ${isCertain ? "end" : "may end"} at ${who(named)}, ${clause}`, ...also]
      .filter(Boolean)
      .join("; and at "),
    advice: [
      ...(heard.length > 0
        ? [
            `Find what ${who(heard)} did instead: an error, an exit, a slow step or another branch. The rest only waited.`,
          ]
        : []),
      ...(heard.length < ends.length ? [GATHER] : []),
    ],
  };
}

/** Any module's, in the plogs of these processes. */
function firstErrors(processes: HcclProcess[], logs: InputFile[]): Map<HcclProcess, Evidence> {
  const errors = new Map<HcclProcess, Evidence>();
  for (const process of processes) {
    const own = logs.filter(({ name }) => plogAt(name).folder === process.folder && plogAt(name).pid === process.pid);
    linesWith(
      ["[ERROR] "],
      own.map(({ source }) => source),
      ({ name }, { line }) => {
        if (!errors.has(process))
          errors.set(process, evidenceOf(name, { ...line, text: messagesAt(line)[0]?.text ?? "" }));
      },
    );
  }
  return errors;
}
