import * as v from "valibot";
import { Count } from "./common.js";

/** What one rank of a job did around the fault. */
export const RankEvent = v.object({
  rank: v.optional(Count),
  host: v.optional(v.string()),
  time: v.optional(v.string()),
  state: v.picklist(["faulted", "absent", "waiting", "failed", "killed"]),
  text: v.optional(v.string()),
});
export type RankEvent = v.InferOutput<typeof RankEvent>;
