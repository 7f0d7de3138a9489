/** Finds what no level may hold: tokens, keys, user and host names, home paths and network addresses. */

import { isIPv4, isIPv6 } from "node:net";
import { escapeRegExp } from "es-toolkit/string";
import { parse } from "tldts";
import { providersKeysIn } from "./providers-keys.js";

export type SecretKind = "token" | "user" | "host" | "id" | "path" | "address";

export interface SecretRange {
  start: number;
  end: number;
  kind: SecretKind;
  /** Two hex digits stand for each of its bytes. */
  inHex?: boolean;
}

export interface Detector {
  kind: SecretKind;
  /** With the flags `d` and `g`. The last group that matched is the secret, or else the whole match. */
  pattern: RegExp;
  accepts?(secret: string, before: string): boolean;
}

const raw = String.raw;
const CONTEXT_LENGTH = 32;
const MAX_LITERAL_LENGTH = 500;

export const SECRET_NAME = raw`(?:token|secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|secret|private|license|account|auth)[_-]?key)`;
const TOKEN_SHAPES = [
  raw`(?:hf|gh[pousr]|github_pat|npm|wandb_v1|[sr]k_live)_\w{16,255}`,
  raw`(?:sk|glpat|nvapi|pypi|xox[abprs])-[\w-]{16,512}`,
  raw`(?:AKIA|ASIA)[A-Z\d]{16}`,
  raw`AIza[\w-]{35}`,
  raw`eyJ[\w-]{8,2048}\.[\w-]{8,4096}\.[\w-]{0,2048}`,
];
const PUBLIC_HOST =
  /^localhost$|(?:^|\.)(?:(?:github|githubusercontent|nvidia|amd|hiascend|huawei|scale-lang)\.com|(?:pytorch|llvm|gnu|debian|kernel|python|apache|triton-lang|w3)\.org|readthedocs\.io|vllm\.ai)$/i;
