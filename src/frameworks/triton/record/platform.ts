import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { listFolder } from "../../../host/files.js";
import { nativePart } from "../../../host/native.js";
import type { Platform } from "../../../platform/platform.js";
import { IDENTITY_VARIABLES } from "../../distributed/identity.js";

/** Records Triton's launches in Python, for the faults that the CUDA probe does not see. */
export const tritonRecord: Platform = {
  name: "triton-record",
  capture: async () => async (run) => {
    const library = nativePart("record").path;
    if (!library) return undefined;
    const folder = join(run.workFolder, "triton-record");
    mkdirSync(folder);
    return {
      env: { FAULTSCENE_TRITON_RECORD: JSON.stringify({ folder, library, identityVariables: IDENTITY_VARIABLES }) },
      optionalPythonHooks: ["launch_record"],
      async addToScene(scene) {
        if (listFolder(folder).length === 0) return;
        (await import("./save.js")).saveRecords(scene, folder, run.settings.maxSceneBytes);
      },
      finish: async () => {},
    };
  },
};
