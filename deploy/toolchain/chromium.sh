#!/usr/bin/env bash
# Makes LAUNCHER start Chromium: the one on PATH, or else Debian's.
#
# Usage: chromium.sh LAUNCHER
set -euo pipefail

launcher=$1

mkdir -p "$(dirname "$launcher")"
if installed=$(command -v chromium || command -v chromium-browser); then
  start=$(printf 'exec %q' "$installed")
elif grep -qsx 'ID=debian' /etc/os-release; then
  prefix=$("$(dirname "$0")/debian-package.sh" chromium)
  shopt -s nullglob
  libraries=$(printf '%s:' "$prefix"/{usr/,}lib/*-linux-gnu{,/pulseaudio})
  start=$(printf 'LD_LIBRARY_PATH=%q exec %q' "${libraries%:}" "$prefix/usr/lib/chromium/chromium")
else
  echo "Missing: chromium. Install the package chromium (chromium-browser on Ubuntu)." >&2
  exit 1
fi
printf '#!/usr/bin/env bash\n%s "$@"\n' "$start" >"$launcher"
chmod +x "$launcher"
