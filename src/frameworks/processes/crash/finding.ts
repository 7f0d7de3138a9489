/** The finding of a crash on the host. */
import { readText } from "../../../formats/text/lines.js";
import { type Cause, decided } from "../../../model/cause.js";
import { factsOf } from "../../../model/facts.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import { splitAtUser, userFrame } from "../../../model/frames.js";
import type { Evidence, Finding } from "../../../model/report.js";
import type { InputFile } from "../../../platform/reader.js";
import { orElse } from "../../../util/errors.js";
import { baseName } from "../../../util/paths.js";
import { formatBytes } from "../../../util/units.js";
import { joined } from "../../../util/words.js";
import type { Crash, StacksFile } from "../stacks/file.js";
import { fileAndLine, nativeFrames, stackTable } from "../stacks/tables.js";
import { leadThread, ownFrames } from "../stuck/threads.js";

const NULL_PAGE = 4096n;
/** These only carry out an abort, or copy for their caller. */
const RUNTIME = /^(?:lib(?:c|pthread|stdc\+\+|gcc_s)[.-]|ld-)/;
const LAST_WORDS =
  /terminate called|what\(\):|Assertion .* failed|Check failed|\b(?:free|malloc|realloc|munmap_chunk)\(\):|double free|corrupted |smashing detected/;
const LAST_LINES = 200;
const MAX_LOG_BYTES = 64 << 20;

function conclusionOf({ signal, address, mapping, tensors = [], device, isStackOverflow }: Crash): {
  what?: string;
  causes?: Cause[];
  advice?: string[];
} {
  const tensor = tensors.find((one) => one.device !== "cpu");
  if (tensor || device !== undefined) {
    const space = tensor?.device ?? `GPU ${device}`;
    return {
      what: "code on the host used a pointer to device memory",
      causes: [decided({ kind: "device-pointer", buffer: tensor ? { name: tensor.name } : { address }, space })],
      advice: [
        tensor
          ? `Pass \`${tensor.name}.cpu()\`, and keep that copy alive during the call; or do this work in a kernel.`
          : "Copy it to the host first, or do this work in a kernel.",
      ],
    };
  }
  if (isStackOverflow) {
    return {
      what: "the thread ran out of stack",
      advice: ["Look for endless recursion, or a large array on the stack."],
    };
  }
  if (address && BigInt(address) < NULL_PAGE) return { causes: [decided({ kind: "null-pointer", page: "0x0" })] };
  if (signal === "SIGBUS" && mapping?.path.startsWith("/")) {
    const advice = mapping.path.startsWith("/dev/shm/")
      ? "Shared memory may be full: see `df /dev/shm`, and in a container raise `--shm-size`."
      : "The file may have been cut short or replaced while it was mapped, or its disk may be full or failing.";
    return { what: "a page of a mapped file could not be had", advice: [advice] };
  }
  return {};
}

function describeMapping({ access, path }: NonNullable<Crash["mapping"]>): string {
  if (access === "none") return "nothing is mapped there";
  const kind = access.startsWith("---") ? "reserved, with no access" : access[1] === "w" ? "writable" : "read-only";
  return joined([kind, path && `\`${path}\``]);
}

/** What the C library or C++ printed as it aborted. */
function lastWords(logs: InputFile[]): Evidence[] {
  return logs.flatMap(({ name, source }) => {
    const lines = orElse("", () => readText(source, MAX_LOG_BYTES)).split("\n");
    const last = [...lines.entries()].slice(-LAST_LINES).filter(([, text]) => LAST_WORDS.test(text));
    return last.slice(-2).map(([at, text]) => ({ file: name, line: at + 1, text: text.trim().slice(0, 400) }));
  });
}

export function crashFinding(
  { crash, processes: [process], time }: StacksFile,
  logs: InputFile[],
): Finding | undefined {
  const thread = process?.threads.find(({ id }) => id === crash?.thread);
  if (!crash || !process || !thread) return undefined;
  const { signal, address, mapping, tensors: [tensor] = [] } = crash;
  const own = Math.max(
    0,
    thread.native.findIndex(({ library = "" }) => !RUNTIME.test(library)),
  );
  const frames = nativeFrames({ ...thread, native: thread.native.slice(own) });
  const { function: name, library } = thread.native[own] ?? {};
  const { what, ...conclusion } = conclusionOf(crash);
  const python = ownFrames(thread);
  const caller = userFrame(python);
  // A library's own thread has no Python stack, and is most often at work for the main one.
  const mainLine = userFrame(leadThread(process)?.python);
  const [inSource] = splitAtUser(frames).own;
  const where = (inSource?.file && inSource.function) || (name ?? library);
  const through = thread.native.slice(0, own).findLast((frame) => frame.function)?.function;
  return newFinding({
    ...{ category: "host", vendor: "none", basis: "dump", time },
    summary: joined([joined([signal, where && `\`${where}\``], " in "), what], ": "),
    signature: signatureOf("crash", signal, where, caller?.file && baseName(caller.file), caller?.line),
    process: { pid: crash.pid, ...(python.length > 0 && { stack: python }) },
    // Frames that have no source only lead from Python to the code that has.
    stack: frames.slice(0, frames.findLastIndex(({ file }) => file) + 1 || undefined),
    facts: factsOf(
      {
        "ended in": through && `\`${through}\``,
        "meanwhile, Python": python.length === 0 && mainLine && `\`${fileAndLine(mainLine)}\``,
        address:
          address &&
          joined([address, mapping && (!tensor || tensor.device === "cpu") && describeMapping(mapping)], ": "),
        tensor:
          tensor &&
          `byte ${tensor.offset} of the ${formatBytes(tensor.bytes)} of \`${tensor.name}\`, on ${tensor.device}`,
        "no stacks": process.problem,
      },
      "symbols",
    ),
    tables: stackTable("The thread that crashed", thread, python),
    evidence: signal === "SIGABRT" ? lastWords(logs) : [],
    ...conclusion,
  });
}
