/** What `run` costs with no GPU: its start and end, and relaying output beside `tee`. */
import { FAULTSCENE, race } from "./measure.js";

const RUN = [FAULTSCENE, "run", "--"];
const PYTHON = ["python3", "-c", "print()"];
const FLOOD = "dd if=/dev/zero bs=1M count=1000 status=none";

console.table(
  race(
    {
      python: PYTHON,
      "python under run": [...RUN, ...PYTHON],
      "python under FAULTSCENE_DISABLE": ["env", "FAULTSCENE_DISABLE=1", ...RUN, ...PYTHON],
      "node -e 0": [process.execPath, "-e", "0"],
    },
    15,
  ),
);
console.table(
  race(
    {
      "1 GB": ["sh", "-c", FLOOD],
      "1 GB under run": [...RUN, "sh", "-c", FLOOD],
      "1 GB through tee": ["sh", "-c", `${FLOOD} | tee /dev/null`],
    },
    3,
  ),
);
