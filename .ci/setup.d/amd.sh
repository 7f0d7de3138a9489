# A real AMDGPU compiler and its readers.
debian clang-14 clang-tools-14 lld-14 llvm-14 g++

# ROCm's headers, for the drafted wrappers. They are only unpacked, since rocSPARSE's library is over 1 GB.
debian_files rocm librocsparse-dev librocrand-dev libamdhip64-dev
