/** How a platform sets up capture for a run, and saves its evidence. */
import type { ByteSource } from "../formats/bytes.js";
import type { FAULT_ACTIONS, GUARD_SIDES } from "../model/choices.js";
import type { Level, Process, Vendor } from "../model/common.js";
import type { Exit } from "../model/manifest.js";
import type { Finding, Report } from "../model/report.js";
import type { SceneWriter } from "../scene/writer.js";

export interface RunSettings {
  level: Level;
  /** The user named no level, so a platform may take one that suits it better. @internal */
  levelIsDefault?: boolean;
  /** Scenes go in new folders under this one. */
  out: string;
  onFault: (typeof FAULT_ACTIONS)[number];
  hangSeconds?: number;
  maxSceneBytes: number;
  /** Past this many scenes in `out`, the oldest repeats are removed. */
  maxScenes: number;
  core: boolean;
  probe: boolean;
  buffers: boolean;
  /** Turns on Triton's asserts, prints and dumps, and keeps them. */
  debug: boolean;
  /** Compares Triton kernels with the interpreter: all of them, or those named. */
  checkTriton?: true | string;
  /** Keeps the inputs and outputs of this kernel's healthy launches. */
  saveLaunches?: string;
  /** Runs Triton kernels in the interpreter alone, with bounds checks. */
  interpret: boolean;
  /** Interprets too, and says whether each launch would pass on these devices: "ascend910b,gfx942,sm_90". */
  target?: string;
  /** The interpreter samples a launch that would take more CPU time than this. */
  sampleSeconds?: number;
  /** Keeps the outputs of PyTorch modules and Triton launches, in order: all of them, or those named. */
  saveOutputs?: true | string;
  /** Finds the PyTorch operator that made the first NaN or Inf. */
  nan?: boolean;
  /** Puts each allocation against unmapped addresses, so that a small overrun faults. */
  guard?: boolean;
  guardSide?: (typeof GUARD_SIDES)[number];
  /** A power of two up to 512. An overrun of fewer bytes may be missed. */
  guardAlign?: number;
  /** The bytes that guards may add on each GPU. By default an eighth of its memory. */
  guardBudget?: number;
  /** Kernels and places of allocation to exempt: "name,file.py:12". */
  guardSkip?: string;
}

export interface SceneRequest {
  vendor: Vendor;
  /** The start of the folder's name: the kernel or the compiler. */
  label: string;
  /** Host, rank and job are filled in from `env`. */
  process?: Process;
  /** The faulting process's own environment, where it differs from the run's. */
  env?: NodeJS.ProcessEnv;
  /** It may yet be withdrawn, so nobody is told of it before it is finished. */
  isTentative?: boolean;
}

export interface Run {
  command: string[];
  cwd: string;
  /** The user's environment, before the platforms add to it. */
  env: Readonly<NodeJS.ProcessEnv>;
  settings: RunSettings;
  started: Date;
  /** A private scratch folder, removed when the run ends. */
  workFolder: string;
  /** The end of what the program has printed so far: stdout and stderr together. */
  output(): ByteSource;
  /** Starts a scene that already holds the command, the allow-listed variables and the end of the output. */
  startScene(request: SceneRequest): SceneWriter;
  /** Completes the scene and has it explained to the user. */
  finishScene(scene: SceneWriter): Promise<void>;
  /** Completes a tentative scene on the disk, and tells nobody. It is later finished or withdrawn. */
  previewScene(scene: SceneWriter): Promise<Report>;
  withdrawScene(scene: SceneWriter): void;
  /** Whether a signal has lately asked the program to end. */
  isStopping(): boolean;
  /** Whether a scene of that process has been started. */
  hasSceneOf(pid: number): boolean;
  /** What the log rules find in `output()`. */
  findingsInOutput(): Promise<Finding[]>;
  /** One line for the user. */
  tell(text: string): void;
}

export interface Ending {
  exit: Exit;
  /** What the log rules found in `output()`. */
  logFindings: Finding[];
}

export interface ArmedCapture {
  /** Variables to set for the program. */
  env?: Record<string, string>;
  /** Libraries to add to the program's `LD_PRELOAD`. */
  preload?: string[];
  /** Modules of probe/python/faultscene_probe whose `install()` every Python process calls as it starts. */
  pythonHooks?: string[];
  /** More of them, which are left out where loading them would leave PYTHONPATH changed. */
  optionalPythonHooks?: string[];
  /** Shown before the program starts. */
  warnings?: string[];
  /** Keeps more of the output than the default 8 MiB. */
  outputBytes?: number;
  /** Adds to a scene of any platform, before it is explained. */
  addToScene?(scene: SceneWriter): Promise<void>;
  /**
   * Called once the program has ended, well or badly. Saves a scene for each fault of this platform, and removes
   * what the set-up left. If no platform saves one, a failed run whose output has a finding gets a scene of its log.
   */
  finish(ending: Ending): Promise<void>;
  /** Called when a test or a cell of this process has failed, before it is given its reports. May save a scene. */
  onFailure?(pid: number): Promise<void>;
  /** For such a scene: why this platform could save nothing more, and how to get it. */
  whyOnlyLog?(finding: Finding): string[];
}

/** Returns `undefined` where the platform is absent. It runs before every program, so it must be quick. */
export type CaptureSetup = (run: Run) => Promise<ArmedCapture | undefined>;
