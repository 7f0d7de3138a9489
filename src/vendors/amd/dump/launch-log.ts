/** HIP's own trace (`AMD_LOG_LEVEL=3` or 4): the launches before a fault, with their buffers. */
import { explainAbort } from "../../../frameworks/pytorch/asserts.js";
import { areDifferent } from "../../../logs/process.js";
import type { LogLine } from "../../../logs/rule.js";
import { type Claim, suspected } from "../../../model/cause.js";
import { signatureOf } from "../../../model/finding.js";
import type { Argument, Kernel } from "../../../model/kernel.js";
import type { Finding } from "../../../model/report.js";
import { sole } from "../../../util/lists.js";
import { pageOf } from "../explain/finding.js";
import { kernelNamed, NEARBY_BYTES, PAGE_BYTES } from "../log-rules/memory-faults.js";
import { launchShapeIn } from "../log-rules/queues.js";

const KEPT_LAUNCHES = 8;
const MAX_ARGUMENTS = 512;

const THREAD = /\[(?:pid:\s*\d+\s+)?tid:\s*(\w+)\]/;
const API_CALL = /hipLaunchKernel \( \S+ \{(\d{1,10}),(\d{1,10}),(\d{1,10})\}, \{(\d{1,10}),(\d{1,10}),(\d{1,10})\}/;
const ARGUMENT =
  /\b[Aa]rg(?<index>\d{1,3}): (?<declared>[^=]*)= (?:ptr:(?<pointer>0x[0-9a-f]{1,16})(?: obj:\[(?<start>0x[0-9a-f]{1,16})-(?<end>0x[0-9a-f]{1,16})\])?|val:(?<value>-?\w+))/;

export interface LoggedLaunch {
  kernel: Kernel;
  arguments: Argument[];
}

/** What one thread has logged so far of its next launch, and the launch before. */
interface HostThread {
  shape?: Partial<Kernel>;
  arguments: Argument[];
  last?: LoggedLaunch;
}

function argumentIn(groups: Record<string, string | undefined>): Argument {
  const { declared = "", pointer, start, end, value } = groups;
  const [, type, name] = /^(.*?) ?(\w*) $/.exec(declared) ?? [];
  const bytes = start && end ? Number(BigInt(end) - BigInt(start)) : 0;
  return {
    ...(name && { name }),
    ...(type?.trim() && { type: type.trim() }),
    value: pointer ?? value,
    ...(bytes > 0 && Number.isSafeInteger(bytes) && { buffer: { address: start, bytes } }),
  };
}

function shapeOfCall(text: string): Partial<Kernel> | undefined {
  const [, x = 0, y = 0, z = 0, width = 0, height = 0, depth = 0] = API_CALL.exec(text)?.map(Number) ?? [];
  return width > 0 ? { grid: [x, y, z], blockDim: [width, height, depth] } : undefined;
}

/** The last launches before line `until`, oldest first. Each thread logs a launch's arguments, then its name. */
export function readLaunches(lines: Iterable<LogLine>, until: number, process: Finding["process"]): LoggedLaunch[] {
  const launches: LoggedLaunch[] = [];
  const threads = new Map<string | undefined, HostThread>();
  for (const line of lines) {
    const { text, number } = line;
    if (number >= until) break;
    if (areDifferent(process, line.process)) continue;
    const key = THREAD.exec(text)?.[1];
    const thread = threads.get(key) ?? { arguments: [] };
    threads.set(key, thread);
    const shape = shapeOfCall(text);
    const argument = ARGUMENT.exec(text)?.groups;
    const name = /ShaderName : (.*\S)/.exec(text)?.[1];
    if (shape) threads.set(key, { shape, arguments: [] });
    else if (argument && Number(argument.index) < MAX_ARGUMENTS)
      thread.arguments[Number(argument.index)] = argumentIn(argument);
    else if (name) {
      const last = {
        kernel: { ...kernelNamed(name), ...thread.shape },
        arguments: Array.from(thread.arguments, (each) => each ?? {}),
      };
      threads.set(key, { arguments: [], last });
      launches.push(last);
      if (launches.length > KEPT_LAUNCHES) launches.shift();
    } else if (thread.last && !thread.last.kernel.grid) Object.assign(thread.last.kernel, launchShapeIn([line]));
  }
  return launches;
}

/** The allocation that ends nearest below the page. The runtime logs allocations, which a framework's tensors share. */
function overrunOf({ kernel, arguments: all }: LoggedLaunch, page: bigint | undefined): Claim | undefined {
  const gaps = all.flatMap(({ buffer, name }, index) => {
    if (!page || !buffer?.address || !buffer.bytes) return [];
    const gap = page - (BigInt(buffer.address) + BigInt(buffer.bytes));
    return gap > -PAGE_BYTES && gap < NEARBY_BYTES
      ? [{ gap: Number(gap), bytes: buffer.bytes, buffer: { name, argument: index } }]
      : [];
  });
  const [nearest] = gaps.sort((a, b) => a.gap - b.gap);
  if (!nearest) return undefined;
  return { kind: "overrun", ...nearest, gap: nearest.gap < PAGE_BYTES ? 0 : nearest.gap, kernel: kernel.name };
}

/** The last launch is the faulting one only where each launch was waited for, or other evidence names the kernel. */
export function addLaunches(finding: Finding, launches: LoggedLaunch[], serialised: boolean): Finding {
  const last = launches.at(-1);
  if (!last) return finding;
  const named = launches.filter(({ kernel }) => kernel.name === finding.kernel?.name);
  const isLast = serialised && (!finding.kernel || named.includes(last));
  const faulted = isLast ? last : sole(named);
  const suspects = suspected(
    !faulted && !finding.kernel && { kind: "last-kernel", kernel: last.kernel.name },
    overrunOf(faulted ?? last, pageOf(finding)),
  );
  return {
    ...finding,
    ...(faulted && { kernel: { ...faulted.kernel, ...finding.kernel } }),
    ...(faulted?.arguments.length && {
      arguments: faulted.arguments.map((each, at) => ({ ...each, ...finding.arguments?.[at] })),
    }),
    ...(faulted &&
      !finding.kernel && {
        basis: "launches",
        summary: finding.summary.replace("a kernel ", `\`${faulted.kernel.name}\` `),
        signature: signatureOf(finding.signature, faulted.kernel.name),
      }),
    launches: launches.map((launch) => {
      const { name, grid, blockDim } = launch.kernel;
      return { kernel: name, ...(grid && { grid, blockDim }), ...(launch === faulted && { faulted: true }) };
    }),
    causes: [...(finding.causes ?? []), ...suspects],
    ...(isLast && !finding.kernel && finding.category === "trap" && explainAbort(last.kernel.name)),
  };
}
