/**
 * The level that each field of a report or manifest, and each kind of file, needs before a bundle may hold it.
 * What is not listed here is withheld at every level, and a test names it.
 */
import type { ShareLevel } from "../model/common.js";
import type { FileRole } from "../model/manifest.js";

/** How a field's text is treated. */
export type Kind =
  /** A number, or a word of our own. */
  | "fixed"
  /** A version or a vendor's term. Its words are public wherever they appear. */
  | "public"
  /** The value of a fact. It is `public`, unless it was cut out of a log line for every level to hold. */
  | "fact"
  /** A `public` one, where four numbers with dots are no network address. */
  | "version"
  /** A sentence, which may repeat any other field. */
  | "prose"
  /** A sentence that goes whole if anything in it is withheld. */
  | "advice"
  /** Lines of a log, which may also be code. */
  | "quote"
  /** A cause that came with no data, in which any number may be a tensor's. */
  | "reasoning"
  /** Chosen by the user. Where it is withheld, prose gets an alias for it. */
  | "name"
  /** A name that may stand in prose without backticks. */
  | "kernel"
  | "path"
  /** Taken from a tensor. Where it is withheld, it is taken out of prose too. */
  | "value"
  /** Kept as it is, but for secrets. */
  | "verbatim"
  /** Names a machine or a job, and is taken out of all text. */
  | "identity";

export class Field {
  constructor(
    /** What the user is told went in or stayed out. */
    readonly part: string,
    /** Absent when no level holds it. */
    readonly needs: ShareLevel | undefined,
    readonly kind: Kind,
    /** Stands in for it at a level that holds the cause around it. */
    readonly placeholder?: string,
  ) {}

  as(kind: Kind, placeholder?: string): Field {
    return new Field(this.part, this.needs, kind, placeholder);
  }
}

/** A `Fact` or a `Table`, which states its own level in `share`. That level replaces its fields' own. */
export class Declared {
  constructor(readonly fields: Fields) {}
}

export const DECLARED_PARTS: Record<ShareLevel, string> = {
  minimal: "versions and hardware",
  symbols: "registers and other details",
  code: "listings of machine code and IR",
  data: "listings of memory and values",
};

/** A list is classified as its items are. */
export type Class = Field | Declared | Fields;
export interface Fields {
  [name: string]: Class;
}

const OUTCOME = new Field("category and error text", "minimal", "fixed");
const HARDWARE = new Field(DECLARED_PARTS.minimal, "minimal", "public");
const NAME = new Field("kernel, function and argument names", "symbols", "name");
const STACK = new Field("stacks and file names", "symbols", "fixed");
const LAUNCH = new Field("launch sizes, addresses and scalar arguments", "symbols", "fixed");
const SHAPE = new Field("tensor shapes", "symbols", "fixed");
const CAUSE = new Field("the cause", "symbols", "fixed");
const SOURCE = new Field("source lines", "code", "verbatim");
const INSTRUCTION = new Field("the faulting instruction", "code", "verbatim");
const VALUE = new Field("tensor values and statistics", "data", "value");
const INVOCATION = new Field("the command line and environment variables", "data", "verbatim");
const IDENTITY = new Field("host names, job ids and device ids", undefined, "identity");
const FOLDER = new Field("the folders of the run", undefined, "fixed");
const PROSE = OUTCOME.as("prose");

const FACT = new Declared({ id: OUTCOME, label: HARDWARE, value: HARDWARE.as("fact"), share: OUTCOME });
const ENVIRONMENT = new Declared({ ...FACT.fields, value: HARDWARE.as("version") });
const TABLE = new Declared({
  id: OUTCOME,
  title: PROSE,
  columns: HARDWARE,
  rows: HARDWARE,
  share: OUTCOME,
  key: OUTCOME,
});
const QUOTE = OUTCOME.as("quote");
const EVIDENCE = { file: STACK.as("path"), line: STACK, text: QUOTE, brief: QUOTE, repeats: OUTCOME };

const FRAME = {
  function: NAME,
  file: STACK.as("path"),
  line: STACK,
  source: SOURCE,
  excerpt: { firstLine: SOURCE, lines: SOURCE },
  inlined: STACK,
  traced: STACK,
  pc: STACK,
};

const PROCESS = {
  host: IDENTITY,
  pid: LAUNCH,
  rank: OUTCOME,
  job: IDENTITY,
  device: HARDWARE,
  deviceName: HARDWARE,
  deviceId: IDENTITY,
  stack: FRAME,
};

