/** Tells a real gap from a forgotten library or header, and from a version mismatch. */
import type { InstalledCopy } from "../../../model/api.js";
import type { Cause } from "../../../model/cause.js";
import { compareReleases } from "../../../util/versions.js";
import type { CudaName } from "./catalog.js";
import { releaseName } from "./describe.js";
import { RCCL } from "./libraries.js";

type Stated = Pick<Extract<Cause, { text: string; place?: never }>, "kind" | "text">;

export type Stage = "compile" | "link" | "load";

/** All that is known of one failure. The names are of one library. */
export interface Absence {
  stage: Stage;
  names: [CudaName, ...CudaName[]];
  /** Absent when nothing shows which compiler it was. */
  toolchain?: "scale" | "hip";
  /** From a toolkit's path or banner in the log. */
  cudaVersion?: string;
  /** The library that a versioned reference names: "libcublasLt.so.11". */
  wantedFrom?: string;
  /** The linker warned that it could not find the library. */
  libraryNotFound?: boolean;
  /** The link's own command line, where it is known. */
  command?: string[];
  /** By name. Only a scene has these. */
  installed?: Record<string, InstalledCopy | undefined>;
}

/** Every release of CUDA and of SCALE has these, so their absence is never a gap. */
const STAPLE =
  /^(?:cuda(?:Malloc|Free|Memcpy|Memset|DeviceSynchronize|GetLastError|GetErrorString|SetDevice|GetDeviceCount|Error_t|Stream_t|Success)|__cuda(?:RegisterFatBinary|RegisterFunction)|cu(?:Init|DeviceGet|GetErrorString|GetErrorName|ModuleLoadData|ModuleGetFunction|LaunchKernel)|CUresult|(?:cublas|cusparse|cusolverDn|cudnn)(?:Create|Destroy|Handle_t)(?:_v2)?|cublasSgemm_v2|cufft(?:Destroy|Handle)|curandCreateGenerator|nvrtcCreateProgram|ncclGetUniqueId|nvmlInit(?:_v2)?)$/;

function fromInstalled({ stage, names, toolchain, installed = {}, command }: Absence): Stated | undefined {
  const [{ library }] = names;
  const checked = names.flatMap((found) => {
    const copy = installed[found.name];
    return copy ? [{ ...found, ...copy }] : [];
  });
  const [lacking, [first]] = [checked.find(({ exports }) => !exports), checked];
  if (lacking) {
    const text = `${lacking.path} does not export \`${lacking.name}\``;
    if (toolchain === "scale") return { kind: "api-gap", text: `SCALE's ${text}` };
    if (!lacking.row) return { kind: "not-exported", text };
    return { kind: "version-mismatch", text: `${text}, which ${lifeOf(lacking) ?? "other releases have"}` };
  }
  if (!first || stage === "load") return undefined;
  const text = `${first.path} exports \`${first.name}\``;
  if (stage === "compile") {
    return { kind: "missing-header", text: `${text}, so the headers in use do not declare what is installed` };
  }
  return command?.includes(`-l${library.link}`)
    ? {
        kind: "link-order",
        text: `${text}, so \`-l${library.link}\` comes before the objects that need it, or finds another copy`,
      }
    : { kind: "missing-library", text: `${text}, so the link does not use that library` };
}

/** "was added in CUDA 11.2". */
function lifeOf(found: CudaName): string | undefined {
  const { added, removed } = found.row ?? {};
  const events = [
    added && `added in ${releaseName(found, added)}`,
    removed && `removed in ${releaseName(found, removed)}`,
  ];
  return added || removed ? `was ${events.filter(Boolean).join(" and ")}` : undefined;
}

function fromVersions({ names, cudaVersion, wantedFrom, libraryNotFound }: Absence): Stated | undefined {
  if (wantedFrom && !libraryNotFound) {
    const text = `the ${wantedFrom} that was found is of another release than the one that its caller was built with`;
    return { kind: "version-mismatch", text };
  }
  const outside = names.find(({ library, row = {} }) => {
    if (!cudaVersion || library.name === "cuDNN") return false;
    const early = row.added && compareReleases(cudaVersion, row.added, 2) < 0;
    return early || (row.removed && compareReleases(cudaVersion, row.removed, 2) >= 0);
  });
  return (
    outside && {
      kind: "version-mismatch",
      text: `\`${outside.name}\` ${lifeOf(outside)}, and this is CUDA ${cudaVersion}`,
    }
  );
}

function fromNames({ stage, names, toolchain, libraryNotFound }: Absence): Stated | undefined {
  const [{ name, library }] = names;
  if (toolchain === "hip" && library !== RCCL)
    return { kind: "not-ported", text: `\`${name}\` is CUDA's name, and this is a HIP build` };
  if (libraryNotFound) return { kind: "missing-library", text: `the linker could not find lib${library.link}` };
  const staple = names.find((found) => STAPLE.test(found.name));
  if (staple) {
    const text = `every release of ${library.name} has \`${staple.name}\`, so`;
    return stage === "compile"
      ? { kind: "missing-header", text: `${text} ${library.header} is not included` }
      : { kind: "missing-library", text: `${text} lib${library.link} is not linked` };
  }
  const gap = toolchain === "scale" && names.find(({ row }) => row?.scale === 0);
  return gap ? { kind: "api-gap", text: `SCALE's own API list gives \`${gap.name}\` as missing` } : undefined;
}

export function causeOf(absence: Absence): Stated | undefined {
  return fromInstalled(absence) ?? fromVersions(absence) ?? fromNames(absence);
}

/** The explanations that are left when none is proven, likeliest first. */
export function suspectsOf({ stage, names, toolchain }: Absence): string[] {
  const [first] = names;
  const { name, library, row } = first;
  const dated = names.find(lifeOf);
  const forgotten =
    stage === "compile"
      ? `${library.header} may not be included`
      : `\`-l${library.link}\` may be missing from the link`;
  if (toolchain === "scale") {
    const listed = row?.scale === 1 ? ", though its newest API list has it" : "";
    return [`This release of SCALE may lack \`${name}\`${listed}.`, `Or ${forgotten}.`];
  }
  if (library.kind === "device") {
    return [
      "The `-arch` being compiled may be too old for it: such functions are declared only for GPUs that have them.",
      `Or ${forgotten}.`,
    ];
  }
  const inUse = { compile: "headers", link: "library", load: library.kind === "driver" ? "driver" : "library" }[stage];
  const version = dated
    ? `The ${inUse} in use may be of a release without it: \`${dated.name}\` ${lifeOf(dated)}.`
    : `The ${inUse} in use may be of another release than the code expects.`;
  const unlisted = row
    ? []
    : [`\`${name}\` is not in our tables: it may be newer than they are, internal or misspelt.`];
  const omission = `${forgotten}.`;
  return [...(dated || !row ? [version, omission] : [omission, version]), ...unlisted];
}
