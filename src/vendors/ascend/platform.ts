import type { Platform } from "../../platform/platform.js";

export const ascend: Platform = { name: "ascend" };
