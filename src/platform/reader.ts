/** How a platform explains its own files. */
import type { ByteSource } from "../formats/bytes.js";
import type { StoredTensor } from "../formats/tensor/tensor.js";
import type { Table } from "../model/common.js";
import type { Finding } from "../model/report.js";
import type { Scene } from "../scene/open.js";

export interface InputFile {
  /** Its path as the user would write it; inside a scene or an archive, its path there. */
  name: string;
  /** Already decompressed. */
  source: ByteSource;
  /** The first 4 KiB. */
  head: Buffer;
}

/** One scene, or all the loose files of one `explain`. */
export interface ReaderInputs {
  scene?: Scene;
  /** The files that this reader recognised. */
  files: InputFile[];
  /** Text files that no reader recognised. The log rules have run on them. */
  logs: InputFile[];
  /** What the log rules found. A reader need not repeat these: findings of the same fault are merged afterwards. */
  logFindings: Finding[];
}

export interface Explanation {
  findings: Finding[];
  notes: string[];
  tables?: Table[];
  /** Whether to drop a log rule's finding, such as the errors of a process that the dumper was killing. */
  ignores?(seen: Finding): boolean;
}

export interface Reader {
  /** By content, cheaply. A recognised file is not read as a log. */
  recognises(file: InputFile): boolean;
  /** Called for every set of inputs, with no files too. Damage gives notes; `InputError` means nothing was readable. */
  explain(inputs: ReaderInputs): Promise<Explanation>;
  /** For what only several scenes show together. Called once, after `explain`. Each finding names its `scene`. */
  join?(all: ReaderInputs[]): Promise<Explanation>;
  tensors?(inputs: ReaderInputs): Promise<{ tensors: StoredTensor[]; notes: string[] }>;
}
