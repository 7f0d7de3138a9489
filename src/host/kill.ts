import { attempt } from "es-toolkit/util";

/** Kills a child that was started `detached`, and all that it started. Windows has no process groups. */
export function killGroup(pid: number | undefined): void {
  // It throws if the child has just ended by itself.
  if (pid) attempt(() => process.kill(process.platform === "win32" ? pid : -pid, "SIGKILL"));
}
