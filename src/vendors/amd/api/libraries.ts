/** CUDA's libraries, by the prefixes of their names, and ROCm's that stand in for them. */
import type { ApiKind } from "../../../model/api.js";

export interface CudaLibrary {
  name: string;
  kind: ApiKind;
  prefix: RegExp;
  /** As in `-lcublas`. Absent for what the compiler provides. */
  link?: string;
  header: string;
}

const cudaX = (name: string, prefix: RegExp, link: string, header: string): CudaLibrary => ({
  name,
  kind: "library",
  prefix,
  link,
  header,
});

/** The first match counts. */
const CUDA_LIBRARIES: CudaLibrary[] = [
  cudaX("cuBLASLt", /^(?:cublasLt|CUBLASLT_)/, "cublasLt", "cublasLt.h"),
  cudaX("cuBLAS", /^cublasXt/, "cublas", "cublasXt.h"),
  cudaX("cuBLAS", /^(?:cublas[A-Z]|CUBLAS_)/, "cublas", "cublas_v2.h"),
  cudaX("cuDNN", /^(?:cudnn[A-Z]|CUDNN_)/, "cudnn", "cudnn.h"),
  cudaX("cuFFT", /^cufftXt/, "cufft", "cufftXt.h"),
  cudaX("cuFFT", /^(?:cufft[A-Z]|CUFFT_)/, "cufft", "cufft.h"),
  cudaX("cuRAND", /^(?:curand[A-Z]|CURAND_)/, "curand", "curand.h"),
  cudaX("cuSOLVER", /^cusolverSp/, "cusolver", "cusolverSp.h"),
  cudaX("cuSOLVER", /^cusolverRf/, "cusolver", "cusolverRf.h"),
  cudaX("cuSOLVER", /^(?:cusolver[A-Z]|CUSOLVER_)/, "cusolver", "cusolverDn.h"),
  cudaX("cuSPARSELt", /^(?:cusparseLt|CUSPARSELT_)/, "cusparseLt", "cusparseLt.h"),
  cudaX("cuSPARSE", /^(?:cusparse[A-Z]|CUSPARSE_)/, "cusparse", "cusparse.h"),
  cudaX("cuTENSOR", /^(?:cutensor[A-Z]|CUTENSOR_)/, "cutensor", "cutensor.h"),
  cudaX("CUPTI", /^(?:cupti[A-Z]|CUPTI_)/, "cupti", "cupti.h"),
  cudaX("cuFile", /^cuFile[A-Z]/, "cufile", "cufile.h"),
  cudaX("NCCL", /^nccl[A-Z]/, "nccl", "nccl.h"),
  cudaX("NPP", /^npp[is]?[A-Z]/, "nppc", "npp.h"),
  cudaX("NVML", /^(?:nvml[A-Z]|NVML_)/, "nvidia-ml", "nvml.h"),
  cudaX("NVRTC", /^(?:nvrtc[A-Z]|NVRTC_)/, "nvrtc", "nvrtc.h"),
  cudaX("nvJitLink", /^(?:__)?nvJitLink/, "nvJitLink", "nvJitLink.h"),
  cudaX("nvJPEG", /^(?:nvjpeg[A-Z]|NVJPEG_)/, "nvjpeg", "nvjpeg.h"),
  {
    name: "CUDA Driver",
    kind: "driver",
    prefix: /^(?:cu[A-Z]|CU[a-z_]|CUDA_(?![RC]_))/,
    link: "cuda",
    header: "cuda.h",
  },
  {
    name: "CUDA Runtime",
    kind: "runtime",
    prefix: /^(?:(?:__)?cuda[A-Z]|CUDA_)/,
    link: "cudart",
    header: "cuda_runtime.h",
  },
  {
    name: "CUDA device code",
    kind: "device",
    prefix: /^(?:__|atomic[A-Z]|nv_|curand_)/,
    header: "cuda_fp16.h or cuda_bf16.h",
  },
];

export function cudaLibraryOf(name: string): CudaLibrary | undefined {
  return CUDA_LIBRARIES.find(({ prefix }) => prefix.test(name));
}

export interface RocmLibrary {
  name: string;
  header: string;
}

const ROCM_LIBRARIES =
  "hipBLASLt hipBLAS hipFFT hipRAND hipSOLVER hipSPARSE rocBLAS rocFFT rocRAND rocSOLVER rocSPARSE MIOpen";

/** It has NCCL's functions under NCCL's names. */
export const RCCL = cudaX("RCCL", /^nccl[A-Z]/, "rccl", "rccl/rccl.h");

/** The library that has this function. HIP's own functions have none. */
export function rocmLibraryOf(name: string): RocmLibrary | undefined {
  if (RCCL.prefix.test(name)) return RCCL;
  const library = ROCM_LIBRARIES.split(" ").find((each) => name.toLowerCase().startsWith(each.toLowerCase()));
  const stem = library?.toLowerCase();
  return library ? { name: library, header: `${stem}/${stem}.h` } : undefined;
}

/** What ROCm would call a function by its conventions. Only a header that declares the name makes it an equivalent. */
export function namesakesOf(name: string): { hip?: string; roc?: string } {
  if (RCCL.prefix.test(name)) return { roc: name };
  const plain = name.replace("_v2", "");
  const stem = /^cu(?:da|(?=blas|fft|rand|solver|sparse))(.+)/.exec(plain)?.[1];
  // The routines of BLAS and LAPACK have one name everywhere.
  const [, library, routine] = /^cu(blas|solver)(?:Dn)?([SDCZ][a-z\d]+(?:Batched)?(?:_64)?)$/.exec(plain) ?? [];
  return {
    hip: stem && `hip${stem}`,
    roc: routine && `roc${library}_${routine.replace("Batched", "_batched").toLowerCase()}`,
  };
}
