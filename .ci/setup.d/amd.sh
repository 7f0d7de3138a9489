# A real AMDGPU compiler and its readers, and a real pip.
debian clang-14 clang-tools-14 lld-14 llvm-14 g++ python3-venv

# ROCm's headers, for the drafted wrappers. They are only unpacked, since rocSPARSE's library is over 1 GB.
if [ ! -d "$TOOLS/rocm/usr/include/rocsparse" ]; then
  mkdir -p "$TOOLS/rocm"
  (
    cd "$TOOLS/rocm"
    headers="librocsparse-dev librocrand-dev libamdhip64-dev"
    apt-get download -qq $headers || { apt-get update -qq && apt-get download -qq $headers; }
    for package in *.deb; do dpkg -x "$package" . && rm "$package"; done
  )
fi
