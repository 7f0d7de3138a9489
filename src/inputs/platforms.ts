import { compilers } from "../compilers/platform.js";
import { jobs } from "../frameworks/distributed/platform.js";
import { processes } from "../frameworks/processes/platform.js";
import { python } from "../frameworks/python/platform.js";
import { memory, nan } from "../frameworks/pytorch/platform.js";
import { triton } from "../frameworks/triton/platform.js";
import { tritonRecord } from "../frameworks/triton/record/platform.js";
import type { Platform } from "../platform/platform.js";
import { amd } from "../vendors/amd/platform.js";
import { ascend } from "../vendors/ascend/platform.js";
import { nvidia } from "../vendors/nvidia/platform.js";

export const platforms: Platform[] = [
  nvidia,
  ascend,
  amd,
  compilers,
  triton,
  tritonRecord,
  nan,
  memory,
  jobs,
  python,
  processes,
];
