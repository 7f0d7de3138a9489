import type { LogRule } from "../../../logs/rule.js";
import { missingApiRules } from "../api/log-rules.js";
import { hipErrorRules } from "./hip-errors.js";
import { installRules } from "./install.js";
import { kernelLogRules } from "./kernel-log.js";
import { libraryRules } from "./libraries.js";
import { criticalErrorRule, pageFaultRules } from "./memory-faults.js";
import { queueRules } from "./queues.js";

export const amdRules: LogRule[] = [
  ...pageFaultRules,
  criticalErrorRule,
  ...queueRules,
  ...kernelLogRules,
  ...installRules,
  ...libraryRules,
  ...hipErrorRules,
  ...missingApiRules,
];
