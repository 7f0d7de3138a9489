/** What a process did, read back from its scene: the launches, who owned which memory, and the saved bytes. */

import { once } from "es-toolkit/function";
import * as v from "valibot";
import { readJson } from "../formats/json.js";
import { filesWithRole, type Scene } from "../scene/open.js";
import { History } from "./history.js";
import { HistoryRecord } from "./history-file.js";
import { type Launch, launchesOf } from "./launches.js";
import { MemoryMap, type Region } from "./memory-map.js";
import { pointersOf } from "./pointers.js";
import { dumpBeganIn, type FaultRecord, type Guard, ProbeRecord } from "./probe-file.js";
import { PythonInventory } from "./python-file.js";
import { PythonProgram } from "./python-program.js";
import { ReplayRecord } from "./replay-file.js";
import { type SavedRange, savedFrom, savedRanges } from "./saved-bytes.js";
import { type DeclaredParameter, declaredParameters, elementTypeAt } from "./triton-signature.js";

export type { DeclaredParameter, Launch, Region };

export const PROBE_ROLE = "probe";
export const PYTHON_ROLE = "python";
export const REPLAY_ROLE = "replay";
export const HISTORY_ROLE = "history";
export const EARLIER_CODE_ROLE = "earlier-code";
export const earlierCodePath = (module: number): string => `modules/${module}.bin`;
const MAX_JSON_BYTES = 128 << 20;

export interface ExecutionRecord {
  /** Why the probe held the process. `error` means that a driver call failed and no core was taken. */
  trigger: ProbeRecord["trigger"];
  /** The driver's error code that the program got, if it got one before the capture. */
  errorCode?: number;
  /** The driver began a core, though the scene may have none that can be read. */
  dumpBegan: boolean;
  faultRecord?: FaultRecord;
  /** Only under `--guard`. */
  guard?: Guard;
  replay?: ReplayRecord;
  /** The newest launches, oldest first. A graph launch stands here as its kernels. */
  launches: Launch[];
  /** Those launches, earlier ones, and the copies, fills and waits among them. It is read when first asked for. */
  history(): History | undefined;
  /** All the device memory that was saved. Of a region too large for the budget, that is a window at each of the kernel's pointers. */
  saved: SavedRange[];
  /** Undefined for an address in nothing known: wild, or one of the module's own variables. */
  regionAt(address: bigint, launch: Launch): Region | undefined;
  /** Saved device memory, as the fault left it; undefined unless all of it was saved. */
  read(address: bigint, bytes: number): Buffer | undefined;
  /** Absent for a process that listed nothing of Python. */
  program?: PythonProgram;
  declaredParameters(launch: Launch): DeclaredParameter[] | undefined;
}

function readPart<Schema extends v.GenericSchema>(
  scene: Scene,
  role: string,
  schema: Schema,
): v.InferOutput<Schema> | undefined {
  const [file] = filesWithRole(scene, role);
  if (!file) return undefined;
  try {
    return v.parse(schema, readJson(file.source, MAX_JSON_BYTES));
  } catch {
    scene.notes.push(`${file.path} is damaged, and was not used.`);
    return undefined;
  }
}

/** Undefined for a scene that the probe had no part in. */
export function openRecord(scene: Scene): ExecutionRecord | undefined {
  const state = readPart(scene, PROBE_ROLE, ProbeRecord);
  if (!state) return undefined;
  const python = readPart(scene, PYTHON_ROLE, PythonInventory) ?? {};
  const memory = new MemoryMap(state, python);
  const saved = savedRanges(scene);
  const launches = launchesOf(state);
  const readHistory = once(() => readPart(scene, HISTORY_ROLE, HistoryRecord));
  const touchedAfter = ({ time }: Launch) => [
    ...new Set(launches.filter((each) => each.time > time).flatMap(pointersOf)),
    ...(readHistory()?.transfers ?? []).filter((each) => BigInt(each.time) > time).map(({ to }) => BigInt(to)),
  ];
  const program = python.versions && new PythonProgram(python, state, memory, scene, touchedAfter);
  return {
    trigger: state.trigger,
    errorCode: state.errorCode,
    dumpBegan: dumpBeganIn(state),
    faultRecord: state.faultRecord,
    guard: state.guard,
    replay: readPart(scene, REPLAY_ROLE, ReplayRecord),
    launches,
    program,
    history: once(() => {
      const history = readHistory();
      return history && new History(state, history, python.allocator);
    }),
    saved,
    regionAt(address, launch) {
      const known = memory.regionAt(address, launch);
      if (!known || known.buffer.state === "freed" || known.buffer.state === "host") return known;
      const region = program?.regionAt(address, launch, known) ?? known;
      const bytes = savedFrom(saved, region.start, region.bytes);
      const dtype =
        region.buffer.dtype ?? (region.bounds === "block" ? elementTypeAt(region, launch, python) : undefined);
      return { ...region, saved: bytes, buffer: { ...region.buffer, dtype, savedBytes: bytes?.size ?? 0 } };
    },
    read(address, bytes) {
      const source = savedFrom(saved, address, bytes);
      return source?.size === bytes ? source.read(0, bytes) : undefined;
    },
    declaredParameters: (launch) => declaredParameters(launch, python),
  };
}
