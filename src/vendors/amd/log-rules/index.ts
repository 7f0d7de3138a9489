import type { LogRule } from "../../../logs/rule.js";
import { missingApiRules } from "../api/log-rules.js";
import { hipErrorRules } from "./hip-errors.js";
import { installRules } from "./install.js";
import { kernelLogRules } from "./kernel-log.js";
import { libraryRules } from "./libraries.js";
import { memoryFaultRules } from "./memory-faults.js";
import { queueRules } from "./queues.js";

export const amdRules: LogRule[] = [
  ...memoryFaultRules,
  ...queueRules,
  ...kernelLogRules,
  ...installRules,
  ...libraryRules,
  ...hipErrorRules,
  ...missingApiRules,
];
