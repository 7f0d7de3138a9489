import type { LogRule } from "../../../logs/rule.js";
import { tritonAscendInstallRules } from "../health/log-rules.js";
import { aiCoreRule } from "./ai-core.js";
import { hcclRules } from "./hccl.js";
import { installRules } from "./install.js";
import { operatorRules } from "./operators.js";
import { runtimeRules } from "./runtime.js";

export const logRules: LogRule[] = [
  aiCoreRule,
  ...runtimeRules,
  ...operatorRules,
  ...hcclRules,
  ...installRules,
  ...tritonAscendInstallRules,
];
