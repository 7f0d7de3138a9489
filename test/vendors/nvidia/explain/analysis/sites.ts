/** The faults that were recorded on a GPU, each with its truth. */
import { readdirSync } from "node:fs";
import { readSite } from "../../../../../scripts/sass/kept-site.js";
import type { FaultSite } from "../../../../../src/vendors/nvidia/explain/analysis/site.js";
import { Budget } from "../../../../../src/vendors/nvidia/isa/emulator/budget.js";
import { fixture } from "../../../../support/cli.js";
import { diagnoseInWords } from "./truth.js";

export const names = readdirSync(fixture("causes", "sites")).map((file) => file.replace(".br", ""));
export const open = (name: string) => readSite(fixture("causes", "sites", `${name}.br`));
export const diagnosed = (name: string, changes: Partial<FaultSite> = {}, steps?: number) =>
  diagnoseInWords({ ...open(name).site, ...changes }, new Budget(steps));
