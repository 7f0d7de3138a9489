/** Shortens the runtime's lines to the words that a reader needs. The finding's facts and tables have the rest. */
import type { Evidence } from "../../../../model/report.js";

/** Each is left out: a line's header, bookkeeping numbers, and registers. */
const NEEDLESS = [
  /^.{0,200}?(?:error from device|occurs on the device)\([^)]{0,40}\), (?:the )?serial number is \d+[,.]/,
  /^.{1,200}?(?=The extend info|Aicore kernel execute|AI Core kernel execution)/,
  /(?:dump info: )?pc start: .{0,600}?(?=errorStr|error string|$)/,
  /fixp_error0 info: .*/,
  /stream_id=\d+, report_stream_id=\d+, task_id=\d+,(?: flip_num=\d+,)?/,
  /(?:fault kernel info ext=|program id=).*/,
  /\[CANN_VERSION ?: ?[^\]]{0,40}\]\[TimeStamp ?: ?\d+\]/,
  /(?<=\s)\/\S{40,1000}(?=\/[^\s/]+:\d+:)/,
  /\[FUNC:.*/,
];

export function withBrief(evidence: Evidence): Evidence {
  const cut = NEEDLESS.reduce((text, part) => text.replace(part, " … "), evidence.text);
  const brief = cut
    .replace(/(?: *… *)+/g, " … ")
    .replace(" … /", " …/")
    .trim();
  return brief.length < evidence.text.length ? { ...evidence, brief } : evidence;
}
