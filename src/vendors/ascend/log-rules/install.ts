/** Broken installs of CANN, its driver, and the frameworks' plug-ins. */
import type { LogRule } from "../../../logs/rule.js";
import { CHECK_DEVICE, MATCH_VERSIONS } from "../dump/errors/runtime-codes.js";
import { type BlockRuleFields, blockRule, coded } from "./error-block.js";

const SET_ENV =
  "Source CANN's `set_env.sh` (as a rule in /usr/local/Ascend/ascend-toolkit) in the shell that starts the program, or install CANN if it is not there.";
const ADVICE_OF_LIBRARY: [RegExp, string][] = [
  [
    /^lib(?:atb|asdops|mki|lcal)/,
    "That library is NNAL's: install it, and source /usr/local/Ascend/nnal/atb/set_env.sh.",
  ],
  [
    /^lib(?:ascend_hal|dcmi|drvdsmi|c_sec)/,
    "That library is the driver's: add /usr/local/Ascend/driver/lib64/driver and …/common to LD_LIBRARY_PATH, and mount them in a container.",
  ],
];
const LIBRARIES =
  "hccl|hcom|ascend|acl|atb|asdops|mki|lcal|ge_|opapi|cust_opapi|nnopbase|dcmi|drvdsmi|c_sec|torch_npu|mindspore_ascend|op_plugin|tbe|runtime_v|graph_base|msprofiler";
/** Programs that run on any device try Ascend's libraries, warn and go on. */
const TOLERATED = /\bWARN(?:ING)?\b|Warning|Failed to import (?!Python module)/;
const unlessTolerated: LogRule["describe"] = ({ line }) => (TOLERATED.test(line.text) ? undefined : {});

const installRule = (fields: Omit<BlockRuleFields, "category">) =>
  blockRule({ category: "install", describe: unlessTolerated, ...fields });

export const installRules: LogRule[] = [
  installRule({
    id: "ascend/library-missing",
    triggers: ["cannot open shared object file"],
    pattern: new RegExp(String.raw`(?<library>lib(?:${LIBRARIES})\w*\.so)[\d.]*: cannot open shared object file`),
    summary: "Ascend's library {library} was not found",
    advice: [SET_ENV],
    source: "https://github.com/vllm-project/vllm-ascend/issues/152",
    describe({ line, groups }) {
      const advice = ADVICE_OF_LIBRARY.find(([pattern]) => pattern.test(groups.library ?? ""))?.[1] ?? SET_ENV;
      return TOLERATED.test(line.text) ? undefined : { advice: [advice, MATCH_VERSIONS] };
    },
  }),
  installRule({
    id: "ascend/library-mismatch",
    triggers: ["undefined symbol: "],
    pattern:
      /^(?=.*(?:[Aa]scend|torch_npu|c10_npu|at_npu|symbol: (?:acl|rt[A-Z]|Hccl|_ZN3atb))).*?(?<library>[\w.+-]{1,200}\.so)[\d.]*: undefined symbol: /,
    summary: "`{library}` was built for another release of CANN, NNAL, PyTorch or torch_npu than the one installed",
    advice: [MATCH_VERSIONS],
    source: "https://github.com/vllm-project/vllm-ascend/issues/117",
  }),
  installRule({
    id: "ascend/python-module",
    triggers: [
      ...coded("EC0010"),
      ...["tbe", "te'", "acl'", "torch_npu", "vllm_ascend"].map((name) => `No module named '${name}`),
    ],
    pattern: /EC0010|Error\W+No module named/,
    summary: "a Python module that CANN or its plug-in needs cannot be imported",
    advice: [SET_ENV, "CANN's compiler also needs decorator, attrs, psutil, scipy and sympy in the same Python."],
    source: "https://github.com/Ascend/pytorch/issues/29",
  }),
  installRule({
    id: "ascend/torch-npu-release",
    triggers: ["module 'torch_npu", "'_OpNamespace' 'npu'", "'_OpNamespace' 'atb'", "'_OpNamespace' '_C_ascend'"],
    pattern:
      /AttributeError\W+(?:module 'torch_npu[\w.]*'|'_OpNamespace' '\w+' object) has no attribute '(?<name>\w+)'/,
    summary: "the installed torch_npu or its extension has no `{name}`: it is not the release that its caller needs",
    advice: [MATCH_VERSIONS],
    source: "https://github.com/vllm-project/vllm-ascend/issues/340",
  }),
  installRule({
    id: "ascend/torch-npu-load",
    precedence: -1,
    triggers: ["backend extension: torch_npu", "Please check that the cann package is installed"],
    summary: "PyTorch could not load torch_npu",
    advice: [SET_ENV, MATCH_VERSIONS],
    source: "torch_npu, __init__.py",
  }),
  installRule({
    id: "ascend/mindspore-target",
    precedence: 0,
    triggers: ["Unsupported device target Ascend"],
    summary: "MindSpore could not load its Ascend back end",
    advice: [SET_ENV, MATCH_VERSIONS],
    source: "https://github.com/mindspore-lab/mindyolo/issues/273",
  }),
  installRule({
    id: "ascend/chip-unknown",
    triggers: [
      "Unsupported soc version",
      "Unsupported SOC version",
      "Can not support soc_version",
      "SOC_VERSION ascend",
    ],
    pattern: /Unsupported (?:soc|SOC) version|Can not support soc_version|SOC_VERSION \w+ does not support/,
    summary: "this build does not support the chip",
    advice: [
      "Install a release that lists this chip, or build it with SOC_VERSION set to the chip's name.",
      MATCH_VERSIONS,
    ],
    source: "https://github.com/Ascend/pytorch/issues/57",
  }),
  installRule({
    id: "ascend/package-mismatch",
    triggers: coded("E30006", "EE1015"),
    summary: "the driver does not go with the installed CANN",
    advice: [MATCH_VERSIONS],
    source: "https://github.com/vllm-project/vllm-ascend/issues/4284",
  }),
  installRule({
    id: "ascend/device-absent",
    precedence: 0,
    triggers: [
      ...coded("EL0001", "EL0002", "EL0007"),
      "initialize failed. ret is -80",
      "initialized failed, because the device is used",
      "set ASCEND_RT_VISIBLE_DEVICES:",
    ],
    summary: "the device is not there, or cannot be opened",
    advice: [CHECK_DEVICE, "Unless it is privileged, a container cannot use a device that another one has mounted."],
    source: "https://github.com/vllm-project/vllm-ascend/issues/2698",
  }),
  installRule({
    id: "ascend/mindspore-start",
    role: "aftermath",
    precedence: -1,
    triggers: ["Ascend kernel runtime initialization failed"],
    summary: "MindSpore could not start on the device",
    advice: [CHECK_DEVICE, "A device whose memory another process holds does this too.", MATCH_VERSIONS],
    source: "https://github.com/mindspore-lab/mindyolo/issues/236",
  }),
  installRule({
    id: "ascend/headers",
    triggers: ["acl/acl"],
    pattern: /error: '?(?<header>acl\/acl\w*\.h)(?:' file not found|: No such file)/,
    summary: "the compiler cannot find CANN's header {header}",
    advice: [SET_ENV, "The build must have the `include` folder under ASCEND_HOME_PATH on its path."],
    source: "CANN's installation guide",
  }),
];
