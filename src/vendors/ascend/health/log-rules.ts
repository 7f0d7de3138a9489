/** What Python says when Triton-Ascend lacks CANN, or it and community Triton have damaged each other. */
import { installRule, RUN_DOCTOR } from "../../../frameworks/python/log-rules.js";
import type { LogRule } from "../../../logs/rule.js";

const REINSTALL = [
  "Both packages install `triton/`. Run `pip uninstall -y triton triton-ascend`, then `pip install triton-ascend`.",
  RUN_DOCTOR,
];

export const tritonAscendInstallRules: LogRule[] = [
  installRule({
    id: "ascend/triton-without-cann",
    vendor: "ascend",
    triggers: ["Couldn't find executable bisheng", "ASCEND_HOME_PATH is not set"],
    pattern: /Error\W+(?<complaint>Couldn't find executable bisheng[\w-]*|ASCEND_HOME_PATH is not set)/,
    summary: "Triton-Ascend cannot find CANN's compiler: {complaint}",
    advice: ["Install a CANN that this Triton-Ascend was tested with, and source its `set_env.sh` first.", RUN_DOCTOR],
    source: "Triton-Ascend, third_party/ascend/backend/utils.py",
  }),

  installRule({
    id: "ascend/triton-overwritten",
    vendor: "ascend",
    precedence: 0,
    triggers: ["triton._C.libtriton"],
    pattern:
      /Error\W+(?:No module named 'triton\._C\.libtriton\.ascend'|cannot import name '(?:ascend|buffer_ir)' from 'triton\._C\.libtriton')/,
    summary: "Triton-Ascend's back end is installed, but the native library beside it is community Triton's",
    advice: REINSTALL,
    source: "https://github.com/triton-lang/triton-ascend/pull/395",
  }),
  installRule({
    id: "ascend/triton-mixed",
    vendor: "ascend",
    precedence: 0,
    triggers: ["' from 'triton"],
    pattern: /ImportError\W+cannot import name '(?<name>\w+)' from '(?<module>triton\.[\w.]+)'/,
    summary: "`{module}` has no `{name}`: the files of `triton/` come from two different packages or releases",
    advice: REINSTALL,
    source: "https://github.com/triton-lang/triton-ascend/issues/306",
    context: { before: 40 },
    describe({ line, before }) {
      const importer = before.findLast(({ text }) => /^\s*File "/.test(text))?.text ?? "";
      const onAscend = [line, ...before].some(({ text }) => /torch_npu|ascend|triton_patch/i.test(text));
      return onAscend && importer.includes("/triton/") ? {} : undefined;
    },
  }),
];
