import type { Platform } from "../../platform/platform.js";

export const triton: Platform = { name: "triton" };
