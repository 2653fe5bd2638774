#!/usr/bin/env bash
# Boots an emulated ARM machine, with a real Linux kernel and no network card, on which init.sh runs the engine.
#
# Usage: boot.sh arm64|arm64-16k|arm32|arm32-on-64
set -euo pipefail

here=$(cd -P "$(dirname "$0")" && pwd)
build=$here/../../build
# shellcheck source=tools/debian.sh
source "$here/../../tools/debian.sh"

case $1 in
  arm64) programs=arm64 system=bullseye-arm64 flavour=arm64 emulator=aarch64 processor=cortex-a53 ;;
  arm64-16k) programs=arm64 system=trixie-arm64 flavour=arm64-16k emulator=aarch64 processor=cortex-a76 ;;
  arm32) programs=armhf system=bullseye-armhf flavour=armmp emulator=arm processor=cortex-a15 ;;
  arm32-on-64) programs=armhf system=bullseye-arm64 flavour=arm64 emulator=aarch64 processor=cortex-a53 ;;
  *) echo "There is no machine named $1." >&2 && exit 2 ;;
esac

fetch_kernel() {
  local package
  package=$(apt-cache --config-file apt/apt.conf depends "linux-image-$flavour" | grep -o 'linux-image-[0-9].*')
  (cd apt && apt_get download "$package")
  mkdir modules
  dpkg-deb --fsys-tarfile apt/*.deb | tar -xC modules --transform 's,.*/,,' --wildcards \
    '*/vmlinuz-*' '*/tun.ko*' '*/veth.ko*' '*/sch_netem.ko*'
  mv modules/vmlinuz-* vmlinuz
  find modules -name '*.xz' -exec unxz {} +
}

kernel=$(cached "linux-$system-$flavour-$(declare -f fetch_kernel | digest)" with_apt "$system" fetch_kernel)
root=$(debian_packages "bookworm-$programs" openjdk-17-jre-headless busybox bash dash coreutils util-linux mount \
  iproute2 curl openssl dnsmasq-base libc-bin)
qemu=$(debian_packages this qemu-system-arm)
busybox=$(debian_packages bookworm-amd64 busybox-static)/bin/busybox

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
guest=$scratch/guest
mkdir -p "$guest"/test/{bin,lib,host}
cp -r "$kernel/modules" "$guest"
install "$here/init.sh" "$guest/init"
cp "$here/clients.sh" "$guest/test"
# The agent's unpacked native libraries and its class archive are x86-64's. The jars have ARM's.
cp "$build/agent/bin/pingless-agent" "$guest/test/bin"
cp "$build"/agent/lib/*.jar "$guest/test/lib"
cp "$build"/platforms/gradle/jvm/*.jar "$guest/test/host"
"$build/tools/lab/bin/openssl" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=far.example.com \
  -keyout "$guest/test/server.key" -out "$guest/test/server.pem" 2>/dev/null
for folder in "$root" "$guest"; do (cd "$folder" && find . | "$busybox" cpio -o -H newc -R 0:0); done >"$scratch/initrd"

LD_LIBRARY_PATH=$qemu/usr/lib/x86_64-linux-gnu:$qemu/lib/x86_64-linux-gnu timeout --foreground 1200 \
  "$qemu/usr/bin/qemu-system-$emulator" -machine virt,highmem=off -cpu "$processor" -m 2048 -nodefaults -nic none \
  -display none -serial stdio -no-reboot -kernel "$kernel/vmlinuz" -initrd "$scratch/initrd" \
  -append 'console=ttyAMA0 quiet panic=-1 cryptomgr.notests rootfstype=ramfs' </dev/null
