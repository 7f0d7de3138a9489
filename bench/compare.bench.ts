/** `compare` on two 1 GB float32 files, beside NumPy computing the same figures. Needs a python3 with NumPy. */
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { FAULTSCENE, race } from "./measure.js";
import { scratch } from "./scratch.js";

const PYTHON = process.env.PYTHON ?? "python3";

const MAKE = `
import sys, numpy as np
rng = np.random.default_rng(1)
b = rng.standard_normal((16384, 16380), dtype=np.float32)
np.save(sys.argv[1], b)
b += rng.standard_normal(b.shape, dtype=np.float32) * np.float32(1e-5)
np.save(sys.argv[2], b)`;

// In blocks that fit the cache, which is NumPy's fastest way, or in one piece, as people write it.
const FIGURES = `
import sys, numpy as np
left, right = (np.load(path, mmap_mode="r").ravel() for path in sys.argv[1:3])
step = int(sys.argv[3]) or left.size
def ordinals(x):
    bits = x.view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(1 << 31) - bits, bits)
for start in range(0, left.size, step):
    a, b = np.asarray(left[start:start + step]), np.asarray(right[start:start + step])
    error, size = np.abs(a - b), np.abs(b)
    figures = (np.count_nonzero(error), np.count_nonzero(error > 1e-5 + 1.3e-6 * size), error.argmax(),
               (error / size).argmax(), np.abs(ordinals(a) - ordinals(b)).argmax(), a @ b, a @ a, b @ b,
               np.count_nonzero(np.isnan(a) != np.isnan(b)), np.count_nonzero(np.isinf(a) != np.isinf(b)))`;

const folder = scratch();
const [reference, noisy] = [join(folder, "reference.npy"), join(folder, "noisy.npy")];
execFileSync(PYTHON, ["-c", MAKE, reference, noisy]);
const commands = {
  "faultscene, a third outside tolerance": [FAULTSCENE, "compare", noisy, reference],
  "faultscene, identical": [FAULTSCENE, "compare", reference, reference],
  "NumPy, whole arrays": [PYTHON, "-c", FIGURES, noisy, reference, "0"],
  "NumPy, in blocks": [PYTHON, "-c", FIGURES, noisy, reference, "32768"],
};
console.table(race(commands, Number(process.env.ROUNDS ?? 3)));
