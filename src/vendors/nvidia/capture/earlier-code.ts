/** Puts the code of a launch into a scene that has no core of it. */
import { EARLIER_CODE_ROLE, earlierCodePath } from "../../../execution/record.js";
import { fileSource } from "../../../formats/bytes.js";
import type { SceneWriter } from "../../../scene/writer.js";
import { orElse } from "../../../util/errors.js";
import { imageFor } from "../isa/fat-binary.js";

/** Keeps what the GPU runs of a module, if that fits in `room`. Returns how many bytes it took. */
export function keepCode(
  scene: SceneWriter,
  { id, file, sm }: { id: number; file?: string; sm?: number },
  room: number,
): number {
  const image = file && sm !== undefined ? orElse(undefined, () => imageFor(fileSource(file), sm)) : undefined;
  if (!image || image.length > room) return 0;
  return scene.write({ path: earlierCodePath(id), role: EARLIER_CODE_ROLE, share: "code" }, image) ? image.length : 0;
}
