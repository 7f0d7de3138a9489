/** How the probes reach `run`: a socket for crashed compilers, and a part of the work folder for Triton's compiles. */
export const SOCKET_VARIABLE = "FAULTSCENE_COMPILER_SOCKET";
export const TRITON_FOLDER = "triton-compiles";
