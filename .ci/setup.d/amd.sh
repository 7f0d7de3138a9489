# A real AMDGPU compiler and its readers, and ROCm headers for the drafted wrappers.
debian clang-14 clang-tools-14 lld-14 llvm-14 g++ librocsparse-dev librocrand-dev libamdhip64-dev python3-pip python3-venv
