/**
 * What HCCL's log lines say of who a process is and whom it waited for. The forms are those of cann/hcomm, its
 * troubleshooting guide, and the logs in the tests of Ascend/mind-cluster.
 */
import type { LogLine } from "../../../logs/rule.js";

/** What a line tells of a process, its own or a peer's. */
export interface Identity {
  /** The host's address. */
  server?: string;
  /** The device's number on its host, whatever the process calls it. */
  device?: number;
  /** The process's own number for it. */
  logicalDevice?: number;
  /** Of the device's RoCE port. */
  address?: string;
  /** Used inside a host, and the same on every host. */
  innerAddress?: string;
  /** With no communicator, it may be a rank of any. */
  rank?: number;
  communicator?: string;
  size?: number;
}

export interface LoggedWait {
  /** `connect`: for a link to be set up. `collective`: for data. `roce`: for what it sent to be acknowledged. */
  stage: "connect" | "collective" | "roce";
  call: string;
  self: Identity;
  /** Absent when the line does not name one. */
  peer?: Identity & { isOnSameHost?: boolean };
  /** For the first meeting of a communicator: the ranks that came. */
  arrived?: number[];
  /** The heartbeat names a peer that has gone quiet, which may only be waiting too. */
  doubtful?: boolean;
}

export const IDENTITY_TRIGGERS = ["rankNum[", "totalRanks[", "Entry-HcclCommInitRootInfo", "]Listen on ip["];
export const CONNECT_TRIGGERS = ["| time out |", "| no connect |", "connected p2p timeout", "connected rankinfo["];
export const TIMEOUT_TRIGGERS = [
  "taskType[Notify Wait]",
  "type:NOTIFY WAIT",
  "[Timeout][Host]Task run failed, base",
  "FFTS+ run failed",
  "Cluster Exception Location",
];
/** Status 12 is the end of the retries. */
export const ROCE_TRIGGERS = ["cqe err status[12]", "cqe error status[12]"];
/** The last two are in a job's output too. */
export const WAIT_TRIGGERS = [
  ...CONNECT_TRIGGERS,
  ...TIMEOUT_TRIGGERS,
  ...ROCE_TRIGGERS,
  "Transport init error",
  "from remote rank [",
];
/** A task's failure takes a few lines, with other threads' between. */
export const FOLLOWING_LINES = 6;

const ADDRESS = String.raw`[\da-fA-F.:]{3,45}`;
const LINK_ROW = new RegExp(
  String.raw`\| +(${ADDRESS})\((\d{1,7})\) +\|(?: +\d+ +\|)? +(${ADDRESS})\((\d{1,7})\) +\|.*\| (?:time out|no connect) \|`,
);

/** The value in "name[value]" or "name:[value]". */
function field(text: string, names: string): string | undefined {
  return new RegExp(String.raw`(?<![A-Za-z])(?:${names}):? ?\[([^\]]{1,200})\]`).exec(text)?.[1];
}

/** HCCL writes -1, or the same as an unsigned number, for what it does not know. */
const numberIn = (text: string | undefined) => (text && /^\d{1,7}$/.test(text) ? Number(text) : undefined);
const addressIn = (text: string | undefined) => (text === "0.0.0.0" ? undefined : text?.split("%")[0] || undefined);

export function identityIn(text: string): Identity | undefined {
  if (text.includes("]Listen on ip[")) {
    const address = addressIn(field(text, "ip"));
    const device = numberIn(field(text, "devPhyId"));
    return text.includes("[Vnic]")
      ? { innerAddress: address, device }
      : text.includes("[Nic]")
        ? { address, device }
        : {};
  }
  const [rank, size] = [field(text, "rank"), field(text, "rankNum|totalRanks|ranks|nRanks")].map(numberIn);
  if (rank === undefined || size === undefined) return undefined;
  return {
    rank,
    size,
    communicator: field(text, "identifier") ?? "hccl_world_group",
    server: addressIn(field(text, "server|serverId")),
    device: numberIn(field(text, "phydevId|devPhyId")),
    logicalDevice: numberIn(field(text, "logicDevId|deviceLogicId|device")),
    address: addressIn(field(text, "deviceIp")),
  };
}

