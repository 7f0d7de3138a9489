# Installers for .ci/setup.d. Each does nothing when its packages are already there.
TOOLS=${FAULTSCENE_TEST_TOOLS:-$HOME/.cache/faultscene-tools}

# debian PACKAGE…
debian() {
  [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed)" = $# ] && return
  local sudo=
  [ "$(id -u)" = 0 ] || sudo=sudo
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# conda NAME PACKAGE…: a conda-forge environment in $TOOLS/NAME
conda() {
  local prefix=$TOOLS/$1
  shift
  [ "$(cat "$prefix/.packages" 2>/dev/null)" = "$*" ] && return
  rm -rf "$prefix"
  micromamba create -y -q -p "$prefix" -c conda-forge "$@" >/dev/null
  echo "$*" >"$prefix/.packages"
}
