#!/usr/bin/env bash
# Installs the conda-forge packages of NAME.lock into the user's cache and points LINK at them.
# A lock names every package of its set, so nothing is left for the solver to choose.
#
# Usage: install.sh NAME LINK
set -euo pipefail

name=$1
link=$2
lock=$(dirname "$0")/$name.lock
# shellcheck source=tools/cache.sh
source "$(dirname "$0")/cache.sh"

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

create() {
  local packages quiet=(--quiet)
  mapfile -t packages < <(grep -v '^#' "$lock")
  [[ -t 2 ]] && quiet=()
  micromamba create --yes "${quiet[@]}" --no-deps --prefix "$prefix" \
    --override-channels --channel conda-forge "${packages[@]}"
  if [[ -d $prefix/lib/jvm ]]; then trust_system_authorities; fi
}

tools=$(cached "$name-$(digest <"$lock")" create)
mkdir -p "$(dirname "$link")"
ln -sfn "$tools" "$link"
