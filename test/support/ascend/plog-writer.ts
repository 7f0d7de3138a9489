/** The lines that CANN logs for an AI Core error on an Atlas A2, with values of our own. */

export const KERNEL = "GatherV2_0123456789abcdef0123456789abcdef_high_performance_900";
export const START = 0x12c0c0040000n;

export interface LoggedFault {
  kernel?: string;
  chip?: number;
  serial?: number;
  task?: number;
  cores?: number[];
  words?: [string, string, string];
  text?: string;
  /** From the kernel's entry. */
  stoppedAt?: number;
  failedAt?: number;
  /** Bits 24 to 26 of the copy engine's info register. */
  busError?: number;
  timedOut?: boolean;
}

const hex = (value: bigint | number) => (value ? `0x${value.toString(16)}` : "0");

export function copyInfo(pc: bigint, busError = 3): bigint {
  return (((pc >> 10n) & 0xffn) << 32n) | BigInt(busError << 24) | ((pc >> 2n) & 0xffn);
}

export function faultMessages(fault: LoggedFault = {}): string[] {
  const {
    kernel = KERNEL,
    chip = 0,
    serial = 4,
    task = 7,
    cores = [5, 6],
    stoppedAt = 0x480,
    failedAt = 0x3f8,
    timedOut,
  } = fault;
  const { words = ["0x800000", "0", "0"], text = "The DDR address of the MTE instruction is out of range." } = fault;
  const [result, reason, code] = timedOut ? ["0x30", "timeout", 507034] : ["0x31", "exception", 507035];
  const info = hex(copyInfo(START + BigInt(failedAt), fault.busError));
  return [
    ...cores.flatMap((core, block) => [
      `The error from device(chipId:${chip}, dieId:0), serial number is ${serial}, there is an aivec error exception, core id is ${core}, error code = ${words[0]}, dump info: pc start: ${hex(START)}, current: ${hex(START + BigInt(stoppedAt))}, vec error info: 0x1122, mte error info: ${info}, ifu error info: 0x3344, ccu error info: 0x5566, cube error info: 0, biu error info: 0, aic error mask: 0x6500020bd00028c, para base: 0x12c100000000.`,
      `The extend info: errcode:(${words.join(", ")}) errorStr: ${text} fixp_error0 info: 0x77, fixp_error1 info: 0x88, fsmId:0, tslot:1, thread:0, ctxid:0, blk:${block + 2}, sublk:0, subErrType:4.`,
    ]),
    `Kernel task happen error, retCode=${result}, [vector core ${reason}].`,
    `Aicore kernel execute failed, device_id=${chip}, stream_id=2, report_stream_id=2, task_id=${task}, flip_num=0, fault kernel_name=${kernel}, fault kernel info ext=none, program id=3, hash=1234567.`,
    `synchronize stream failed, runtime result = ${code}`,
  ];
}

/** What the dumper logs as it loads a tensor, and puts in the dump too. */
export function loadMessages(slot: number, kind: number, address: bigint, bytes: number): string[] {
  return [
    `begin to load normal tensor, index:${slot}`,
    `tensor type:${kind}, pointer type:1`,
    `exception info dump args data, addr:${hex(address)}; size:${bytes} bytes`,
  ].map((text) => `[Dump][Exception] ${text}`);
}

export function asPlog(messages: string[], pid = 4242, second = 10): string {
  const stamp = (at: number) => `2026-01-05-09:30:${second}.100.${String(at).padStart(3, "0")}`;
  return messages
    .map((text, at) => `[ERROR] RUNTIME(${pid},python3):${stamp(at)} [device.cc:1]${pid} Report:${text}\n`)
    .join("");
}

/** As a framework prints them. */
export function asConsole(messages: string[], pid = 4242, second = 10): string[] {
  const [first, ...rest] = messages.map((text) => `${text}[FUNC:Report][FILE:device.cc][LINE:1]`);
  return [
    "EZ9999: Inner Error!",
    `EZ9999: [PID: ${pid}] 2026-01-05-09:30:${second}.100.000 ${first}`,
    "        TraceBack (most recent call last):",
    ...rest.map((text) => `       ${text}`),
  ];
}
