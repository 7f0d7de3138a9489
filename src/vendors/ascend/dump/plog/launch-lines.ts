/** What the runtime and its dumper log about the failed launch: its arguments, tensors and tiling. */
import { isShape } from "../../../../formats/tensor/tensor.js";
import { dtypeOfName, ROLE_OF_KIND } from "../enums.js";
import type { AiCoreFault, TensorArgument } from "../fault.js";

const MAX_WORDS = 4096;
const MAX_OPERANDS = 1024;
const WORD = /\b(?:0x[0-9a-f]{1,16}|\d{1,20})\b/g;

type MatchGroups = Record<string, string | undefined>;

interface LaunchLine {
  trigger: string;
  pattern: RegExp;
  apply(fault: AiCoreFault, groups: MatchGroups): void;
}

const count = (digits: string | undefined) => (digits === undefined ? undefined : Number(digits));
const address = (text: string | undefined) => (text ? BigInt(text) : 0n);

function addWords(fault: AiCoreFault, { from, late, when, words = "" }: MatchGroups): void {
  const block = when === "before" ? fault.argumentsBefore : fault.argumentsAfter;
  // The runtime and the dumper each log the block, and a gap would shift the words after it.
  if (Number(from ?? late ?? 0) !== block.length || block.length >= MAX_WORDS) return;
  block.push(...(words.match(WORD) ?? []).map(BigInt));
}

function describedOperand({ role, fields = "" }: MatchGroups): TensorArgument {
  const field = (pattern: RegExp) => pattern.exec(fields)?.[1];
  const shape = field(/shape:\[([\d, ]*)\]/)
    ?.split(",")
    .filter(Boolean)
    .map(Number);
  const [dtype, at] = [field(/dtype:(\w+)/), field(/addr:(0x[0-9a-f]{1,16}|0|\(nil\))(?:;|$)/)];
  return {
    role: role as TensorArgument["role"],
    shape: isShape(shape) ? shape : undefined,
    format: field(/format:(\w+)/),
    dtype: dtype && dtypeOfName(dtype),
    address: at ? address(at.replace("(nil)", "")) : undefined,
    bytes: count(field(/size:(\d{1,15}) /)),
  };
}

function add(operands: TensorArgument[], operand: TensorArgument): void {
  if (operands.length < MAX_OPERANDS) operands.push(operand);
}

/** The tensors of a list follow one opening line. */
function addLoaded({ operands }: AiCoreFault, groups: MatchGroups): void {
  const last = operands.at(-1);
  const place = { address: address(groups.address), bytes: count(groups.bytes) };
  if (last && last.address === undefined) Object.assign(last, place);
  else add(operands, { ...last, ...place });
}

