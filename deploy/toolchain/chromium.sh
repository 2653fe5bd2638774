#!/usr/bin/env bash
# Makes LAUNCHER start Chromium: the one on PATH, or else Debian's, unpacked into the user's cache without root.
# Its version cannot be locked, because Debian withdraws each one when it publishes the next.
#
# Usage: chromium.sh LAUNCHER
set -euo pipefail

launcher=$1
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/pingless/chromium

# apt runs on a state of its own, and fetches Chromium with the libraries that the system lacks.
unpack_from_debian() {
  local state=$prefix/apt package
  rm -rf "$prefix"
  mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
  cat >"$state/apt.conf" <<CONFIGURATION
Dir::State::Lists "$state/lists";
Dir::Cache "$state/cache";
Debug::NoLocking "true";
APT::Sandbox::User "$(id -un)";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
CONFIGURATION
  apt-get --config-file "$state/apt.conf" -qq update
  apt-get --config-file "$state/apt.conf" -qq install --download-only --reinstall --no-install-recommends chromium
  for package in "$state"/cache/archives/*.deb; do dpkg --extract "$package" "$prefix"; done
  rm -rf "$state"
}

mkdir -p "$(dirname "$prefix")" "$(dirname "$launcher")"
if installed=$(command -v chromium || command -v chromium-browser); then
  start=$(printf 'exec %q' "$installed")
else
  if ! grep -qsx 'ID=debian' /etc/os-release; then
    echo "Missing: chromium. Install the package chromium (chromium-browser on Ubuntu)." >&2
    exit 1
  fi
  exec 9>"$prefix.lock"
  flock 9
  if [[ ! -f $prefix/.installed ]]; then
    echo "Unpacking Chromium into $prefix" >&2
    unpack_from_debian >&2
    touch "$prefix/.installed"
  fi
  shopt -s nullglob
  libraries=$(printf '%s:' "$prefix"/{usr/,}lib/*-linux-gnu{,/pulseaudio})
  start=$(printf 'LD_LIBRARY_PATH=%q exec %q' "${libraries%:}" "$prefix/usr/lib/chromium/chromium")
fi
printf '#!/usr/bin/env bash\n%s "$@"\n' "$start" >"$launcher"
chmod +x "$launcher"
