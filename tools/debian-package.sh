#!/usr/bin/env bash
# Unpacks a Debian package, with the libraries that the system lacks, into the user's cache, and prints the folder.
#
# Usage: debian-package.sh PACKAGE
set -euo pipefail

# shellcheck source=tools/debian.sh
source "$(dirname "$0")/debian.sh"
debian_packages this "$1"