export const LAUNCH_LINES: LaunchLine[] = [
  {
    trigger: "[AIC_INFO]",
    pattern:
      /args(?:\((?<from>\d+) to \d+\))? (?<when>before|after) execute(?:\((?<late>\d+) to \d+\))?:(?<words>[\s,\dxa-f]+)/,
    apply: addWords,
  },
  {
    trigger: "tilingKey =",
    pattern: /tilingKey = (?<key>\d+),.{0,200}?(?:blockDim|numBlocks)=(?<blocks>\d{1,9})/,
    apply: (fault, { key, blocks }) => Object.assign(fault, { tilingKey: key, blocks: count(blocks) }),
  },
  {
    trigger: "[AIC_INFO]",
    pattern: /\[AIC_INFO\] (?<role>input|output|workspace):\d+;(?<fields>.*)/,
    apply: (fault, groups) => add(fault.described, describedOperand(groups)),
  },
  {
    trigger: "[AIC_INFO]",
    pattern:
      /\[AIC_INFO\] (?:block_dim:(?<blocks>\d{1,9})|tiling_key:(?<key>\d+)|dev_func:(?<symbol>\S+)|all[_ ]attrs:(?<attributes>.+))/,
    apply(fault, { blocks, key, symbol, attributes }) {
      fault.blocks ??= count(blocks);
      fault.tilingKey ??= key;
      fault.alias ??= symbol;
      // Old releases log each value with its protobuf tag and length.
      fault.attributes ??= attributes?.replace(/\x12./g, "");
    },
  },
  {
    trigger: "[AIC_INFO]",
    pattern: /\[AIC_INFO\] tiling_data:(?<bytes>(?:0x[0-9a-f]{2} ?)+)/,
    apply(fault, { bytes = "" }) {
      const part = Buffer.from(bytes.replace(/0x| /g, ""), "hex");
      fault.tiling = Buffer.concat([fault.tiling ?? Buffer.alloc(0), part]).subarray(0, 8 * MAX_WORDS);
    },
  },
  {
    trigger: "[Dump][Exception]",
    pattern: /begin to load (?<role>input|output|workspace|tiling)?[\w ]{0,40}, index:(?<slot>\d{1,4})/,
    apply: (fault, { role, slot }) => add(fault.operands, { role: role as TensorArgument["role"], slot: count(slot) }),
  },
  {
    trigger: "[Dump][Exception]",
    pattern: /tensor type:(?<kind>\d+)/,
    apply: (fault, { kind }) => Object.assign(fault.operands.at(-1) ?? {}, { role: ROLE_OF_KIND[Number(kind)] }),
  },
  {
    trigger: "[Dump][Exception]",
    pattern: /dump args data, addr:(?:(?<address>0x[0-9a-f]{1,16})|0|\(nil\)); size:(?<bytes>\d{1,15}) /,
    apply: addLoaded,
  },
  {
    trigger: "[Dump][Exception]",
    pattern: /the address maybe invalid.{0,200}addr info: (?:(?<address>0x[0-9a-f]{1,16})|0|\(nil\));/,
    apply: (fault, groups) => fault.unreadable.length < MAX_OPERANDS && fault.unreadable.push(address(groups.address)),
  },
  {
    trigger: "D2H failed",
    pattern: /\[Dump\]\[Exception\] D2H failed/,
    apply: (fault) => Object.assign(fault, { copyFailed: true }),
  },
  {
    trigger: "Dump exception",
    pattern: /Dump exception.{0,200}failed/,
    apply: (fault) => Object.assign(fault, { copyFailed: true }),
  },
  {
    trigger: "dha status 1",
    pattern: /dha status 1 info:0x0*[1-9a-f]/,
    apply: (fault) => Object.assign(fault, { atomicStatus: true }),
  },
  {
    trigger: "[Dump][Exception]",
    pattern: /Error PC information.{0,300}fixedPCOffset=(?<offset>0x[0-9a-f]{1,16})/,
    apply: (fault, { offset }) => Object.assign(fault, { imageOffset: fault.imageOffset ?? address(offset) }),
  },
  {
    trigger: "dump exception to file",
    pattern: /dump exception to file, file: (?<path>.+)/,
    apply: (fault, { path = "" }) => Object.assign(fault, { dumpPath: path.trim() }),
  },
  {
    trigger: "enable fast recovery",
    pattern: /Operator timeout (?<ms>\d{1,9})ms, enable fast recovery/,
    apply: (fault, { ms }) => Object.assign(fault, { shortTimeoutMs: count(ms) }),
  },
  {
    trigger: "Save dump file",
    pattern: /Save dump file (?<path>.+\.core)/,
    apply: (fault, { path = "" }) => Object.assign(fault, { dumpPath: path, killed: true }),
  },
  {
    trigger: "Op execute failed",
    pattern: /Op execute failed\. origin_op_name \[(?<node>[^\]]+)\]/,
    apply: (fault, { node }) => Object.assign(fault, { node }),
  },
  {
    trigger: "occurs in the system",
    pattern: /Fault \w+ occurs in the system: (?<event>.{1,400})/,
    apply: (fault, { event }) => Object.assign(fault, { hardwareEvent: event }),
  },
];

export function applyLaunchLine(fault: AiCoreFault, text: string): void {
  for (const { pattern, apply } of LAUNCH_LINES) {
    const match = pattern.exec(text);
    if (match) apply(fault, match.groups ?? {});
  }
}
