#!/bin/sh
# Runs a command as PID 1 of a small container, with a layered root and a termination log, as a kubelet would.
# The host's folders are its volumes. It needs new mount and PID namespaces, and $SANDBOX to build in.
set -eu
layers=$SANDBOX/layers
root=$layers/root
mkdir -p "$layers"
mount -t tmpfs none "$layers"
mkdir "$layers/lower" "$layers/upper" "$layers/work" "$root"
mount -t overlay none -o "lowerdir=$layers/lower,upperdir=$layers/upper,workdir=$layers/work" "$root"
for entry in /*; do
  if [ -L "$entry" ]; then
    cp -P "$entry" "$root"
  elif [ -d "$entry" ] && [ "$entry" != /dev ]; then
    mkdir "$root$entry"
    mount --rbind "$entry" "$root$entry" 2>/dev/null || true
  fi
done
mkdir "$root/dev"
touch "$root/dev/null" "$root/dev/termination-log" "$SANDBOX/termination-log"
mount --bind /dev/null "$root/dev/null"
mount --bind "$SANDBOX/termination-log" "$root/dev/termination-log"
unset FAULTSCENE_TERMINATION_LOG
exec unshare --root "$root" --wd "$PWD" "$@"
