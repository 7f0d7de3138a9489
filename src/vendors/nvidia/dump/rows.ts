/** Where each field that we read starts in a row of its table, as in NVIDIA's cudacoredump.h. */

export const MetadataRow = { driverMajor: 8, driverMinor: 12, cudaMajor: 16, cudaMinor: 20, seconds: 28 } as const;

export const DeviceRow = { name: 0, id: 24, smMajor: 56, smMinor: 60, instructionBytes: 64 } as const;

export const ContextRow = { sharedWindow: 8, localWindow: 16 } as const;
export const ModuleRow = { handle: 0 } as const;
export const GridRow = {
  id: 0,
  context: 8,
  entry: 24,
  moduleHandle: 32,
  size: 72,
  blockDim: 84,
  cluster: 104,
} as const;
export const MultiprocessorRow = { id: 0, exception: 8, hasErrorPc: 12, errorPc: 16 } as const;
export const BlockRow = { gridId: 0, index: 8 } as const;
export const WarpRow = { errorPc: 0, id: 8, activeLanes: 16, stopped: 20, hasErrorPc: 24, sharedBytes: 40 } as const;
export const LaneRow = { pc: 0, id: 16, thread: 20, exception: 32 } as const;
export const CallFrameRow = { returnAddress: 8, level: 16 } as const;
