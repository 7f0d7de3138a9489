import type { LogRule } from "../logs/rule.js";
import type { CaptureSetup } from "./capture.js";
import type { Health } from "./health.js";
import type { Reader } from "./reader.js";

/** All that is known of one vendor, compiler family or framework. Each part loads only when a command needs it. */
export interface Platform {
  name: string;
  logRules?(): Promise<LogRule[]>;
  reader?(): Promise<Reader>;
  capture?(): Promise<CaptureSetup>;
  health?(): Promise<Health>;
}