const STATISTIC = VALUE.as("fixed");
const BUFFER = {
  address: LAUNCH,
  bytes: SHAPE,
  pooled: SHAPE,
  name: NAME,
  dtype: SHAPE,
  shape: SHAPE,
  strides: SHAPE,
  format: SHAPE,
  role: SHAPE,
  state: SHAPE,
  savedBytes: SHAPE,
  summary: {
    count: STATISTIC,
    min: VALUE,
    max: VALUE,
    mean: STATISTIC,
    deviation: STATISTIC,
    nan: STATISTIC,
    inf: STATISTIC,
    outliers: { index: STATISTIC, value: VALUE },
    histogram: { from: STATISTIC, to: STATISTIC, last: STATISTIC, counts: STATISTIC },
    text: VALUE,
  },
};

const each = (names: string, its: Class): Fields => Object.fromEntries(names.split(" ").map((name) => [name, its]));

const ELEMENT_VALUE = VALUE.as("value", "<value>");
const NAMED = { name: NAME, ...each("argument address field", CAUSE) };
const SCALAR = { ...NAMED, ...each("builtin constant", CAUSE.as("verbatim")), value: ELEMENT_VALUE };
const TERMS = { negative: CAUSE, factors: SCALAR };
const ELEMENT = {
  ...NAMED,
  ...each("index member role", CAUSE),
  value: ELEMENT_VALUE,
  location: { address: LAUNCH, dtype: SHAPE },
};
const WRITER = { kind: CAUSE, name: NAME.as("kernel"), stack: FRAME };

const BARRIER = each("kind address id count arrived bytes", CAUSE);
const COPY = {
  map: NAMED,
  ...each("bytes shape strides box", CAUSE),
  dtype: CAUSE.as("verbatim"),
  coordinates: SCALAR,
};
const PLACE = STACK.as("path");

/** An operand has one class, whatever the kind of its cause. */
const CAUSES = {
  ...each("kind certainty doubt input boundsLoop guard access alignment line page block ranks count", CAUSE),
  ...each("bytes needed available gap strides singleBuffered", CAUSE),
  ...each("constant bounds space dtype usedAs", CAUSE.as("verbatim")),
  ...each("reason inBackward keepsGraphs mayBeOthers held isExhaustive", CAUSE),
  operator: CAUSE.as("verbatim"),
  ...each("value wrapped", ELEMENT_VALUE),
  ...each("invalidCount nan inf", VALUE.as("fixed", "<value>")),
  ...each("buffer buffers other", NAMED),
  ...each("pointer scalars", SCALAR),
  ...each("extent indexed", { ...NAMED, ...each("shared shape rows rowBytes elements bytes atMost", CAUSE) }),
  ...each("place places", PLACE),
  ...each("kernel otherKernel", NAME.as("kernel")),
  text: CAUSE.as("prose"),
  ...each("part warps exited", CAUSE),
  barrier: BARRIER,
  copy: COPY,
  copies: { ...COPY, place: PLACE, count: CAUSE },
  arrivers: { place: PLACE, ...each("warps peer", CAUSE) },
  expects: { place: PLACE, bytes: CAUSE },
  terms: TERMS,
  bits: { dtype: CAUSE.as("verbatim"), scalars: SCALAR },
  element: ELEMENT,
  writers: {
    ...each("writer partial", WRITER),
    ...each("inGraph made flaw bytes count", CAUSE),
    ...{ at: FRAME, source: ELEMENT, scalars: SCALAR, buffer: NAMED },
    dtype: CAUSE.as("verbatim"),
    value: ELEMENT_VALUE,
  },
  test: { relation: CAUSE, bound: SCALAR },
  range: {
    count: CAUSE,
    ...each("of ignored", CAUSE.as("verbatim")),
    ...each("first last", VALUE.as("fixed", "<value>")),
  },
  reached: { unit: CAUSE, value: ELEMENT_VALUE },
  lanes: each("access active outside masked", CAUSE),
  chain: { step: CAUSE, terms: TERMS, value: VALUE, line: CAUSE },
};

