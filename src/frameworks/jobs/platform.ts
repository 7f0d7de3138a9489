import type { Platform } from "../../platform/platform.js";

export const jobs: Platform = { name: "jobs" };
