#!/bin/sh
# Runs a command as PID 1 of a small container, with a layered root and a termination log, as a kubelet would.
# The host's folders that the tests use are its volumes.
# It needs new mount and PID namespaces, and $SANDBOX to build in.
set -eu
layers=$SANDBOX/layers
root=$layers/root
mkdir -p "$layers"
mount -t tmpfs none "$layers"
mkdir "$layers/lower" "$layers/upper" "$layers/work" "$root"
mount -t overlay none -o "lowerdir=$layers/lower,upperdir=$layers/upper,workdir=$layers/work" "$root"
for entry in /bin /sbin /lib /lib64; do
  [ ! -L "$entry" ] || cp -P "$entry" "$root"
done
modules=$(realpath "$(dirname "$0")/../../node_modules")
programs=$(which node python3)
for path in /usr /bin /lib /lib64 /etc /proc /tmp "$HOME" "$SANDBOX" "$0" "$modules" $programs $(realpath $programs); do
  top=$(echo "$path" | cut -d/ -f1,2)
  if [ -d "$top" ] && [ ! -e "$root$top" ] && [ ! -L "$root$top" ]; then
    mkdir "$root$top"
    mount --rbind "$top" "$root$top"
  fi
done
mkdir "$root/dev"
touch "$root/dev/null" "$root/dev/termination-log" "$SANDBOX/termination-log"
mount --bind /dev/null "$root/dev/null"
mount --bind "$SANDBOX/termination-log" "$root/dev/termination-log"
unset FAULTSCENE_TERMINATION_LOG
exec unshare --root "$root" --wd "$PWD" "$@"
