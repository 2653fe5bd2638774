# shellcheck shell=bash
# Sourced by the scripts that fetch Debian's packages. apt runs without root, on a state of its own, and no package's
# scripts are run. Versions cannot be locked, because Debian withdraws each one when it publishes the next.

# shellcheck source=tools/cache.sh
source "$(dirname "${BASH_SOURCE[0]}")/cache.sh"

# Usage: with_apt SYSTEM COMMAND...
# Runs COMMAND in $prefix with apt set up for SYSTEM, and then unpacks there the packages that it has downloaded.
# SYSTEM is "this", with this machine's sources and installed packages, or an empty one such as "bullseye-arm64".
# shellcheck disable=SC2154 # `cached` sets prefix.
with_apt() (
  local state=$prefix/apt file
  mkdir -p "$state"/{lists/partial,cache/archives/partial}
  cd "$prefix" || exit
  cat >"$state/apt.conf" <<CONFIGURATION
Dir::State::Lists "$state/lists";
Dir::Cache "$state/cache";
Debug::NoLocking "true";
Acquire::Languages "none";
APT::Install-Recommends "false";
APT::Sandbox::User "$(id -un)";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
CONFIGURATION
  [[ $1 == this ]] || describe_empty_system "$state" "${1%-*}" "${1#*-}" >>"$state/apt.conf"
  apt_get update --error-on=any
  "${@:2}"
  shopt -s nullglob
  for file in "$state"/cache/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$file" | tar --extract --no-same-owner --exclude=./usr/share/{doc,man}
  done
  rm -r "$state"
)

describe_empty_system() {
  local state=$1 suite=$2 architecture=$3 mirror=${PINGLESS_DEBIAN_MIRROR-}
  # shellcheck disable=SC2016 # apt expands it.
  [[ $mirror ]] || mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | sed -n '\,/debian/$,p')
  mirror=${mirror%%$'\n'*}
  mkdir "$state/none"
  touch "$state/status"
  printf "%s [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s $suite main\n" \
    deb "${mirror:?apt knows no Debian mirror, so name one}" deb-src "$mirror" >"$state/sources.list"
  cat <<CONFIGURATION
Dir::State::status "$state/status";
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/none";
#clear APT::Architectures;
APT::Architecture "$architecture";
APT::Architectures { "$architecture"; };
CONFIGURATION
}

apt_get() { apt-get --config-file "$prefix/apt/apt.conf" -qq "$@"; }

# Usage: debian_packages SYSTEM PACKAGE...
# Prints a folder that holds the packages, with all that they need and SYSTEM lacks.
debian_packages() {
  cached "$2-$(digest <<<"$*")" with_apt "$1" apt_get install --download-only --reinstall "${@:2}"
}
