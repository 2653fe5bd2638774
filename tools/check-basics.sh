#!/bin/sh
# Names every program that the build needs and cannot install by itself, with its package.
PATH=$PATH:/usr/sbin:/sbin
status=0

need() {
  command -v "$1" >/dev/null && return
  echo "Missing: $1. Install $2." >&2
  status=1
}

need bash "the package bash"
need cc "the package build-essential (Debian, Ubuntu) or gcc (Fedora, Arch)"
need curl "the package curl"
need git "the package git"
need ip "the package iproute2 (iproute on Fedora)"
need tar "the package tar"
need xz "the package xz-utils (xz on Fedora and Arch)"
for program in flock nsenter setpriv unshare; do
  need "$program" "the package util-linux"
done
need mount "the package mount (util-linux on Fedora and Arch)"
need micromamba "it as https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html describes"

# Usage: recent PROGRAM OPTION PACKAGE
recent() {
  if command -v "$1" >/dev/null && ! "$1" --help 2>&1 | grep -q -e "$2"; then
    echo "Too old: $1 lacks $2. Install $3 or later." >&2
    status=1
  fi
}

recent env --block-signal "GNU coreutils 8.31"
recent unshare --map-user "util-linux 2.36"
exit $status
