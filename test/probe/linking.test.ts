import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../support/cli.js";
import { standInFolder } from "../support/driver.js";
import { watched, watchedPython } from "./support.js";

function compiled(source: string, ...flags: string[]): string {
  const output = join(scratch(), "built");
  writeFileSync(`${output}.c`, `#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <stdio.h>\n${source}`);
  execFileSync("cc", ["-O2", "-o", output, `${output}.c`, ...flags, "-ldl"]);
  return output;
}

const program = (findLaunch: string) => `
  typedef int Call();
  extern Call cuCtxSetCurrent, cuModuleGetFunction, cuMemAlloc_v2, cuMemcpyHtoD_v2, cuCtxSynchronize, cuLaunchKernel,
      cuGetProcAddress_v2;
  int main(void) {
    void *kernel, *buffers[3];
    long sizes[] = {2048, 256, 8192};
    int page_size = 32, pages[64] = {[37] = 900000000};
    Call *launch;
    cuCtxSetCurrent(&kernel);
    cuModuleGetFunction(&kernel, NULL, "_Z10read_pagesPKfPKiPfi");
    for (int i = 0; i < 3; i++) cuMemAlloc_v2(&buffers[i], sizes[i]);
    cuMemcpyHtoD_v2(buffers[1], pages, sizeof pages);
    ${findLaunch};
    launch(kernel, 64, 1, 1, 32, 1, 1, 0, NULL, (void *[]){buffers, buffers + 1, buffers + 2, &page_size}, NULL);
    return cuCtxSynchronize();
  }`;

test.each([
  ["its own link", "launch = cuLaunchKernel"],
  ["dlsym", 'launch = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel")'],
  ["dlsym with RTLD_DEFAULT", 'launch = dlsym(RTLD_DEFAULT, "cuLaunchKernel")'],
  ["cuGetProcAddress", 'cuGetProcAddress_v2("cuLaunchKernel", &launch, 12000, 0L, NULL)'],
])("a launch reached through %s is noted once", (_, findLaunch) => {
  const done = watched([compiled(program(findLaunch), "-std=gnu11", join(standInFolder(), "libcuda.so.1"))]);
  expect(done.json("probe.json").launches).toMatchObject([{ grid: [64, 1, 1], block: [32, 1, 1] }]);
});

test("another preloaded library's RTLD_NEXT still counts from that library", () => {
  const neighbour = compiled(
    `int getppid(void) { int (*next)(void) = dlsym(RTLD_NEXT, "getppid"); return next == getppid ? -1 : -2; }`,
    ...["-shared", "-fPIC", "-Wl,-Bsymbolic"],
  );
  expect(watchedPython("import os; print(os.getppid())", { env: { LD_PRELOAD: neighbour } }).stdout).toBe("-2\n");
});

test("a shim that wraps dlsym too still sees its calls, and so do we", () => {
  const shim = compiled(
    `#include <string.h>
    void *dlsym(void *handle, const char *name) {
      void *(*next)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5") ?: dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
      if (strcmp(name, "cuLaunchKernel") == 0) dprintf(1, "shim saw it\\n");
      return next(handle, name);
    }`,
    ...["-shared", "-fPIC"],
  );
  const done = watchedPython("gpu.fault()", { env: { LD_PRELOAD: shim } });
  expect(done.stdout).toContain("shim saw it");
  expect(done.json("probe.json").launches).toHaveLength(1);
});
