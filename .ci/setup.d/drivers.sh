# NVIDIA's own libcuda, which loads with no GPU. Each is only unpacked: $TOOLS/drivers/BRANCH/libcuda.so.1.

# debian_driver BRANCH SUITE: with package lists of its own, so that the machine's sources stay as they are.
debian_driver() {
  [ -e "$TOOLS/drivers/$1/libcuda.so.1" ] && return
  debian debian-archive-keyring
  local work
  work=$(mktemp -d)
  mkdir -p "$work/lists/partial" "$TOOLS/drivers/$1"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $DEBIAN_MIRROR $2 non-free" >"$work/sources.list"
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$work/lists"
    -o "Dir::Cache=$work" -o APT::Sandbox::User=root -o Acquire::Languages=none)
  (cd "$work" && "${apt[@]}" update && "${apt[@]}" download libcuda1 && dpkg -x libcuda1_"$1".*.deb files)
  cp -P "$work"/files/usr/lib/*/nvidia/current/libcuda.so.* "$TOOLS/drivers/$1"
  rm -rf "$work"
}

if [ "$(uname -m)" = x86_64 ]; then
  # The mirror that this machine uses already.
  DEBIAN_MIRROR=${DEBIAN_MIRROR:-$(grep -rhE '^(deb|URIs:) ' /etc/apt/sources.list* | grep -oE '\w+://\S+/debian/?( |$)' | sed -n 1p || true)}
  if [ -n "$DEBIAN_MIRROR" ]; then
    debian_driver 535 bookworm
    debian_driver 550 trixie
  fi
  conda driver595 cuda-compat-impl=595
  mkdir -p "$TOOLS/drivers"
  ln -sfn ../driver595/cuda-compat "$TOOLS/drivers/595"
fi
