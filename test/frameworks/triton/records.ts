/** Records of Triton launches, and logs to join them with. */
import { asConsole, faultMessages } from "../../support/ascend/plog-writer.js";

/** Each has one tensor, whose size follows from its address. */
export type Launched = [kernel: string, line: number, address?: string];

export function recordOf(launched: Launched[], more = {}) {
  const parameters = [
    { name: "rows", type: "*i64", dtype: "int64" },
    { name: "count", type: "i32" },
  ];
  return {
    faultsceneTritonRecord: 1,
    process: { pid: 4242 },
    hasInductor: false,
    isPartial: false,
    kernels: launched.map(([name]) => ({ name, parameters, asserts: ["/app/k.py:3", `/app/${name}.py:4`] })),
    sites: launched.map(([, line], kernel) => ({ kernel, file: "/app/model.py", line, function: "forward" })),
    launches: launched.map(([, , value = "0x1000"], site) => ({
      site,
      grid: [4, 1, 1],
      passed: [{ value, shape: [Number(value) >> 10], strides: [1] }, { value: "16" }],
    })),
    ...more,
  };
}

export function ascendLog(kernel: string, address?: string, pid?: number): string {
  const words = address ? [`[AIC_INFO] args(0 to 2) after execute:0x77000, ${address}, `] : [];
  return `${asConsole([...faultMessages({ kernel }), ...words], pid).join("\n")}\n`;
}
