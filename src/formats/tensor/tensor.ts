import type { ByteSource } from "../bytes.js";

/** A tensor whose bytes stay on disk until they are read. */
export interface StoredTensor {
  name: string;
  /** PyTorch's spelling: "float32", "bfloat16", "int64", "float8_e4m3fn". Untyped bytes are "uint8". */
  dtype: string;
  shape: number[];
  /** In elements. Absent means row-major. */
  strides?: number[];
  bigEndian?: boolean;
  /** Starts at the first element. Shorter than the shape needs when only a part was saved. */
  data: ByteSource;
}
