/** The system calls that Node.js lacks. Linux only, and loaded at the first use, since that takes time. */

async function bind() {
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
}

let bound: ReturnType<typeof bind> | undefined;

export function loadLibc(): ReturnType<typeof bind> {
  bound ??= bind();
  return bound;
}
