/** Kills a child that was started `detached`, and all that it started. Windows has no process groups. */
export function killGroup(pid: number | undefined): void {
  try {
    if (pid) process.kill(process.platform === "win32" ? pid : -pid, "SIGKILL");
  } catch {
    // It has just ended by itself.
  }
}