const FINDING = {
  category: OUTCOME,
  vendor: OUTCOME,
  summary: PROSE,
  // A hash of names would confirm a guess at them.
  signature: NAME.as("verbatim"),
  basis: OUTCOME,
  time: OUTCOME,
  scene: FOLDER,
  process: PROCESS,
  kernel: {
    name: NAME.as("kernel"),
    symbol: NAME,
    operator: NAME,
    language: LAUNCH,
    grid: LAUNCH,
    blockDim: LAUNCH,
    sharedBytes: LAUNCH,
    inGraph: LAUNCH,
  },
  block: LAUNCH,
  blocks: LAUNCH,
  thread: LAUNCH,
  stack: FRAME,
  backwardOf: { operator: NAME, stack: FRAME },
  access: { kind: OUTCOME, bytes: OUTCOME, space: OUTCOME, address: LAUNCH, argument: LAUNCH, offset: LAUNCH },
  arguments: {
    name: NAME,
    type: NAME.as("verbatim"),
    value: LAUNCH.as("verbatim"),
    buffer: BUFFER,
    implied: LAUNCH,
    pointers: { offset: LAUNCH, value: LAUNCH, buffer: BUFFER },
  },
  causes: CAUSES,
  // This and `suspects` are selected only where there are no `causes` to word them from.
  cause: {
    kind: CAUSE,
    text: CAUSE.as("reasoning"),
    element: { argument: CAUSE, index: CAUSE, value: ELEMENT_VALUE },
    chain: { text: CAUSE.as("reasoning"), value: VALUE, line: CAUSE },
    writer: WRITER,
    trail: {
      ...each("text source", CAUSE.as("reasoning")),
      ...each("from at", FRAME),
      ...each("inGraph flawed", CAUSE),
    },
  },
  compiler: { name: HARDWARE, version: HARDWARE.as("version"), pass: HARDWARE, function: NAME, operation: HARDWARE },
  warp: { size: LAUNCH, activeLanes: LAUNCH, faultingLanes: LAUNCH, pc: STACK, instruction: INSTRUCTION },
  barriers: {
    ...each("count blocks exited", CAUSE),
    barriers: { ...BARRIER, ...each("waiters arrivers", { ...each("warps peer", CAUSE), at: FRAME }) },
  },
  memory: {
    ...each("of requested total limit free otherProcesses outsidePool elsewhere live cached kills", OUTCOME),
    holders: {
      name: NAME,
      ...each("kind container tensors bytes savedBytes pinnedBytes", SHAPE),
      ...each("madeAt addedAt", FRAME),
    },
  },
  nonFinite: {
    seenIn: OUTCOME,
    name: NAME,
    step: { number: OUTCOME, of: OUTCOME },
    origin: {
      pass: OUTCOME,
      module: NAME,
      ...each("operator primitive", NAME),
      ...each("dtype shape", SHAPE),
      ...each("index nan inf", STATISTIC),
    },
  },
  launches: { kernel: NAME.as("kernel"), grid: LAUNCH, blockDim: LAUNCH, from: FRAME, faulted: LAUNCH },
  ranks: { rank: OUTCOME, host: IDENTITY, time: OUTCOME, state: OUTCOME, text: PROSE },
  waits: {
    nodes: { rank: OUTCOME, host: IDENTITY, device: HARDWARE, state: OUTCOME, text: PROSE },
    waits: { ...each("from to doubtful", OUTCOME), call: PROSE, group: NAME },
    ...each("roots cycles read size", OUTCOME),
  },
  facts: FACT,
  tables: TABLE,
  environment: ENVIRONMENT,
  evidence: EVIDENCE,
  suspects: CAUSE.as("reasoning"),
  advice: OUTCOME.as("advice"),
  consequences: { category: OUTCOME, summary: PROSE, ranks: OUTCOME, count: OUTCOME, evidence: EVIDENCE },
};

export const REPORT_CLASSES: Fields = {
  schema: OUTCOME,
  findings: FINDING,
  ending: { summary: PROSE, process: PROCESS, evidence: EVIDENCE, advice: OUTCOME.as("advice") },
  notes: PROSE,
  tables: TABLE,
};

export const MANIFEST_CLASSES: Fields = {
  faultsceneFormat: OUTCOME,
  recorder: HARDWARE,
  created: OUTCOME,
  complete: OUTCOME,
  vendor: OUTCOME,
  level: OUTCOME,
  command: INVOCATION,
  cwd: FOLDER,
  process: PROCESS,
  test: NAME,
  exit: { code: OUTCOME, signal: OUTCOME },
  variables: INVOCATION,
  environment: ENVIRONMENT,
  // Only the files that go in are listed, under the names that they get.
  files: { path: OUTCOME, role: OUTCOME, share: OUTCOME, address: LAUNCH, origin: STACK.as("path") },
  notes: PROSE,
  verdict: { category: OUTCOME, signature: FINDING.signature, summary: PROSE, kernel: NAME },
};

/** A file needs the level of its role, or the one that its manifest states if that is higher. */
export const FILE_CLASSES: Record<FileRole, ShareLevel> = {
  metadata: "symbols",
  libraries: "symbols",
  inventory: "symbols",
  source: "code",
  reproducer: "code",
  ir: "code",
  // A compiler quotes source and IR.
  "tool-output": "code",
  object: "code",
  "code-object": "code",
  "earlier-code": "code",
  // SCALE's is machine code. Ascend's holds tensors, and its manifest says so.
  dump: "code",
  // A core holds both machine code and memory.
  core: "data",
  log: "data",
  buffer: "data",
  tensors: "data",
  "triton-launch": "data",
  // Every recent launch with its raw arguments, and every live tensor: more than the fault's own.
  probe: "data",
  history: "data",
  replay: "data",
  python: "data",
  "triton-record": "data",
  // Every process of the host, with lines of their source.
  stacks: "data",
};
