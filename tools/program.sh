#!/usr/bin/env bash
# Makes LAUNCHER start the program of its name, which conda-forge lacks: the one on PATH, or else Debian's.
#
# Usage: program.sh FOLDER/chromium|FOLDER/pgbouncer
set -euo pipefail

launcher=$1
name=$(basename "$launcher")
declare -A place_in_package=([chromium]=usr/lib/chromium/chromium [pgbouncer]=usr/sbin/pgbouncer)

mkdir -p "$(dirname "$launcher")"
# Ubuntu's name for Chromium is chromium-browser.
if installed=$(PATH=$PATH:/usr/sbin && { command -v "$name" || command -v "$name-browser"; }); then
  start=$(printf 'exec %q' "$installed")
elif grep -qsx 'ID=debian' /etc/os-release; then
  prefix=$("$(dirname "$0")/debian-package.sh" "$name")
  shopt -s nullglob
  libraries=$(printf '%s:' "$prefix"/{usr/,}lib/*-linux-gnu{,/pulseaudio})
  start=$(printf 'LD_LIBRARY_PATH=%q exec %q' "${libraries%:}" "$prefix/${place_in_package[$name]}")
else
  echo "Missing: $name. Install the package of that name." >&2
  exit 1
fi
printf '#!/usr/bin/env bash\n%s "$@"\n' "$start" >"$launcher"
chmod +x "$launcher"
