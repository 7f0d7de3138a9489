import type { LogRule } from "../../logs/rule.js";
import { ascendRule } from "./ascend.js";
import { crashRule } from "./crashes.js";
import { limitRules } from "./limits.js";
import { pipelineRule } from "./pipelines.js";
import { refusalRules } from "./refusals.js";

export const compilerRules: LogRule[] = [crashRule, pipelineRule, ascendRule, ...limitRules, ...refusalRules];
