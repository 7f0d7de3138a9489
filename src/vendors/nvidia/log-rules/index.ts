import type { LogRule } from "../../../logs/rule.js";

export const nvidiaRules: LogRule[] = [];
