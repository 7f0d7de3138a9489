/** Plogs of a job with 8 devices on each host, where every host's processes have the same ids. */

const GROUP = "10.0.0.1%eth0_60000_0_1750000000000000";
const [hostOf, deviceOf] = [(rank: number) => rank >> 3, (rank: number) => rank & 7];
const server = (rank: number) => `10.0.${hostOf(rank)}.1`;
const address = (rank: number) => `29.1.${hostOf(rank)}.${deviceOf(rank)}`;
const inner = (rank: number) => `192.168.2.${199 - deviceOf(rank)}`;

/** What `rank` logs when it has waited for `peer`. */
export const WAITS = {
  link: (rank: number, peer: number) => {
    const at = hostOf(rank) === hostOf(peer) ? inner : address;
    return [`   |  ${at(peer)}(${peer})   |  16666  |   ${at(rank)}(${rank})   |  0  |  client  | time out |`];
  },
  notify: (rank: number, peer: number | string) => [
    `Task run failed, base information is streamID:[3], taskID[7], taskType[Notify Wait], tag[AllReduce_${GROUP}], index[3].`,
    `Task run failed, para information is notify id:[0x50], stage:[ffffffff], remote rank:[${peer}].`,
    `Task run failed, groupRank information is group:[${GROUP}], rankSize[64], rankId[${rank}].`,
  ],
  transport: (rank: number, peer: number) => [
    `Transport init error! createLink para:rank[${rank}]-localUserrank[${rank}]-localIpAddr[], dst_rank[${peer}]-remoteUserrank[${peer}]-remoteIpAddr[${server(peer)}/${deviceOf(peer)}], tag[AllGather_${GROUP}]`,
  ],
  heartbeat: (_: number, peer: number) => [
    `Cluster Exception Location[IP/ID]:[${server(peer)}/${deviceOf(peer)}], ExceptionType:[Heartbeat Lost Occurred], Possible Reason:1. Process has exited`,
  ],
  roce: (rank: number, peer: number) => [
    `cqe error status[12], localInfo{server[${server(rank)}],deviceIp[${address(rank)}]}, remoteIP{server[${server(peer)}],deviceIp[${address(peer)}]}`,
  ],
};

/** Each rank's error lines. A rank that is not listed has no log. */
export function plogs(size: number, errors: Map<number, string[]>, { hour = 10, firstPid = 100 } = {}) {
  const files = [...errors].flatMap(([rank, lines]) => {
    const [pid, device] = [firstPid + deviceOf(rank), deviceOf(rank)];
    const file = (kind: string, level: string, minute: number, texts: string[]) => [
      `worker-${hostOf(rank)}/log/${kind}/plog/plog-${pid}_20250619${hour}0000000.log`,
      texts
        .map(
          (text) =>
            `[${level}] HCCL(${pid},python3):2025-06-19-${hour}:${minute}:00.000.000 [a.cc:1] [${pid}]${text}\n`,
        )
        .join(""),
    ];
    const start = file("run", "INFO", 10, [
      `SetupAgent rankNum[${size}], rank[${rank}], rootInfo identifier[${GROUP}], server[${server(rank)}%eth0], logicDevId[${device}], phydevId[${device}], deviceIp[${address(rank)}]`,
      `[Start][Vnic]Listen on ip[${inner(rank)}], port[16666] sucess, devPhyId[${device}], devLogicId[${device}]`,
    ]);
    return lines.length > 0 ? [start, file("debug", "ERROR", 45, lines)] : [start];
  });
  return Object.fromEntries(files) as Record<string, string>;
}
