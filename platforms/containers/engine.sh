#!/usr/bin/env bash
# Runs a command with Debian's buildah and podman on its path, and nothing installed on this machine.
# They have mounts and processes of their own, which end with the command. Only the images stay, in the user's cache.
#
# Usage: engine.sh COMMAND...
set -euo pipefail

here=$(dirname "$(realpath "$0")")
# shellcheck source=tools/debian.sh
source "$here/../../tools/debian.sh"

if ((EUID != 0)); then
  echo "The part \`containers\` needs root: without it, an engine hides the callers' addresses." >&2
  exit 1
fi

if (($$ != 1)); then
  # Two engines cannot share their images.
  mkdir -p "$cache"
  exec 9>"$cache/containers.lock"
  flock 9
  exec unshare --mount --pid --cgroup --fork --kill-child --mount-proc --propagation private "$0" "$@"
fi

engine=$(debian_packages this buildah podman crun netavark aardvark-dns catatonit iptables)
mkdir -p "$cache/containers"
mount -t overlay overlay -o "lowerdir=$engine/usr:/usr" /usr
# It may be a link into /run, or a mount of its own.
resolver=$(cat /etc/resolv.conf)
mount -t tmpfs tmpfs /run
# crun refuses a mix of both versions of control groups. The containers get no group of their own.
mount -t cgroup2 cgroup2 /sys/fs/cgroup
# podman keeps more there than its settings can move.
mount -t tmpfs tmpfs /var/lib
mkdir -p /run/engine/{bin,etc/containers} /var/lib/containers
mount --bind "$cache/containers" /var/lib/containers
for name in libpod volumes; do mount --mkdir -t tmpfs tmpfs /var/lib/containers/storage/$name; done
echo "$resolver" >/run/engine/etc/resolv.conf
cp "$here/containers.conf" /run/engine/etc/containers
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >/run/engine/etc/containers/policy.json
mount -t overlay overlay -o lowerdir=/run/engine/etc:/etc /etc

ln -s "$here/docker.sh" /run/engine/bin/docker
for name in iptables ip6tables; do ln -s /usr/sbin/xtables-nft-multi /run/engine/bin/$name; done
export PATH=/run/engine/bin:$PATH:/usr/sbin:/sbin LD_LIBRARY_PATH=$engine/lib/x86_64-linux-gnu STORAGE_DRIVER=overlay
export DOCKER_HOST=unix:///run/engine/socket BUILDAH_ISOLATION=chroot
# Those of a run that was interrupted.
podman ps --all --external --quiet | xargs --no-run-if-empty podman rm --force >/dev/null
# Not exec: the first process must collect those whose parents have gone.
"$@"
