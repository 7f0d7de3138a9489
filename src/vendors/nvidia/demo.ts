/** The demo's program: launches assets/demo/read_pages.cu with one bad page number, through the driver alone. */
import { readFileSync } from "node:fs";
import { packagePath } from "../../host/installation.js";
import { Driver, pinned, struct } from "./driver.js";

const SYMBOL = "_Z10read_pagesPKfPKiPfi";
const PAGES = 16;
const PAGE_SIZE = 32;
const ROWS = 64;
const BAD = { row: 37, page: 900_000_000 };
const JIT_GENERATE_LINE_INFO = 13;

const SIGNATURES = {
  cuModuleLoadDataEx: "void*, void*, unsigned int, void*, void*",
  cuModuleGetFunction: "void*, uint64_t, const char*",
  cuMemAlloc_v2: "void*, size_t",
  cuMemcpyHtoD_v2: "uint64_t, void*, size_t",
  cuLaunchKernel: `uint64_t, ${"unsigned int, ".repeat(7)}uint64_t, void*, void*`,
  cuCtxSynchronize: "",
};
type DemoDriver = Driver<keyof typeof SIGNATURES>;

function loadKernel(driver: DemoDriver): bigint {
  const ptx = Buffer.concat([readFileSync(packagePath("assets", "demo", "read_pages.ptx")), Buffer.alloc(1)]);
  const module = driver.get("cuModuleLoadDataEx", ptx, 1, struct(1, JIT_GENERATE_LINE_INFO), BigUint64Array.of(1n));
  return driver.get("cuModuleGetFunction", module, SYMBOL);
}

function upload(driver: DemoDriver, values: Float32Array | Int32Array): BigUint64Array {
  const address = driver.get("cuMemAlloc_v2", values.byteLength);
  driver.check("cuMemcpyHtoD_v2", address, values, values.byteLength);
  return BigUint64Array.of(address);
}

/** Throws the driver's error, unless the fault ends the process first. */
export function crashDemoKernel(): void {
  const driver = new Driver(SIGNATURES);
  driver.useDevice(0);
  const kernel = loadKernel(driver);
  const cache = Float32Array.from({ length: PAGES * PAGE_SIZE }, (_, at) => at / PAGE_SIZE);
  const pageTable = Int32Array.from({ length: ROWS }, (_, row) => (row === BAD.row ? BAD.page : row % PAGES));
  const out = new Float32Array(ROWS * PAGE_SIZE);
  const values = [...[cache, pageTable, out].map((buffer) => upload(driver, buffer)), Int32Array.of(PAGE_SIZE)];
  const parameters = BigUint64Array.from(values, ({ buffer }) => pinned(Buffer.from(buffer)));
  driver.check("cuLaunchKernel", kernel, ROWS, 1, 1, PAGE_SIZE, 1, 1, 0, 0, parameters, null);
  driver.check("cuCtxSynchronize");
}
