/** The system calls that Node.js lacks. Linux only, and loaded at the first use, since that takes time. */
import { once } from "es-toolkit/function";

/** Commands of `fcntl`. */
export const F_SETFD = 2;
export const F_GETFL = 3;
export const F_SETFL = 4;
export const F_SETOWN = 8;
export const F_SETSIG = 10;

export const loadLibc = once(async () => {
  const { default: koffi } = await import("koffi");
  const libc = koffi.load("libc.so.6");
  return {
    errno: (): number => koffi.errno(),
    execvpe: libc.func("int execvpe(void *, void **, void **)"),
    fcntl: libc.func("int fcntl(int, int, long)"),
    getrlimit: libc.func("int getrlimit(int, void *)"),
    setrlimit: libc.func("int setrlimit(int, void *)"),
    signal: libc.func("long signal(int, long)"),
    waitid: libc.func("int waitid(int, int, void *, int)"),
    waitpid: libc.func("int waitpid(int, void *, int)"),
  };
});
