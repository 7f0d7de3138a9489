# What the scripts of this folder share.
TOOLS=${FAULTSCENE_TEST_TOOLS:-$HOME/.cache/faultscene-tools}

# aside COMMAND…: runs it beside what follows. `join` waits for all of those, and fails if any did.
asides=()
aside() {
  "$@" &
  asides+=($!)
}

join() {
  local pid status=0
  for pid in "${asides[@]}"; do wait "$pid" || status=1; done
  asides=()
  return $status
}
