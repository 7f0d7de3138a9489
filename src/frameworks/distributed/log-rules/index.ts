import type { LogRule } from "../../../logs/rule.js";
import { unreachableRules, waitingRules } from "./collectives.js";
import { ncclRules } from "./nccl.js";
import { runtimeRules } from "./runtimes.js";
import { serverRules } from "./servers.js";
import { transportRules } from "./transports.js";

export const jobRules: LogRule[] = [
  ...waitingRules,
  ...unreachableRules,
  ...ncclRules,
  ...transportRules,
  ...serverRules,
  ...runtimeRules,
];
