#!/usr/bin/env bash
# Unpacks a Debian package, with the libraries that the system lacks, into the user's cache without root, and prints
# the folder. Its version cannot be locked, because Debian withdraws each one when it publishes the next.
#
# Usage: debian-package.sh PACKAGE
set -euo pipefail

package=$1
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/pingless/$package

# apt runs on a state of its own.
unpack() {
  local state=$prefix/apt file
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
  apt-get --config-file "$state/apt.conf" -qq install --download-only --reinstall --no-install-recommends "$package"
  for file in "$state"/cache/archives/*.deb; do dpkg --extract "$file" "$prefix"; done
  rm -rf "$state"
}

mkdir -p "$(dirname "$prefix")"
exec 9>"$prefix.lock"
flock 9
if [[ ! -f $prefix/.installed ]]; then
  echo "Unpacking $package into $prefix" >&2
  unpack >&2
  touch "$prefix/.installed"
fi
echo "$prefix"
