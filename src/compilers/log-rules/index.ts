import type { LogRule } from "../../logs/rule.js";
import { ascendRule } from "./ascend.js";
import { crashRule, silentCrashRule } from "./crashes.js";
import { limitRules } from "./limits.js";
import { legalizationRule, pipelineRule } from "./pipelines.js";
import { refusalRules } from "./refusals.js";
import { sourceErrorRules } from "./source-errors.js";

export const compilerRules: LogRule[] = [
  crashRule,
  silentCrashRule,
  pipelineRule,
  legalizationRule,
  ascendRule,
  ...limitRules,
  ...refusalRules,
  ...sourceErrorRules,
];
