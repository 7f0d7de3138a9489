import type { LogRule } from "../../../logs/rule.js";
import { assertRules } from "./asserts.js";
import { cudaErrorRules } from "./errors.js";
import { installRules } from "./install.js";
import { libraryRules } from "./libraries.js";
import { memoryRules } from "./memory.js";
import { toolRules } from "./tools.js";
import { xidRules } from "./xid.js";

export const nvidiaRules: LogRule[] = [
  ...assertRules,
  ...toolRules,
  ...xidRules,
  ...memoryRules,
  ...installRules,
  ...cudaErrorRules,
  ...libraryRules,
];
