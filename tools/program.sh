#!/usr/bin/env bash
# Makes LAUNCHER start the program of its name, which conda-forge lacks: the one on PATH, or else Debian's.
#
# Usage: program.sh FOLDER/NAME, for a NAME in the table below
set -euo pipefail

launcher=$1
name=$(basename "$launcher")
declare -A package_and_place=(
  [chromium]="chromium usr/lib/chromium"
  [pgbouncer]="pgbouncer usr/sbin"
  [unbound]="unbound usr/sbin"
  [turnserver]="coturn usr/bin"
  [turnutils_stunclient]="coturn usr/bin"
  [turnutils_uclient]="coturn usr/bin"
)
read -r package place <<<"${package_and_place[$name]}"

mkdir -p "$(dirname "$launcher")"
# Ubuntu's name for Chromium is chromium-browser.
if installed=$(PATH=$PATH:/usr/sbin && { command -v "$name" || command -v "$name-browser"; }); then
  start=$(printf 'exec %q' "$installed")
elif grep -qsx 'ID=debian' /etc/os-release; then
  prefix=$("$(dirname "$0")/debian-package.sh" "$package")
  shopt -s nullglob
  libraries=$(printf '%s:' "$prefix"/{usr/,}lib/*-linux-gnu{,/pulseaudio})
  start=$(printf 'LD_LIBRARY_PATH=%q exec %q' "${libraries%:}" "$prefix/$place/$name")
else
  echo "Missing: $name. Install the package $package." >&2
  exit 1
fi
printf '#!/usr/bin/env bash\n%s "$@"\n' "$start" >"$launcher"
chmod +x "$launcher"
