#!/usr/bin/env bash
# Installs the conda-forge packages of NAME.lock into the user's cache and points LINK at them.
# A lock names every package of its set, so nothing is left for the solver to choose.
#
# Usage: install.sh NAME LINK
set -euo pipefail

name=$1
link=$2
lock=$(dirname "$0")/$name.lock
cache=${XDG_CACHE_HOME:-$HOME/.cache}/pingless
prefix=$cache/$name-$(sha256sum <"$lock" | cut -c1-12)

# The distribution's list of authorities includes those a company or campus has added for its proxy.
trust_system_authorities() {
  local store
  for store in /etc/ssl/certs/java/cacerts /etc/pki/java/cacerts; do
    if [[ -r $store ]]; then
      ln -sf "$store" "$prefix/lib/jvm/lib/security/jssecacerts"
      return
    fi
  done
}

mkdir -p "$cache" "$(dirname "$link")"
exec 9>"$prefix.lock"
flock 9

if [[ ! -f $prefix/.installed ]]; then
  echo "Installing the $name tools into $prefix" >&2
  rm -rf "$prefix"
  mapfile -t packages < <(grep -v '^#' "$lock")
  quiet=(--quiet)
  [[ -t 2 ]] && quiet=()
  micromamba create --yes "${quiet[@]}" --no-deps --prefix "$prefix" \
    --override-channels --channel conda-forge "${packages[@]}" >&2
  [[ -d $prefix/lib/jvm ]] && trust_system_authorities
  # Written last, so that an interrupted installation is repeated.
  touch "$prefix/.installed"
fi

ln -sfn "$prefix" "$link"
