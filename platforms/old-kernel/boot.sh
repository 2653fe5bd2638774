#!/usr/bin/env bash
# Runs a command on an older kernel: Debian's User-Mode Linux, which is an ordinary x86-64 process. The guest has no
# network, and sees this machine's files read-only, apart from the folder WRITABLE and a /tmp of its own.
#
# Usage: boot.sh 5.10|6.1 WRITABLE COMMAND...
set -euo pipefail

here=$(cd -P "$(dirname "$0")" && pwd)
# shellcheck source=tools/debian.sh
source "$here/../../tools/debian.sh"
declare -A suites=([5.10]=bullseye [6.1]=bookworm)
version=$1
writable=$(cd -P "$2" && pwd)
shift 2

fetch_kernel() (cd apt/cache/archives && apt_get download user-mode-linux)
kernel=$(cached "linux-$version-$(declare -f fetch_kernel | digest)" with_apt "${suites[$version]}-amd64" fetch_kernel)
busybox=$(debian_packages bookworm-amd64 busybox-static)/bin/busybox

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
command=("$@")
folder=$PWD
{
  echo '#!/bin/bash'
  declare -p PATH "${!PYT@}" kernel busybox writable folder command
  cat "$here/init.sh"
} >"$scratch/init"
chmod +x "$scratch/init"
"$kernel/usr/bin/linux.uml" mem=3G uml_dir="$scratch" rootfstype=hostfs ro init="$scratch/init" \
  con=null con0=null,fd:1 quiet </dev/null | tee "$scratch/log" || true
grep -q "^Linux $version\..*: status 0" "$scratch/log"
