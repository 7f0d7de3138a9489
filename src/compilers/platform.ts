import type { Platform } from "../platform/platform.js";

export const compilers: Platform = { name: "compilers" };