const VERSION_BEFORE =
  /(?:version|release|\bv|==|\bcu\w+|\bcann|\bdriver|\bfirmware|\brocm|\btoolkit|\bnccl-|\.so\.)[\s:="'-]{0,4}$/i;
const LABEL = raw`[a-z\d][a-z\d-]{0,62}`;

/** One name in a path. It may be UTF-8, read byte by byte. */
export const PATH_PART = raw`[^\x00-\x20\x7f/\\"'\x60<>|:;,()[\]{}*?=]{1,255}`;
const SLASH = raw`(?:/|\\{1,2})`;
const HOME = raw`(?:${SLASH}(?:homes?\d?|Users)${SLASH}(${PATH_PART})|/root\b)`;

const isPrivateHost = (host: string): boolean => !PUBLIC_HOST.test(host);
/** Suffixes that the public list lacks, since they are for private networks. */
const PRIVATE_SUFFIX = /\.(?:internal|corp|lan|localdomain|cluster|cluster\.local|svc)$/i;
/** Many suffixes are also file extensions, attributes or modifiers of instructions: `.py`, `.data`, `.ca`. */
const UNMISTAKABLE_SUFFIX = /^(?:com|org|edu|gov|cn|net|io|ai)$|\./;
const FILE_SUFFIX = /^(?:py|cc|cu|so|sh|md|rs|pt|pl|ml|tf|cl|ac|am|in|zip|run|data|build|new|pub)$/;

function isDomainName(name: string): boolean {
  const { isIcann, publicSuffix } = parse(name);
  const [suffix, labels] = [publicSuffix ?? "", name.split(".").length];
  if (!isPrivateHost(name) || /^(?:self|tf|torch)\./.test(name)) return false;
  const isNumbered = /[a-z]-[\w-]*\d/i.test(name);
  if (PRIVATE_SUFFIX.test(name)) return labels > 2 || isNumbered;
  if (!isIcann || FILE_SUFFIX.test(suffix)) return false;
  return UNMISTAKABLE_SUFFIX.test(suffix) ? labels > 2 || isNumbered || suffix === "com" : labels > 2 && isNumbered;
}

const isNotPlain = (value: string): boolean =>
  !/^(?:[\d.]{1,5}|true|false|null|none|<\w+>|\*+|\$\{?\w+\}?)$/i.test(value);

export const DETECTORS: Detector[] = [
  {
    kind: "token",
    pattern: /-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----((?:(?!-----END)[\w\s+/=\\:,-]){16,8000})/dg,
  },
  { kind: "token", pattern: new RegExp(raw`(?<![A-Za-z\d])(?:${TOKEN_SHAPES.join("|")})`, "dg") },
  { kind: "token", pattern: /\b(?:Bearer|Authorization["']?: ?["']?(?:Basic|token)) ([\w.~+/=-]{8,4096})/dgi },
  { kind: "token", pattern: /:\/\/([^\s/:@]{0,256}:[^\s/@]{1,512}|[\w-]{16,512})@/dg },
  {
    kind: "token",
    pattern: /(?:\b[A-Z][A-Z\d_]{0,40}_(?:KEY|PASS|PAT)|[?&](?:key|sig|[\w-]{0,12}Signature))=([^\s"'&\\]{8,1024})/dg,
  },
  {
    // `token = next()` is code, so a value after a spaced `=` must be quoted.
    kind: "token",
    pattern: new RegExp(
      raw`${SECRET_NAME}(?:\\?["']? ?[=:] ?\[?\\?["']([^"'\\\n]{6,1024})|(?:=|: )([^\s"'\\,;&()=]{6,1024}))`,
      "dgi",
    ),
    accepts: isNotPlain,
  },
  {
    kind: "token",
    pattern: new RegExp(raw`--[\w-]{0,40}${SECRET_NAME}["',]{0,2} ["']?([^\s"'\\-][^\s"'\\]{3,1023})`, "dgi"),
    accepts: isNotPlain,
  },
  // But no name in code is this long, with a digit in it, and then ends the statement.
  {
    kind: "token",
    pattern: new RegExp(raw`${SECRET_NAME} {1,8}= {1,8}((?=\S{0,64}\d)[A-Za-z\d/+=-]{20,1024})(?![\w(.[])`, "dgi"),
  },
  { kind: "token", pattern: /\blogin (?:--?[a-z-]{1,20} ){0,3}((?=\S{0,64}\d)[\w-]{24,1024})/dg },
  { kind: "user", pattern: new RegExp(HOME, "dg"), accepts: (name) => name !== "/root" },
  {
    kind: "user",
    pattern: /(?:torchinductor_|pytest-of-|\b(?:USER(?:NAME)?|LOGNAME|SLURM_JOB_USER)=)([\w.-]{1,64})/dg,
  },
  {
    kind: "user",
    pattern: /(?<![\w.+-]|:\/\/[^\s/]{0,256})[\w.+-]{2,64}@(?:[a-z\d-]{2,63}\.){1,6}[a-z]{2,12}\b/dgi,
    accepts: (mail) => mail.length > 12,
  },
  {
    kind: "host",
    pattern: /\b(?:https?|tcp|grpc|ssh|s3|gs|redis|wss?|ftp|etcd):\/\/(?:[^\s/@]{1,800}@)?([\w.-]{3,255})/dg,
    accepts: isPrivateHost,
  },
  {
    kind: "host",
    pattern: new RegExp(raw`(?<![\w.@-])(?:${LABEL}\.){1,8}[a-z]{2,24}(?![\w(-]|\.\w)`, "dgi"),
    accepts: isDomainName,
  },
  // As Gloo, NCCL and c10d name the other end.
  {
    kind: "host",
    pattern:
      /\bpeer \[([A-Za-z][\w.-]{1,255})\]:\d|(?<![\w.-])([A-Za-z][\w.-]{1,255})(?<=\b(?:peer|to|from) \S+)<\d{2,5}>|\b(?:connect to|to|on) \(([A-Za-z][\w.-]{1,255}), \d{2,5}\)|\b(?:addr|remote|local)=\[([A-Za-z][\w.-]{1,255})\]:\d/dg,
    accepts: isPrivateHost,
  },
  // As NCCL, torchrun, HIP, Slurm and syslog write them.
  { kind: "host", pattern: /(?<![\w.-])([A-Za-z][\w.-]{1,127}):\d{1,8}:\d{1,8} \[\d+\] [NR]CCL/dg },
  {
    kind: "host",
    pattern:
      /(?:\bhost {2,8}: |\[host: |\b(?:[Hh]ost[Nn]ame|HOSTNAME|MASTER_ADDR|master_addr|SLURMD_NODENAME)(?:=| {0,8}: ))([\w.-]{2,255})/dg,
    accepts: isPrivateHost,
  },
  { kind: "host", pattern: /\d\d:\d\d:\d\d\S{0,14} ([\w.-]{2,255}) kernel: /dg },
  { kind: "id", pattern: /\bGPU-(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{16})/dg },
  // nvidia-smi lists everyone's programs, and cuts a long path's start off, home folder and all.
  { kind: "path", pattern: /\d {3,9}[CGM](?:\+[CG])? {3}(\S[^|\n]{0,80}?) {1,80}(?:\d+(?:MiB|\.\.\.)|N\/A) {1,9}\|/dg },
  {
    kind: "address",
    pattern: /(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)/dg,
    accepts: (text, before) => isIPv4(text) && !VERSION_BEFORE.test(before),
  },
  {
    kind: "address",
    pattern: /(?<![\w:])(?:[23][\da-f]{3}|f[cde][\da-f]{2})(?::[\da-f]{0,4}){2,7}(?!\w)/dgi,
    accepts: (text) => text.length > 6 && isIPv6(text),
  },
  { kind: "address", pattern: /(?<![\w:])[\da-f]{2}(?::[\da-f]{2}){5}(?![\w:])/dgi },
  folderDetector(HOME.replace(`(${PATH_PART})`, PATH_PART)),
];

/** The folders of a path that starts so. The file's name stays, and so does its place inside a Python package. */
export function folderDetector(start: string): Detector {
  const folders = raw`(?:${SLASH}(?!(?:site|dist)-packages\b)${PATH_PART}(?=${SLASH})){0,64}`;
  // A last part with no extension is a folder too, unless it is a program.
  const lastFolder = raw`(?:(?<!bin)${SLASH}(?!(?:site|dist)-packages\b)(?![\w+-]*\.\w)[\w+-]{1,255})?`;
  return { kind: "path", pattern: new RegExp(`${start}${folders}${lastFolder}`, "dg") };
}

/** A pattern for this text. V8 refuses a long literal, so a long text is known by its start and its length. */
export function patternOf(text: string): string {
  const start = escapeRegExp(text.slice(0, MAX_LITERAL_LENGTH));
  return text.length > MAX_LITERAL_LENGTH ? `${start}[^]{0,${text.length - MAX_LITERAL_LENGTH}}` : start;
}

/** Matches any of the texts where it is not part of a longer run of letters and digits. */
export function anyOf(texts: Iterable<string>): string {
  const longestFirst = [...texts].sort((a, b) => b.length - a.length).map(patternOf);
  return raw`(?<![A-Za-z\d])(?:${longestFirst.join("|") || "(?!)"})(?![A-Za-z\d])`;
}

export function rangesOf(text: string, { kind, pattern, accepts }: Detector): SecretRange[] {
  const ranges: SecretRange[] = [];
  pattern.lastIndex = 0;
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    const [start = 0, end = 0] = match.indices?.findLast(Boolean) ?? [];
    const before = text.slice(Math.max(0, start - CONTEXT_LENGTH), start);
    if (accepts?.(text.slice(start, end), before) ?? true) ranges.push({ start, end, kind });
  }
  return ranges;
}

/** In order, with those that overlap made one. */
export function findSecrets(text: string, detectors: Detector[]): SecretRange[] {
  const all = detectors.flatMap((detector) => rangesOf(text, detector));
  for (const [start, end] of providersKeysIn(text)) all.push({ start, end, kind: "token" });
  const merged: SecretRange[] = [];
  for (const range of all.sort((a, b) => a.start - b.start || b.end - a.end)) {
    const last = merged.at(-1);
    if (last && range.start < last.end) last.end = Math.max(last.end, range.end);
    else merged.push(range);
  }
  return merged;
}