export function waitIn({ text }: LogLine, following: () => string[]): LoggedWait | undefined {
  const connect = { stage: "connect", call: "link setup", self: {} } as const;
  const [, to, toRank, from, fromRank] = LINK_ROW.exec(text) ?? [];
  if (to) {
    return {
      ...connect,
      self: { address: from, rank: numberIn(fromRank) },
      peer: { address: to, rank: numberIn(toRank) },
    };
  }
  const [, own, other] = /connected p2p timeout.*local logicDevid:(\d+), remote physic id:(\d+)/.exec(text) ?? [];
  if (other) {
    return {
      ...connect,
      self: { logicalDevice: numberIn(own) },
      peer: { device: numberIn(other), isOnSameHost: true },
    };
  }
  if (text.includes("Transport init error")) {
    const peer = { ...deviceAt(field(text, "remoteIpAddr")), rank: numberIn(field(text, "remoteUserrank")) };
    return { ...connect, peer: { ...peer, communicator: taggedIn(text).communicator } };
  }
  if (text.includes("connected rankinfo[")) {
    const arrived = [...text.matchAll(/\[(\d{16})[\]:]/g)].map(([, rank]) => Number(rank));
    return { ...connect, call: "the communicator's first meeting", arrived };
  }
  if (text.includes("Cluster Exception Location")) {
    const peer = deviceAt(/Location\[IP\/ID\]:\[([^\]]{1,80})\]/.exec(text)?.[1]);
    const heard = field(text, "ExceptionType")?.replace(" Occurred", "").toLowerCase();
    return { stage: "collective", call: `a collective${heard ? ` (${heard})` : ""}`, self: {}, peer, doubtful: true };
  }
  if (/cqe err(?:or)? status\[12\]/.test(text)) {
    const remote = text.split("remoteIP").at(-1) ?? "";
    const address = addressIn(field(remote, "deviceIp|ip") ?? /^:\[([^\]]{1,45})\]/.exec(remote)?.[1]);
    return { stage: "roce", call: "sending over RoCE", self: {}, peer: { address } };
  }
  return [...TIMEOUT_TRIGGERS, "from remote rank ["].some((trigger) => text.includes(trigger))
    ? timeoutIn(text, following())
    : undefined;
}

/** "10.0.0.2/5". With no device, the address is the device's own. */
function deviceAt(text = ""): Identity {
  const [address, device] = text.split("/");
  return device === undefined
    ? { address: addressIn(address) }
    : { server: addressIn(address), device: numberIn(device) };
}

/** A tag is the operation, the communicator's name, and at times the algorithm. */
function taggedIn(text: string): { operation?: string; communicator?: string } {
  const [, operation, rest] = /\btag[:[]([A-Za-z]{1,40})_([^\],]{1,200})/.exec(text) ?? [];
  return { operation, communicator: rest && (/group_name_\d+/.exec(rest)?.[0] ?? rest) };
}

function timeoutIn(first: string, following: string[]): LoggedWait {
  const end = following.findIndex((text) => text.includes("base information"));
  const text = [first, ...following.slice(0, end < 0 ? undefined : end)].join("\n");
  const tagged = taggedIn(text);
  const communicator = field(text, "group") ?? /\bgroup:([^\s,]{1,200})/.exec(text)?.[1] ?? tagged.communicator;
  const rank = numberIn(field(text, "remote rank") ?? /\bremoteRank:(\d+)/.exec(first)?.[1]);
  const index = field(text, "index") ?? /\bopIndex:(\d{1,12})/.exec(text)?.[1];
  return {
    stage: "collective",
    call: `${tagged.operation ?? "a collective"}${index ? ` number ${index}` : ""}`,
    self: { communicator, rank: numberIn(field(text, "rankId")), size: numberIn(field(text, "rankSize")) },
    peer: rank === undefined ? undefined : { communicator, rank },
  };
}
