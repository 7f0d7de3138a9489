/** The code that a replay loads: the core's own cubin, or the user's fixed build. */

import type { ResolvedLaunch } from "../../../execution/resolved-launch.js";
import { type ByteSource, fileSource, headOf, readAll } from "../../../formats/bytes.js";
import { functionName } from "../../../formats/demangle.js";
import { elfHeader } from "../../../formats/elf/elf.js";
import { decodeText } from "../../../formats/text/encoding.js";
import { filesWithRole, type Scene } from "../../../scene/open.js";
import { InputError } from "../../../util/errors.js";
import { firstFew } from "../../../util/words.js";
import { Cubin, isCubin } from "../isa/cubin.js";
import type { PlannedLaunch } from "./plan.js";

const MAX_MODULE_BYTES = 1 << 30;
const MAX_LISTED = 5;

export interface ModulePlan {
  image: Buffer;
  symbol: string;
}

function wholeImage(source: ByteSource): Buffer {
  if (source.size > MAX_MODULE_BYTES) throw new InputError(`${source.name} is larger than 1 GiB, which no module is`);
  return readAll(source);
}

export function recordedModule(scene: Scene, { symbol, code }: ResolvedLaunch): ModulePlan {
  const saved = code?.image ?? filesWithRole(scene, "code-object")[0]?.source;
  if (saved) return { image: wholeImage(saved), symbol };
  const why = code ? "its core was taken with skip_nonrelocated_elf_images" : "it has no core";
  throw new InputError(`this scene has no code to replay, since ${why}: give a build of the kernel with --kernel`);
}

/** A fix may change the mangled name, so a kernel of the same plain name, or the file's only one, will do. */
export function replacementModule(path: string, { symbol }: ResolvedLaunch): ModulePlan {
  const source = fileSource(path);
  const binary = isCubin(elfHeader(headOf(source, 64)));
  const image = binary ? wholeImage(source) : Buffer.from(decodeText(wholeImage(source)));
  if (!binary && !/^\s*\.version\s/m.test(image.toString())) {
    throw new InputError(`${path} is neither a cubin nor PTX: build it with nvcc -cubin or nvcc -ptx`);
  }
  const symbols = binary
    ? new Cubin(source).kernels.map(({ name }) => name)
    : [...image.toString().matchAll(/^[ \t.\w]*\.entry\s+([\w$]+)/gm)].map(([, name = ""]) => name);
  const choices = [
    symbols.filter((each) => each === symbol),
    symbols.filter((each) => functionName(each) === functionName(symbol)),
    symbols,
  ];
  const [chosen] = choices.find(({ length }) => length === 1) ?? [];
  if (chosen === undefined) {
    throw new InputError(
      `${path} has no one kernel named ${functionName(symbol)}; it has ${firstFew(symbols.map(functionName), MAX_LISTED) || "none"}`,
    );
  }
  return { image, symbol: chosen };
}

/** A program may have changed its module's variables since they were built. */
export function planVariables(launch: ResolvedLaunch): { variables: PlannedLaunch["variables"]; notes: string[] } {
  const variables: PlannedLaunch["variables"] = [];
  const lost: string[] = [];
  for (const { name, value, size } of launch.code?.variables ?? []) {
    const content = launch.read(value, size)?.toString("hex");
    if (content) variables.push({ symbol: name, content });
    else lost.push(`\`${functionName(name)}\``);
  }
  const note = `The module's variables (${firstFew(lost, MAX_LISTED)}) were not saved, and start as they were built.`;
  return { variables, notes: lost.length > 0 ? [note] : [] };
}
