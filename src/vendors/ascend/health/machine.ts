/** The NPUs, the driver and the CANN toolkit of a machine. */
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Host, listFolder, pciAccelerators, tryReadText } from "../../../host/files.js";
import { type Machine, toolOutput } from "../../../platform/health.js";
import { type NpuSmi, parseNpuSmi } from "./npu-smi.js";

const HUAWEI = "0x19e5";
/** Huawei's display controllers are its servers' management chips. */
const ACCELERATOR_CLASS = /^0x12/;

export interface Cann {
  version?: string;
  processor?: string;
  home: string;
  /** Whether this shell has sourced it. */
  active: boolean;
  setEnv: string;
}

function setting(text: string | undefined, name: string): string | undefined {
  return new RegExp(`^${name}=(\\S+)`, "im").exec(text ?? "")?.[1];
}

export function npuSmi(machine: Machine): NpuSmi {
  return parseNpuSmi(toolOutput(machine, "npu-smi")?.output ?? "");
}

export function npusOnBus(host: Host): string[] {
  return pciAccelerators(host, HUAWEI, ACCELERATOR_CLASS);
}

export function npuDevices(host: Host): string[] {
  return listFolder(host.root, "dev").filter((name) => /^davinci\d+$/.test(name));
}

export function driverVersion(machine: Machine): string | undefined {
  return (
    setting(tryReadText(machine.root, "usr/local/Ascend/driver/version.info"), "Version") ?? npuSmi(machine).version
  );
}

export function findCann({ env, root }: Host): Cann | undefined {
  const sourced = env.ASCEND_HOME_PATH || env.ASCEND_TOOLKIT_HOME;
  const prefixes = [join(root, "usr/local/Ascend"), ...(env.HOME ? [join(env.HOME, "Ascend")] : [])];
  const usual = prefixes.flatMap((prefix) => [join(prefix, "cann"), join(prefix, "ascend-toolkit/latest")]);
  const home = [...(sourced ? [sourced] : []), ...usual].find(existsSync);
  if (!home) return undefined;
  const info = ["", ...listFolder(home).filter((name) => name.endsWith("-linux"))]
    .map((folder) => tryReadText(home, folder, "ascend_toolkit_install.info"))
    .find(Boolean);
  const setEnv = [join(home, "set_env.sh")].find(existsSync) ?? join(dirname(home), "set_env.sh");
  const processor = setting(info, "arch")?.replace("arm64", "aarch64");
  return { version: setting(info, "version"), processor, home, active: home === sourced, setEnv };
}
