/** What the rules that read a failure's shape have in common. */
import { RECORDING_ADVICE } from "../../model/advice.js";
import type { Vendor } from "../../model/common.js";
import type { Category } from "../../model/report.js";
import type { Description, Failure, LogLine, LogRule } from "../rule.js";
import { type Component, componentsIn } from "./components.js";
import { categoryOf, reportsNonFinite } from "./kinds.js";

const MAX_MESSAGE_LENGTH = 200;
const MAX_CONTINUATION = 4;

/** Every rule that knows a message comes first. */
export const STRUCTURAL = {
  vendor: "none",
  category: "unknown",
  role: "ordinary",
  precedence: -9,
  summary: "",
} satisfies Partial<LogRule>;

/** A message that only says that something else has failed. */
const PASSED_ON =
  /^\S*RayTaskError|Caught \w+ in (?:replica|DataLoader|pin memory)|CalledProcessError|ChildFailedError|Process(?:Raised|Exited)Exception|BrokenP(?:ipe|rocessPool)|Connection(?:Reset|Aborted)Error|^EOFError|CancelledError|(?:Actor|Worker|Engine)(?:Died|Dead|Crashed)Error|non-zero exit|(?:with|exit|return) (?:exit )?(?:code|status):? -?\d+\W*$|(?:exited|died|terminated|killed) unexpectedly|(?:process|worker|engine|server)\b.{0,40}(?:died|is dead|failed to start|initialization failed)|(?:see|check) .{0,30}(?:above|logs? for)|Error (?:building extension|compiling objects)|(?:closed|reset) by (?:remote )?peer|compilation (?:failed|terminated)\W*$|build stopped/i;
/** PyTorch's complaints about a tensor that is on the wrong device name the device, and are the program's own mistakes. */
const WRONG_DEVICE =
  /on the same device|Input type .* and weight type|Expected (?:object|tensor) .*(?:backend|device|type).* but (?:got|found)|modified by an inplace|convert \S+ (?:device type )?tensor to numpy/;
/** Job scripts print the versions of tools that they never use. */
const NO_SUCH_COMMAND = /line \d+: \S+: command not found/;
const ONLY_A_PLACE = /^\s*(?:panicked at )?\S+\.(?:cc?|cpp|cuh?|h|rs)[ :(]\d[\d:)]*\s*$/;
const STARTS_ANEW = /^\s*(?:File "|Traceback |During handling|The above exception|frame #|#?\d+ +0x|\^+\s*$)/;

export function quoted(message: string): string {
  const text = message.trim().replaceAll("`", "'");
  return `\`${text.length > MAX_MESSAGE_LENGTH ? `${text.slice(0, MAX_MESSAGE_LENGTH)}…` : text}\``;
}

/** A message with no words, or only the place that raised it. */
export function saysNothing(message: string): boolean {
  return !/\w/.test(message) || ONLY_A_PLACE.test(message);
}

/** The rest of a message of several lines. */
export function continuationOf(message: string, after: LogLine[]): LogLine[] {
  const isOpen = saysNothing(message) || /:\s*$/.test(message);
  const lines = after.filter(({ text }) => /\w/.test(text)).slice(0, MAX_CONTINUATION);
  const end = lines.findIndex(
    ({ text }, at) => STARTS_ANEW.test(text) || !((isOpen && at === 0) || /^(?:\s+\S|(?:error|note): )/.test(text)),
  );
  return end < 0 ? lines : lines.slice(0, end);
}

function adviceOn(category: Category, vendor: Vendor): string[] {
  if (category === "install")
    return ["`faultscene doctor` compares the driver, the devices and the installed packages."];
  if (category === "compiler-crash") return [RECORDING_ADVICE.compiler];
  const mayBeInKernel = /^(?:unknown|memory-fault|misaligned-address|illegal-instruction|device-assert)$/.test(
    category,
  );
  return mayBeInKernel && vendor !== "none" ? [RECORDING_ADVICE[vendor]] : [];
}

/** `raiser` is the component whose frame or type raised the error, where that is known. */
export function classify(text: string, failure: Omit<Failure, "isOwned">, raiser?: Component): Description {
  const named = WRONG_DEVICE.test(text) || NO_SUCH_COMMAND.test(text) ? [] : componentsIn(text);
  const all = raiser ? [raiser, ...named] : named;
  const owner = all.find(({ kind }) => kind !== "framework") ?? all[0];
  const category = categoryOf(text, owner?.kind);
  const isOwned = owner ? owner.kind !== "framework" || category !== "unknown" : reportsNonFinite(text);
  // Other vendors' software borrows CUDA's words, and never the reverse.
  const vendors = all.map(({ vendor }) => vendor);
  const vendor = (["ascend", "amd", "nvidia"] as const).find((one) => vendors.includes(one)) ?? "none";
  const isOfPeers = owner?.kind === "collectives" && ["communication", "hang"].includes(category);
  const passesOn = failure.says === "reason" && (isOfPeers || (PASSED_ON.test(text) && category !== "out-of-memory"));
  return {
    category,
    vendor,
    advice: isOwned && owner?.kind !== "driver" ? adviceOn(category, vendor) : [],
    failure: { ...failure, ...(passesOn && { says: "relay" }), isOwned },
  };
}
